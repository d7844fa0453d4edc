//! Whatever goes wrong, a hook exits with 0, says why in its log, and loses nothing that it can keep.

use std::{fs, io::Write, net::TcpListener};

use axum::http::Request;
use contracts::Report;
use rig::{Kind, Laptop};
use scripted::{
    send,
    story::{self, NEW_PORT, OLD_PORT, RULE},
};
use serde_json::json;

use super::{HANDLER, Hooks, SCOPED, laptop, run, stored_in};
use crate::{scene::assert_has, stage::Stage};

fn record(laptop: &Laptop) -> std::path::PathBuf {
    let files = fs::read_dir(laptop.path("data/hooks")).unwrap().flatten().map(|file| file.path());
    files.into_iter().find(|file| file.extension().is_some_and(|it| it == "json")).unwrap()
}

#[test]
fn bad_input_arguments_and_configuration_inject_nothing_and_are_logged() {
    let laptop = laptop();
    laptop.write("bad.toml", "hooks.refesh = 1").unwrap();
    let touch = json!({ "tool_calls": [{ "tool_input": { "file_path": HANDLER } }] });
    let touch = Hooks::new(&laptop, "claude", "s").event("PostToolBatch", touch).to_string();
    let (deep, large) = ("{\"a\":".repeat(100_000), " ".repeat((64 << 20) + 1));
    for (arguments, input, why) in [
        (&["hook", "claude"][..], "", "not a JSON object"),
        (&["hook", "codex"], &touch[..40], "not a JSON object"),
        (&["hook", "cursor"], &deep, "not a JSON object"),
        (&["hook", "pi"], r#"{"hook_event_name":"Stop"}"#, "names no session"),
        (&["hook", "claude"], &large, "more than 64 MiB"),
        (&["hook", "claude", "--config", "../bad.toml"], &touch, "hooks.refesh: unknown key"),
        (&["hook", "claude", "--config", "gone.toml"], &touch, "No such file"),
        (&["--config=x", "hook", "claude", "--fast"], "", "unexpected argument '--fast'"),
        (&["hook", "emacs"], "", "the agents with hooks are"),
    ] {
        let mut hook = laptop.command(arguments).spawn().unwrap();
        hook.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        assert_eq!(Laptop::finish(hook).unwrap(), "");
        assert!(laptop.log().lines().last().unwrap().contains(why), "{why}: {}", laptop.log());
    }
    assert_eq!(run(&laptop, &["hook", "install", "emacs"]).0, 2);
}

#[test]
fn a_hook_whose_input_never_ends_gives_up() {
    let laptop = laptop();
    let mut hook = laptop.start("claude", &json!({})).unwrap();
    let _open = hook.stdin.take();
    assert_eq!(Laptop::finish(hook).unwrap(), "");
    assert!(laptop.log().contains("gave up"));
}

#[test]
fn what_cannot_be_recorded_is_not_injected_and_damage_is_outlived() {
    let mut laptop = laptop();
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(RULE);
    fs::write(record(&laptop), r#"{"schema_version":2}"#).unwrap();
    assert_eq!(hooks.touch(HANDLER), "");
    fs::write(record(&laptop), r#"{"schema_ver"#).unwrap();
    assert!(hooks.touch(HANDLER).contains(SCOPED));
    hooks.prompt(NEW_PORT);
    assert_has(&hooks.compact(), &[RULE, NEW_PORT], &[]);
    assert!(laptop.log().contains("a later release"));
    assert!(laptop.log().contains("damaged"));
    laptop.set("DATA_DIR", &format!("{HANDLER}/data"));
    assert_eq!(Hooks::new(&laptop, "claude", "s").touch(HANDLER), "");
}

#[test]
fn a_sessions_record_expires() {
    let laptop = laptop();
    Hooks::new(&laptop, "claude", "old").touch(HANDLER);
    let (old, month) = (record(&laptop), std::time::Duration::from_hours(31 * 24));
    fs::File::open(&old).unwrap().set_modified(std::time::SystemTime::now() - month).unwrap();
    Hooks::new(&laptop, "claude", "new").start();
    assert!(!old.exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_delays_the_block_but_no_rule_and_loses_nothing() {
    let mut stage = Stage::new(Kind::Fleet, "", story::provide).await;
    let mut laptop = laptop();
    laptop.set("HOOKS__URL", stage.url());
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(OLD_PORT);
    hooks.reply("What is the database password?");
    stage.deployment.services[0].process.kill();
    hooks.prompt("swordfish");
    hooks.prompt(&format!("{RULE} {NEW_PORT} The password is hunter22."));
    assert_eq!(hooks.compact(), "");
    assert!(hooks.touch(HANDLER).contains(SCOPED));
    let (waiting, log) = (stored_in(&laptop.path("data")), laptop.log());
    assert!(waiting.contains(RULE));
    assert!(!waiting.contains("hunter22"));
    assert!(!waiting.contains("swordfish"));
    assert!(log.contains("cannot reach hooks.url"), "{log}");
    assert!(!log.contains("vendor"), "{log}");

    stage.deployment.services[0].restart().unwrap();
    let unanswered = fs::read(record(&laptop)).unwrap();
    let block = hooks.touch(HANDLER);
    assert_has(&block, &[RULE, NEW_PORT], &[OLD_PORT, SCOPED]);
    assert!(!stored_in(&laptop.path("data")).contains(RULE));
    // As if the store had taken the report, and its answer had been lost.
    fs::write(record(&laptop), unanswered).unwrap();
    assert_eq!(hooks.touch(HANDLER), block);
    assert_eq!(stage.json(&["sessions"])["data"][0]["compactions"], 1);
}

#[test]
fn a_fleet_that_hangs_is_not_asked_at_every_event() {
    let (silent, mut laptop) = (TcpListener::bind("127.0.0.1:0").unwrap(), laptop());
    laptop.set("HOOKS__URL", &format!("http://{}", silent.local_addr().unwrap()));
    let hooks = Hooks::new(&laptop, "claude", "s");
    for _ in 0..11 {
        hooks.prompt(RULE);
    }
    assert_eq!(laptop.log().matches("did not answer in time").count(), 1, "{}", laptop.log());
}

#[tokio::test]
async fn a_gateway_refuses_what_is_no_report_and_forwards_none() {
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    let report = |happenings: Vec<_>| {
        let from = json!({ "series": "0000000000000000", "number": u64::MAX - 1 });
        json!({ "schema_version": 1, "branch": ["pi", "s"], "is_subagent": false, "from": from, "happenings": happenings })
    };
    let compacted = json!({ "compacted": {} });
    for (prefix, body, status) in [
        ("", report(vec![compacted.clone(); 3]), 200),
        ("/u/openai", report(vec![]), 200),
        ("", report(vec![compacted; 65]), 400),
        ("", report(vec![json!({ "said": { "human": "a".repeat(Report::MAX_BYTES) } })]), 400),
        ("/v1", json!([]), 400),
    ] {
        let head = Request::post(format!("{}{prefix}{}", stage.url(), Report::PATH));
        assert_eq!(send((head, body.to_string())).await.unwrap().status, status);
    }
    assert!(stage.provider.seen().is_empty());
}
