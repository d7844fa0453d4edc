//! The model tier with no server. A shell script stands in for Claude Code, and the real one is in
//! `scripts/test-agents`.

use std::{fs, process::Command};

use rig::{Laptop, Provider};
use scripted::story::{self, RULE, UNDERSTOOD};
use serde_json::{Value, json};

use super::{Hooks, install_program, laptop, run};
use crate::stage::BINARY;

/// It notes its folder's contents, its arguments and its input, and then prints `result`.
fn with_claude(result: &Value) -> Laptop {
    let mut laptop = laptop();
    let script = format!(
        "{{ echo \"files: $(ls -A).\"; echo \"$@\"; cat; }} >>\"$HOME/calls\"\necho '{result}'"
    );
    install_program(&mut laptop, "claude", &script);
    laptop
}

fn compact(laptop: &Laptop, agent: &'static str, session: &str) -> String {
    let hooks = Hooks::new(laptop, agent, session);
    hooks.prompt(&format!("{UNDERSTOOD} {RULE}"));
    hooks.compact()
}

fn calls(laptop: &Laptop) -> String {
    fs::read_to_string(laptop.path("calls")).unwrap_or_default()
}

async fn books(laptop: &Laptop, wanted: &str) {
    let report = || run(laptop, &["report", "--by", "route", "--format", "csv"]).1;
    let found = rig::eventually(wanted, async || report().contains(wanted).then_some(())).await;
    assert!(found.is_ok(), "{}", report());
}

#[tokio::test]
async fn the_sessions_own_agent_is_called_only_once_the_user_has_said_so_and_is_a_leg() {
    let answer = json!({ "moves": [story::moving(1, "decision")] }).to_string();
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100 });
    let laptop = with_claude(
        &json!({ "type": "result", "is_error": false, "result": answer, "usage": usage }),
    );
    assert_eq!(run(&laptop, &["setup", "--yes"]).0, 0);
    assert!(!compact(&laptop, "claude", "before").contains(UNDERSTOOD));
    assert_eq!(run(&laptop, &["setup", "--model-tier"]).0, 0);
    assert!(!compact(&laptop, "codex", "another agent's").contains(UNDERSTOOD));
    assert_eq!(calls(&laptop), "");

    let block = compact(&laptop, "claude", "after");
    assert!(block.contains(UNDERSTOOD), "{block} {}", laptop.log());
    let call = calls(&laptop);
    assert!(call.starts_with("files: .\n-p --safe-mode --model haiku"), "{call}");
    assert_eq!(call.matches(RULE).count(), 1);
    books(&laptop, ",0.00015").await;

    assert_eq!(run(&laptop, &["setup", "--no-model-tier"]).0, 0);
    assert!(compact(&laptop, "claude", "at last").contains(RULE));
    assert_eq!(calls(&laptop), call);
}

#[tokio::test]
async fn an_agent_that_fails_costs_no_rule_and_the_user_is_told() {
    let laptop =
        with_claude(&json!({ "type": "result", "is_error": true, "api_error": "no_credential" }));
    assert_eq!(run(&laptop, &["setup", "--yes", "--model-tier"]).0, 0);
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(RULE);
    let mut printed = hooks.printed("SessionStart", json!({ "source": "compact" }));
    assert!(printed.contains(RULE), "{printed}");
    let is_told = async || {
        printed += &hooks.printed("Stop", json!({}));
        printed.contains("had a fault: nothing was sent: claude is not logged in").then_some(())
    };
    rig::eventually("a notice", is_told).await.unwrap();
    assert!(run(&laptop, &["status"]).1.contains("doctor --call"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_listed_route_needs_no_server_either_and_outranks_the_agent() {
    let (provider, mut laptop) =
        (Provider::start(story::provide).await.unwrap(), with_claude(&Value::Null));
    assert_eq!(run(&laptop, &["setup", "--yes", "--model-tier"]).0, 0);
    let route = rig::route("small", "openai-chat", &provider.url);
    laptop.write("own.toml", format!("extractor.enabled = true\n{route}")).unwrap();
    laptop.set("CONFIG", laptop.path("own.toml").to_str().unwrap());
    laptop.export("ROUTE_KEY", "key");
    assert!(compact(&laptop, "claude", "s").contains(RULE));
    books(&laptop, ",0.000228").await;
    assert_eq!((provider.extractions().len(), &calls(&laptop)[..]), (1, ""));
}

#[test]
fn a_session_that_may_be_at_another_provider_is_sent_to_none() {
    let at_default = r#"{"env":{"ANTHROPIC_BASE_URL":"http://127.0.0.1:1"}}"#;
    for (agent, flags, (file, text), is_called) in [
        ("claude", "", (".claude/settings.json", "{}"), true),
        ("claude", "", (".claude/settings.json", at_default), false),
        ("codex", "exec", (".codex/config.toml", ""), true),
        ("codex", "--oss", (".codex/config.toml", ""), false),
        ("codex", "-c model_provider=local", (".codex/config.toml", ""), false),
        ("codex", "", (".codex/config.toml", "[model_providers.local]"), false),
        ("codex", "", (".codex/work.config.toml", ""), false),
    ] {
        let mut laptop = laptop();
        // It is the session if it has an event to send, and otherwise the call.
        let script = format!(
            r#"[ "$EVENT" ] || exec touch "$HOME/calls"; echo "$EVENT" | EVENT= {BINARY:?} hook {agent}; true"#
        );
        install_program(&mut laptop, agent, &script);
        laptop.write(file, text).unwrap();
        assert_eq!(run(&laptop, &["setup", "--yes", "--model-tier"]).0, 0);
        let hooks = Hooks::new(&laptop, agent, "s");
        hooks.prompt(RULE);
        let mut session = Command::new(laptop.path("bin").join(agent));
        session
            .env_clear()
            .envs(laptop.command(&[]).get_envs().filter_map(|(name, it)| Some((name, it?))));
        session
            .env("EVENT", hooks.event("SessionStart", json!({ "source": "compact" })).to_string());
        assert!(rig::run(session.args(flags.split_whitespace())).unwrap().contains(RULE));
        assert_eq!(laptop.path("calls").exists(), is_called, "{agent} {flags} {text}");
    }
}
