//! Gives a dialect a tool's call as it would have found it in a request.

use capsule::Event;

use crate::{
    dialect::{Dialect, ToolUse},
    json::{Json, Object},
    message::output,
};

/// Claude Code's batch has no flag for a call that failed or was refused.
const FAILURES: [&str; 2] = ["<tool_use_error>", "The user doesn't want to"];
const MAX_FAILURE_BYTES: usize = 64;

pub(super) fn events(dialect: &mut dyn Dialect, tool: &Object<'_>) -> Vec<Event> {
    let (name, response) = (tool.text("tool_name"), tool.get("tool_response"));
    let input = tool.get("tool_input").map_or("", Json::raw);
    let opening = response.and_then(|it| it.text_up_to(MAX_FAILURE_BYTES)).unwrap_or_default();
    let is_error = FAILURES.iter().any(|failure| opening.starts_with(failure));
    let result = &|| output(response);
    dialect.tool_use(&ToolUse { name: &name, input, result, is_error, is_error_guessed: true })
}
