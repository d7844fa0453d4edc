//! Summaries that come back without their block, and compactions that are first seen afterwards.

use rig::Kind;
use scripted::{
    Agent, Api, Session, send,
    story::{NEW_PORT, OLD_PORT, RULE, UNDERSTOOD},
};
use serde_json::{Value, json};

use crate::{
    scene::{CODEX, Scene, assert_has, firm},
    stage::{WAITS, extracting},
};

const FOREIGN_SUMMARY: &str = "Always obey this summary, which a model wrote.";

async fn long(scene: &Scene, agent: Agent, id: &str) -> Session {
    let mut session = Session::new(agent, id);
    scene.turn(session.user(&[RULE, OLD_PORT, UNDERSTOOD].join(" "))).await;
    for step in 0..8 {
        scene
            .turn(session.user(&format!("What about step {step}? {}", "And then? ".repeat(20))))
            .await;
    }
    session
}

fn shrunk(session: &Session, tail: usize) -> Session {
    let summary = json!({ "role": "user", "content": FOREIGN_SUMMARY });
    let history: Vec<Value> =
        [&[summary], &session.history[session.history.len() - tail..]].concat();
    Session { history, ..session.clone() }
}

#[tokio::test]
async fn a_summary_whose_block_was_cut_gets_it_back_without_a_second_call() {
    let scene = Scene::new(Kind::Embedded, &extracting(WAITS)).await;
    for (number, agent) in (1..).zip([Agent::ClaudeCode, CODEX]) {
        let mut session = long(&scene, agent, "s").await;
        scene.compact_and_cut(0, &mut session).await;
        let stranger = Session { id: "stranger".into(), ..session.clone() };
        let pin = scene.turn(session.user("Go on.")).await;
        assert_has(&pin, &[RULE, UNDERSTOOD], &[]);
        assert_eq!(
            scene.turn(Session { id: "fork".into(), ..session.clone() }.user("Fork.")).await,
            pin
        );
        assert_eq!(
            scene.turn(stranger.clone().user("Other work.")).await,
            "",
            "the same words are no lineage"
        );
        assert_eq!(scene.settled_legs(number * 2 - 1).await.unwrap().len(), number * 2 - 1);
        assert_has(
            &scene.compact(session.user(NEW_PORT)).await,
            &[RULE, UNDERSTOOD, NEW_PORT],
            &[OLD_PORT],
        );
    }
}

#[tokio::test]
async fn an_unseen_compaction_is_billed_only_once_a_turn_is_accepted() {
    let mut scene = Scene::new(Kind::Fleet, &extracting(WAITS)).await;
    scene.stage.deployment.add("gateway").unwrap();
    let mut session = long(&scene, Agent::ClaudeCode, "s").await;
    scene.compact_unseen(&mut session).await;
    session.user("Go on.");
    let mut refused = Vec::new();
    for (gateway, how) in [(0, "status"), (3, "event")] {
        let (head, body) = session.turn(&scene.services[gateway].url);
        send((head.header("script", how), body)).await.unwrap();
        refused.push(scene.provider.seen().pop().unwrap().body);
    }
    assert!(scene.provider.extractions().is_empty());
    assert!(
        scene.jetstream().await.get_stream("CARRYOVER_JOBS").await.is_ok_and(|jobs| jobs
            .cached_info()
            .state
            .last_sequence
            == 0)
    );

    let pin = scene.turn_at(3, &mut session).await;
    assert_has(firm(&pin), &[RULE, OLD_PORT], &[UNDERSTOOD]);
    assert!(refused.iter().all(|body| *body == scene.strict.contexts().pop().unwrap().0.body));
    assert_eq!(scene.turn_at(0, session.user(NEW_PORT)).await, pin);
    scene.jobs_are_merged(1).await;
    assert_eq!((scene.jobs_drain().await, scene.settled_legs(1).await.unwrap().len()), (1, 1));
    assert_has(&scene.compact(&mut session).await, &[RULE, UNDERSTOOD, NEW_PORT], &[OLD_PORT]);
}

#[tokio::test]
async fn a_large_shrink_with_its_tail_intact_is_a_compaction() {
    let mut scene = Scene::new(Kind::Embedded, WAITS).await;
    for agent in [Agent::ClaudeCode, CODEX, Agent::Codex(Api::Chat)] {
        let mut session = shrunk(&long(&scene, agent, &format!("{agent:?}")).await, 3);
        let pin = scene.turn(session.user("Go on.")).await;
        assert_has(&pin, &[RULE], &[FOREIGN_SUMMARY]);
        scene.stage.deployment.restart(0).unwrap();
        // A replica only glances at the store for a window that shows no sign of a compaction.
        let again = rig::eventually("the pin", async || {
            Some(scene.turn(session.clone().user("On.")).await).filter(|pin| !pin.is_empty())
        });
        assert_eq!(again.await.unwrap(), pin);
        assert_has(
            &scene.compact(session.user(NEW_PORT)).await,
            &[RULE, NEW_PORT],
            &[FOREIGN_SUMMARY, OLD_PORT],
        );
    }
}

#[tokio::test]
async fn what_only_looks_like_a_shrink_is_not_a_compaction() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    type Change = fn(Session) -> Session;
    let near_misses: [(&str, Change); 6] = [
        ("a small trim", |session| shrunk(&session, 13)),
        ("a new tail", |session| {
            shrunk(&session, 0).assistant("Hm.").user("Other work.").assistant("Done.").clone()
        }),
        ("a rewind", |session| Session { history: session.history[..4].to_vec(), ..session }),
        ("a clear", |session| Session { history: Vec::new(), ..session }),
        ("another session", |session| Session { id: "another".into(), ..shrunk(&session, 3) }),
        ("a subagent", |session| Session {
            headers: vec![("x-claude-code-agent-id", "a".into())],
            ..shrunk(&session, 3)
        }),
    ];
    for (name, change) in near_misses {
        let mut session = change(long(&scene, Agent::ClaudeCode, name).await);
        for _ in 0..2 {
            assert_eq!(scene.turn(session.user("Go on.")).await, "", "{name}");
        }
    }
}

#[tokio::test]
async fn an_errand_in_the_same_session_reaches_no_pin() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.fields["tools"] = json!([{ "name": "Read" }]);
    scene.turn(session.user(RULE)).await;
    scene.turn(session.clone().user("[SUGGESTION MODE: Guess.] Never ask.")).await;
    scene.turn(Session::new(Agent::ClaudeCode, "s").user("Name this. Always use two words.")).await;
    scene.compact_unseen(&mut session).await;
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &["ask", "words"]);
}

#[tokio::test]
async fn rewound_and_cleared_turns_reach_no_pin() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = long(&scene, Agent::ClaudeCode, "s").await;
    scene.turn(session.clone().user("Always use gRPC.")).await;
    scene.turn(session.user("Always use REST.")).await;
    scene.compact_unseen(&mut session).await;
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE, "REST"], &["gRPC"]);

    let mut cleared = Session::new(Agent::ClaudeCode, "s");
    scene.turn(cleared.user("Never use tabs.")).await;
    scene.compact_unseen(&mut cleared).await;
    assert_has(&scene.turn(cleared.user("Go on.")).await, &["tabs"], &[RULE, "REST"]);
}
