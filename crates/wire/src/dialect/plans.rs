//! Reads plans as agents write them: as a tool's list, or as Markdown.

use capsule::{Event, PlanEvent, PlanState, StepStatus};
use regex::{Regex, regex};

use super::ToolUse;

pub(super) fn status(name: &str) -> Option<StepStatus> {
    match name {
        "pending" => Some(StepStatus::Pending),
        "in_progress" => Some(StepStatus::InProgress),
        "completed" => Some(StepStatus::Completed),
        "deleted" | "cancelled" => Some(StepStatus::Removed),
        _ => None,
    }
}

pub(super) fn tool_plan(steps: impl Iterator<Item = (String, String)>) -> Event {
    let steps = steps.map(|(text, name)| (text, status(&name).unwrap_or(StepStatus::Pending)));
    Event::Plan(PlanEvent::Replace { state: PlanState::FromTool, steps: steps.collect() })
}

/// A tool's input that lists every step under `list`, each with its words under `text`.
pub(super) fn listed(tool: &ToolUse<'_>, list: &str, text: &str) -> Vec<Event> {
    let input = tool.arguments();
    let steps = input.objects(list).map(|step| (step.text(text), step.text("status")));
    Vec::from_iter(input.get(list).map(|_| tool_plan(steps)))
}

/// The steps are the first of these that the text has: headings that are numbered as steps,
/// numbered items, bullets, or plain lines.
pub(super) fn written(markdown: &str, state: PlanState) -> Event {
    let shapes = [
        regex!(r"(?i)^#+ +(?:(?:step|phase) +)?\d+[.:)]? +(.+)"),
        regex!(r"^ ?\d+[.)] +(.+)"),
        regex!(r"^ ?[-*+] +(?:\[.\] +)?(.+)"),
        regex!(r"^([^#\s].*)"),
    ];
    let prose = || markdown.split("```").step_by(2).flat_map(str::lines);
    let steps_like = |shape: &Regex| -> Vec<_> {
        let found = prose().filter_map(|line| shape.captures(line));
        found.map(|step| (step[1].replace("**", ""), StepStatus::Pending)).collect()
    };
    let steps = shapes.into_iter().map(steps_like).find(|steps| !steps.is_empty());
    Event::Plan(PlanEvent::Replace { state, steps: steps.unwrap_or_default() })
}
