//! Histories that the provider holds: `previous_response_id` and conversations in Responses, and
//! `thread` in Anthropic's Messages. A request in such a thread has only what is new.

use capsule::Hasher;
use contracts::Mark;

use crate::{Protocol, Request, json::Object};

/// How a request stands to a history that the provider holds.
#[derive(Debug, Default)]
pub struct Thread {
    /// The provider's id of the reply or conversation that the request goes on from.
    pub after: Option<String>,
    /// That id is a conversation's, so the next request will name it again.
    is_conversation: bool,
    /// The provider will hold this turn.
    pub is_held: bool,
    /// A later request is also likely to go on from it.
    pub goes_on: bool,
    /// The hash of `after`, as pins are stored with it.
    pub(crate) mark: Option<Mark>,
}

impl Thread {
    pub fn conversation(&self) -> Option<&String> {
        self.after.as_ref().filter(|_| self.is_conversation)
    }

    /// `has_reply` says that the history holds a message of the assistant's.
    pub(crate) fn of(request: &Request<'_>, body: &Object<'_>, has_reply: bool) -> Self {
        let (reply, conversation, is_held, opens) = match request.endpoint.protocol {
            _ if request.is_whole => return Self::default(),
            Protocol::Anthropic => {
                let is_held = body.get("thread").is_some();
                (body.object("thread").get("previous_message_id"), None, is_held, is_held)
            }
            // Responses are stored by default, but a client that resends replies seldom names one.
            Protocol::Responses => {
                let is_held = body.get("store").is_none_or(|store| store.raw() != "false");
                (
                    body.get("previous_response_id"),
                    body.get("conversation"),
                    is_held,
                    is_held && !has_reply,
                )
            }
            Protocol::Chat | Protocol::Gemini => return Self::default(),
        };
        let after = reply.or(conversation);
        Self {
            after: after.map(|id| {
                id.object().map_or(id.text(), |it| Some(it.text("id"))).unwrap_or_default()
            }),
            is_conversation: reply.is_none() && conversation.is_some(),
            is_held: is_held || after.is_some(),
            goes_on: opens || after.is_some(),
            mark: after.map(|id| Mark(Hasher::new("carryover/previous/1").part(id.raw()).finish())),
        }
    }
}
