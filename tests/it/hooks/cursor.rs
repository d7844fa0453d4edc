//! Cursor cannot be run here. These events have the fields that its documentation gives.

use std::io::Write;

use rig::Laptop;
use scripted::story::RULE;
use serde_json::{Value, json};

use super::{HANDLER, SCOPED, laptop};
use crate::scene::assert_has;

/// A hook in the user's own settings runs in `~/.cursor`, not in the project.
fn send(laptop: &Laptop, agent: &str, name: &str, mut event: Value) -> Value {
    let common = json!({
        "hook_event_name": name,
        "conversation_id": "c1",
        "generation_id": fastrand::u64(..).to_string(),
        "model": "auto",
        "cursor_version": "2.4.0",
        "workspace_roots": [laptop.path("billing"), laptop.path("orders")],
        "user_email": null,
        "transcript_path": null,
    });
    event.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
    let mut hook = laptop.command(&["hook", agent]).current_dir(laptop.path("")).spawn().unwrap();
    hook.stdin.as_mut().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(output.stderr.is_empty(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

#[test]
fn the_block_and_the_rule_come_with_the_first_tool_after_a_compaction() {
    let laptop = laptop();
    laptop.write("billing/.carryover/rules/api.md", "---\npaths: src/**\n---\nUse cents.").unwrap();
    let cursor = |name, event| send(&laptop, "cursor", name, event);
    let prompt = |text| cursor("beforeSubmitPrompt", json!({ "prompt": text, "attachments": [] }));
    let tool = |name, input| json!({ "tool_name": name, "tool_input": input, "tool_output": "{}", "tool_use_id": "t", "duration": 5 });
    let read = tool("Read", json!({ "file_path": laptop.path("orders").join(HANDLER) }));
    let command =
        json!({ "command": format!("cat {HANDLER}"), "working_directory": laptop.path("orders") });

    assert_eq!(prompt(RULE), json!({ "continue": true }));
    let other = cursor("postToolUse", tool("Read", json!({ "file_path": HANDLER })));
    assert!(other.to_string().contains("Rule billing/.carryover/rules/api.md"), "{other}");
    let first = cursor("postToolUse", read.clone());
    assert!(first["additional_context"].as_str().unwrap().contains(SCOPED), "{first}");
    assert_eq!(cursor("postToolUse", read.clone()), Value::Null);
    assert_eq!(
        cursor("afterAgentResponse", json!({ "text": "Shall I use UUIDv7 for keys?" })),
        Value::Null
    );
    prompt("Yes.");
    let compaction =
        json!({ "trigger": "auto", "context_usage_percent": 85, "is_first_compaction": true });
    assert_eq!(cursor("preCompact", compaction), Value::Null);
    assert_eq!(prompt("Go on."), json!({ "continue": true }));
    assert_eq!(send(&laptop, "claude", "postToolUse", read.clone()), Value::Null);
    let after = cursor("postToolUse", tool("Shell", command));
    assert_has(after["additional_context"].as_str().unwrap(), &[RULE, "UUIDv7", SCOPED], &[]);
    assert_eq!(cursor("postToolUse", read), Value::Null);
}
