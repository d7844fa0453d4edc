//! aider. It sends no id, flattens the history, and says a great deal in the user's role.

use super::{
    Dialect, Flattened, Spot, Typed, before,
    flat::{Pieces, Speaker},
};
use crate::message::Role;

const SUMMARY: &str = "I spoke to you previously about a number of things.";
const END_OF_EXAMPLES: &str = "I switched to a new code base.";
const LABELS: &[(&str, Speaker)] =
    &[("# USER\n", Speaker::User), ("# ASSISTANT\n", Speaker::Assistant)];
/// The rules of an edit format, which are appended to the newest message.
const APPENDED: [&str; 5] = [
    "\n# *SEARCH/REPLACE block* Rules:",
    "\n# File editing rules:",
    "\n# V4A Diff Format Rules:",
    "\nTo suggest changes to a file you MUST",
    "\nNEVER RETURN CODE!",
];
const HARNESS_OPENINGS: [&str; 20] = [
    SUMMARY,
    "Here are some READ ONLY files",
    "Here are summaries of some files",
    "Here is the content of ",
    "Here is the current content of the file",
    "I am not sharing ",
    "I am working with you on code in a git repository",
    "I have *added these files to the chat*",
    "These are some files we have been discussing",
    "These files have been *added",
    "Don't try and edit any existing code without",
    "I added these files to the chat",
    "I updated the files.",
    "I edited the files myself.",
    "I committed the changes with git hash",
    "I didn't see any properly formatted edits",
    "I did `git reset --hard",
    "I ran this command:",
    "Output from ",
    "# Fix any errors below",
];

#[derive(Clone)]
pub(super) struct Aider;

impl Dialect for Aider {
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        text.strip_prefix(SUMMARY).filter(|_| spot.role == Role::User && !spot.has_summary)
    }

    fn typed(&mut self, text: &str) -> Typed {
        if text.starts_with(END_OF_EXAMPLES) {
            return Typed::EndOfExamples;
        }
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.starts_with("# ") && first_line.ends_with("failed to match!") {
            return Typed::Harness;
        }
        Typed::unless(APPENDED.into_iter().fold(text, before), &HARNESS_OPENINGS)
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let pieces = Pieces::of(prompt, LABELS);
        let first =
            (pieces.len() > 0 && pieces.speaker(0) == Speaker::User).then(|| pieces.text(0..1));
        Some(Flattened { summary: first.and_then(|text| text.strip_prefix(SUMMARY)), pieces })
    }
}
