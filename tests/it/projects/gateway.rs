//! Memos in a gateway's requests: on any replica, after a rewind, with thinking, and in an outage.

use axum::http::Request;
use rig::{Kind, Output, Socket, strings};
use scripted::{Session, send, story::RULE};
use serde_json::{Value, json};

use super::{POSTGRES, Way, World};
use crate::scene::{CODEX, assert_has, assert_says, times};

fn read(world: &World) -> String {
    strings(&world.scene.strict.last_context().into())
}

#[tokio::test]
async fn every_replica_sends_a_memo_at_the_same_place_until_a_rewind_or_an_erasure() {
    let mut world = World::new(Way::Gateway(Kind::Fleet)).await;
    world.scene.stage.deployment.add("gateway").unwrap();
    let (other, mut chat) = (world.scene.services.len() - 1, world.chat("orders", "s"));
    chat.say("Build the orders page.").await;
    world.run(&["remember", RULE]);
    chat.session.tool("Bash", json!({}), "ok");
    assert_says(&chat.turn_at(other).await, &[RULE], &[]);
    let before_rewind = chat.session.history.len();
    for gateway in [0, other, 0] {
        chat.session.tool("Bash", json!({}), "ok");
        assert_eq!(chat.turn_at(gateway).await, "");
    }
    assert_eq!(times(&read(&world), RULE), 1);

    chat.session.history.truncate(before_rewind - 3);
    chat.context.truncate(1);
    chat.session.user("Try another way.");
    assert_says(&chat.turn_at(0).await, &[RULE], &[]);
    chat.session.user("Go on.");
    assert_eq!(chat.turn_at(other).await, "");

    world.run(&["erase", "--yes"]);
    for gateway in [0, other] {
        world.scene.ask(gateway, chat.session.user("And on.")).await;
        assert_eq!(times(&read(&world), RULE), 0);
    }
}

#[tokio::test]
async fn an_outage_changes_no_byte_that_a_replica_has_sent_and_fails_no_turn() {
    let mut world = World::new(Way::Gateway(Kind::Fleet)).await;
    let mut chat = world.chat("orders", "s");
    chat.say("Build the orders page.").await;
    world.run(&["remember", RULE]);
    chat.say("Now the handlers.").await;
    let (mut session, sent) = (chat.session, chat.context);
    world.run(&["remember", POSTGRES]);
    world.scene.stage.deployment.redis.as_mut().unwrap().process.kill();
    world.scene.ask(0, session.user("Now the tests.")).await;
    assert_eq!(world.scene.strict.last_context()[..sent.len()], sent);
}

#[tokio::test]
async fn with_thinking_a_memo_goes_into_a_reply_and_is_never_taken_for_a_proposal() {
    let world = World::new(Way::Gateway(Kind::Embedded)).await;
    let mut chat = world.chat("orders", "s");
    chat.session.fields["thinking"] = json!({ "type": "adaptive" });
    chat.say("Build the orders page.").await;
    world.run(&["remember", "Shall we use Redis for the queue?", "--kind", "open-question"]);
    assert_eq!(chat.say("Now the handlers.").await, "");
    assert_says(&chat.say("Yes, do that.").await, &["<carryover-update>", "Redis"], &[]);
    assert_eq!(chat.say("Now the tests.").await, "");
    assert_eq!(world.scene.strict.refusals(), [""; 0]);
    assert_has(&chat.compact().await, &["Redis"], &["agreed"]);
}

#[tokio::test]
async fn with_thinking_an_edit_that_is_made_a_second_time_is_told_a_second_time() {
    let world = World::new(Way::Gateway(Kind::Embedded)).await;
    let mut chat = world.chat("orders", "s");
    chat.session.fields["thinking"] = json!({ "type": "adaptive" });
    chat.say(RULE).await;
    for (at, edit) in ["vendor", "--undo", "vendor"].into_iter().enumerate() {
        world.run(&["forget", edit]);
        chat.say(&format!("Now part {at}.")).await;
        assert_says(&chat.say(&format!("Test part {at}.")).await, &[RULE], &[]);
    }
    assert_eq!(chat.say("Now the tests.").await, "");
}

