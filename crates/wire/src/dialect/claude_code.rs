//! Claude Code, with and without its hint headers.

use capsule::{Event, PlanEvent, PlanState};
use http::HeaderMap;

use super::{Dialect, Kind, ToolUse, UserText, header, opens_with_harness_tag, plans};
use crate::json::Object;

const COMPACTION_OPENING: &str = "CRITICAL: Respond with TEXT ONLY";
const COMPACTION_TASK: &str = "create a detailed summary of";
const SUMMARY: &str = "This session is being continued from";
const SIDE_QUESTION: &str = "This is a side question from the user";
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
    COMPACTION_OPENING,
];

struct ClaudeCode {
    session: String,
    subagent: Option<String>,
    /// What the hint headers say that the request is.
    declared: Option<Kind>,
    /// A slash command or a skill just ran, so the next text is the body of its file.
    expansion_follows: bool,
}

pub(super) fn recognise(headers: &HeaderMap) -> Option<Box<dyn Dialect>> {
    Some(Box::new(ClaudeCode {
        session: header(headers, "x-claude-code-session-id")?,
        subagent: header(headers, "x-claude-code-agent-id"),
        declared: match header(headers, "x-claude-code-request-class").as_deref() {
            Some("compaction") => Some(Kind::Compaction),
            Some("auxiliary") => Some(Kind::Side),
            Some("main" | "subagent") => Some(Kind::Turn),
            _ => None,
        },
        expansion_follows: false,
    }))
}

impl Dialect for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn branch(&self) -> Vec<String> {
        [self.name().to_owned(), self.session.clone()]
            .into_iter()
            .chain(self.subagent.clone())
            .collect()
    }

    fn kind(&self, last: Option<&str>) -> Kind {
        let last = last.unwrap_or_default().trim_start();
        match self.declared {
            Some(kind) => kind,
            _ if last.starts_with(COMPACTION_OPENING) && last.contains(COMPACTION_TASK) => {
                Kind::Compaction
            }
            _ if last.starts_with(REMINDER) && last.contains(SIDE_QUESTION) => Kind::Side,
            _ => Kind::Turn,
        }
    }

    fn compaction_marker(&self) -> Option<&'static str> {
        self.declared.is_none().then_some(COMPACTION_OPENING)
    }

    fn user_text(&mut self, text: &str) -> UserText {
        if text.starts_with(SUMMARY) {
            return UserText::Summary;
        }
        if opens_with_harness_tag(text) {
            if !text.starts_with(REMINDER) {
                // A built-in command opens with its name, and one from a file with its message.
                self.expansion_follows = text.starts_with("<command-message>");
            }
            return UserText::Harness;
        }
        if std::mem::take(&mut self.expansion_follows)
            || self.subagent.is_some()
            || HARNESS_OPENINGS.iter().any(|opening| text.starts_with(opening))
        {
            return UserText::Harness;
        }
        if let Some(plan) = text.strip_prefix(PLAN_HANDOVER) {
            return UserText::Event(plans::written(plan, PlanState::Accepted));
        }
        let typed = match text.strip_prefix(MID_TURN).and_then(|rest| rest.split_once('\n')) {
            Some((_, typed)) => before(typed, MID_TURN_END),
            None => text,
        };
        UserText::Event(Event::Human(before(typed, &format!("\n{REMINDER}")).to_owned()))
    }

    fn assistant_text(&mut self, text: String) -> Vec<Event> {
        self.expansion_follows = false;
        vec![Event::Assistant(text)]
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        let input = || Object::parse(tool.input.as_bytes()).unwrap_or_default();
        let result = before(tool.result, REMINDER).trim();
        let event = match (tool.name, tool.is_error) {
            ("Skill", false) => {
                self.expansion_follows = true;
                None
            }
            ("AskUserQuestion", false) => return answers(&input(), result),
            ("TodoWrite", false) => plans::listed(&input(), "todos", "content"),
            ("TaskCreate", false) => task_created(&input(), result),
            ("TaskUpdate", false) => Some(task_updated(&input())),
            ("ExitPlanMode", false) => approved_plan(result),
            // Only this tool's refusal counts, because no file or command can write its result.
            ("ExitPlanMode", true) => {
                result.split_once("the user said:\n").map(|(_, said)| Event::Human(said.to_owned()))
            }
            _ => None,
        };
        event.into_iter().collect()
    }
}

fn before<'a>(text: &'a str, marker: &str) -> &'a str {
    text.split_once(marker).map_or(text, |(before, _)| before)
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

/// The result reads `"Q"="A", "Q"="A". …`, and escapes nothing.
fn answers(input: &Object<'_>, result: &str) -> Vec<Event> {
    let questions =
        input.objects("questions").take(super::MAX_QUESTIONS).map(|q| q.text("question"));
    let asked: Vec<_> =
        questions.map(|question| (format!("\"{question}\"=\""), question)).collect();
    let answer = |(marker, question): &(String, String)| {
        let (_, rest) = result.split_once(marker)?;
        let ends = asked
            .iter()
            .map(|(next, _)| next.as_str())
            .chain([" selected preview:", " user notes:"]);
        let (answer, _) = ends.fold(rest, before).rsplit_once('"')?;
        Some(Event::Answer { question: question.clone(), answer: answer.to_owned() })
    };
    asked.iter().filter_map(answer).collect()
}
