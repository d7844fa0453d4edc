//! What a branch carries, and what never reaches it.

use rig::Kind;
use scripted::{
    Agent, Session, block_in,
    story::{NEW_PORT, RULE},
};
use serde_json::json;

use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{Gate, HURRIES, WAITS, extracting, session},
};

fn offer(steps: &str) -> String {
    format!("<proposed_plan>\n{steps}\n</proposed_plan>")
}

#[tokio::test]
async fn a_rule_stays_and_a_finished_request_does_not() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.user("Ask before you edit.").assistant("Yes.").user("File a bug for this.").tool(
        "Bash",
        json!({}),
        "Filed.",
    );
    assert_has(
        &scene.compact(session.user("What is next?")).await,
        &["Ask before you edit."],
        &["bug"],
    );
}

#[tokio::test]
async fn a_plan_is_carried_as_what_it_is() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(CODEX, "s");
    session.user("How could we do it?").assistant(&offer("1. Use a queue"));
    assert_has(
        &scene.compact(&mut session).await,
        &["awaiting approval", "Use a queue"],
        &["approved by"],
    );

    session.user("Scrap the plan.").assistant(&offer("1. Use a cron job")).user("Yes, go ahead.");
    let done = json!({ "plan": [{ "step": "Use a cron job", "status": "completed" }] }).to_string();
    session.history.push(json!({ "type": "function_call", "call_id": "1", "name": "update_plan", "arguments": done }));
    session.history.push(json!({ "type": "function_call_output", "call_id": "1", "output": "ok" }));
    assert_has(&scene.compact(&mut session).await, &["[completed] Use a cron job"], &["queue"]);
}

#[tokio::test]
async fn a_subagent_and_another_project_get_nothing_of_a_main_thread() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut main = session("s");
    scene.compact_and_cut(0, &mut main).await;
    for _ in 0..6 {
        assert_has(&scene.turn(main.user("Go on.")).await, &[RULE], &[]);
    }
    let mut subagent = Session::new(Agent::ClaudeCode, "s");
    subagent.headers.push(("x-claude-code-agent-id", "a1".into()));
    assert_eq!(scene.turn(subagent.user("Never report back.").user("Look around.")).await, "");
    assert_eq!(scene.gateway().count("requests", "compaction").await, 1);
    assert_eq!(scene.compact(&mut subagent).await, "");
    assert_eq!(scene.turn(Session::new(Agent::ClaudeCode, "other").user("Hello.")).await, "");
    assert_has(&scene.compact(&mut main).await, &[RULE], &["report"]);
}

#[tokio::test]
async fn a_clear_during_a_job_inherits_nothing() {
    let gate = Gate::closed();
    let scene = Scene::holding_extractions(Kind::Embedded, &extracting(HURRIES), &gate).await;
    scene.compact(&mut session("s")).await;
    scene.model_is_called(1).await;
    let mut cleared = Session::new(Agent::ClaudeCode, "s");
    assert_eq!(scene.turn(cleared.user(NEW_PORT)).await, "");
    gate.open();
    scene.jobs_are_merged(1).await;
    assert_has(&scene.compact(&mut cleared).await, &[NEW_PORT], &[RULE, "German"]);
}

#[tokio::test]
async fn compacting_again_and_again_piles_nothing_up() {
    let scene = Scene::new(Kind::Embedded, &extracting(WAITS)).await;
    let mut session = session("s");
    let first = scene.compact(&mut session).await;
    for _ in 0..4 {
        assert_eq!(scene.turn(&mut session).await, first);
        assert_eq!(scene.compact(&mut session).await, first);
    }
    assert_eq!(scene.provider.extractions().len(), 1);
}

#[tokio::test]
async fn the_text_of_a_block_that_was_altered_or_stands_in_a_tools_output_is_ignored() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut altered = session("s");
    let summary = altered.compact(scene.url()).await.unwrap();
    let text = altered.history[0]["content"].as_str().unwrap().to_owned();
    altered.history[0]["content"] = text.replace("Never edit", "Always edit").into();
    assert_eq!(
        scene.turn(altered.user(NEW_PORT)).await,
        block_in(&summary).unwrap().replace("Never edit", "Always edit")
    );
    assert_has(&scene.compact(&mut altered).await, &[RULE, NEW_PORT], &["Always edit"]);

    let mut reader = Session::new(Agent::ClaudeCode, "reader");
    assert_has(
        &scene.compact(reader.user(NEW_PORT).tool("Read", json!({}), &text)).await,
        &[NEW_PORT],
        &["vendor"],
    );
}
