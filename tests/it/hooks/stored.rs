//! What hooks leave on the disk, and what takes it away.

use rig::Kind;
use scripted::{
    Agent, Session,
    story::{self, NEW_PORT, RULE},
};
use serde_json::json;

use super::{Hooks, laptop, run, stored_in};
use crate::{scene::assert_has, stage::Stage};

#[test]
fn what_cannot_be_carried_is_not_stored() {
    let laptop = laptop();
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(&format!("{RULE}\n```\nfenced_line();\n```\n> quoted line.\n\n{NEW_PORT}"));
    hooks.reply(&format!("early line\n{}```\nits_code();\n```\nDone.", "More.\n".repeat(200)));
    let stored = stored_in(&laptop.path("data"));
    let found = [RULE, "fenced_line", "quoted line", "early line", "its_code"];
    assert_eq!(found.map(|text| stored.contains(text)), [true, false, false, false, false]);
    assert_has(&hooks.compact(), &[RULE, NEW_PORT], &[]);
}

#[test]
fn erasing_a_session_empties_a_fork_that_has_not_compacted() {
    let laptop = laptop();
    let (parent, fork) = (Hooks::new(&laptop, "pi", "parent"), Hooks::new(&laptop, "pi", "fork"));
    parent.prompt(RULE);
    fork.send("SessionStart", json!({ "compact_summary": parent.compact() }));
    fork.prompt(NEW_PORT);
    assert_eq!(run(&laptop, &["erase", "parent", "--yes"]).0, 0);
    assert!(!stored_in(&laptop.path("data")).contains("vendor"));
    assert_has(&fork.compact(), &[NEW_PORT], &[RULE]);
}

#[test]
fn erasing_reaches_what_waits_in_a_record_for_a_store_that_is_away() {
    for command in [&["erase", "waits", "--yes"][..], &["erase", "--tenant", "local", "--yes"]] {
        let mut laptop = laptop();
        Hooks::new(&laptop, "claude", "another").prompt("Always lint.");
        laptop.set("HOOKS__URL", &format!("http://127.0.0.1:{}", rig::free_port()));
        Hooks::new(&laptop, "claude", "waits").prompt(RULE);
        assert!(stored_in(&laptop.path("data")).contains(RULE));
        let (code, said) = run(&laptop, command);
        assert_eq!(code, 0, "{said}");
        assert!(!stored_in(&laptop.path("data")).contains("vendor"), "{command:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fleet_does_not_take_what_waited_on_a_laptop_through_an_erasure() {
    let mut stage = Stage::new(Kind::Fleet, "", story::provide).await;
    let mut laptop = laptop();
    laptop.set("HOOKS__URL", stage.url());
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt("Always lint.");
    stage.deployment.services[0].process.kill();
    hooks.prompt(RULE);
    stage.text(&["erase", "s", "--yes"]);
    stage.deployment.services[0].restart().unwrap();
    hooks.prompt(NEW_PORT);
    assert_has(&hooks.compact(), &[NEW_PORT], &[RULE, "Always lint."]);
    assert!(!stored_in(&laptop.path("data")).contains("vendor"));
}

#[test]
fn a_new_pattern_cleans_what_hooks_have_stored_with_no_server() {
    let mut laptop = laptop();
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt("Always sign in as ACME-12.");
    hooks.compact();
    hooks.prompt("Never share ACME-34.");
    laptop.set("CONTINUITY__REDACT", r#"["ACME-[0-9]+"]"#);
    let block = Hooks::new(&laptop, "claude", "s").compact();
    assert_has(&block, &["sign in as [redacted]", "share [redacted]"], &["ACME-"]);
    assert!(!stored_in(&laptop.path("data")).contains("ACME-"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_was_erased_under_hooks_stays_out_when_the_session_goes_on_through_a_gateway() {
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    let mut laptop = laptop();
    laptop.set("HOOKS__URL", stage.url());
    Hooks::new(&laptop, "claude", "s").prompt(RULE);
    stage.text(&["erase", "s", "--yes"]);
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.user(RULE).assistant("Noted.").user(NEW_PORT);
    assert_has(&stage.compact(&mut session).await, &[NEW_PORT], &[RULE]);
}
