//! `carryover recall`, and the same as a tool.

use std::io::{BufRead, BufReader, Write};

use rig::Kind;
use runtime::admin::with_query;
use scripted::{
    Agent, Session, send,
    story::{self, OLD_PORT, RULE},
};
use serde_json::{Value, json};

use super::{POSTGRES, Way, World, in_every_way};
use crate::{
    scene::assert_says,
    stage::Stage,
    steering::access::key,
    tenants::{tenant, with},
};

const DISCOUNT: &str = "a discounted price is rounded down to the cent";
const TIGHT: &str = "continuity.max_tokens = 250\n";

in_every_way!(
    it_finds_what_the_budget_dropped_and_marks_what_was_replaced,
    it_finds_nothing_that_was_forgotten_or_erased
);

fn many_rules() -> String {
    (0..30).map(|n| format!("Never edit the folder part{n}/. ")).collect()
}

async fn it_finds_what_the_budget_dropped_and_marks_what_was_replaced(way: Way) {
    let world = World::with(way, TIGHT).await;
    world.chat("orders", "earlier").say(POSTGRES).await;
    world.chat("billing", "elsewhere").say("A discount never applies to postgres.").await;
    let mut chat = world.chat("orders", "s");
    chat.say(&format!("{OLD_PORT} Keep the API on port 9090.")).await;
    chat.say(&format!("{DISCOUNT}\n```\ndiscount = 1\n```")).await;
    chat.say(&many_rules()).await;
    assert_says(&chat.compact().await, &["left out to fit"], &[DISCOUNT, "`recall`"]);
    chat.say("The token for discounts is ghp_abcdefghijklmnopqrstuvwxyz0123456789. Thanks.").await;

    let found = world.run(&["recall", "rounding", "of", "discounts"]);
    assert_says(
        &found,
        &[&format!("“{DISCOUNT}”"), "message 2 before compaction 1", "Not carried"],
        &["token", "= 1"],
    );
    assert_says(
        &world.run(&["recall", "discount", "token"]),
        &["[redacted]", "after compaction 1"],
        &["ghp_"],
    );
    assert_says(&world.run(&["recall", "8080"]), &[OLD_PORT, "LATER REPLACED"], &[]);
    assert_says(&world.run(&["recall", "9090"]), &["port 9090."], &["REPLACED"]);
    assert_says(&world.run(&["recall", "cent", "zebra"]), &["No sentence", DISCOUNT], &[]);
    assert_says(
        &world.run(&["recall", "folder", "--limit", "3"]),
        &["part29/", "More sentences match"],
        &["part0/"],
    );
    assert_says(&world.run(&["recall", "postgres"]), &["Nothing that was typed"], &[]);
    assert_says(
        &world.run(&["recall", "--project", "postgres"]),
        &[POSTGRES, "Carried."],
        &["never applies"],
    );
    assert_eq!(world.run_in("orders", &["recall", "?!"]).0, 2);
}

async fn it_finds_nothing_that_was_forgotten_or_erased(way: Way) {
    let world = World::with(way, TIGHT).await;
    let mut chat = world.chat("orders", "s");
    chat.say(&format!("{DISCOUNT}\nWe ruled out Redis, because it costs too much.")).await;
    world.run(&["forget", "redis"]);
    chat.say(&many_rules()).await;
    chat.compact().await;
    chat.say(POSTGRES).await;
    world.run(&["forget", "discount"]);
    world.run(&["forget", "postgres"]);
    for words in ["redis", "discount", "postgres"] {
        assert_says(&world.run(&["recall", "--project", words]), &["Nothing that was typed"], &[]);
    }
    world.run(&["forget", "--undo", "discount"]);
    assert_says(&world.run(&["recall", "discount"]), &[DISCOUNT], &[]);
    world.run(&["erase", "--yes"]);
    for words in ["discount", "folder"] {
        assert_says(&world.run(&["recall", "--project", words]), &["Nothing that was typed"], &[]);
    }
    if let Way::Gateway(Kind::Fleet) | Way::Hooks(Kind::Fleet) = way {
        for key in world.scene.redis::<Vec<String>>(&["KEYS", "*}:*"]).await {
            if world.scene.redis::<String>(&["TYPE", &key]).await == "hash" {
                let stored = world.scene.redis::<Vec<String>>(&["HVALS", &key]).await.concat();
                assert_says(&stored, &[], &["discount", "part1", "PostgreSQL", "Redis"]);
            }
        }
    }
}

