//! A request's conversation in no protocol's terms.

use std::sync::Arc;

use crate::{
    json::{Json, Object},
    message::{Message, Role},
};

pub(crate) struct Transcript<'a> {
    pub request: Object<'a>,
    /// The history as it was sent. Offsets are from its start, which may move between requests.
    pub history: &'a [u8],
    /// How many messages come before these, and were read with an earlier request.
    pub skipped: usize,
    /// The instructions outside the history, each cut short unless it may hold a block.
    pub instructions: Vec<String>,
    pub head: Arc<Head>,
    /// Every message after those but the harness's.
    pub messages: Vec<Message<'a>>,
    /// Each of those as it was sent.
    pub sent: Vec<Json<'a>>,
    /// The harness's messages among them, as they were sent.
    pub harness: Vec<Json<'a>>,
}

/// How a history starts.
#[derive(Debug, Default)]
pub(crate) struct Head {
    /// The harness's messages before the conversation.
    pub instructions: Vec<String>,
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

impl Transcript<'_> {
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.instructions.iter().chain(&self.head.instructions).map(String::as_str)
    }

    /// The text that the conversation ends with, if it is in the user's role.
    pub fn prompt(&self) -> Option<&str> {
        self.messages.last().filter(|last| last.role == Role::User)?.parts.last()?.as_text()
    }
}
