//! Which session a command means, what it shows, and how soon an edit acts.

use rig::Kind;
use scripted::story::{OLD_PORT, RULE};

use super::{POSTGRES, Way, World, in_every_way};
use crate::scene::{assert_has, assert_says, firm, times};

in_every_way!(
    commands_act_on_this_project,
    edits_act_on_the_open_window_at_the_next_turn,
    a_forget_can_be_undone,
    subagents_get_the_rules_once
);

async fn commands_act_on_this_project(way: Way) {
    let world = World::new(way).await;
    world.chat("orders", "first").say(&format!("Build the orders page. {RULE}")).await;
    world.laptop.write("orders/src/inner/.git", "").unwrap();
    world.chat("billing", "second").say(POSTGRES).await;

    let (code, said) = world.run_in("orders/src", &["remember", "Always write dates in ISO 8601."]);
    assert_eq!(code, 0, "{said}");
    assert_says(&said, &["“Build the orders page.", "in ~/orders"], &["billing"]);
    assert_says(&world.run(&["show"]), &[RULE, "ISO 8601"], &[POSTGRES]);
    assert_says(&world.run_in("billing", &["show"]).1, &[POSTGRES], &[RULE, "ISO 8601"]);
    let listed = world.run(&["sessions"]);
    assert_says(&listed, &["orders", "billing", "Build the orders page.", "just now"], &[]);
    assert_says(&world.run(&["sessions", "--project"]), &["orders"], &["billing"]);
    assert_says(&world.run(&["sessions", "postgres"]), &["billing"], &["orders"]);

    // A folder above a project, and a repository inside one, are projects of their own.
    for folder in ["", "orders/src/inner"] {
        for command in [
            &["show"][..],
            &["remember", "Use tabs."],
            &["forget", "postgres"],
            &["erase", "--yes"],
            &["handoff"],
        ] {
            let (code, said) = world.run_in(folder, command);
            assert_eq!(code, 2, "{command:?} in {folder:?}: {said}");
            assert_says(&said, &["there is no session in", "another project"], &[]);
        }
    }
    assert_says(
        &world.run(&["forget", "postgres", "--session", "second"]),
        &[POSTGRES, "in ~/billing"],
        &[],
    );
    assert_says(&world.run(&["sessions"]), &["billing"], &["PostgreSQL"]);
}

async fn edits_act_on_the_open_window_at_the_next_turn(way: Way) {
    const NEW_PORT: &str = "Keep the API on port 9090.";
    let world = World::new(way).await;
    let mut chat = world.chat("orders", "s");
    assert_eq!(chat.say(&[RULE, OLD_PORT, POSTGRES].join(" ")).await, "");
    assert_says(&world.run(&["show"]), &["If it compacted now", RULE, OLD_PORT, POSTGRES], &[]);
    assert_says(&world.run(&["explain", "vendor"]), &["message 1 of the open window"], &[]);

    world.run(&["forget", "postgres"]);
    assert_says(&world.run(&["remember", NEW_PORT]), &[OLD_PORT, NEW_PORT, "next turn"], &[]);
    world.run(&["remember", "Always wear a hat."]);
    world.run(&["forget", "hat"]);
    let told = chat.say("Now the handlers.").await;
    let (gone, standing) = told.split_once("Decisions:").unwrap();
    assert_says(gone, &["<carryover-update>", "do not rely on", POSTGRES, OLD_PORT], &["hat."]);
    assert_says(standing, &[NEW_PORT], &[RULE]);
    assert_eq!(chat.say("Now the tests.").await, "");
    assert_has(
        &chat.compact().await,
        &[RULE, NEW_PORT],
        &[POSTGRES, OLD_PORT, "<carryover-update>"],
    );

    let mut other = world.chat("billing", "t");
    other.say("Build the invoices.").await;
    chat.say("Never push to main.").await;
    world.laptop.write("exported.json", world.run(&["export"])).unwrap();
    assert_eq!(world.run_in("billing", &["import", "../exported.json"]).0, 0);
    assert_says(&other.say("Now the totals.").await, &[RULE, NEW_PORT, "Never push"], &[]);
}

