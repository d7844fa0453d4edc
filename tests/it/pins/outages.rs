//! Pins while the store is down, or has lost what it held.

use axum::{body::Body, response::IntoResponse};
use futures_util::{StreamExt, stream};
use rig::{Kind, Output};
use scripted::{
    Agent, Api, Reply, Say, Session, send,
    story::{self, RULE},
};
use serde_json::json;

use super::opened;
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{Gate, HURRIES, Stage, WAITS},
};

#[tokio::test]
async fn a_store_that_is_back_when_the_summary_comes_loses_nothing() {
    let gate = Gate::closed();
    let provider_gate = gate.clone();
    let mut stage = Stage::new(Kind::Fleet, WAITS, move |request| {
        let gate = provider_gate.clone();
        async move {
            if !request.mentions("compaction_trigger") {
                return story::provide(request).await;
            }
            let mut accepted =
                Reply::new(Say::Opaque("sealed".into(), String::new())).body(Api::Responses, true);
            let summary = accepted.split_off(accepted.find("event: response.output_item").unwrap());
            let summary = stream::once(async move {
                gate.pass().await;
                summary
            });
            Body::from_stream(stream::iter([accepted]).chain(summary).map(std::io::Result::Ok))
                .into_response()
        }
    })
    .await;
    stage.deployment.redis.as_mut().unwrap().process.kill();
    let mut session = Session::new(CODEX, "s");
    session.user(RULE).history.push(json!({ "type": "compaction_trigger" }));
    let compaction = send(session.turn(stage.url()));
    let recovery = async {
        stage.gateway().counts_up_to("fail_open", "opened", 1).await.unwrap();
        stage.deployment.redis.as_mut().unwrap().restart().unwrap();
        gate.open();
    };
    session.history = tokio::join!(compaction, recovery).0.unwrap().output();
    send(session.turn(stage.url())).await.unwrap();
    assert!(stage.provider.seen().pop().unwrap().mentions(RULE));
}

#[tokio::test]
async fn a_link_that_comes_too_late_for_its_window_still_serves_the_next_boundary() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    let mut session = opened(&scene, CODEX, "s").await;
    session.typed.clear();
    scene.compact_opaquely(0, &mut session, 0).await;
    // Another replica, which did not see the compaction.
    scene.stage.deployment.restart(0).unwrap();
    let key = async |kind| scene.redis::<Vec<String>>(&["KEYS", kind]).await.remove(0);
    let link = key("*:link:*").await;
    scene.redis::<()>(&["RENAME", &link, "late"]).await;
    scene.redis::<()>(&["DEL", &key("*:note:*").await]).await;
    assert_eq!(scene.turn(&mut session).await, "");
    scene.redis::<()>(&["RENAME", "late", &link]).await;
    assert_eq!(scene.turn(&mut session).await, "", "no byte of a window changes");
    assert_has(&scene.compact(&mut session).await, &[RULE], &[]);
}

#[tokio::test]
async fn a_replica_that_remembers_a_pin_gives_it_back_to_the_store() {
    let mut scene = Scene::new(Kind::Fleet, &format!("{WAITS}continuity.retention = '8s'")).await;
    let mut session = opened(&scene, CODEX, "s").await;
    scene.compact_opaquely(0, &mut session, 0).await;
    let pin = scene.turn(&mut session).await;
    scene.redis::<()>(&["FLUSHALL"]).await;
    scene.stage.deployment.add("gateway").unwrap();
    let both_have_it = async || {
        let pins =
            [scene.turn_at(3, &mut session.clone()).await, scene.turn(&mut session.clone()).await];
        assert_eq!(pins[1], pin);
        (pins[0] == pin).then_some(())
    };
    rig::eventually("the pin on the new replica", both_have_it).await.unwrap();
}

#[tokio::test]
async fn a_pin_that_the_store_has_lost_is_counted_and_the_turn_goes_on() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    let mut session = opened(&scene, CODEX, "s").await;
    scene.compact_opaquely(0, &mut session, 0).await;
    let pin = scene.turn(&mut session).await;
    scene.stage.deployment.redis.as_mut().unwrap().process.kill();
    assert_eq!(scene.turn(session.user("Go on.")).await, pin, "this replica remembers it");

    scene.stage.deployment.restart(0).unwrap();
    assert_eq!(scene.turn(session.user("Go on.")).await, "");
    assert_eq!(scene.gateway().count("pins", "unavailable").await, 1);
    scene.stage.deployment.redis.as_mut().unwrap().restart().unwrap();
    assert_eq!(scene.turn(session.user("Go on.")).await, "");
    scene.gateway().counts_up_to("pins", "lost", 1).await.unwrap();
    // Codex still holds the user's messages, so the next boundary reads them again.
    scene.compact_opaquely(0, &mut session, 0).await;
    assert_has(&scene.turn(&mut session).await, &[RULE], &[]);
}

#[tokio::test]
async fn a_pin_that_comes_late_follows_the_thinking_that_was_signed_without_it() {
    let mut scene =
        Scene::new(Kind::Fleet, &format!("{HURRIES}continuity.pin_with_thinking = true")).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.fields["thinking"] = json!({ "type": "adaptive" });
    scene.turn(session.user(RULE)).await;
    scene.compact_opaquely(0, &mut session, 0).await;
    let is_linked = async || scene.redis::<Vec<String>>(&["KEYS", "*:link:*"]).await.pop();
    rig::eventually("the link", is_linked).await.unwrap();
    scene.stage.deployment.restart(0).unwrap();
    let redis = &scene.stage.deployment.redis.as_ref().unwrap().process;
    redis.signal("STOP").unwrap();
    assert_eq!(scene.turn(session.user("Go on.")).await, "");
    redis.signal("CONT").unwrap();
    let pinned = async || scene.turn(session.user("Go on.")).await.contains(RULE).then_some(());
    rig::eventually("the pin", pinned).await.unwrap();
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[]);
}

#[tokio::test]
async fn a_base_that_the_store_has_lost_reaches_a_compaction_that_is_seen_afterwards() {
    let scene = Scene::new(Kind::Fleet, WAITS).await;
    let mut session = crate::stage::session("s");
    scene.compact(&mut session).await;
    scene.sighted("", session.user("Go on.")).await;
    scene.redis::<()>(&["FLUSHALL"]).await;
    scene.turn(session.user("Always lint.")).await;
    scene.compact_unseen(&mut session).await;
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE, "Always lint."], &[]);
}
