//! A request's conversation in no protocol's terms. A tool's output, which is most of any request,
//! is only decoded when it is asked for.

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
pub(crate) struct Message<'a> {
    pub role: Role,
    pub parts: Vec<Part<'a>>,
}

#[derive(Debug)]
pub(crate) enum Part<'a> {
    Text(String, Json<'a>),
    Call {
        id: String,
        name: String,
        input: String,
    },
    Result {
        id: String,
        content: Option<Json<'a>>,
        is_error: bool,
    },
    /// Reasoning that the provider has signed or encrypted.
    Signed,
    /// Asks the provider for a summary that we cannot add to.
    Trigger,
    /// Such a summary, by its hash.
    Opaque(Digest),
}

impl Role {
    pub fn named(name: &str) -> Self {
        match name {
            "user" => Self::User,
            "assistant" | "model" => Self::Assistant,
            "tool" => Self::Tool,
            _ => Self::Harness,
        }
    }
}

impl<'a> Part<'a> {
    pub fn text(json: Json<'a>) -> Option<Self> {
        Some(Self::Text(json.text()?, json))
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text, _) = self { Some(text.trim()) } else { None }
    }
}

impl Message<'_> {
    pub fn texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.parts.iter().filter_map(Part::as_text)
    }
}

pub(crate) struct Transcript<'a> {
    pub request: Object<'a>,
    /// The instructions, and the harness's messages before the conversation.
    pub system: Vec<String>,
    /// Every message but the harness's.
    pub messages: Vec<Message<'a>>,
    /// Each of those as it was sent.
    pub sent: Vec<Json<'a>>,
}

impl<'a> Transcript<'a> {
    pub fn parse(protocol: Protocol, body: &'a [u8]) -> Result<Self, Unreadable> {
        let format = protocol.format();
        let request = format.unwrap(Object::parse(body)?);
        let history = format.history(&request).ok_or(Unreadable)?;
        let system = texts(format.system(&request)).into_iter().filter_map(Json::text).collect();
        let mut transcript = Self { request, system, messages: Vec::new(), sent: Vec::new() };
        for sent in history {
            let Some(message) = sent.object().map(|object| format.message(&object)) else {
                continue;
            };
            if message.role != Role::Harness {
                transcript.messages.push(message);
                transcript.sent.push(sent);
            } else if transcript.messages.is_empty() {
                transcript.system.extend(message.texts().map(str::to_owned));
            }
        }
        Ok(transcript)
    }

    /// The text that the conversation ends with, if it is in the user's role.
    pub fn prompt(&self) -> Option<&str> {
        self.messages.last().filter(|last| last.role == Role::User)?.parts.last()?.as_text()
    }
}

/// Each piece of text in content that is a string, or a list of parts.
pub(crate) fn texts(content: Option<Json<'_>>) -> Vec<Json<'_>> {
    let Some(content) = content else { return Vec::new() };
    let Some(parts) = content.list() else { return vec![content] };
    parts.into_iter().filter_map(|part| part.object()?.get("text")).collect()
}

/// A tool's result as text.
pub(crate) fn output(content: Option<Json<'_>>) -> String {
    let text = |json: Json<'_>| json.text().unwrap_or_else(|| json.raw().to_owned());
    texts(content).into_iter().map(text).collect::<Vec<_>>().join("\n")
}

/// Names an opaque summary by the parts of it that an agent must send back.
pub(crate) fn opaque_id(content: &str, signature: &str) -> Digest {
    Digest(Hasher::new("carryover/opaque/1").part(content).part(signature).finish())
}

/// Hashes what was said and done, which is the same however an agent frames or marks it.
pub(crate) fn history_digest(messages: &[Message<'_>]) -> Digest {
    let mut hasher = Hasher::new("carryover/history/1");
    for message in messages {
        for part in &message.parts {
            hasher = match part {
                Part::Text(text, _) if message.role == Role::User => {
                    hasher.part("user").part(text.trim())
                }
                Part::Text(text, _) => hasher.part("text").part(text.trim()),
                Part::Call { id, name, input } => {
                    hasher.part("call").part(id).part(name).part(input)
                }
                Part::Result { id, content, .. } => {
                    hasher.part("result").part(id).part(output(*content).trim())
                }
                Part::Opaque(id) => hasher.part("opaque").part(id.0.0),
                Part::Signed | Part::Trigger => hasher,
            };
        }
    }
    Digest(hasher.finish())
}
