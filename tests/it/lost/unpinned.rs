//! Windows that need a pin, where the store or the provider makes that hard.

use rig::Kind;
use scripted::{Agent, Session, block_in, send, story::RULE};
use serde_json::json;

use super::LINT;
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{HURRIES, WAITS},
};

#[tokio::test]
async fn the_replica_that_saw_an_opaque_compaction_pins_it_without_the_store() {
    for fault in ["full", "hung", "down"] {
        println!("Redis is {fault}");
        let mut scene = Scene::new(Kind::Fleet, HURRIES).await;
        let mut session = Session::new(CODEX, "s");
        scene.compact(session.user(RULE).assistant("Noted.")).await;
        scene.turn(session.user(LINT)).await;
        session.typed.clear();
        match fault {
            "full" => scene.redis(&["CONFIG", "SET", "maxmemory", "1"]).await,
            "hung" => scene.redis.as_ref().unwrap().process.signal("STOP").unwrap(),
            _ => scene.stage.deployment.redis.as_mut().unwrap().process.kill(),
        }
        scene.compact_opaquely(0, &mut session, 0).await;
        let pin = scene.turn(session.user("Go on.")).await;
        assert_has(&pin, &[RULE, LINT], &[]);
        assert_eq!(scene.turn(session.user("Go on.")).await, pin);
    }
}

#[tokio::test]
async fn it_also_does_if_the_store_fails_only_after_the_compaction_or_the_block_is_cut_off() {
    let mut scene = Scene::new(Kind::Fleet, HURRIES).await;
    let [mut opaque, mut cut] = ["opaque", "cut"].map(|id| Session::new(CODEX, id));
    for session in [&mut opaque, &mut cut] {
        scene.turn(session.user(RULE)).await;
        session.typed.clear();
    }
    scene.compact_opaquely(0, &mut opaque, 0).await;
    let summary = send(cut.compaction(scene.url())).await.unwrap().text();
    cut.resume_from(&summary.replace(block_in(&summary).unwrap(), ""));
    scene.stage.deployment.redis.as_mut().unwrap().process.kill();
    for mut session in [opaque, cut] {
        assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[]);
    }
}

#[tokio::test]
async fn a_pin_that_another_replica_chose_from_before_an_outage_loses_no_rule() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    scene.stage.deployment.add("gateway").unwrap();
    let mut session = Session::new(CODEX, "s");
    scene.sighted("", session.user(RULE).assistant("Noted.")).await;
    let key = async |kind| scene.redis::<Vec<String>>(&["KEYS", kind]).await.pop();
    let note = rig::eventually("the note", async || key("*:note:*").await).await.unwrap();
    scene.redis::<()>(&["COPY", &note, "older"]).await;
    session.user(LINT).assistant("Noted.").typed.clear();
    scene.compact_opaquely(0, &mut session, 0).await;

    // The store is as an outage would have left it, until the first replica has written again.
    let link = key("*:link:*").await.unwrap();
    scene.redis::<()>(&["RENAME", &link, "late"]).await;
    scene.redis::<()>(&["RENAME", "older", &note]).await;
    assert_has(&scene.turn_at(3, session.user("Go on.")).await, &[RULE], &[LINT]);
    scene.redis::<()>(&["RENAME", "late", &link]).await;
    assert_has(&scene.turn_at(0, session.user("Go on.")).await, &[RULE, LINT], &[]);

    session.typed.clear();
    scene.compact_opaquely(3, &mut session, 0).await;
    assert_has(&scene.turn_at(3, session.user("Go on.")).await, &[RULE, LINT], &[]);
}

#[tokio::test]
async fn with_thinking_the_rules_arrive_in_a_reply_and_no_outage_earns_a_400() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    let mut sessions = Vec::new();
    for streamed in [true, false] {
        let mut session = Session::new(Agent::ClaudeCode, &streamed.to_string());
        session.streamed = streamed;
        session.fields["thinking"] = json!({ "type": "adaptive" });
        scene.turn(session.user(RULE)).await;
        scene.compact_opaquely(0, &mut session, 0).await;
        assert_eq!(scene.turn(session.user("Go on.")).await, "", "no request is changed");
        for _ in 0..2 {
            assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[]);
        }
        sessions.push(session);
    }
    scene.stage.deployment.redis.as_mut().unwrap().process.kill();
    scene.stage.deployment.restart(0).unwrap();
    for mut session in sessions {
        assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[]);
    }
    assert_eq!(scene.strict.refusals(), [""; 0]);
}
