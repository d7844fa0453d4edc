//! One message of a history, in no protocol's terms. A tool's output, which is most of any request,
//! is only decoded when it is asked for.

use capsule::{Digest, Hasher};

use crate::json::Json;

/// Reading a request makes up to this many copies of its text, and takes this much for each message.
const COPIES: usize = 4;
const MESSAGE_BYTES: usize = 320;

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

    pub fn sent_text(&self) -> Option<Json<'a>> {
        if let Self::Text(_, json) = self { Some(*json) } else { None }
    }

    /// The offset of a text's closing quote.
    pub fn text_end(&self, within: &[u8]) -> Option<usize> {
        Some(self.sent_text()?.span(within)?.end - 1)
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text, _) = self { Some(text.trim()) } else { None }
    }
}

impl Message<'_> {
    pub fn reading_bytes(&self) -> usize {
        let decoded = |part: &Part<'_>| match part {
            Part::Text(text, _) | Part::Call { input: text, .. } => text.len(),
            _ => 0,
        };
        let parts = self.parts.iter().map(|part| size_of_val(part) + COPIES * decoded(part));
        MESSAGE_BYTES + parts.sum::<usize>()
    }

    pub fn texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.parts.iter().filter_map(Part::as_text)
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
    texts(content).into_iter().map(text).reduce(|all, next| all + "\n" + &next).unwrap_or_default()
}

/// Names an opaque summary by the parts of it that an agent must send back.
pub(crate) fn opaque_id(content: &str, signature: &str) -> Digest {
    Digest(Hasher::new("carryover/opaque/1").part(content).part(signature).finish())
}

pub(crate) fn history_hasher() -> Hasher {
    Hasher::new("carryover/history/1")
}

/// Hashes what was said and done, which is the same however an agent frames or marks it.
pub(crate) fn hash_history(mut hasher: Hasher, messages: &[Message<'_>]) -> Hasher {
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
    hasher
}
