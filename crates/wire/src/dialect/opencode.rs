//! OpenCode. It flattens the history, and keeps its summary as the assistant's message.

use std::borrow::Cow;

use capsule::Event;

use super::{
    Dialect, Flattened, Lineage, Spot, ToolUse, Typed, answers, before,
    flat::{BRACKETED, Pieces},
    harness, inside, plans,
};
use crate::{message::Role, rules::Evidence};

const ASKS_FOR_SUMMARY: &str = "What did we do so far?";
const ATTACHED_FILE: &str = "Called the Read tool with the following input";
const HARNESS_OPENINGS: [&str; 6] = [
    ASKS_FOR_SUMMARY,
    "Continue if you have next steps",
    "The following tool was executed by the user",
    "Summarize the task tool output above",
    "Use the above message and context to generate a prompt",
    "The previous request exceeded the provider",
];

#[derive(Clone)]
pub(super) struct OpenCode;

impl Dialect for OpenCode {
    fn lineage(&self, request: &Evidence<'_>) -> Lineage {
        let session =
            request.header("x-opencode-session-id").or(request.header("x-session-affinity"));
        let parent = request.header("x-parent-session-id");
        // A proxy may declare one session for a thread and its subagents.
        let subagent = session
            .clone()
            .filter(|_| parent.is_some() && request.request.declared.session.is_some());
        Lineage { session, subagent, parent }
    }

    fn keeps_empty_summary(&self) -> bool {
        true
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        // Reasoning may stand between the two, as an item of its own.
        let is_answer = spot.role == Role::Assistant && spot.index <= 2 && !spot.has_summary;
        (is_answer && spot.first_text_of(0) == ASKS_FOR_SUMMARY).then_some(text)
    }

    fn typed(&mut self, text: &str) -> Typed {
        if text.starts_with(ATTACHED_FILE) {
            return Typed::Attachments;
        }
        if text.starts_with("The plan at ") && text.contains("has been approved, you can now") {
            return Typed::Harness;
        }
        // Flattening joins the pieces of a message.
        let typed = harness::own_words(before(text, &format!("\n{ATTACHED_FILE}")));
        Typed::unless(&unquoted(&typed), &HARNESS_OPENINGS)
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        match tool.name {
            "todowrite" if !tool.is_error => plans::listed(tool, "todos", "content"),
            "question" => answers::quoted(&tool.arguments(), &(tool.result)()),
            _ => Vec::new(),
        }
    }

    fn flattened<'t>(&self, prompt: &'t str, _: bool) -> Option<Flattened<'t>> {
        let (history, closing) =
            prompt.split_once("<conversation>\n")?.1.rsplit_once("\n</conversation>")?;
        let summary = inside(closing, "<prior-summary>\n", "\n</prior-summary>");
        Some(Flattened { summary, pieces: Pieces::of(history, BRACKETED) })
    }
}

/// `opencode run` puts an argument that has spaces in quotes, and the message would read as a paste.
fn unquoted(text: &str) -> Cow<'_, str> {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let is_one = |inner: &&str| inner.matches('"').count() == inner.matches("\\\"").count();
    inner.filter(is_one).map_or(text.into(), |inner| inner.replace("\\\"", "\"").into())
}
