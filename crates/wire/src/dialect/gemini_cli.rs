//! Gemini CLI. It sends no id, and asks twice for each summary.

use capsule::Event;

use super::{ATTACHED_FILES, Dialect, Spot, ToolUse, Typed, after_last, answers, before, plans};
use crate::{
    json::{Json, Object},
    message::Role,
    rules::Evidence,
};

const MAIN_THREAD: &str = "<session_context>";
const THANKS: &str = "Got it. Thanks for the additional context";
const HARNESS_OPENINGS: [&str; 5] = [
    "[System: ",
    "System: ",
    "I ran the following shell command",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
];

#[derive(Clone)]
pub(super) struct GeminiCli;

impl Dialect for GeminiCli {
    /// The summary is the model's reply and nothing else, so it need not have its tags.
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        let is_tagged = text.starts_with("<scratchpad>") || text.starts_with("<state_snapshot>");
        let is_thanked = spot.first_text_of(spot.index + 1).starts_with(THANKS);
        let is_early = spot.index <= 2 && spot.role == Role::User && !spot.has_summary;
        let is_summary = (spot.opens_conversation() && is_tagged) || (is_early && is_thanked);
        (is_summary && !text.starts_with(MAIN_THREAD)).then_some(text)
    }

    fn typed(&mut self, text: &str) -> Typed {
        typed(text, &["This is the Gemini CLI."])
    }

    fn prompted(&mut self, prompt: &str) -> Typed {
        self.typed(before(prompt, ATTACHED_FILES).trim_end())
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        match (tool.name, tool.is_error) {
            ("write_todos", false) => plans::listed(tool, "todos", "description"),
            ("ask_user", false) => {
                let result = (tool.result)();
                let given = Object::parse(result.as_bytes()).unwrap_or_default().object("answers");
                answers::each(&tool.arguments(), |index, _| {
                    given.get(&index.to_string()).and_then(Json::text)
                })
            }
            _ => Vec::new(),
        }
    }

    /// A compaction has neither the tools nor the instructions that give a subagent away.
    fn may_be_subagent(&self, request: &Evidence<'_>) -> bool {
        !opens_main_thread(request)
    }

    fn vouches(&self, request: &Evidence<'_>) -> bool {
        !opens_main_thread(request) || request.request.declared.session.is_some()
    }
}

/// The main thread's summary, and its place among a request's first messages, as a hook is shown those.
pub(crate) fn summary_among<'t>(texts: &[&'t str]) -> Option<(usize, &'t str)> {
    let at = texts.windows(2).position(|pair| pair[1].starts_with(THANKS))?;
    texts[0].starts_with(MAIN_THREAD).then(|| (at, after_last(texts[at], "</session_context>")))
}

/// Qwen Code began as a fork, and adds the same text beside its `own_openings`.
pub(super) fn typed(text: &str, own_openings: &[&str]) -> Typed {
    if text.starts_with(ATTACHED_FILES) {
        return Typed::Attachments;
    }
    if text == "Please continue." {
        return Typed::Harness;
    }
    Typed::unless(text, &[&HARNESS_OPENINGS, own_openings].concat())
}

fn opens_main_thread(request: &Evidence<'_>) -> bool {
    request.transcript.head.texts.first().is_some_and(|text| text.starts_with(MAIN_THREAD))
}
