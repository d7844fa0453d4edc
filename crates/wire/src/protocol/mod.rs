//! The providers' protocols, one module each.

mod anthropic;
mod call;
mod chat;
mod endpoint;
mod events;
mod gemini;
mod inference;
mod own;
mod responses;
mod vendors;

use capsule::Digest;
use contracts::Usage;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::call::openai_usage;
use crate::{
    Insertion, Provider,
    json::{Json, Object},
    message::{Message, Part, Role},
};

pub(crate) use self::events::{Edit, HeldEvents, Signal};
pub use self::{
    call::{Answer, Prompt},
    endpoint::Endpoint,
    events::Verdict,
    inference::{Inference, is_plain_path, models_in},
    own::OwnReply,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
pub enum Protocol {
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "openai-chat")]
    Chat,
    #[serde(rename = "gemini")]
    Gemini,
}

pub(crate) trait Format {
    /// What is inside any envelope around a request, a reply or an event.
    fn unwrap<'a>(&self, document: Object<'a>) -> Object<'a> {
        document
    }
    /// The member that holds the request, where an envelope may be around it.
    fn envelope_key(&self) -> Option<&'static str> {
        None
    }
    fn history_key(&self) -> &'static str {
        "messages"
    }
    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>> {
        request.get(self.history_key())?.list()
    }
    /// Instructions that stand outside the history.
    fn system<'a>(&self, request: &Object<'a>) -> Option<Json<'a>>;
    fn message<'a>(&self, message: &Object<'a>) -> Message<'a>;
    /// A message in the user's role.
    fn user_message(&self, text: &str) -> Value {
        json!({ "role": "user", "content": [{ "type": "text", "text": text }] })
    }
    /// The last piece of the assistant's text in a whole reply.
    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>>;
    /// What a whole reply holds.
    fn output<'a>(&self, reply: &Object<'a>) -> Vec<Part<'a>>;
    /// What one event of a stream adds to that.
    fn pieces<'a>(&self, event: &Object<'a>) -> Vec<Part<'a>>;
    /// Whether a client waits for no event after this one. Chat Completions may send the usage after
    /// the finish, and Gemini's clients read to the end of the body, so neither has such an event.
    fn is_last(&self, _event: &Object<'_>) -> bool {
        false
    }
    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>);
    /// The opaque summary that `event` completes. `pieces` keeps what earlier events said of it.
    fn opaque(&self, _event: &Object<'_>, _pieces: &mut Option<[String; 3]>) -> Option<Digest> {
        None
    }
    /// Whether `event` starts the call of one of the agent's tools, as a piece of its own.
    fn starts_call(&self, _event: &Object<'_>) -> bool {
        false
    }
    /// Makes the held end of a stream say `text` after the summary.
    fn append<'a>(&self, held: &HeldEvents<'a>, text: &str) -> Option<Vec<Edit<'a>>>;
    fn request(&self, prompt: Prompt<'_>) -> Value;
    fn usage(&self, reply: &Object<'_>) -> Usage;
    /// Whether a reply, or an event, says that a limit or a filter stopped the model.
    fn is_cut_short(&self, reply: &Object<'_>) -> bool;
    /// Whole, and as events.
    fn own_reply(&self, reply: &OwnReply) -> (Value, Vec<Value>);
}

impl Protocol {
    pub fn provider(self) -> Provider {
        match self {
            Self::Anthropic => Provider::Anthropic,
            Self::Responses | Self::Chat => Provider::OpenAi,
            Self::Gemini => Provider::Gemini,
        }
    }

    /// Whether a reply that is not streamed accepts the request, if it can be read at all.
    pub fn verdict(self, body: &[u8]) -> Option<Verdict> {
        let reply = Object::parse(body)?;
        Some(if is_error(&reply) { Verdict::Refused } else { Verdict::Accepted })
    }

    /// The summary in a reply that is not streamed.
    pub fn summary(self, body: &[u8]) -> Option<String> {
        self.last_text(body)?.text()
    }

    /// Whether such a reply has nothing signed after its last text.
    pub fn may_extend(self, body: &[u8]) -> bool {
        let parts = Object::parse(body).map(|reply| self.format().output(&reply));
        let is_either = |part: &&Part<'_>| matches!(part, Part::Text(..) | Part::Signed);
        matches!(parts.iter().flatten().rfind(is_either), Some(Part::Text(..)))
    }

    /// The opaque summary in a reply that is not streamed.
    pub fn opaque_summary(self, body: &[u8]) -> Option<Digest> {
        last_opaque(self.format().output(&Object::parse(body)?))
    }

    /// `/responses/compact` gives back the user's messages, and so the pin among them, which the
    /// agent would then keep beside the next one.
    pub fn without_echo(self, body: &[u8], block: &str) -> Option<Vec<u8>> {
        let items = Object::parse(body)?.list("output");
        let (at, text, json) = items.iter().enumerate().find_map(|(at, item)| {
            let message = self.format().message(&item.object()?);
            let mut parts = message.parts.into_iter().filter(|_| message.role == Role::User);
            parts.find_map(|part| match part {
                Part::Text(text, json) if text.ends_with(block) => Some((at, text, json)),
                _ => None,
            })
        })?;
        let (cut, kept) = match text.strip_suffix(&format!("\n\n{block}")) {
            Some(summary) => (json.span(body)?, json!(summary).to_string()),
            // The summary comes after it.
            None => {
                (items[at].span(body)?.start..items.get(at + 1)?.span(body)?.start, String::new())
            }
        };
        Some([&body[..cut.start], kept.as_bytes(), &body[cut.end..]].concat())
    }

    fn last_text(self, body: &[u8]) -> Option<Json<'_>> {
        let reply = self.format().unwrap(Object::parse(body)?);
        self.format().last_text(&reply).filter(|text| !text.is_blank())
    }

    /// Adds `text` to the summary in a reply that is not streamed.
    pub fn append(self, body: &[u8], text: &str) -> Option<Vec<Insertion>> {
        Some(vec![self.last_text(body)?.append(body, text)?])
    }

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::Responses => &responses::Responses,
            Self::Chat => &chat::Chat,
            Self::Gemini => &gemini::Gemini,
        }
    }
}

fn last_opaque(parts: Vec<Part<'_>>) -> Option<Digest> {
    parts
        .into_iter()
        .rev()
        .find_map(|part| if let Part::Opaque(id) = part { Some(id) } else { None })
}

/// Whether a reply, or one event of a stream, reports an error.
pub(crate) fn is_error(reply: &Object<'_>) -> bool {
    reply.get("error").is_some()
        || matches!(&reply.word("type")[..], "error" | "response.failed")
        || reply.text("status") == "failed"
}
