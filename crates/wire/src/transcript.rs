//! A request's conversation in no protocol's terms. A message is only read when it is asked for.

use capsule::{Digest, Hasher};

use crate::{
    Protocol, Unreadable,
    json::{Json, Object},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    Assistant,
    Tool,
    /// System and developer messages, and items of any kind that we do not know.
    Harness,
}

#[derive(Debug)]
pub(crate) struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub(crate) enum Part {
    Text(String),
    Call {
        id: String,
        name: String,
        input: String,
    },
    Result {
        id: String,
        text: String,
        is_error: bool,
    },
    /// Asks the provider for a compaction that only the provider can read.
    OpaqueCompaction,
}

impl Role {
    pub fn named(name: &str) -> Self {
        match name {
            "user" => Self::User,
            "assistant" => Self::Assistant,
            "tool" => Self::Tool,
            _ => Self::Harness,
        }
    }
}

impl Message {
    pub fn last_text(&self) -> Option<&str> {
        match self.parts.last()? {
            Part::Text(text) => Some(text),
            _ => None,
        }
    }
}

pub(crate) struct Transcript<'a> {
    protocol: Protocol,
    messages: Vec<Json<'a>>,
    pub streamed: bool,
}

impl<'a> Transcript<'a> {
    pub fn parse(protocol: Protocol, body: &'a [u8]) -> Result<Self, Unreadable> {
        let request = Object::parse(body)?;
        let messages = protocol.rules().history(&request).ok_or(Unreadable)?;
        Ok(Self { protocol, messages, streamed: request.is_true("stream") })
    }

    /// Every message but the harness's.
    pub fn conversation(&self) -> impl DoubleEndedIterator<Item = Message> {
        let objects = self.messages.iter().filter_map(|message| message.object());
        let messages = objects.map(|message| self.protocol.rules().message(&message));
        messages.filter(|message| message.role != Role::Harness)
    }
}

/// Each piece of text in content that is a string, or a list of parts.
pub(crate) fn texts(content: Option<Json<'_>>) -> Vec<String> {
    let Some(content) = content else { return Vec::new() };
    if let Some(text) = content.text() {
        return vec![text];
    }
    let parts = content.list().unwrap_or_default().into_iter().filter_map(Json::object);
    parts.filter_map(|part| part.get("text")?.text()).collect()
}

/// Hashes what was said and done, which is the same however an agent frames or marks it.
pub(crate) fn history_digest(messages: &[Message]) -> Digest {
    let mut hasher = Hasher::new("carryover/history/1");
    for message in messages {
        for part in &message.parts {
            hasher = match part {
                Part::Text(text) if message.role == Role::User => {
                    hasher.part("user").part(text.trim())
                }
                Part::Text(text) => hasher.part("text").part(text.trim()),
                Part::Call { id, name, input } => {
                    hasher.part("call").part(id).part(name).part(input)
                }
                Part::Result { id, text, .. } => hasher.part("result").part(id).part(text.trim()),
                Part::OpaqueCompaction => hasher,
            };
        }
    }
    Digest(hasher.finish())
}
