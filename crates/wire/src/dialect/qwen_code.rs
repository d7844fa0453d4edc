//! Qwen Code. It sends no id, and its compaction is a turn with one more message.

use capsule::{Event, PlanState};

use super::{ATTACHED_FILES, Dialect, Spot, ToolUse, Typed, answers, before, gemini_cli, plans};
use crate::rules::Evidence;

pub(crate) const MAIN_THREAD: &str = "You are Qwen Code";
const RESUME: &str = "Resume the prior task using the summary above";
const HARNESS_OPENINGS: [&str; 5] = [
    "<qwen:",
    "The following files were recently accessed",
    "Recently accessed file",
    "This is the Qwen Code.",
    "[SUGGESTION MODE",
];

#[derive(Clone)]
pub(super) struct QwenCode;

impl Dialect for QwenCode {
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        let resumes = || text.lines().next_back().is_some_and(|last| last.starts_with(RESUME));
        (spot.opens_conversation() && (text.starts_with("<state_snapshot>") || resumes()))
            .then_some(text)
    }

    fn typed(&mut self, text: &str) -> Typed {
        gemini_cli::typed(text, &HARNESS_OPENINGS)
    }

    fn prompted(&mut self, prompt: &str) -> Typed {
        self.typed(before(prompt, ATTACHED_FILES).trim_end())
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        match tool.name {
            "todo_write" => plans::listed(tool, "todos", "content"),
            "exit_plan_mode" => {
                let is_approved = (tool.result)().starts_with("User approved");
                let state = if is_approved { PlanState::Accepted } else { PlanState::Proposed };
                vec![plans::written(&tool.arguments().text("plan"), state)]
            }
            "ask_user_question" => {
                let result = (tool.result)();
                answers::each(&tool.arguments(), |_, asked| {
                    let label = format!("**{}**: ", asked.text("header"));
                    result.lines().find_map(|line| line.strip_prefix(&label)).map(str::to_owned)
                })
            }
            _ => Vec::new(),
        }
    }

    /// A compaction may come with the summariser's instructions in place of the thread's own.
    fn may_be_subagent(&self, request: &Evidence<'_>) -> bool {
        !request.system_says(MAIN_THREAD)
    }
}
