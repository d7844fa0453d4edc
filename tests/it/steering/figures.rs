//! The reporting facts, and the text that the commands make of them.

use axum::response::IntoResponse;
use rig::{Kind, eventually};
use scripted::{
    Agent, Api, Reply, Seen, Session,
    story::{self, NEW_PORT, OLD_PORT, UNDERSTOOD},
};
use serde_json::{Value, json};

use crate::stage::{Stage, WAITS, extracting, session};

const WINDOWS: &str = "context_windows = { 'script*' = 4800, 's*' = 1 }\n";

#[tokio::test]
async fn a_window_a_branch_and_a_lifetime_have_their_figures() {
    for kind in [Kind::Embedded, Kind::Fleet] {
        let stage = Stage::new(kind, &extracting(&[WAITS, WINDOWS].concat()), story::provide).await;
        let mut session = session("s");
        stage.compact(&mut session).await;
        let block = stage.compact(session.user("Hello.").assistant("Hi.").user(NEW_PORT)).await;
        let opened = async || {
            Some(stage.json(&["show"])["branch"].clone())
                .filter(|branch| branch["window"]["block_tokens"] == block.len().div_ceil(4))
        };
        let opened = eventually("the new window", opened).await.unwrap();
        assert!(opened["window"]["tokens"].is_null(), "{opened}");
        assert!(opened["unavailable"]["tokens"].is_string(), "{opened}");

        stage.sighted("", session.user("Go on.")).await;
        stage.settled_legs(2).await.unwrap();
        let branch = stage.json(&["show"])["branch"].clone();
        let window = &branch["window"];
        assert_eq!(
            json!([
                window["tokens"],
                window["share"],
                window["block_tokens"],
                branch["compactions"],
                branch["facts"],
                branch["unavailable"]
            ]),
            json!([1200, 0.25, block.len().div_ceil(4), 2, 3, {}])
        );
        let counted = async || {
            Some(stage.json(&["branches", "--totals"])).filter(|all| all["extraction"]["jobs"] == 2)
        };
        let lifetime = eventually("both jobs", counted).await.unwrap();
        for extraction in [&branch["extraction"], &lifetime["extraction"]] {
            assert_eq!(
                extraction["cost"],
                json!({ "usd": "0.000456", "legs": 2, "unknown_legs": 0 })
            );
        }
        let why = stage.json(&["explain", "9090"]);
        assert_eq!(
            json!([why["compaction"], why["turn"], why["replaced"][0]["text"], why["leg"]]),
            json!([2, 2, OLD_PORT, null])
        );
        assert_eq!(stage.json(&["explain", OLD_PORT])["replaced_by"]["text"], NEW_PORT);
        assert_eq!(stage.json(&["explain", UNDERSTOOD])["leg"]["cost"], "0.000228");
    }
}

#[tokio::test]
async fn the_count_is_read_in_each_protocol_streamed_or_not() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    for agent in [Agent::ClaudeCode, Agent::Codex(Api::Responses), Agent::Codex(Api::Chat)] {
        for streamed in [true, false] {
            let mut session =
                Session { streamed, ..Session::new(agent, &format!("{agent:?} {streamed}")) };
            let branch = stage.sighted("", session.user("Hi.")).await;
            assert_eq!(
                stage.json(&["show", &branch])["branch"]["window"]["tokens"],
                1200,
                "{}",
                session.id
            );
        }
    }
}

#[tokio::test]
async fn what_is_not_known_is_unavailable_and_never_zero() {
    let uncounted = async |request: Seen| {
        let reply =
            if request.is_extraction() { story::answer([]) } else { Reply::text(story::SUMMARY) };
        reply.body(request.api(), false).replace("usage", "other").into_response()
    };
    let mut stage = Stage::new(Kind::Fleet, &extracting(WAITS), uncounted).await;
    let mut session = Session { streamed: false, ..session("s") };
    stage.compact(&mut session).await;
    stage.sighted("", session.user("Go on.")).await;
    stage.settled_legs(1).await.unwrap();
    let shown = stage.text(&["show"]);
    for label in ["Tokens used", "Context", "Extraction cost"] {
        assert!(
            shown.lines().any(|line| line.contains(label) && line.contains("unavailable: ")),
            "{shown}"
        );
    }
    assert_eq!(stage.json(&["branches", "--totals"])["extraction"]["cost"], Value::Null);

    let depth = async |stage: &Stage| {
        stage.api("", "GET queues", Value::Null).await.1["data"][0]["messages"].clone()
    };
    stage.jobs_drain().await;
    assert_eq!(depth(&stage).await, 0);
    for server in [&mut stage.deployment.nats, &mut stage.deployment.redis] {
        server.as_mut().unwrap().process.kill();
    }
    assert_eq!(depth(&stage).await, Value::Null);
    assert_eq!(stage.api("", "GET branches", Value::Null).await.0, 503);
}

#[tokio::test]
async fn users_text_stays_text_in_the_terminal() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let planted = "Never edit \u{1b}[2J\u{9b}31m\u{202e}vendor/\u{7}.";
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.fields["model"] = json!("model\u{202e}");
    stage.compact(session.user(planted)).await;
    stage.sighted("", session.user("Go on.")).await;
    let remembered = stage.text(&["remember", &planted.replace("vendor", "build")]);
    let commands = [
        &["branches"][..],
        &["show"],
        &["show", "--timeline"],
        &["explain", "vendor"],
        &["explain", "never"],
        &["explain", "\u{1b}[1m"],
        &["export"],
        &["show", "--json"],
    ];
    let printed = commands.map(|arguments| stage.run(arguments).1).concat() + &remembered;
    assert!(printed.matches("vendor/").count() >= 7, "{printed}");
    assert!(!printed.replace('\n', "").contains(ledger::table::is_unsafe), "{printed}");
}

#[tokio::test]
async fn a_new_user_is_told_what_to_do_and_each_shell_has_completions() {
    let idle = rig::Deployment::idle(crate::stage::BINARY.as_ref(), "").unwrap();
    let refusal = idle.command("show").output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("carryover setup"));
    assert!(!idle.data_dir().exists());
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    assert!(stage.text(&["branches"]).contains("no session yet"));
    assert!(stage.run(&["remember", "x"]).1.contains("no session yet"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(stage.text(&["completions", shell]).contains("if-revision"));
    }
}
