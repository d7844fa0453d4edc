//! What a block leaves to the window that it opens, and how large it may be there.

use rig::Kind;
use scripted::{
    Agent, Api, Reply, Session,
    story::{self, RULE},
};

use crate::{scene::assert_has, stage::Stage};

const DESK: &str = "guests pay at the desk";
const ZERO: &str = "a discount can be zero";

#[tokio::test]
async fn a_message_that_codex_keeps_is_said_again_only_once_it_is_gone() {
    let stage = Stage::new(Kind::Embedded, "", story::provide).await;
    let mut session = Session::new(Agent::Codex(Api::Responses), "s");
    session.user(RULE).user(DESK).assistant("Noted.");
    assert_has(&stage.compact(&mut session).await, &[RULE], &[DESK]);

    session
        .user(&format!("```\n{}\n```", "a log line\n".repeat(7000)))
        .user(ZERO)
        .assistant("Noted.");
    assert_has(&stage.compact(&mut session).await, &[RULE, DESK], &[ZERO]);
}

#[tokio::test]
async fn what_a_summary_quotes_is_said_again_once_a_later_one_does_not() {
    let stage = Stage::new(Kind::Embedded, "", async |request| match request.mentions("continued from") {
        true => story::provide(request).await,
        false => Reply::text(format!("<analysis>\n{ZERO}\n</analysis><summary>Messages:\n- \"{DESK}\"\n- {RULE}</summary>")).to(&request),
    })
    .await;
    let mut session = Session::new(Agent::ClaudeCode, "s");
    session.user(RULE).user(DESK).user(ZERO).assistant("Noted.");
    assert_has(&stage.compact(&mut session).await, &[RULE, ZERO], &[DESK]);
    assert_has(&stage.compact(session.user("thanks")).await, &[RULE, ZERO, DESK], &[]);
}

#[tokio::test]
async fn the_default_budget_is_8000_tokens_and_at_most_4_percent_of_the_context() {
    let wings: String =
        (0..1200).map(|n| format!("guests of wing_{n} should be able to stay.\n")).collect();
    for (toml, model, tokens) in [
        ("", "scripted", 8000),
        ("", "gpt-4o", 5120),
        ("context_windows.small = 50000", "small", 2000),
        ("continuity.max_tokens = 6000", "gpt-4o", 6000),
    ] {
        let stage = Stage::new(Kind::Embedded, toml, story::provide).await;
        let mut session = Session::new(Agent::ClaudeCode, "s");
        session.fields["model"] = model.into();
        let block = stage.compact(session.user(RULE).user(&wings)).await;
        assert!(
            (tokens * 9 / 10..=tokens).contains(&block.len().div_ceil(4)),
            "{model}: {}",
            block.len()
        );
        assert_has(&block, &[RULE, "left out to fit"], &[]);
        let shown = &stage.json(&["show"])["branch"]["window"]["context_tokens"];
        assert_eq!(shown.is_u64(), model != "scripted", "{model}");
    }
}
