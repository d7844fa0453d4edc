//! A request's conversation in no protocol's terms.

use std::sync::Arc;

use crate::{
    Protocol,
    json::{Json, Object},
    message::{Message, Part, Role, texts},
};

/// Enough of an instruction for its first line to say whose it is, even if all of it is escaped.
const INSTRUCTION_BYTES: usize = 2048;
pub(crate) struct Transcript<'a> {
    pub request: Object<'a>,
    /// The history as it was sent. Offsets are from its start, which may move between requests.
    pub history: &'a [u8],
    /// How many messages come before these, and were read with an earlier request.
    pub skipped: usize,
    /// The instructions outside the history, each as [`instruction`] leaves it.
    instructions: Vec<String>,
    pub head: Arc<Head>,
    /// Every message after those but the harness's.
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
        (request, history, items): (Object<'a>, &'a [u8], Vec<Json<'a>>),
        earlier: Option<(Arc<Head>, usize)>,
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
            let bare = || Some(Message { role: Role::User, parts: vec![Part::text(item)?] });
            let Some(message) = item.object().map(|it| format.message(&it)).or_else(bare) else {
                continue;
            };
            taken_bytes += message.reading_bytes();
            has_room(taken_bytes + largest_bytes).then_some(())?;
            let is_head = messages.is_empty() && earlier.is_none();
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
        let (head, skipped) = earlier.unwrap_or_else(|| (head.into(), 0));
        Some(Self { request, history, skipped, instructions, head, messages, sent })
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
