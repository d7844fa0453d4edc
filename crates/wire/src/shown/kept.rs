//! The user's words that the window after a compaction holds without a block.

use capsule::{Event, Verbatim};

use super::{Said, Shown};
use crate::print::without_draft;

/// What a summary quotes.
pub fn quoted_by(summary: &str) -> Verbatim {
    Verbatim::of(without_draft(summary))
}

impl Shown {
    /// For a compaction: what its `summary` quotes, and the messages that the agent will keep.
    pub fn kept_with(&self, summary: &str) -> Verbatim {
        let is_kept = |said: &&Said| self.user_bytes - said.user_bytes_before <= self.keeps_bytes;
        self.adding(quoted_by(summary), self.said.iter().rev().take_while(is_kept))
    }

    /// For a window that has opened: what its summary quotes, and the messages that the agent has kept
    /// among the first `count` things said.
    pub fn kept_among(&self, count: usize) -> Verbatim {
        let summary = self.summaries.first().map(|it| it.pieces.join("\n")).unwrap_or_default();
        self.adding(quoted_by(&summary), self.said.iter().take(count).rev())
    }

    fn adding<'a>(&self, mut verbatim: Verbatim, said: impl Iterator<Item = &'a Said>) -> Verbatim {
        for said in said.filter(|_| self.keeps_bytes > 0) {
            if let Event::Human(text) = said.event() {
                verbatim.add(&Verbatim::of(text));
            }
        }
        verbatim
    }
}
