//! The routes, the event streams and the command.

use axum::{body::Body, http::Request};
use config::KeyHash;
use futures_util::StreamExt;
use rig::Kind;
use scripted::story;
use serde_json::{Value, json};

use super::{ADMIN, Chats, OPTED_IN, Summariser, on_both};

on_both!(the_command_asks_approves_and_cancels, streams_announce_each_change_as_it_is_made);

async fn the_command_asks_approves_and_cancels(kind: Kind) {
    let chats = Chats::new(kind, "", &format!("{OPTED_IN}profiles.ask.permission = 'ask'")).await;
    let mut chat = chats.chat("support").profile("ask");
    chat.say(story::RULE, 100).await;
    let listed = async || (chats.run(&["compact", "support", "--status"]).0 == 0).then_some(());
    rig::eventually("the branch", listed).await.unwrap();
    assert!(chats.text(&["compact", "support"]).contains("awaiting approval"));
    assert!(chats.text(&["branches"]).contains("chat, awaiting approval"));
    assert!(chats.text(&["compact", "support", "--cancel"]).contains("was canceled"));
    assert_eq!(chats.run(&["compact", "support", "--approve"]).0, 2);

    chats.set(Summariser::Fails);
    chats.text(&["compact", "support"]);
    let (code, text) = chats.run(&["compact", "support", "--approve"]);
    assert!(code == 1, "{text}");
    assert!(text.contains("no route gave a whole summary (HTTP 500)"), "{text}");
    chats.set(Summariser::Answers);
    chats.text(&["compact", "support"]);
    let done = chats.json(&["compact", "support", "--approve"]);
    assert_eq!(done, chat.state().await);
    assert!(done["opening_message"].as_str().unwrap().contains(story::RULE));
    assert_eq!(chats.json(&["show", "support"])["branch"]["continued_in"], done["continued_in"]);
    let (code, text) = chats.run(&["compact", "support"]);
    assert!(code == 2, "{text}");
    assert!(text.contains("compacted already"), "{text}");
    let (code, text) = chats.run(&["compact", done["continued_in"]["session"].as_str().unwrap()]);
    assert!(code == 2, "{text}");
    assert!(text.contains("send a turn first"), "{text}");
}

async fn streams_announce_each_change_as_it_is_made(kind: Kind) {
    let mut chats = Chats::new(kind, "", OPTED_IN).await;
    let admin = match kind {
        Kind::Fleet => chats.stage.deployment.add("gateway").unwrap().admin.clone(),
        Kind::Embedded => chats.gateway().admin.clone(),
    };
    let mut chat = chats.chat("s");
    chat.say("Hi", 100).await;
    let mut streams = Vec::new();
    let own = format!("{}/events", chat.path().await);
    for path in [&own, "compaction-events?tenant=acme"] {
        let head = Request::get(format!("{admin}/v1/{path}"));
        let request = head.header("authorization", format!("Bearer {ADMIN}")).body(Body::empty());
        let reply = runtime::client::new().request(request.unwrap()).await.unwrap();
        streams.push(Body::new(reply.into_body()).into_data_stream());
    }
    chats.set(Summariser::Waits);
    chat.say("More.", 900).await;
    let mut last_id = String::new();
    for expected in [json!([["queued", true], ["running", true]]), json!([["completed", false]])] {
        for stream in &mut streams {
            let mut told = Vec::new();
            while told.len() < expected.as_array().unwrap().len() {
                let chunk = tokio::time::timeout(rig::PATIENCE, stream.next())
                    .await
                    .unwrap()
                    .unwrap()
                    .unwrap();
                for line in str::from_utf8(&chunk).unwrap().lines() {
                    last_id = line.strip_prefix("id: ").map_or(last_id, Into::into);
                    let event = line
                        .strip_prefix("data: ")
                        .map(|json| serde_json::from_str::<Value>(json).unwrap());
                    told.extend(
                        event.map(|event| json!([event["task"]["state"], event["compacting"]])),
                    );
                }
            }
            assert_eq!(json!(told), expected);
        }
        chats.set(Summariser::Answers);
    }
    let resumed = chats.events(&format!("{own}?seconds=0"), &[("last-event-id", "2")]).await;
    assert_eq!(
        json!([resumed.len(), resumed[0]["continued_in"]]),
        json!([1, chat.state().await["continued_in"]])
    );
    for (tenant, is_told) in [("acme", true), ("other", false)] {
        let path = format!("compaction-events?seconds=0&tenant={tenant}");
        assert_eq!(
            chats.events(&path, &[("last-event-id", &last_id)]).await.contains(&resumed[0]),
            is_told
        );
    }

    // Open streams do not hold up a stop.
    let server = chats.stage.deployment.services.last_mut().unwrap();
    assert!(server.process.stop().unwrap());
    assert!(!server.process.log().contains("work still in hand"));
}

#[tokio::test]
async fn a_key_sees_and_steers_only_its_own_chats() {
    let key = |name: &str, role: &str, tenant: &str| {
        format!(
            "[[admin.keys]]\nrole = '{role}'\ntenant = '{tenant}'\nkey_sha256 = '{}'\n",
            KeyHash::of(name.as_bytes())
        )
    };
    let keys = key("viewer", "viewer", "acme")
        + &key("stranger", "editor", "other")
        + &key("editor", "editor", "acme");
    let tenant = format!("{OPTED_IN}profiles.ask.permission = 'ask'");
    let chats = Chats::new(Kind::Embedded, &keys, &tenant).await;
    let mut chat = chats.chat("s").profile("ask");
    let task = chat.say("Hi", 900).await["task"]["id"].as_str().unwrap().to_owned();
    let path = chat.path().await;
    for (key, route, expected) in [
        ("viewer", format!("GET {path}"), 200),
        ("viewer", "GET compaction?session=s".into(), 400),
        ("viewer", format!("GET {path}/events?seconds=601"), 400),
        (ADMIN, "GET compaction?session=s&tenant=acmee&principal=acme".into(), 404),
        ("viewer", format!("POST {path}/approve"), 403),
        ("stranger", format!("GET {path}"), 404),
        ("stranger", format!("GET {path}/events"), 404),
        ("stranger", format!("POST {path}/cancel"), 404),
        ("stranger", "GET compaction?session=s&tenant=acme&principal=acme".into(), 403),
        ("stranger", "GET compaction-events?tenant=acme".into(), 403),
        ("editor", format!("POST {path}/cancel?if_task={}", "0".repeat(32)), 409),
        ("editor", format!("POST {path}/cancel?if_task={task}"), 200),
    ] {
        assert_eq!(chats.api(key, &route, Value::Null).await.0, expected, "{key}: {route}");
    }
    assert_eq!(chat.announced().await, ["awaiting_approval", "canceled"]);
}
