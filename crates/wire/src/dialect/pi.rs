//! Pi. It flattens the history, and where it cuts inside a turn it joins two summaries.

use super::{
    Dialect, Flattened, Lineage, Spot, Typed, after_last,
    flat::{BRACKETED, Pieces},
    inside,
};
use crate::rules::Evidence;

const SUMMARY: &str = "The conversation history before this point was compacted";
const HARNESS_OPENINGS: [&str; 3] = [SUMMARY, "The following is a summary of a branch", "Ran `"];

#[derive(Clone)]
pub(super) struct Pi;

impl Dialect for Pi {
    fn lineage(&self, request: &Evidence<'_>) -> Lineage {
        let session = ["session-id", "session_id", "x-session-affinity"]
            .iter()
            .find_map(|name| request.header(name));
        Lineage { session, ..Lineage::default() }
    }

    fn names_compactions(&self) -> bool {
        false
    }

    fn keeps_empty_summary(&self) -> bool {
        true
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        let is_summary = spot.opens_conversation() && text.starts_with(SUMMARY);
        is_summary.then(|| inside(text, "<summary>", "</summary>").unwrap_or(text))
    }

    fn summary_joint(&self) -> Option<&'static str> {
        Some("**Turn Context (split turn):**")
    }

    fn typed(&mut self, text: &str) -> Typed {
        // A skill's text, or the files that the user names, come before what was typed.
        let typed = match text {
            _ if text.starts_with("<skill ") => {
                text.rsplit_once("</skill>").map_or("", |(_, typed)| typed)
            }
            _ if text.starts_with("<file ") => after_last(text, "</file>"),
            _ => text,
        };
        Typed::unless(typed, &HARNESS_OPENINGS)
    }

    fn prompted(&mut self, prompt: &str) -> Typed {
        let skill = prompt.strip_prefix("/skill:");
        self.typed(skill.map_or(prompt, |it| it.split_once(' ').map_or("", |(_, typed)| typed)))
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let (history, summary) = match prompt.strip_prefix("# Conversation\n") {
            Some(turn) => {
                (turn.rsplit_once("\n# Instructions\n").map_or(turn, |(turn, _)| turn), None)
            }
            None => {
                let (history, closing) =
                    prompt.strip_prefix("<conversation>\n")?.rsplit_once("\n</conversation>")?;
                (history, inside(closing, "<previous-summary>", "</previous-summary>"))
            }
        };
        Some(Flattened { summary, pieces: Pieces::of(history, BRACKETED) })
    }
}
