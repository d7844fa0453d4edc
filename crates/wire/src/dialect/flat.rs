//! Cuts a flattened history at its speakers' labels. Any label may be forged.

use std::ops::Range;

/// Past this, the rest of the text is one piece.
const MAX_PIECES: usize = 50_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    User,
    Assistant,
    Call,
    Output,
    Other,
}

/// The labels of OpenCode, Pi and Cline.
pub(super) const BRACKETED: &[(&str, Speaker)] = &[
    ("[User]:", Speaker::User),
    ("[Assistant]:", Speaker::Assistant),
    ("[Bot]:", Speaker::Assistant),
    ("[Assistant tool call]:", Speaker::Call),
    ("[Tool result]:", Speaker::Output),
    ("[Assistant ", Speaker::Other),
    ("[Bot ", Speaker::Other),
    ("[Tool error]:", Speaker::Other),
    ("[User ", Speaker::Other),
];

pub(crate) struct Pieces<'a> {
    text: &'a str,
    /// Each one's speaker, and where its label stands.
    labels: Vec<(Speaker, Range<usize>)>,
}

impl<'a> Pieces<'a> {
    pub(super) fn of(text: &'a str, known: &[(&str, Speaker)]) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let labels = line_starts.filter_map(|at| {
            let (label, speaker) = known.iter().find(|(label, _)| text[at..].starts_with(label))?;
            Some((*speaker, at..at + label.len()))
        });
        Self { text, labels: labels.take(MAX_PIECES).collect() }
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn speaker(&self, index: usize) -> Speaker {
        self.labels[index].0
    }

    /// What follows the first label of a run of pieces, up to the label after the run.
    pub fn text(&self, run: Range<usize>) -> &'a str {
        let end = self.labels.get(run.end).map_or(self.text.len(), |(_, label)| label.start);
        self.text[self.labels[run.start].1.end..end].trim()
    }

    /// What stands before the first label.
    pub(super) fn preamble(&self) -> &'a str {
        &self.text[..self.labels.first().map_or(self.text.len(), |(_, label)| label.start)]
    }
}
