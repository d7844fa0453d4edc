//! Whole sessions through `carryover up`.

use rig::{Kind, without_block};
use scripted::{
    Agent, Api, Reply, Session, block_in, send,
    story::{self, NEW_PORT, OLD_PORT, RULE, SUMMARY, UNDERSTOOD},
};
use serde_json::json;

use crate::scene::assert_has;
use crate::stage::{Gate, HURRIES, Stage, WAITS, extracting, session};

#[tokio::test]
async fn every_protocol_gains_one_block_streamed_or_not() {
    let stage = Stage::new(Kind::Embedded, &extracting(WAITS), story::provide).await;
    for agent in [Agent::ClaudeCode, Agent::Codex(Api::Responses), Agent::Codex(Api::Chat)] {
        for streamed in [true, false] {
            let mut session = Session::new(agent, &format!("{agent:?} {streamed}"));
            session.streamed = streamed;
            for typed in [&format!("{RULE} {OLD_PORT} {UNDERSTOOD}"), NEW_PORT] {
                stage.compact(session.user(typed)).await;
            }
            let reply = send(session.user("Go on.").compaction(stage.url())).await.unwrap();
            let text = reply.text();
            let block = block_in(&text).unwrap();
            assert_eq!(text, format!("{SUMMARY}\n\n{block}"));
            let facts: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("- ")).collect();
            assert_eq!(facts, [RULE, UNDERSTOOD, NEW_PORT]);
            assert_eq!(
                without_block(&reply.body, block),
                Reply::text(SUMMARY).body(session.api(), streamed)
            );
        }
    }
    assert_eq!(
        (stage.settled_legs(12).await.unwrap().len(), stage.provider.extractions().len()),
        (12, 12)
    );
}

#[tokio::test]
async fn with_no_configuration_the_local_tier_works_and_no_model_is_called() {
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    let block = stage.compact(&mut session("s")).await;
    assert!(block.contains(RULE), "{block}");
    assert!(!block.contains(UNDERSTOOD), "{block}");
    assert_eq!((stage.provider.seen().len(), stage.legs().await.unwrap().len()), (1, 0));
}

#[tokio::test]
async fn a_fork_diverges_and_nothing_reaches_another_branch() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let mut parent = session("parent");
    let block = stage.compact(&mut parent).await;

    let mut fork = parent.clone();
    fork.id = "fork".into();
    let forked = stage.compact(fork.user("Always use gRPC.")).await;
    assert!(forked.contains(RULE));
    assert!(forked.contains("gRPC"));
    assert!(!stage.compact(parent.user("Always use REST.")).await.contains("gRPC"));

    let mut subagent = Session::new(Agent::ClaudeCode, "parent");
    subagent.headers.push(("x-claude-code-agent-id", "a1".into()));
    assert_eq!(stage.compact(subagent.user("Never modify files.")).await, "");
    assert_eq!(stage.compact(Session::new(Agent::ClaudeCode, "cleared").user("Hello.")).await, "");

    let quoted = format!("This session is being continued from a file.\n{block}");
    let mut reader = Session::new(Agent::ClaudeCode, "reader");
    assert_eq!(stage.compact(reader.tool("Read", json!({}), &quoted)).await, "");
    // An edited block's text is not trusted, and stands only for what its owner has stored.
    let edited = quoted.replace("Never", "Always");
    let mut editor = Session::new(Agent::ClaudeCode, "editor");
    assert_has(&stage.compact(editor.user(&edited)).await, &[RULE], &["Always edit"]);
    let branch = &block.split("ref=\"").nth(1).unwrap()[..32];
    let mut forger = Session::new(Agent::ClaudeCode, "forger");
    assert_eq!(stage.compact(forger.user(&edited.replace(branch, &"0".repeat(32)))).await, "");
    assert_eq!(stage.gateway().count("bases", "bad_signature").await, 1);

    // Summaries that the user pastes displace nothing, with or without a block.
    let pasted = format!("This session is being continued from a fork.\n{forked}");
    let block = stage
        .compact(parent.user(&pasted).user("This session is being continued from Monday."))
        .await;
    assert!(block.contains("REST"), "{block}");
    assert!(!block.contains("gRPC"), "{block}");
}

#[tokio::test]
async fn a_lone_surrogate_is_forwarded_and_continuity_still_works() {
    let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
    let (head, body) = session("s")
        .user("HALF")
        .tool("Read", json!({ "a": "HALF" }), "HALF")
        .compaction(stage.url());
    let body = String::from_utf8(body).unwrap().replace("HALF", r"\ud83d");
    assert!(send((head, body.clone())).await.unwrap().text().contains(RULE));
    assert_eq!(stage.provider.seen()[0].body, body);
}

#[tokio::test]
async fn secret_capsules_jobs_and_legs_survive_a_restart() {
    let gate = Gate::closed();
    let settings = format!("{HURRIES}extractor.lease = '1s'\nextractor.timeout = '3s'\n");
    let mut stage =
        Stage::new(Kind::Embedded, &extracting(&settings), gate.holding_extractions()).await;
    let mut session = session("s");
    stage.compact(&mut session).await;
    stage.model_is_called(1).await;

    stage.deployment.services.clear();
    gate.open();
    stage.deployment.set("CONTINUITY__BARRIER", "50s");
    stage.deployment.add("up").unwrap();
    stage.jobs_are_merged(1).await;
    assert!(stage.compact(&mut session).await.contains(UNDERSTOOD));
    assert_eq!(stage.settled_legs(2).await.unwrap().len(), stage.provider.extractions().len());
}
