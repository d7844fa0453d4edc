//! A request's conversation in no protocol's terms. A tool's output, which is most of any request,
//! is only decoded when it is asked for.

use std::sync::Arc;

use capsule::{Digest, Hasher};

use crate::{
    Protocol,
    json::{Json, Object},
    memory::Bookmark,
    split::Split,
};

/// Enough of an instruction for its first line to say whose it is, even if all of it is escaped.
const INSTRUCTION_BYTES: usize = 2048;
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

    fn sent_text(&self) -> Option<Json<'a>> {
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
    fn reading_bytes(&self) -> usize {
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

pub(crate) struct Transcript<'a> {
    pub request: Object<'a>,
    /// The history as it was sent. Offsets are from its start, which may move between requests.
    pub history: &'a [u8],
    /// What stands for the messages that are not here.
    pub bookmark: Option<Arc<Bookmark>>,
    /// The instructions outside the history, each as [`instruction`] leaves it.
    instructions: Vec<String>,
    pub head: Arc<Head>,
    /// Every message after the bookmark but the harness's.
    pub messages: Vec<Message<'a>>,
    /// Each of those as it was sent.
    pub sent: Vec<Json<'a>>,
}

/// How a history starts.
#[derive(Debug, Default)]
pub(crate) struct Head {
    /// The harness's messages before the conversation.
    instructions: Vec<String>,
    /// The texts of the first message.
    pub texts: Vec<String>,
    /// The offset of the closing quote of the last of those.
    pub text_end: Option<usize>,
}

impl Head {
    pub fn bytes(&self) -> usize {
        self.instructions.iter().chain(&self.texts).map(|text| size_of_val(text) + text.len()).sum()
    }
}

impl<'a> Transcript<'a> {
    /// `None` once `has_room` refuses the bytes that reading it would take.
    pub fn new(
        protocol: Protocol,
        Split { request, history, items, bookmark }: Split<'a>,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Option<Self> {
        let format = protocol.format();
        let instructions =
            texts(format.system(&request)).into_iter().filter_map(instruction).collect();
        let (mut head, mut messages, mut sent) = (Head::default(), Vec::new(), Vec::new());
        let (mut taken_bytes, mut largest_bytes) = (0, 0);
        for item in items {
            // A tool's output is decoded for a moment, one at a time.
            largest_bytes = item.raw().len().max(largest_bytes);
            has_room(taken_bytes + largest_bytes).then_some(())?;
            let Some(message) = item.object().map(|object| format.message(&object)) else {
                continue;
            };
            taken_bytes += message.reading_bytes();
            has_room(taken_bytes + largest_bytes).then_some(())?;
            let is_head = messages.is_empty() && bookmark.is_none();
            if message.role == Role::Harness {
                let texts = message.parts.iter().filter_map(Part::sent_text).filter(|_| is_head);
                head.instructions.extend(texts.filter_map(instruction).map(|t| t.trim().into()));
                continue;
            }
            if is_head {
                head.texts = message.texts().map(str::to_owned).collect();
                head.text_end = message.parts.iter().rev().find_map(|part| part.text_end(history));
            }
            messages.push(message);
            sent.push(item);
        }
        let head = bookmark.as_ref().map_or_else(|| head.into(), |at| at.progress.head.clone());
        Some(Self { request, history, bookmark, instructions, head, messages, sent })
    }

    /// How many messages are before the bookmark.
    pub fn skipped(&self) -> usize {
        self.bookmark.as_ref().map_or(0, |bookmark| bookmark.progress.lines.len())
    }

    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.instructions.iter().chain(&self.head.instructions).map(String::as_str)
    }

    /// The text that the conversation ends with, if it is in the user's role.
    pub fn prompt(&self) -> Option<&str> {
        self.messages.last().filter(|last| last.role == Role::User)?.parts.last()?.as_text()
    }
}

/// The start of an instruction or, if it may hold a block, the whole.
fn instruction(text: Json<'_>) -> Option<String> {
    if text.mentions("carryover v=") { text.text() } else { text.text_up_to(INSTRUCTION_BYTES) }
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
