//! A hook that is failing tells the user once, where the agent shows that to the user alone.

use serde_json::json;

use super::{Hooks, laptop};

const NOTICE: &str = "Run `carryover status` for the fix.";

#[test]
fn each_kind_of_fault_is_told_once_in_each_session() {
    for (key, value, why) in [
        ("HOOKS__URL", "http://127.0.0.1:1", "cannot reach hooks.url"),
        ("HOOKS__REFRESH", "soon", "bad configuration"),
        ("DATA_DIR", "/dev/null/data", "data_dir"),
    ] {
        let mut laptop = laptop();
        laptop.set(key, value);
        laptop.export("TMPDIR", laptop.path("orders").to_str().unwrap());
        for session in ["first", "second"] {
            let prompt = || {
                Hooks::new(&laptop, "claude", session)
                    .printed("UserPromptSubmit", json!({ "prompt": "Never push." }))
            };
            let told = prompt();
            assert!(
                told.starts_with(r#"{"systemMessage":"Carryover may not carry"#),
                "{key}: {told}"
            );
            assert!(told.contains(why), "{key}: {told}");
            assert_eq!([prompt(), prompt()], ["", ""], "{key}");
        }
    }
}

#[test]
fn a_notice_waits_for_an_event_at_which_the_agent_shows_it() {
    let mut laptop = laptop();
    laptop.set("HOOKS__URL", "http://127.0.0.1:1");
    for (agent, silent, shown, field) in [
        ("claude", "PostCompact", "Stop", "systemMessage"),
        ("qwen", "UserPromptSubmit", "Stop", "systemMessage"),
        ("pi", "SessionStart", "UserPromptSubmit", "systemMessage"),
        ("copilot", "PreCompact", "UserPromptSubmit", r#""type":"progress""#),
    ] {
        let send = |event| {
            Hooks::new(&laptop, agent, "s").printed(event, json!({ "prompt": "Never push." }))
        };
        assert_eq!(send(silent), "", "{agent}");
        let told = send(shown);
        assert!(told.contains(field), "{agent}: {told}");
        assert!(told.contains(NOTICE), "{agent}: {told}");
    }
}
