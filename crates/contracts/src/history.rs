//! The form of a request's history as the store keeps it: hashes and counts, and no text.

use capsule::{Digest, hex_id};
use serde::{Deserialize, Serialize};

use crate::Speaker;

hex_id!(
    /// A hash of a message, of a run of messages, or of a line of text.
    Mark, 12
);

/// Some messages in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub messages: usize,
    pub mark: Mark,
}

/// How large a history was, and how it ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistoryShape {
    pub messages: usize,
    pub bytes: usize,
    /// The last two messages, the newest first.
    pub tail: Vec<Mark>,
    /// What a rewind could leave of the history: all that came before each message of the user's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewinds: Vec<Run>,
}

/// Where a pin goes in each request of its window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinPlace {
    /// Directly after this run of messages from the summary on, or else at the end of the summary.
    pub after: Option<Run>,
    /// The whole window when the place was chosen.
    pub opening: Run,
    /// The reply that the request went on from, where the provider holds the history.
    pub previous: Option<Mark>,
}

/// Where a memo goes in each request of its window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoPlace {
    /// Directly after this run of messages, which is all that the request then had.
    pub after: Run,
    /// The reply that the request went on from, where the provider holds the history.
    pub previous: Option<Mark>,
}

/// The longest lines of a summary as the provider wrote it, longest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SummaryPrint(pub Vec<Mark>);

/// Stands for one thing that was said.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaidHash(pub Speaker, pub Digest);
