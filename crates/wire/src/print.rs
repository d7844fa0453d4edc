//! Knows a summary again by its lines, which outlast the ways in which agents wrap and trim it.

use std::{cmp::Reverse, collections::HashSet};

use capsule::Hasher;
use contracts::{Mark, SummaryPrint};

const MAX_PRINT_LINES: usize = 64;
/// No model writes a summary of more.
const MAX_LINES: usize = 4096;
/// A shorter summary could be anyone's.
const MIN_PRINT_BYTES: usize = 24;

/// The lines of a text that may hold a summary, longest first.
#[derive(Debug)]
pub struct Lines(Vec<Mark>);

/// Without the notes that a summariser writes first, which agents throw away.
pub fn without_draft(summary: &str) -> &str {
    let ends = ["</analysis>", "</scratchpad>", "</think>"];
    &summary
        [ends.iter().filter_map(|end| Some(summary.rfind(end)? + end.len())).max().unwrap_or(0)..]
}

/// It is empty for a summary that could be anyone's.
pub fn summary_print(summary: &str) -> SummaryPrint {
    let kept = without_draft(summary);
    let kept = if kept.trim().len() >= MIN_PRINT_BYTES { kept } else { "" };
    SummaryPrint(Lines::of(kept).longest().collect())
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
    pub fn hold(&self, print: &SummaryPrint) -> Option<usize> {
        let here: HashSet<_> = self.0.iter().collect();
        print.0.iter().all(|mark| here.contains(mark)).then_some(print.0.len())
    }
}