#[tokio::test]
async fn forgetting_leaves_a_facts_neighbour_and_a_rule_that_only_has_its_words() {
    let world = World::new(Way::Hooks(Kind::Embedded)).await;
    let (mut chat, queue) = (world.chat("orders", "s"), "Never use PostgreSQL for the job queue.");
    for text in
        [queue, "Use PostgreSQL.", "We ruled out Kafka. That is because Initech holds the patent."]
    {
        chat.say(text).await;
    }
    world.run(&["forget", "Use PostgreSQL."]);
    world.run(&["forget", "kafka"]);
    assert_says(&chat.say("Go on.").await, &["Use PostgreSQL.", "Kafka"], &[queue, "Initech"]);
    assert_says(&world.run(&["forget", "kafka"]), &["forgotten already"], &[]);
    assert_says(&chat.compact().await, &[queue, "Initech"], &["Use PostgreSQL.", "Kafka"]);
    assert_says(&world.run(&["recall", "initech"]), &["holds the patent"], &[]);
    assert_says(&world.run(&["recall", "queue"]), &[queue, "Carried."], &[]);
}

#[tokio::test]
async fn typed_words_last_no_longer_than_the_settings_allow() {
    let world = World::with(Way::Hooks(Kind::Embedded), "continuity.recall = false").await;
    let mut chat = world.chat("orders", "s");
    chat.say("Why is the build so slow?").await;
    assert_says(&world.run(&["recall", "slow"]), &["so slow?"], &[]);
    chat.compact().await;
    assert_says(&world.run(&["recall", "slow"]), &["Nothing that was typed"], &[]);

    let world = World::with(Way::Gateway(Kind::Fleet), "continuity.retention = '1h'").await;
    let mut chat = world.chat("orders", "s");
    chat.say(RULE).await;
    chat.compact().await;
    let key = world.scene.redis::<Vec<String>>(&["KEYS", "*:typed"]).await.remove(0);
    assert!((1..=3600).contains(&world.scene.redis::<i64>(&["TTL", &key]).await));
    world.scene.redis::<()>(&["EXPIRE", &key, "600"]).await;
    assert_says(&world.run(&["recall", "vendor"]), &[RULE], &[]);
    assert!(world.scene.redis::<i64>(&["TTL", &key]).await <= 600);
}

