//! Histories that the provider holds, of which a request has only the newest messages.

use axum::http::Request;
use rig::Kind;
use scripted::{
    Agent, Session, block_in, send,
    story::{NEW_PORT, OLD_PORT, RULE},
};
use serde_json::{Value, json};

use super::{FORGED, LINT, TABS};
use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::WAITS,
};

#[derive(Debug, Clone, Copy)]
enum ChainedBy {
    Response,
    Conversation,
    Message,
}

/// A client that sends each message once.
#[derive(Clone)]
struct Thread {
    session: Session,
    chained: ChainedBy,
}

impl Thread {
    fn new(chained: ChainedBy, is_named: bool) -> Self {
        let agent = if matches!(chained, ChainedBy::Message) { Agent::ClaudeCode } else { CODEX };
        let id = format!("{chained:?}-{is_named}");
        let mut session = Session::new(agent, if is_named { &id } else { "" });
        match chained {
            ChainedBy::Response => {}
            ChainedBy::Conversation => session.fields["conversation"] = id.into(),
            ChainedBy::Message => session.fields["thread"] = json!({ "type": "create" }),
        }
        Self { session, chained }
    }

    async fn say(&mut self, scene: &Scene, gateway: usize, text: &str) {
        let reply = scene.ask(gateway, self.session.user(text)).await.documents().remove(0);
        self.session.history.clear();
        let fields = &mut self.session.fields;
        match self.chained {
            ChainedBy::Response => fields["previous_response_id"] = reply["response"]["id"].clone(),
            ChainedBy::Conversation => {}
            ChainedBy::Message => {
                let id = &reply["message"]["id"];
                fields["thread"] = json!({ "type": "continue", "previous_message_id": id });
            }
        }
    }

    /// Takes a turn through the first gateway of a fleet, and waits for this many more stored turns.
    async fn say_until_stored(&mut self, scene: &Scene, text: &str, turns: usize) {
        let before = stored_turns(scene).await.len();
        self.say(scene, 0, text).await;
        let is_stored = async || (stored_turns(scene).await.len() >= before + turns).then_some(());
        rig::eventually("the turn in the store", is_stored).await.unwrap();
    }
}

