//! What `setup` adds only when it is asked to.

use std::fs;

use serde_json::Value;

use crate::{
    hooks::{laptop, run},
    scene::assert_says,
};

/// Each agent's list of servers, with one of the user's own in it.
const SERVERS: [(&str, &str); 8] = [
    (".claude.json", "{\n  \"numStartups\": 3,\n  \"mcpServers\": {\n    \"own\": {}\n  }\n}\n"),
    (".codex/config.toml", "# Mine\n[mcp_servers.own]\ncommand = \"own\"\n"),
    (".copilot/mcp-config.json", "{\n  \"mcpServers\": {\n    \"own\": {}\n  }\n}\n"),
    (".cursor/mcp.json", "{\n  \"mcpServers\": {\n    \"own\": {}\n  }\n}\n"),
    (".gemini/settings.json", "{\n  // Mine\n  \"theme\": \"own\"\n}\n"),
    (".config/opencode/opencode.jsonc", "{\n  // Mine\n  \"theme\": \"own\",\n}\n"),
    (".pi/agent/mcp.json", "{\n  \"mcpServers\": {\n    \"own\": {}\n  }\n}\n"),
    (".qwen/settings.json", "{\n  \"theme\": \"own\"\n}\n"),
];
const CLAUDE: &str = ".claude/settings.json";

#[test]
fn the_recall_tool_is_registered_only_on_request_and_leaves_no_trace() {
    let (laptop, own) = (laptop(), "{\n  \"permissions\": {\n    \"allow\": [\"Read\"]\n  }\n}\n");
    let files = [&SERVERS[..], &[(CLAUDE, own)]].concat();
    files.iter().for_each(|(file, text)| laptop.write(file, text).unwrap());
    let read = |file| fs::read_to_string(laptop.path(file)).unwrap();
    let registered = || SERVERS.iter().filter(|(file, _)| read(file).contains("\"mcp\"]")).count();
    for (arguments, expected) in
        [("--yes", 0), ("--recall", 8), ("--yes", 8), ("--no-recall", 0), ("--recall", 8)]
    {
        let (code, said) = run(
            &laptop,
            &[&["setup", arguments][..], &["--yes"][..usize::from(arguments != "--yes")]].concat(),
        );
        assert_eq!((code, registered()), (0, expected), "{arguments}: {said}");
        assert_eq!(read(CLAUDE).matches("mcp__carryover__recall").count(), expected / 8);
    }
    assert_eq!(run(&laptop, &["setup", "--undo", "--yes"]).0, 0);
    files.iter().for_each(|(file, text)| assert_eq!(read(file), *text, "{file}"));
}

#[test]
fn a_status_line_of_the_users_own_is_left_alone() {
    let laptop = laptop();
    let command = || {
        serde_json::from_str::<Value>(&fs::read_to_string(laptop.path(CLAUDE)).unwrap()).unwrap()["statusLine"]["command"].take()
    };
    laptop.write(CLAUDE, r#"{"model": "own"}"#).unwrap();
    assert_eq!(run(&laptop, &["setup", "--yes", "--status-line"]).0, 0);
    assert_says(command().as_str().unwrap(), &["carryover statusline"], &[]);
    run(&laptop, &["setup", "--undo", "--yes"]);
    assert_eq!(command(), Value::Null);

    laptop.write(CLAUDE, r#"{"statusLine": {"command": "own"}}"#).unwrap();
    assert_says(
        &run(&laptop, &["setup", "--yes", "--status-line"]).1,
        &["status line of your own"],
        &[],
    );
    run(&laptop, &["setup", "--undo", "--yes"]);
    assert_eq!(command(), "own");
}
