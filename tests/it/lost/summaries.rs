//! Summaries and histories that are not as the gateway left them.

use rig::Kind;
use scripted::{
    Agent, Reply, Session,
    story::{self, NEW_PORT, OLD_PORT, RULE},
};
use serde_json::json;

use super::{FORGED, LINT, TABS};
use crate::{
    scene::{CODEX, Scene, assert_has, firm},
    stage::{Stage, WAITS},
};

#[tokio::test]
async fn a_summary_that_is_empty_or_only_reasoning_loses_nothing() {
    let stage = Stage::new(Kind::Embedded, WAITS, async |request| {
        let reply = match request.headers.get("summary").map(|how| how.as_bytes()) {
            Some(b"empty") => Reply::text(""),
            Some(_) => Reply { thinking: Some("signed".into()), ..Reply::text(" ") },
            None => story::reply(&request),
        };
        reply.to(&request)
    })
    .await;
    for (agent, how) in
        [(Agent::ClaudeCode, "empty"), (Agent::ClaudeCode, "reasoning"), (CODEX, "empty")]
    {
        for streamed in [true, false] {
            let mut session = Session::new(agent, &format!("{how}-{streamed}"));
            session.streamed = streamed;
            stage.compact(session.user(RULE).assistant("Noted.")).await;
            session.user(LINT).assistant("Noted.").typed.clear();
            session.headers.push(("summary", how.into()));
            assert_eq!(stage.compact(&mut session).await, "");
            session.headers.clear();
            let block = stage.compact(session.user(TABS).assistant("Noted.")).await;
            assert_has(&block, &[RULE, LINT, TABS], &[]);
        }
    }
}

#[tokio::test]
async fn a_block_that_a_plugin_has_edited_stands_as_it_was_stored() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    let block = scene.compact(session.user(RULE).user(LINT).assistant("Noted.")).await;
    session.resume_from(&block.replace(LINT, FORGED));
    assert_has(&scene.compact(session.user(TABS)).await, &[RULE, LINT, TABS], &[FORGED]);
}

#[tokio::test]
async fn a_secret_that_is_lost_loses_no_fact() {
    let mut scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    scene.compact(session.user(RULE).assistant("Noted.")).await;
    std::fs::remove_file(scene.data_dir().join("secret")).unwrap();
    scene.stage.deployment.restart(0).unwrap();
    assert_has(&scene.compact(session.user(TABS)).await, &[RULE, TABS], &[]);
}

#[tokio::test]
async fn old_messages_that_a_plugin_swaps_for_its_own_summary_are_carried() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    for takes_a_turn in [true, false] {
        let mut session = Session::new(Agent::ClaudeCode, &takes_a_turn.to_string());
        for text in [RULE, OLD_PORT, LINT, NEW_PORT] {
            scene.turn(session.user(text)).await;
        }
        let digest = json!({ "role": "user", "content": format!("Compressed. {FORGED}") });
        session.history.splice(..4, [digest]);
        if takes_a_turn {
            scene.turn(session.user("Go on.")).await;
        }
        let block = scene.compact(&mut session).await;
        assert_has(firm(&block), &[RULE, LINT, NEW_PORT], &[OLD_PORT, FORGED]);
    }
}

#[tokio::test]
async fn a_turn_that_the_user_rewinds_is_not_brought_back() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    for takes_a_turn in [true, false] {
        let mut session = Session::new(Agent::ClaudeCode, &takes_a_turn.to_string());
        for text in [RULE, TABS, OLD_PORT] {
            scene.turn(session.user(text)).await;
        }
        session.history.truncate(2);
        if takes_a_turn {
            scene.turn(session.user(LINT)).await;
        }
        assert_has(&scene.compact(&mut session).await, &[RULE], &[TABS, OLD_PORT]);
    }
}

#[tokio::test]
async fn what_may_have_been_rewound_or_rewritten_is_only_said_earlier() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    for text in [RULE, TABS, OLD_PORT] {
        scene.turn(session.user(text)).await;
    }
    session.history.truncate(1);
    scene.turn(session.assistant("The rest was set aside.").user(LINT)).await;
    let block = scene.compact(&mut session).await;
    assert_has(&block, &[RULE, LINT, TABS], &[]);
    assert_has(firm(&block), &[RULE, LINT], &[TABS]);
}

#[tokio::test]
async fn a_rule_that_is_typed_again_after_forget_is_carried() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    for agent in [Agent::ClaudeCode, CODEX] {
        let mut session = Session::new(agent, "s");
        scene.compact(session.user(RULE).user(LINT).assistant("Noted.")).await;
        scene.json(&["forget", RULE]);
        assert_has(&scene.compact(session.user(TABS)).await, &[LINT, TABS], &[RULE]);
        assert_has(&scene.compact(session.user(RULE)).await, &[RULE, LINT], &[]);
        assert_has(&scene.compact(session.user("Go on.")).await, &[RULE, LINT], &[]);
    }
}