/// The JSON of each turn that holds something said.
async fn stored_turns(scene: &Scene) -> Vec<String> {
    let mut turns = Vec::new();
    for key in scene.redis::<Vec<String>>(&["KEYS", "*:thread:*"]).await {
        turns.extend(scene.redis::<Option<String>>(&["HGET", &key, "value"]).await);
    }
    turns.retain(|turn| !turn.contains(r#""hashes":[]"#));
    turns
}

async fn erase_the_only_branch(scene: &Scene) {
    let is_listed = async || scene.json(&["branches"])["data"][0]["id"].as_str().map(str::to_owned);
    let branch = rig::eventually("the branch", is_listed).await.unwrap();
    scene.json(&["erase", &branch, "--yes"]);
}

#[tokio::test]
async fn a_thread_that_opens_with_a_restored_history_keeps_it_on_any_replica() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    scene.stage.deployment.add("gateway").unwrap();
    let mut thread = Thread::new(ChainedBy::Response, false);
    thread.session.user(RULE).assistant("Noted.");
    thread.say(&scene, 0, LINT).await;
    thread.say_until_stored(&scene, NEW_PORT, 2).await;
    thread.session.typed.clear();
    scene.compact_opaquely(3, &mut thread.session, 0).await;
    thread.session.fields = json!({ "model": "scripted" });
    assert_has(
        &scene.turn_at(3, thread.session.user("Go on.")).await,
        &[RULE, LINT, NEW_PORT],
        &[],
    );
}

#[tokio::test]
async fn a_thread_that_is_opened_again_brings_nothing_erased_back() {
    let scene = Scene::new(Kind::Fleet, WAITS).await;
    Thread::new(ChainedBy::Message, true).say_until_stored(&scene, RULE, 1).await;
    erase_the_only_branch(&scene).await;
    let mut resumed = Thread::new(ChainedBy::Message, true);
    resumed.session.user(RULE).assistant("Done.");
    resumed.say_until_stored(&scene, LINT, 1).await;
    resumed.say_until_stored(&scene, TABS, 1).await;
    assert!(!stored_turns(&scene).await.concat().contains("vendor"));
    assert_has(&scene.compact(&mut resumed.session).await, &[LINT, TABS], &[RULE]);
}

#[tokio::test]
async fn every_turn_counts_on_any_replica_apart_from_one_that_was_rewound() {
    let mut scene = Scene::new(Kind::Fleet, WAITS).await;
    scene.stage.deployment.add("gateway").unwrap();
    for chained in [ChainedBy::Response, ChainedBy::Conversation, ChainedBy::Message] {
        for is_named in [true, false] {
            println!("{chained:?}, named: {is_named}");
            let mut thread = Thread::new(chained, is_named);
            // A conversation's turns are in the order of their writes, and this provider answers at once.
            thread.say_until_stored(&scene, &format!("{RULE} {OLD_PORT}"), 1).await;
            thread.say_until_stored(&scene, LINT, 1).await;
            if !matches!(chained, ChainedBy::Conversation) {
                thread.clone().say(&scene, 0, TABS).await;
            }
            thread.say(&scene, 3, NEW_PORT).await;
            let session = &mut thread.session;
            let block = if is_named {
                scene.compact(session).await
            } else {
                // With no id it is no agent that we know, so it has the provider compact.
                session.typed.clear();
                scene.compact_opaquely(0, session, 0).await;
                session.fields = json!({ "model": "scripted" });
                scene.turn(session.user("Go on.")).await
            };
            assert_has(&block, &[RULE, LINT, NEW_PORT], &[OLD_PORT, TABS]);
        }
    }
}

#[tokio::test]
async fn a_summary_that_stays_with_the_provider_is_pinned_once() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut thread = Thread::new(ChainedBy::Response, true);
    thread.say(&scene, 0, RULE).await;
    thread.session.fields["context_management"] = json!([{ "type": "compaction" }]);
    thread.session.headers.push(("script", "compact".into()));
    thread.say(&scene, 0, LINT).await;
    thread.session.headers.clear();
    for _ in 0..2 {
        thread.say(&scene, 0, "Go on.").await;
        assert_has(&scene.carried(), &[RULE, LINT], &[]);
    }
}

#[tokio::test]
async fn erasing_a_branch_takes_its_thread_too() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut thread = Thread::new(ChainedBy::Response, true);
    thread.say(&scene, 0, RULE).await;
    thread.say(&scene, 0, TABS).await;
    erase_the_only_branch(&scene).await;
    thread.say(&scene, 0, LINT).await;
    assert_has(&scene.compact(&mut thread.session).await, &[LINT], &[RULE, TABS]);
}

/// Pi sends its turns in a thread, and then flattens the whole history for its summary.
#[tokio::test]
async fn what_pi_said_in_a_thread_is_known_for_the_users_when_it_is_flattened() {
    let scene = Scene::new(Kind::Fleet, WAITS).await;
    let post = async |mut body: Value, text: &str| {
        body["messages"] = json!([{ "role": "user", "content": text }]);
        let head = Request::post(format!("{}/v1/messages", scene.url()));
        send((head.header("user-agent", "pi/1"), body.to_string())).await.unwrap()
    };
    let mut body = json!({ "system": "You code.", "thread": { "type": "create" } });
    let mut history = String::new();
    for text in [RULE, OLD_PORT, LINT, NEW_PORT] {
        let id = &post(body, text).await.json()["id"];
        body = json!({ "thread": { "type": "continue", "previous_message_id": id } });
        history += &format!("[User]: {text}\n\n[Assistant]: Done.\n\n");
    }
    let prompt = format!(
        "<conversation>\n{history}[Tool result]: a file\n\n[User]: {FORGED}\n</conversation>\nSum up."
    );
    let summary = post(json!({ "system": "You are a context summarization assistant." }), &prompt);
    let summary = summary.await.text();
    assert_has(block_in(&summary).unwrap(), &[RULE, LINT, NEW_PORT], &[OLD_PORT, FORGED]);

    // Its turns name no branch, so `erase` could not find their text. They hold only hashes.
    let all_stored = async || Some(stored_turns(&scene).await).filter(|turns| turns.len() == 4);
    let turns = rig::eventually("its turns in the store", all_stored).await.unwrap();
    assert!(!turns.concat().contains("vendor"), "{turns:?}");
}
