//! `carryover handoff`.

use rig::Kind;
use scripted::story::{OLD_PORT, RULE, STEPS};
use serde_json::json;

use super::{POSTGRES, Way, World, in_every_way};
use crate::scene::{assert_has, assert_says, times};

in_every_way!(
    the_projects_next_session_starts_with_the_capsule,
    nothing_is_handed_unless_a_handoff_waits
);

async fn the_projects_next_session_starts_with_the_capsule(way: Way) {
    let world = World::new(way).await;
    let mut first = world.chat("orders", "first");
    first.say(&[RULE, OLD_PORT].join(" ")).await;
    first.compact().await;
    first.plan(&STEPS).await;
    assert_says(&world.run(&["handoff"]), &["2 rules and 2 steps", "~/orders"], &[]);
    assert_says(&world.run(&["status"]), &["starts from the handoff"], &[]);
    assert_eq!(first.say(POSTGRES).await, "");
    assert_eq!(first.subagent("helper").say("Look around.").await.matches("handoff").count(), 0);
    assert_eq!(world.chat("billing", "elsewhere").say("Carry on.").await, "");

    let mut next = world.chat("orders", "next");
    let told = next.say("Carry on, but keep the API on port 9090.").await;
    assert_says(
        &told,
        &["<carryover-handoff>", RULE, POSTGRES, "[pending] Design the schema"],
        &[],
    );
    assert_eq!(next.say("Keep the API on port 9090.").await, "");
    for (words, place) in [("vendor", "compaction 1"), ("postgres", "open window")] {
        let explained = world.run(&["explain", words]);
        let from =
            serde_json::from_str::<serde_json::Value>(&world.run(&["show", "first", "--json"]))
                .unwrap();
        assert_says(
            &explained,
            &["a handoff", place, &from["branch"]["id"].as_str().unwrap()[..8]],
            &[],
        );
    }
    assert_says(&world.run(&["replay"]), &["handoff", "reuses session"], &["DIFFERS"]);
    first.say("Keep the vendor list short.").await;
    for _ in 0..2 {
        let recall = |words| world.run(&["recall", words, "--session", "next"]);
        assert_says(&recall("vendor"), &[RULE], &["short"]);
        assert_says(&recall("postgres"), &[POSTGRES], &[]);
        assert_says(&recall("8080"), &["LATER REPLACED"], &[]);
        first.compact().await;
    }
    assert_has(
        &next.compact().await,
        &[RULE, POSTGRES, STEPS[1], "Keep the API on port 9090."],
        &[OLD_PORT],
    );
    assert_eq!(world.chat("orders", "third").say("Carry on.").await, "");
}

async fn nothing_is_handed_unless_a_handoff_waits(way: Way) {
    let world = World::new(way).await;
    world.chat("orders", "first").say(&[RULE, POSTGRES].join(" ")).await;
    assert_eq!(world.chat("orders", "unasked").say("Hello there.").await, "");
    world.run(&["handoff", "first"]);
    assert_says(&world.run(&["handoff", "--cancel"]), &["Called off"], &[]);
    assert_eq!(world.chat("orders", "called-off").say("Hello there.").await, "");

    world.run(&["handoff", "first"]);
    world.run(&["forget", "postgres", "--session", "first"]);
    assert_says(&world.chat("orders", "next").say("Hello there.").await, &[RULE], &[POSTGRES]);
    world.run(&["handoff", "first"]);
    world.run(&["erase", "first", "--yes"]);
    assert_eq!(world.chat("orders", "after-erasing").say("Hello there.").await, "");
}

#[tokio::test]
async fn of_sessions_that_start_at_once_one_gets_it_and_an_older_one_never_does() {
    let world = World::new(Way::Hooks(Kind::Fleet)).await;
    let mut erased = world.chat("orders", "erased");
    erased.say("Hello there.").await;
    world.run(&["erase", "--yes"]);
    world.chat("orders", "first").say(RULE).await;
    world.run(&["handoff"]);
    let resumed = world.chat("orders", "older-than-the-hooks");
    resumed.hook("SessionStart", json!({ "source": "resume" }));
    assert_eq!(resumed.hook("UserPromptSubmit", json!({ "prompt": "Carry on." })), "");
    assert_eq!(erased.say("Still here.").await, "");

    let prompt = |id: usize| {
        world.chat("orders", &id.to_string()).event("UserPromptSubmit", json!({ "prompt": "Go." }))
    };
    let mut hooks: Vec<_> =
        (0..6).map(|id| world.laptop.start("claude", &prompt(id)).unwrap()).collect();
    hooks.iter_mut().for_each(|hook| drop(hook.stdin.take()));
    let told: String = hooks.into_iter().map(|hook| rig::Laptop::finish(hook).unwrap()).collect();
    assert_eq!(times(&told, RULE), 1, "{told}");
}

#[tokio::test]
async fn a_handoff_that_is_past_the_agents_budget_comes_in_parts() {
    let world = World::with(Way::Hooks(Kind::Embedded), "hooks.budget.claude = 1200").await;
    let rules: Vec<_> = (0..60).map(|n| format!("Never edit the folder part{n}/.")).collect();
    world.chat("orders", "first").say(&rules.join(" ")).await;
    world.run(&["handoff"]);
    let mut next = world.chat("orders", "next");
    let mut parts = vec![next.say("Carry on.").await];
    parts.extend(
        (0..5).map(|_| {
            next.hook("PostToolBatch", json!({ "tool_calls": [{ "tool_name": "Bash" }] }))
        }),
    );
    assert!(parts.iter().all(|part| part.len() <= 1200), "{parts:?}");
    assert!(rules.iter().all(|rule| times(&parts.concat(), rule) == 1), "{parts:?}");
}
