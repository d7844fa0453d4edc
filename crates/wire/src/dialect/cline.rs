//! Cline. It sends no id, and flattens the history.

use super::{
    Dialect, Flattened, Spot, Typed,
    flat::{BRACKETED, Pieces},
    inside,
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

    /// A flattened history has the human's words in a tag, which a turn leaves off.
    fn typed(&mut self, text: &str) -> Typed {
        let tagged = text.strip_prefix("<user_input").filter(|_| text.ends_with("</user_input>"));
        Typed::unless(
            tagged.and_then(|rest| inside(rest, ">", "</user_input>")).unwrap_or(text),
            &["[SYSTEM]"],
        )
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let start = prompt.find("Conversation:\n[")?;
        let summary =
            prompt[..start].split_once("\nPrevious summary:\n").map(|(_, summary)| summary);
        Some(Flattened { summary, pieces: Pieces::of(&prompt[start..], BRACKETED) })
    }
}
