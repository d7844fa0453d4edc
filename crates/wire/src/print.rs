//! Knows a summary again by its lines, which outlast the ways in which agents wrap and trim it.

use std::{cmp::Reverse, collections::HashSet};

use capsule::Hasher;
use serde::{Deserialize, Serialize};

use crate::Mark;

const MAX_PRINT_LINES: usize = 64;
/// No model writes a summary of more.
const MAX_LINES: usize = 4096;
/// A shorter summary could be anyone's.
const MIN_PRINT_BYTES: usize = 24;

/// The longest lines of a summary as the provider wrote it, longest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Print(Vec<Mark>);

/// The lines of a text that may hold a summary, longest first.
#[derive(Debug)]
pub struct Lines(Vec<Mark>);

impl Print {
    /// Without the notes that agents throw away.
    pub fn of(summary: &str) -> Option<Self> {
        let after = |text: &'_ str, end: &str| text.rfind(end).map_or(0, |at| at + end.len());
        let kept = &summary[after(summary, "</analysis>").max(after(summary, "</scratchpad>"))..];
        (kept.trim().len() >= MIN_PRINT_BYTES).then(|| Self(Lines::of(kept).longest().collect()))
    }

    /// The line under which it is looked up.
    pub fn longest(&self) -> Option<Mark> {
        self.0.first().copied()
    }
}

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        let text = text.replace("<summary>", "\n").replace("</summary>", "\n");
        let mut lines: Vec<_> =
            text.lines().map(str::trim).filter(|line| !line.is_empty()).take(MAX_LINES).collect();
        lines.sort_by_key(|line| Reverse(line.len()));
        Self(
            lines
                .into_iter()
                .map(|line| Mark(Hasher::new("carryover/line/1").words(line).finish()))
                .collect(),
        )
    }

    /// Those that could be the longest line of a summary in it.
    pub fn longest(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().copied().take(MAX_PRINT_LINES)
    }

    /// How many lines the print has, if all of them are here.
    pub fn hold(&self, print: &Print) -> Option<usize> {
        let here: HashSet<_> = self.0.iter().collect();
        print.0.iter().all(|mark| here.contains(mark)).then_some(print.0.len())
    }
}
