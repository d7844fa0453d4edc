//! Codex.

use capsule::{Event, PlanState};
use regex::regex;

use super::{Dialect, Lineage, Spot, ToolUse, Typed, after_last, answers, plans};
use crate::{
    json::{Json, Object},
    message::Role,
    rules::Evidence,
};

const SUMMARY: &str = "Another language model started to solve";
const HARNESS_OPENINGS: [&str; 3] = ["# AGENTS.md instructions", "<image ", "</image>"];

#[derive(Clone)]
pub(super) struct Codex;

impl Dialect for Codex {
    fn lineage(&self, request: &Evidence<'_>) -> Lineage {
        let thread = request.metadata("thread_id").or(request.header("thread-id"));
        let parent =
            request.metadata("forked_from_thread_id").or(request.metadata("parent_thread_id"));
        let is_subagent = request.metadata("parent_thread_id").is_some();
        // A proxy may declare one session for a thread and its subagents.
        let subagent =
            thread.clone().filter(|_| is_subagent && request.request.declared.session.is_some());
        let parent = parent.or(request.header("x-codex-parent-thread-id"));
        Lineage { session: thread, subagent, parent }
    }

    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str> {
        (spot.role == Role::User && text.starts_with(SUMMARY)).then_some(text)
    }

    fn vouches(&self, request: &Evidence<'_>) -> bool {
        request.request.declared.session.is_some()
    }

    fn typed(&mut self, text: &str) -> Typed {
        match HARNESS_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
            true => Typed::Harness,
            // The editor extensions put open files and the selection before the request.
            false => Typed::unless(after_last(text, "## My request for Codex:"), &[]),
        }
    }

    /// It keeps about 80 kB, and more where the provider compacts.
    fn keeps_bytes(&self) -> usize {
        72_000
    }

    fn assistant_text(&mut self, text: &str) -> Vec<Event> {
        let proposed = text.split_once("<proposed_plan>");
        let proposed = proposed.and_then(|(_, rest)| rest.split_once("</proposed_plan>"));
        let plan = proposed.map(|(plan, _)| plans::written(plan, PlanState::Proposed));
        std::iter::once(Event::Assistant(text.to_owned())).chain(plan).collect()
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        match tool.name {
            "update_plan" => plans::listed(tool, "plan", "step"),
            "exec" => scripted_plan(tool.input).into_iter().collect(),
            "request_user_input" => {
                let result = (tool.result)();
                let given = Object::parse(result.as_bytes()).unwrap_or_default().object("answers");
                answers::each(&tool.arguments(), |_, asked| {
                    let chosen = given.object(&asked.text("id")).list("answers");
                    Some(chosen.into_iter().filter_map(Json::text).collect::<Vec<_>>().join(", "))
                })
            }
            _ => Vec::new(),
        }
    }
}

/// The default model calls `update_plan` from JavaScript. Only steps written as literals are read.
fn scripted_plan(script: &str) -> Option<Event> {
    const CALL: &str = "tools.update_plan(";
    let (earlier, call) = script.rsplit_once(CALL)?;
    let field = regex!(
        r#"[{,]\s*["']?(step|status)["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`$\\]*`)"#
    );
    // The steps may have been put in a variable first.
    let call = if field.is_match(call) { call } else { after_last(earlier, CALL) };
    let values = |name: &str| -> Vec<String> {
        let fields = field.captures_iter(call).filter(|field| &field[1] == name);
        let literal = |text: &str| {
            serde_json::from_str(text)
                .unwrap_or_else(|_| text[1..text.len() - 1].replace("\\'", "'"))
        };
        fields.map(|field| literal(&field[2])).collect()
    };
    let (steps, statuses) = (values("step"), values("status"));
    (!steps.is_empty() && steps.len() <= statuses.len())
        .then(|| plans::tool_plan(steps.into_iter().zip(statuses)))
}
