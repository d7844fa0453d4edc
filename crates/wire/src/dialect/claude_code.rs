//! Claude Code, with and without its hint headers.

use capsule::{Event, PlanEvent, PlanState};

use super::{
    Dialect, Lineage, Spot, ToolUse, Typed, answers, before, ids, opens_with_harness_tag, plans,
};
use crate::{json::Object, rules::Evidence, transcript::Role};

const SUMMARY: &str = "This session is being continued from";
const MID_TURN: &str = "The user sent a new message while";
const MID_TURN_END: &str = "\n\nThis is how Claude Code surfaces";
const PLAN_HANDOVER: &str = "Implement the following plan:";
const REMINDER: &str = "<system-reminder>";
const HARNESS_OPENINGS: [&str; 8] = [
    "Tool loaded.",
    "[Request interrupted",
    "[Image: ",
    "[Image source",
    "Base directory for this skill",
    "Stop hook feedback",
    "Caveat: The messages below",
    "CRITICAL: Respond with TEXT ONLY",
];

#[derive(Clone, Default)]
pub(super) struct ClaudeCode {
    /// A slash command or a skill just ran, so the next text is the body of its file.
    expansion_follows: bool,
}

impl Dialect for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn lineage(&self, request: &Evidence<'_>) -> Lineage {
        let session = ids(self, request.header("x-claude-code-session-id"));
        Lineage { session, subagent: request.header("x-claude-code-agent-id"), parent: None }
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        (spot.role == Role::User && text.starts_with(SUMMARY)).then_some(text)
    }

    fn leaves_witnesses(&self, request: &Evidence<'_>) -> bool {
        request.request.declared.session.is_some()
    }

    fn typed(&mut self, text: &str) -> Typed {
        if opens_with_harness_tag(text) {
            if !text.starts_with(REMINDER) {
                // A built-in command opens with its name, and one from a file with its message.
                self.expansion_follows = text.starts_with("<command-message>");
            }
            return Typed::Harness;
        }
        if std::mem::take(&mut self.expansion_follows)
            || HARNESS_OPENINGS.iter().any(|opening| text.starts_with(opening))
        {
            return Typed::Harness;
        }
        if let Some(plan) = text.strip_prefix(PLAN_HANDOVER) {
            return Typed::Event(plans::written(plan, PlanState::Accepted));
        }
        let typed = match text.strip_prefix(MID_TURN).and_then(|rest| rest.split_once('\n')) {
            Some((_, typed)) => before(typed, MID_TURN_END),
            None => text,
        };
        Typed::Event(Event::Human(before(typed, &format!("\n{REMINDER}")).to_owned()))
    }

    fn assistant_text(&mut self, text: &str) -> Vec<Event> {
        self.expansion_follows = false;
        vec![Event::Assistant(text.to_owned())]
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        let result = || before(&(tool.result)(), REMINDER).trim().to_owned();
        let event = match (tool.name, tool.is_error) {
            ("Skill", false) => {
                self.expansion_follows = true;
                None
            }
            ("AskUserQuestion", false) => return answers::quoted(&tool.arguments(), &result()),
            ("TodoWrite", false) => plans::listed(&tool.arguments(), "todos", "content"),
            ("TaskCreate", false) => task_created(&tool.arguments(), &result()),
            ("TaskUpdate", false) => Some(task_updated(&tool.arguments())),
            ("ExitPlanMode", false) => approved_plan(&result()),
            // Only this tool's refusal counts, because no file or command can write its result.
            ("ExitPlanMode", true) => result()
                .split_once("the user said:\n")
                .map(|(_, said)| Event::Human(said.to_owned())),
            _ => None,
        };
        event.into_iter().collect()
    }
}

fn task_created(input: &Object<'_>, result: &str) -> Option<Event> {
    let handle = before(result.strip_prefix("Task #")?, " ").to_owned();
    Some(Event::Plan(PlanEvent::Add { handle, text: input.text("subject") }))
}

fn task_updated(input: &Object<'_>) -> Event {
    Event::Plan(PlanEvent::Update {
        handle: input.get("taskId").map_or("", |id| id.raw().trim_matches('"')).to_owned(),
        text: input.get("subject").and_then(|subject| subject.text()),
        status: plans::status(&input.text("status")),
    })
}

fn approved_plan(result: &str) -> Option<Event> {
    let (_, heading_on) = result.split_once("## Approved Plan")?;
    Some(plans::written(heading_on.split_once('\n')?.1, PlanState::Accepted))
}
