//! Claude Code, with and without its hint headers.

use capsule::{Event, PlanEvent, PlanState};

use super::{Dialect, Lineage, Spot, ToolUse, Typed, answers, before, harness, inside, plans};
use crate::{json::Object, message::Role, rules::Evidence};

const SUMMARY: &str = "This session is being continued from";
const MID_TURN: &str = "The user sent a new message while";
const MID_TURN_END: &str = "\n\nThis is how Claude Code surfaces";
const PLAN_HANDOVER: &str = "Implement the following plan:";
const REMINDER: &str = "<system-reminder>";
const REFUSAL: &str = "The user doesn't want to proceed with this tool use";
const HARNESS_OPENINGS: [&str; 4] = [
    "Tool loaded.",
    "CRITICAL: Respond with TEXT ONLY",
    "Your claude.ai usage limit has reset",
    "The user wants to clarify these questions",
];
/// Built-in commands whose arguments are for Claude Code itself, and not for the model.
const SETTINGS: &str = "add-dir btw clear color compact config context copy effort export fast feedback login mcp model output-style permissions plugin rename resume theme";
/// No file or command can write the result of one of these.
const OWN_RESULTS: [&str; 6] =
    ["Edit", "MultiEdit", "Write", "NotebookEdit", "ExitPlanMode", "AskUserQuestion"];

#[derive(Clone, Default)]
pub(super) struct ClaudeCode {
    /// A slash command or a skill just ran, so the next text is the body of its file.
    expansion_follows: bool,
}

impl Dialect for ClaudeCode {
    fn lineage(&self, request: &Evidence<'_>) -> Lineage {
        let session = request.header("x-claude-code-session-id");
        Lineage { session, subagent: request.header("x-claude-code-agent-id"), parent: None }
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        (spot.role == Role::User && text.starts_with(SUMMARY)).then_some(text)
    }

    fn vouches(&self, request: &Evidence<'_>) -> bool {
        request.request.declared.session.is_some()
    }

    fn typed(&mut self, text: &str) -> Typed {
        if text.starts_with("<command-") {
            // A built-in command opens with its name, and one from a file with its message.
            self.expansion_follows = text.starts_with("<command-message>");
            let part =
                |tag| inside(text, &format!("<command-{tag}>"), &format!("</command-{tag}>"));
            return arguments(part("name").unwrap_or_default(), part("args").unwrap_or_default());
        }
        if text.starts_with('<') && harness::own_words(text).is_empty() {
            self.expansion_follows &= text.starts_with(REMINDER);
            return Typed::Harness;
        }
        if std::mem::take(&mut self.expansion_follows) {
            return Typed::Harness;
        }
        if let Some(plan) = text.strip_prefix(PLAN_HANDOVER) {
            return Typed::Event(plans::written(plan, PlanState::Accepted));
        }
        let typed = match text.strip_prefix(MID_TURN).and_then(|rest| rest.split_once('\n')) {
            Some((_, typed)) => before(typed, MID_TURN_END),
            None if text.starts_with(REFUSAL) => said_in_refusing(text),
            None => text,
        };
        Typed::unless(typed, &HARNESS_OPENINGS)
    }

    fn prompted(&mut self, prompt: &str) -> Typed {
        let (command, rest) = prompt.split_once(char::is_whitespace).unwrap_or((prompt, ""));
        let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        match command.strip_prefix('/').is_some_and(is_name) {
            true => arguments(command, rest),
            false => self.typed(prompt),
        }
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
            ("TodoWrite", false) => return plans::listed(tool, "todos", "content"),
            ("TaskCreate", false) => task_created(&tool.arguments(), &result()),
            ("TaskUpdate", false) => Some(task_updated(&tool.arguments())),
            ("ExitPlanMode", false) => approved_plan(&result()),
            (_, true) => refusal(tool, &result()),
            _ => None,
        };
        event.into_iter().collect()
    }
}

fn arguments(command: &str, arguments: &str) -> Typed {
    match SETTINGS.split(' ').any(|name| name == command.trim_start_matches('/')) {
        true => Typed::Harness,
        false => Typed::unless(arguments, &[]),
    }
}

fn said_in_refusing(text: &str) -> &str {
    let said = text.split_once("the user said:").map_or("", |(_, said)| said);
    before(said, "\n\nNote: The user's next message")
}

/// What the user typed when refusing a tool. A server's or a subagent's failure may say anything.
fn refusal(tool: &ToolUse<'_>, result: &str) -> Option<Event> {
    let is_refusal = result.starts_with(REFUSAL) || tool.name == "ExitPlanMode";
    let Typed::Event(Event::Human(said)) =
        Typed::unless(said_in_refusing(result), &HARNESS_OPENINGS)
    else {
        return None;
    };
    // A command's failure opens with its exit code, but a hook cannot tell a failure from output.
    let is_sure = OWN_RESULTS.contains(&tool.name) || tool.name == "Bash" && !tool.is_error_guessed;
    is_refusal.then(|| if is_sure { Event::Human(said) } else { Event::perhaps_human(&said) })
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