#[tokio::test]
async fn one_path_is_a_project_apart_for_each_principal() {
    let toml = [
        key("admin", "admin", ""),
        key("ann", "editor", "tenant = 'acme'\nprincipal = 'ann'"),
        key("acme", "viewer", "tenant = 'acme'"),
        tenant("acme", "", &[("ann", "ann"), ("bob", "bob")]),
        tenant("other", "", &[("eve", "eve")]),
    ];
    let stage = Stage::new(Kind::Fleet, &toml.concat(), story::provide).await;
    let session = |name: &str, id: &str| {
        with(
            &Session::new(Agent::ClaudeCode, id).working_in("/work".as_ref()),
            &[("x-carryover-key", name)],
        )
    };
    let mut branches = Vec::new();
    for name in ["ann", "bob", "eve"] {
        let mut session = session(name, name);
        stage.compact(session.user(&format!("Never edit the folder of {name}."))).await;
        branches.push(stage.sighted("admin", session.user("Go on.")).await);
    }
    for (key, query, expected) in [
        ("ann", &[("project", "/work")][..], Ok("ann")),
        ("ann", &[], Ok("ann")),
        ("acme", &[], Ok("bob ann")),
        ("acme", &[("project", "/work"), ("principal", "bob")], Ok("bob")),
        ("ann", &[("project", "/work"), ("principal", "bob")], Err(403)),
        ("ann", &[("branch", &branches[1])], Err(404)),
        ("acme", &[("branch", &branches[2])], Err(404)),
    ] {
        let asked = [query, &[("words", "folder")]].concat();
        let asked: Vec<_> =
            asked.iter().map(|(name, value)| (*name, Some(value.to_string()))).collect();
        let (status, found) =
            stage.api(key, &format!("GET {}", with_query("recall", &asked)), Value::Null).await;
        let whose = found["data"]
            .as_array()
            .map(|all| all.iter().map(|it| it["branch"]["principal"].as_str().unwrap()));
        let whose = whose.map(|whose| whose.collect::<Vec<_>>().join(" "));
        assert_eq!(whose.as_deref().ok_or(status.as_u16()), expected, "{key} {query:?}");
    }

    let hand_off = async |key, branch: &str| {
        stage.api(key, &format!("POST branches/{branch}/handoff"), json!({})).await.0
    };
    assert_eq!(
        [hand_off("ann", &branches[1]).await, hand_off("acme", &branches[0]).await],
        [404, 403]
    );
    assert_eq!(hand_off("ann", &branches[0]).await, 200);
    for (name, is_handed) in [("bob", false), ("eve", false), ("ann", true)] {
        send(session(name, "next").user("Go on.").turn(stage.url())).await.unwrap();
        assert_eq!(
            stage.provider.seen().last().unwrap().mentions("folder of ann"),
            is_handed,
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_model_gets_one_read_only_tool_and_a_block_that_says_to_use_it() {
    let world = World::with(Way::Hooks(Kind::Embedded), TIGHT).await;
    world.laptop.write(".claude/settings.json", "{}").unwrap();
    world.run(&["setup", "--yes", "--recall"]);
    let mut server = world.laptop.command(&["mcp"]).spawn().unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
        )
        .unwrap();
        if method == "initialize" {
            writeln!(
                input,
                "{}",
                json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
            )
            .unwrap();
        }
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    let client = json!({ "name": "test", "version": "1" });
    ask(
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    let tools = ask("tools/list", json!({}))["tools"].take();
    assert_eq!(
        (&tools[0]["name"], &tools[0]["annotations"]["readOnlyHint"], &tools[1]),
        (&json!("recall"), &json!(true), &Value::Null)
    );

    world.chat("orders", "earlier").say(POSTGRES).await;
    let mut chat = world.chat("orders", "s");
    chat.say(DISCOUNT).await;
    chat.say(&many_rules()).await;
    assert_says(&chat.compact().await, &["call Carryover's `recall` tool"], &[DISCOUNT]);
    world.chat("billing", "elsewhere").say("A discount never applies to postgres.").await;
    for (arguments, meta, expected) in [
        (json!({ "words": "discount" }), json!({}), DISCOUNT),
        (json!({ "words": "postgres" }), json!({}), "Nothing that was typed"),
        (json!({ "words": "postgres", "project": true }), json!({}), POSTGRES),
        (json!({ "words": "postgres" }), json!({ "sessionId": "earlier" }), POSTGRES),
        (
            json!({ "words": "postgres" }),
            json!({ "sessionId": "elsewhere" }),
            "Nothing of this session",
        ),
        (json!({}), json!({}), "missing field `words`"),
    ] {
        let result =
            ask("tools/call", json!({ "name": "recall", "arguments": arguments, "_meta": meta }));
        assert_says(
            result["content"][0]["text"].as_str().unwrap(),
            &[expected],
            &["never applies"],
        );
    }
    let process = format!(".claude/sessions/{}.json", std::process::id());
    world.laptop.write(&process, r#"{ "sessionId": "earlier" }"#).unwrap();
    let result =
        ask("tools/call", json!({ "name": "recall", "arguments": { "words": "postgres" } }));
    assert_says(result["content"][0]["text"].as_str().unwrap(), &[POSTGRES], &[]);
    drop(input);
    assert!(server.wait().unwrap().success());
}

#[tokio::test]
async fn a_gateways_block_says_how_to_ask_if_the_request_has_the_tool() {
    let world = World::with(Way::Gateway(Kind::Embedded), TIGHT).await;
    let mut chat = world.chat("orders", "s");
    chat.session.fields["tools"] = json!([{ "name": "mcp__carryover__recall" }]);
    chat.say(RULE).await;
    assert_says(&chat.compact().await, &[RULE], &["`recall`"]);
    chat.say(&many_rules()).await;
    assert_says(&chat.compact().await, &["call Carryover's `recall` tool"], &[]);
}
