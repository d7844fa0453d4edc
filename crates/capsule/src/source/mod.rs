//! What matters in a window, redacted and put in order.

mod builder;

use std::sync::Arc;

pub use builder::{SourceBuilder, warm_up};
use serde::{Deserialize, Serialize};

use crate::{Awaiting, Form, PlanEvent, Position, Version, ids::is_default};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence {
    pub position: Position,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: Form,
}

/// What the human typed, between the assistant's words that it replied to and what came of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Shared, since a window is copied at each typed turn and this is most of it.
    pub proposal: Arc<[String]>,
    pub sentences: Vec<Sentence>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Outcome,
}

/// What the assistant said that it had done about a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub(crate) built: bool,
    pub(crate) mended: bool,
    pub(crate) ran: bool,
    pub(crate) asked: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Message(Message),
    Answer { position: Position, question: String, answer: String },
    Plan { position: Position, event: PlanEvent },
}

impl Entry {
    pub(crate) fn start(&self) -> Option<Position> {
        match self {
            Self::Message(message) => message.sentences.first().map(|first| first.position),
            Self::Answer { position, .. } | Self::Plan { position, .. } => Some(*position),
        }
    }

    fn positions(&mut self) -> Vec<&mut Position> {
        match self {
            Self::Message(message) => {
                message.sentences.iter_mut().map(|it| &mut it.position).collect()
            }
            Self::Answer { position, .. } | Self::Plan { position, .. } => vec![position],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    schema_version: Version<1>,
    /// The base's, plus one if there is anything new.
    pub revision: u32,
    pub entries: Vec<Entry>,
    /// What the assistant put forward after the human's last message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaiting: Option<Awaiting>,
    /// Nothing at all was said, so what awaited a reply before the window still does.
    #[serde(skip)]
    is_silent: bool,
    /// How many events were too large to read.
    #[serde(skip)]
    pub unread: usize,
}

impl Source {
    /// Numbers `entries` afresh, as the window after a base with this revision.
    #[must_use]
    pub fn holding(self, mut entries: Vec<Entry>, base_revision: u32) -> Self {
        let positions = entries.iter_mut().flat_map(Entry::positions);
        for (position, ordinal) in positions.zip(1..) {
            *position = Position { window: base_revision + 1, ordinal };
        }
        Self { revision: base_revision + u32::from(!entries.is_empty()), entries, ..self }
    }

    /// The position of the last thing in it.
    pub fn end(mut self) -> Option<Position> {
        self.entries.last_mut()?.positions().pop().copied()
    }

    /// The same revision with other entries.
    pub(crate) fn with(&self, entries: Vec<Entry>) -> Self {
        Self { entries, awaiting: None, ..*self }
    }

    /// The ordinal at which each message of the human's starts.
    pub fn turns(&self) -> Vec<u32> {
        let firsts = self.messages().filter_map(|message| message.sentences.first());
        firsts.map(|first| first.position.ordinal).collect()
    }

    pub fn sentences(&self) -> impl Iterator<Item = &Sentence> {
        self.messages().flat_map(|message| &message.sentences)
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Message(message) => Some(message),
            Entry::Answer { .. } | Entry::Plan { .. } => None,
        })
    }
}
