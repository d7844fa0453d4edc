//! Cline. It sends no id, and flattens the history.

use super::{
    Dialect, Flattened, Spot, Typed,
    flat::{BRACKETED, Pieces},
};

#[derive(Clone)]
pub(super) struct Cline;

impl Dialect for Cline {
    fn name(&self) -> &'static str {
        "cline"
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        text.strip_prefix("Context summary:").filter(|_| spot.opens_conversation())
    }

    fn typed(&mut self, text: &str) -> Typed {
        Typed::unless(text, &[])
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let start = prompt.find("Conversation:\n[")?;
        let summary =
            prompt[..start].split_once("\nPrevious summary:\n").map(|(_, summary)| summary);
        Some(Flattened { summary, pieces: Pieces::of(&prompt[start..], BRACKETED) })
    }
}
