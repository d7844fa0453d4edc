//! Branches that no compaction names. Pi's turns may have a session id, and its compactions never do.

use axum::http::Request;
use rig::{Kind, eventually};
use scripted::{
    block_in, send,
    story::{self, NEW_PORT, RULE},
};
use serde_json::{Value, json};

use super::{erasing::stored, texts};
use crate::{
    flattened::pi_summarises,
    scene::assert_has,
    stage::{Stage, WAITS},
};

const OPEN_RULE: &str = "Always lint.";

async fn turn(stage: &Stage, session: Option<&str>, typed: &[&str]) {
    let head = Request::post(format!("{}/v1/chat/completions", stage.url()));
    let head = session.into_iter().fold(head, |head, id| head.header("session_id", id));
    let messages: Vec<_> =
        typed.iter().map(|text| json!({ "role": "user", "content": text })).collect();
    let body = json!({ "model": "coder", "messages": messages });
    send((head.header("user-agent", "pi/1"), body.to_string())).await.unwrap();
}

/// Compacts inside a turn, goes on, and returns the summary and the latest branch.
async fn split_and_go_on(stage: &Stage, session: Option<&str>) -> (String, Value) {
    turn(stage, session, &[RULE, NEW_PORT]).await;
    let prompts = [
        format!("<conversation>\n[User]: {RULE}\n</conversation>\nSum up."),
        format!("# Conversation\n[User]: {NEW_PORT}\n\n# Instructions\nSum up."),
    ];
    let mut pieces = Vec::new();
    for prompt in prompts {
        pieces.push(pi_summarises(stage.url(), prompt).await);
    }
    let summary = pieces.join("\n\n**Turn Context (split turn):**\n\n");
    let opening = format!(
        "The conversation history before this point was compacted:\n<summary>\n{summary}\n</summary>"
    );
    turn(stage, session, &[&opening, OPEN_RULE]).await;
    let is_sighted = |shown: &Value| {
        shown["branch"]["window"]["model"] == "coder" && shown["branch"]["facts"] != 0
    };
    let latest = async || Some(stage.json(&["show"])).filter(is_sighted);
    (summary, eventually("the window on a branch with facts", latest).await.unwrap())
}

#[tokio::test]
async fn the_latest_branch_is_the_one_that_the_next_compaction_goes_on_with() {
    for session in [Some("with-an-id"), None] {
        let stage = Stage::new(Kind::Embedded, WAITS, story::provide).await;
        let (summary, shown) = split_and_go_on(&stage, session).await;
        assert_eq!((texts(&shown), shown["branch"]["session"].as_str()), (vec![RULE], session));
        let listed = stage.json(&["branches"]);
        assert_eq!(listed["data"].as_array().unwrap().len(), 2, "one for each piece: {listed}");

        stage.text(&["forget", RULE]);
        stage.text(&["remember", "Never push."]);
        let next = format!(
            "<conversation>\n[User]: {OPEN_RULE}\n</conversation>\n\n<previous-summary>\n{summary}\n</previous-summary>"
        );
        let merged = pi_summarises(stage.url(), next).await;
        assert_has(block_in(&merged).unwrap(), &["Never push.", NEW_PORT, OPEN_RULE], &[RULE]);
    }
}

#[tokio::test]
async fn erasing_a_minted_branch_takes_the_note_of_its_session() {
    let stage = Stage::new(Kind::Fleet, WAITS, story::provide).await;
    split_and_go_on(&stage, Some("with-an-id")).await;
    let is_noted = async || stored(&stage).await.contains(OPEN_RULE).then_some(());
    eventually("the note", is_noted).await.unwrap();
    stage.text(&["erase", "--yes"]);
    let left = stored(&stage).await;
    assert!(!left.contains(OPEN_RULE), "{left}");
    assert!(!left.contains(RULE), "{left}");
}

#[tokio::test]
async fn erasing_right_after_the_first_compaction_takes_the_note_too() {
    let stage = Stage::new(Kind::Fleet, WAITS, story::provide).await;
    for (session, typed) in [("erased", RULE), ("another", OPEN_RULE)] {
        turn(&stage, Some(session), &[typed]).await;
        let is_noted = async || stored(&stage).await.contains(typed).then_some(());
        eventually("the note", is_noted).await.unwrap();
    }
    pi_summarises(stage.url(), format!("<conversation>\n[User]: {RULE}\n</conversation>\nSum up."))
        .await;
    stage.text(&["erase", "--yes"]);
    let left = stored(&stage).await;
    assert_eq!([RULE, OPEN_RULE].map(|text| left.contains(text)), [false, true]);
}