#[tokio::test]
async fn unnamed_sessions_that_open_with_the_same_words_keep_their_memos_apart() {
    let world = World::new(Way::Gateway(Kind::Embedded)).await;
    world.chat("orders", "first").say(POSTGRES).await;
    let times_in_turn = async |history: &[&str]| {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages =
            roles.zip(history).map(|(role, text)| json!({ "role": role, "content": text }));
        let system = format!(
            "You are operating inside pi, a coding agent harness.\n<cwd>\n{}\n</cwd>",
            world.path("orders").display()
        );
        let body = json!({ "model": "m", "max_tokens": 100, "system": system, "messages": Vec::from_iter(messages), "tools": [{ "name": "bash" }] });
        let head = Request::post(format!("{}/v1/messages", world.scene.url()));
        let head =
            head.header("user-agent", "pi (linux)").header("content-type", "application/json");
        assert!(send((head, body.to_string())).await.unwrap().status.is_success());
        times(&read(&world), POSTGRES)
    };
    let session = |reply| ["Carry on.", reply, "Now the tests.", "Done.", "Thanks."];
    let [earlier, next, later] = ["With what?", "On it.", "From where?"].map(session);
    assert_eq!([times_in_turn(&earlier[..1]).await, times_in_turn(&earlier[..3]).await], [0, 0]);
    world.run(&["handoff", "first"]);
    for (history, expected) in [
        (&next[..1], 1),
        (&next[..1], 1),
        (&earlier[..], 0),
        (&next[..3], 1),
        (&later[..1], 0),
        (&later[..3], 0),
        (&next[..], 1),
    ] {
        assert_eq!(times_in_turn(history).await, expected, "{history:?}");
    }
}

#[tokio::test]
async fn a_socket_sends_each_memo_once_since_the_provider_then_holds_it() {
    let world = World::new(Way::Gateway(Kind::Embedded)).await;
    world.run(&["keep", "--new", RULE]);
    let head = Request::get(format!("{}/v1/responses", world.scene.url())).header("thread-id", "s");
    let mut socket = Socket::connect(head).await.unwrap().unwrap();
    let (mut body, mut previous) =
        (Session::new(CODEX, "s").working_in(&world.path("orders")).fields, Value::Null);
    for (turn, expected) in [[1, 0], [1, 0], [1, 1], [1, 1]].into_iter().enumerate() {
        if turn == 2 {
            rig::eventually("the session", async || {
                (world.run_in("orders", &["show"]).0 == 0).then_some(())
            })
            .await
            .unwrap();
            world.run(&["remember", POSTGRES]);
        }
        (body["type"], body["previous_response_id"]) = ("response.create".into(), previous);
        body["input"] = json!([{ "role": "user", "content": format!("Do part {turn}.") }]);
        let reply = socket.exchange(&body.to_string()).await.unwrap();
        previous = reply.documents().last().unwrap()["response"]["id"].clone();
        assert_eq!(
            [RULE, POSTGRES].map(|rule| times(&read(&world), rule)),
            expected,
            "turn {turn}"
        );
    }
}

#[tokio::test]
async fn a_teams_gateway_is_told_the_rules_in_a_header_that_goes_no_further() {
    let world = World::new(Way::Gateway(Kind::Fleet)).await;
    world.run(&["keep", "--new", RULE]);
    assert_eq!(world.chat("orders", "by-hand").say("Hello there.").await, "");
    let mut chat = world.chat("orders/src", "launched");
    let project = world.path("orders").display().to_string();
    chat.session.headers = vec![
        ("x-carryover-project", project),
        ("x-carryover-rules", "PGNhcnJ5b3Zlci1ydWxlcz5UYWJzLg==".into()),
    ];
    assert_says(&chat.say("Hello there.").await, &["<carryover-rules>Tabs."], &[]);
    assert_eq!(chat.say("Now the handlers.").await, "");
    assert!(!world.scene.provider.seen().last().unwrap().headers.contains_key("x-carryover-rules"));
    assert_says(&world.run(&["show"]), &["launched"], &[]);
}

#[tokio::test]
async fn hooks_and_a_gateway_together_give_each_memo_once() {
    let world = World::new(Way::Gateway(Kind::Embedded)).await;
    world.run(&["keep", "--new", RULE]);
    world.chat("orders", "first").say(POSTGRES).await;
    world.run(&["handoff"]);
    let mut chat = world.chat("orders", "next");
    let hooked = chat.hook("UserPromptSubmit", json!({ "prompt": "Carry on." }));
    chat.session.user("Carry on.").history.push(json!({ "role": "system", "content": hooked }));
    let reply = send(chat.session.turn(world.scene.url())).await.unwrap();
    assert_eq!([RULE, POSTGRES].map(|rule| times(&read(&world), rule)), [1, 1]);
    chat.session.history.extend(reply.output());
    assert_has(&world.scene.compact(&mut chat.session).await, &[POSTGRES], &[RULE]);
}
