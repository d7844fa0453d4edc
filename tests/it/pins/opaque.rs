//! Summaries that only the provider may write.

use axum::http::Request;
use rig::{Kind, Output};
use scripted::{
    Agent, Session, send,
    story::{NEW_PORT, OLD_PORT, RULE, UNDERSTOOD},
};
use serde_json::json;

use super::opened;
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{Gate, HURRIES, WAITS, extracting},
};

#[tokio::test]
async fn each_kind_of_opaque_compaction_is_pinned_and_billed_once() {
    let scene = Scene::new(Kind::Embedded, &extracting(WAITS)).await;
    let ways = [
        (CODEX, "asked"),
        (Agent::ClaudeCode, "asked"),
        (CODEX, "path"),
        (CODEX, "threshold"),
        (Agent::ClaudeCode, "threshold"),
    ];
    for (number, ((agent, way), streamed)) in
        (1..).zip(ways.into_iter().flat_map(|way| [(way, true), (way, false)]))
    {
        let mut session = opened(&scene, agent, &format!("s{number}")).await;
        session.streamed = streamed;
        match way {
            "asked" => scene.compact_opaquely(0, &mut session, 0).await,
            // From a client that names no branch.
            "path" => {
                let body = json!({ "input": ([&session.history[..], &[json!({ "role": "user", "content": number.to_string() })]].concat()) });
                let head = Request::post(format!("{}/v1/responses/compact", scene.url()));
                session.history = send((head, body.to_string())).await.unwrap().output();
            }
            _ => {
                let mut request = session.clone();
                request.fields["context_management"] = if agent == CODEX {
                    json!([{ "type": "compaction" }])
                } else {
                    json!({ "edits": [{ "type": "compact_1" }] })
                };
                assert_eq!(scene.turn(request.clone().user("Below the threshold.")).await, "");
                request.headers.push(("script", "compact".into()));
                session.history.extend(scene.ask(0, &request).await.output());
            }
        }
        let pin = scene.turn(session.user("Go on.")).await;
        assert_has(&pin, &[RULE, OLD_PORT, UNDERSTOOD], &[]);
        assert_eq!(scene.turn(session.user(NEW_PORT)).await, pin, "{agent:?} {way}");
        assert_eq!(scene.settled_legs(number).await.unwrap().len(), number);
    }
}

#[tokio::test]
async fn a_pin_holds_across_forks_and_windows_and_reaches_nobody_else() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = opened(&scene, CODEX, "s").await;
    scene.compact_opaquely(0, &mut session, 0).await;
    let first = scene.turn(session.user(NEW_PORT)).await;

    let mut fork = Session { id: "fork".into(), ..session.clone() };
    assert_eq!(scene.turn(fork.user("Always use gRPC.")).await, first);
    scene.compact_opaquely(0, &mut fork, 0).await;
    assert_has(&scene.turn(&mut fork).await, &[RULE, NEW_PORT, "gRPC"], &[OLD_PORT]);

    scene.compact_opaquely(0, &mut session, 0).await;
    let second = scene.turn(&mut session).await;
    assert_has(&second, &[RULE, NEW_PORT], &[OLD_PORT, "gRPC"]);
    // Nothing new was said, so this boundary has the same revision.
    scene.compact_opaquely(0, &mut session, 0).await;
    assert_eq!(scene.turn(&mut session).await, second);
    assert_eq!(scene.turn(Session::new(CODEX, "s").user("Another project.")).await, "");
}

#[tokio::test]
async fn a_pin_that_the_provider_gives_back_does_not_pile_up() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = opened(&scene, CODEX, "s").await;
    scene.compact_and_cut(0, &mut session).await;
    for _ in 0..3 {
        let (head, body) = session.turn(scene.url());
        let reply = send((head.uri(format!("{}/v1/responses/compact", scene.url())), body)).await;
        assert_has(&scene.carried(), &[RULE], &[]);
        session.history = reply.unwrap().output();
        assert_has(&scene.turn(session.user(NEW_PORT)).await, &[RULE], &[]);
    }
}

