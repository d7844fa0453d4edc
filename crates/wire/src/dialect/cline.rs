//! Cline. It sends no id, and flattens the history.

use super::{
    Dialect, Flattened, Spot,
    flat::{BRACKETED, Pieces},
};

#[derive(Clone)]
pub(super) struct Cline;

impl Dialect for Cline {
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        text.strip_prefix("Context summary:").filter(|_| spot.opens_conversation())
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let start = prompt.find("Conversation:\n[")?;
        let summary =
            prompt[..start].split_once("\nPrevious summary:\n").map(|(_, summary)| summary);
        Some(Flattened { summary, pieces: Pieces::of(&prompt[start..], BRACKETED) })
    }
}
