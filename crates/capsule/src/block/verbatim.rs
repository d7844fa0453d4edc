//! The user's words that a new window holds anyway, in the agent's summary or in messages that it keeps.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Block, local::language::hash};

/// Hashes of the text between one stop, colon, quotation mark or line and the next. So "make it blue" is
/// found in `The user said: "Make it blue."`, and not in "don't make it blue".
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verbatim(BTreeSet<u64>);

impl Verbatim {
    /// No more of one text is read, and no more pieces are kept.
    const MAX_BYTES: usize = 256 * 1024;
    pub const MAX_PIECES: usize = 8192;

    /// A block that a summariser has echoed is void, so it holds nothing.
    pub fn of(text: &str) -> Self {
        let text = Block::cut_from(&text[..text.floor_char_boundary(Self::MAX_BYTES)]);
        Self(pieces(&text).take(Self::MAX_PIECES).collect())
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(other.0.iter().take(Self::MAX_PIECES.saturating_sub(self.0.len())));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn holds(&self, line: &str) -> bool {
        let mut pieces = pieces(line).peekable();
        pieces.peek().is_some() && pieces.all(|piece| self.0.contains(&piece))
    }
}

fn pieces(text: &str) -> impl Iterator<Item = u64> {
    text.split(['\n', '.', '!', '?', ':', '"', '“', '”', '。', '！', '？', '：']).filter_map(
        |piece| {
            let words: String = piece.to_lowercase().matches(char::is_alphanumeric).collect();
            (!words.is_empty()).then(|| hash(&words))
        },
    )
}
