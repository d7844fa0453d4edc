//! Codex, where it compacts locally.

use std::sync::LazyLock;

use capsule::{Event, PlanState};
use http::HeaderMap;
use regex::Regex;

use super::{Dialect, Kind, ToolUse, UserText, header, opens_with_harness_tag, plans};
use crate::json::{Json, Object};

const COMPACTION: &str = "You are performing a CONTEXT CHECKPOINT COMPACTION";
const SUMMARY: &str = "Another language model started to solve";
const HARNESS_OPENINGS: [&str; 4] = ["# AGENTS.md instructions", "<skill>", "<image", "</image>"];

struct Codex {
    thread: String,
    request_kind: String,
    /// In a subagent, a message in the user's role may be its parent's prompt.
    is_subagent: bool,
}

pub(super) fn recognise(headers: &HeaderMap) -> Option<Box<dyn Dialect>> {
    let metadata = header(headers, "x-codex-turn-metadata").unwrap_or_default();
    let metadata = Object::parse(metadata.as_bytes()).unwrap_or_default();
    let thread = header(headers, "thread-id").or_else(|| metadata.get("thread_id")?.text())?;
    Some(Box::new(Codex {
        thread,
        request_kind: metadata.text("request_kind"),
        is_subagent: headers.contains_key("x-codex-parent-thread-id")
            || metadata.get("parent_thread_id").is_some(),
    }))
}

impl Dialect for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn branch(&self) -> Vec<String> {
        vec![self.name().to_owned(), self.thread.clone()]
    }

    fn kind(&self, last: Option<&str>) -> Kind {
        match &self.request_kind[..] {
            "compaction" => Kind::Compaction,
            "" if last.is_some_and(|last| last.starts_with(COMPACTION)) => Kind::Compaction,
            "" | "turn" => Kind::Turn,
            _ => Kind::Side,
        }
    }

    fn compaction_marker(&self) -> Option<&'static str> {
        self.request_kind.is_empty().then_some(COMPACTION)
    }

    fn user_text(&mut self, text: &str) -> UserText {
        if text.starts_with(SUMMARY) {
            return UserText::Summary;
        }
        if self.is_subagent
            || opens_with_harness_tag(text)
            || HARNESS_OPENINGS.iter().any(|opening| text.starts_with(opening))
        {
            return UserText::Harness;
        }
        // The editor extensions put open files and the selection before the request.
        let typed = text.rsplit_once("## My request for Codex:").map_or(text, |(_, typed)| typed);
        UserText::Event(Event::Human(typed.to_owned()))
    }

    fn assistant_text(&mut self, text: String) -> Vec<Event> {
        let plan = text
            .split_once("<proposed_plan>")
            .and_then(|(_, rest)| rest.split_once("</proposed_plan>"));
        let plan = plan.map(|(plan, _)| plans::written(plan, PlanState::Proposed));
        std::iter::once(Event::Assistant(text)).chain(plan).collect()
    }

    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event> {
        let input = || Object::parse(tool.input.as_bytes()).unwrap_or_default();
        match tool.name {
            "update_plan" => plans::listed(&input(), "plan", "step").into_iter().collect(),
            "exec" => scripted_plan(tool.input).into_iter().collect(),
            "request_user_input" => answers(&input(), tool.result),
            _ => Vec::new(),
        }
    }
}

fn answers(input: &Object<'_>, result: &str) -> Vec<Event> {
    let given = Object::parse(result.as_bytes()).unwrap_or_default().object("answers");
    let answer = |asked: Object<'_>| {
        let chosen = given.object(&asked.text("id")).list("answers");
        let answer = chosen.into_iter().filter_map(Json::text).collect::<Vec<_>>().join(", ");
        (!answer.is_empty()).then(|| Event::Answer { question: asked.text("question"), answer })
    };
    input.objects("questions").take(super::MAX_QUESTIONS).filter_map(answer).collect()
}

/// The default model calls `update_plan` from JavaScript. Only steps written as literals are read.
fn scripted_plan(script: &str) -> Option<Event> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[{,]\s*["']?(step|status)["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#)
            .expect("a valid pattern")
    });
    let (_, call) = script.rsplit_once("tools.update_plan(")?;
    let values = |name: &str| -> Vec<String> {
        let fields = FIELD.captures_iter(call).filter(|field| &field[1] == name);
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