#[tokio::test]
async fn a_worker_that_finishes_between_two_turns_changes_no_byte() {
    let gate = Gate::closed();
    let scene = Scene::holding_extractions(Kind::Fleet, &extracting(HURRIES), &gate).await;
    let mut session = opened(&scene, CODEX, "s").await;
    scene.compact_opaquely(0, &mut session, 0).await;
    scene.gateway().counts_up_to("source_sentences", "model", 1).await.unwrap();
    scene.turn(session.clone().user("Go on.")).await;
    scene.gateway().counts_up_to("pins", "chosen", 1).await.unwrap();
    assert_has(&scene.turn(session.user("Go on.")).await, &[RULE], &[UNDERSTOOD]);
    let before = scene.strict.last_context();

    gate.open();
    scene.jobs_are_merged(1).await;
    scene.turn(session.user("And on.")).await;
    assert_eq!(scene.strict.last_context()[..before.len()], before);
    scene.compact_opaquely(0, &mut session, 0).await;
    let next = rig::eventually("the next pin", async || {
        Some(scene.turn(&mut session).await).filter(|pin| !pin.is_empty())
    });
    assert_has(&next.await.unwrap(), &[RULE, UNDERSTOOD], &[]);
}

#[tokio::test]
async fn with_thinking_on_a_pin_is_in_the_first_request_only_at_the_operators_word() {
    for opts_in in [false, true] {
        let scene =
            Scene::new(Kind::Embedded, &format!("{WAITS}continuity.pin_with_thinking = {opts_in}"))
                .await;
        let mut session = Session::new(Agent::ClaudeCode, "s");
        session.fields["thinking"] = json!({ "type": "adaptive" });
        for typed in [RULE, "A kept turn."] {
            scene.turn(session.user(typed)).await;
        }
        scene.compact_opaquely(0, &mut session, 2).await;
        let rewound = session.clone();
        for has_rule in [opts_in, true] {
            assert_eq!(scene.turn(session.user("Go on.")).await.contains(RULE), has_rule);
        }
        // A rewind to before the pin's place gives it another, and the first stays as it was.
        let mut rewound = Session { history: rewound.history[..1].to_vec(), ..rewound };
        for has_rule in [opts_in, true] {
            assert_eq!(scene.turn(rewound.user("Try again.")).await.contains(RULE), has_rule);
        }
        assert_has(&scene.compact(session.user(NEW_PORT)).await, &[RULE, NEW_PORT], &[]);

        scene.compact_and_cut(0, &mut session).await;
        scene.turn(session.user("Go on.")).await;
        let mut fork = Session { id: "fork".into(), ..session };
        assert_has(&scene.compact(fork.user("Go on.")).await, &[RULE, NEW_PORT], &[]);
        assert_eq!(scene.strict.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_chain_of_responses_gets_its_pin_once() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    for starts_chained in [false, true] {
        let mut session = opened(&scene, CODEX, &starts_chained.to_string()).await;
        session.streamed = false;
        let warm_up = scene
            .ask(0, &Session { history: Vec::new(), id: "other".into(), ..session.clone() })
            .await;
        scene.compact_opaquely(0, &mut session, 0).await;
        let with_summary = session.user("Go on.").history.clone();
        if starts_chained {
            session.fields["previous_response_id"] = warm_up.json()["id"].clone();
        }
        // The first is a retry, and the last repeats the summary although the provider has it.
        scene.ask(0, &session).await;
        for next in [vec![json!({ "role": "user", "content": "More." })], with_summary, Vec::new()]
        {
            session.fields["previous_response_id"] =
                scene.ask(0, &session).await.json()["id"].clone();
            assert_has(&scene.carried(), &[RULE], &[]);
            session.history = next;
        }
    }
}
