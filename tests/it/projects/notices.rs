//! What the user is told after a compaction, and the status line.

use std::io::Write;

use rig::Kind;
use scripted::story::{OLD_PORT, RULE};
use serde_json::{Value, json};

use super::{POSTGRES, Way, World, in_every_way};
use crate::{hooks::Hooks, scene::assert_says};

in_every_way!(the_status_line_counts_the_rules_and_those_that_the_summary_lost);

#[test]
fn the_user_is_told_once_what_each_compaction_kept() {
    let summary = "The user wants PostgreSQL used for all new tables.";
    for (agent, expected) in [
        ("claude", "Carryover kept 3 rules; the summary seems to have lost 2"),
        ("pi", "Carryover kept 3 rules; the summary seems to have lost 2"),
        ("codex", "Carryover kept 3 rules"),
    ] {
        let laptop = crate::hooks::laptop();
        let session = Hooks::new(&laptop, agent, "s");
        session.prompt(&[RULE, OLD_PORT, POSTGRES].join(" "));
        let restart = ("SessionStart", json!({ "source": "compact" }));
        let after =
            ("PostCompact", json!({ "compact_summary": (agent != "codex").then_some(summary) }));
        let mut events = match agent {
            "claude" => vec![restart, after],
            "codex" => vec![after, restart],
            _ => vec![after],
        };
        events.extend([("UserPromptSubmit", json!({ "prompt": "Go on." })), ("Stop", json!({}))]);
        let printed = events.into_iter().map(|(name, fields)| session.printed(name, fields));
        let answers: Vec<Value> = printed.filter_map(|it| serde_json::from_str(&it).ok()).collect();
        let notices: Vec<_> =
            answers.iter().filter_map(|it| it["systemMessage"].as_str()).collect();
        assert_eq!(notices, [expected], "{agent}");
    }
}

async fn the_status_line_counts_the_rules_and_those_that_the_summary_lost(way: Way) {
    let world = World::new(way).await;
    let line = |session: &str| {
        let mut command =
            world.laptop.command(&["statusline"]).current_dir(world.path("")).spawn().unwrap();
        let given = json!({ "session_id": session, "cwd": world.path("orders") });
        command.stdin.as_mut().unwrap().write_all(given.to_string().as_bytes()).unwrap();
        let output = command.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(line("s"), "Carryover: nothing yet\n");
    let mut chat = world.chat("orders", "s");
    chat.say(&[RULE, POSTGRES].join(" ")).await;
    chat.plan(&["Design the schema"]).await;
    assert_eq!(
        [line("s"), line("cleared")],
        ["Carryover: 2 rules and 1 step\n", "Carryover: nothing yet\n"]
    );
    chat.compact().await;
    assert_eq!(
        line("s"),
        "Carryover: 2 rules and 1 step · the last summary seems to have lost 2\n"
    );
    assert_says(
        &world.run(&["status"]),
        &["Carryover kept 2 rules; the summary seems to have lost 2"],
        &[],
    );
}

#[tokio::test]
async fn a_status_line_that_cannot_be_made_says_where_to_look() {
    let mut world = World::new(Way::Hooks(Kind::Embedded)).await;
    world.laptop.set("CONTINUITY__BARIER", "1s");
    assert_eq!(world.run(&["statusline"]), "Carryover: run `carryover status`\n");
}