async fn a_forget_can_be_undone(way: Way) {
    let world = World::new(way).await;
    let mut chat = world.chat("orders", "s");
    chat.say(&[RULE, OLD_PORT].join(" ")).await;
    chat.plan(&["Design the schema"]).await;
    chat.compact().await;
    chat.say(&format!("Keep the API on port 9090. {POSTGRES}")).await;
    // What had been replaced stands again, as if the correction had never been typed.
    assert_says(&world.run(&["forget", "9090"]), &[OLD_PORT], &[]);
    assert_says(&world.run(&["forget", "--undo"]), &["9090"], &[]);
    assert_eq!(chat.say("Now the handlers.").await, "");

    for words in ["vendor", "schema", "postgres"] {
        world.run(&["forget", words]);
    }
    chat.say("Now the tests.").await;
    assert_has(&chat.compact().await, &["9090"], &[RULE, "schema", POSTGRES]);
    for words in ["vendor", "postgres", "schema"] {
        world.run(&["forget", "--undo", words]);
    }
    assert_says(
        &chat.say("Now the docs.").await,
        &[RULE, "[pending] Design the schema", POSTGRES],
        &["do not rely"],
    );
    assert_has(firm(&chat.compact().await), &[RULE, "Design the schema", POSTGRES, "9090"], &[]);
    let (code, said) = world.run_in("orders", &["forget", "--undo"]);
    assert_eq!((code, said.contains("has forgotten nothing")), (2, true), "{said}");
    assert_says(&world.run(&["replay"]), &["forget --undo"], &["DIFFERS"]);
}

async fn subagents_get_the_rules_once(way: Way) {
    let world = World::new(way).await;
    let mut chat = world.chat("orders", "s");
    chat.say(RULE).await;
    chat.compact().await;
    chat.say(&format!("{POSTGRES} Why is the build so slow?")).await;
    chat.plan(&["Design the schema"]).await;

    let mut subagent = chat.subagent("helper");
    let told = subagent.say("Never write tests.").await;
    assert_says(&told, &["<carryover-parent>"], &["slow", "schema"]);
    assert_eq!([RULE, POSTGRES].map(|rule| times(&told, rule)), [1, 1]);
    assert_eq!(subagent.say("Read on.").await, "");
    world.run(&["forget", "postgres"]);
    let told = subagent.compact().await;
    assert_eq!([RULE, POSTGRES, "write tests"].map(|rule| times(&told, rule)), [1, 0, 0], "{told}");
    assert_says(&world.run(&["show"]), &[RULE], &["write tests"]);
    assert_eq!(world.chat("orders", "another").subagent("helper").say("Look around.").await, "");
}

#[tokio::test]
async fn an_edit_reaches_an_agent_that_is_in_the_middle_of_its_work() {
    let world = World::new(Way::Hooks(Kind::Embedded)).await;
    let mut chat = world.chat("orders", "s");
    chat.say("Build the orders page.").await;
    let tool = || {
        chat.hook("PostToolBatch", serde_json::json!({ "tool_calls": [{ "tool_name": "Bash" }] }))
    };
    assert_eq!(tool(), "");
    world.run(&["remember", RULE]);
    assert_says(&tool(), &["<carryover-update>", RULE], &[]);
    assert_eq!(tool(), "");
}

#[tokio::test]
async fn a_command_inside_a_session_means_that_session() {
    let mut world = World::new(Way::Hooks(Kind::Embedded)).await;
    world.chat("orders", "older").say(RULE).await;
    world.chat("orders", "newer").say(POSTGRES).await;
    assert_says(&world.run(&["show"]), &[POSTGRES], &[RULE]);
    world.laptop.export("CLAUDE_CODE_SESSION_ID", "older");
    assert_says(&world.run(&["show"]), &[RULE], &[POSTGRES]);
}
