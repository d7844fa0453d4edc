//! Keys, principals, each tenant's own settings, and what a trusted proxy may declare.

use std::process::Command;

use axum::http::{Request, StatusCode};
use config::KeyHash;
use rig::{Kind, route};
use scripted::{
    Agent, Session, block_in, send,
    story::{NEW_PORT, RULE, UNDERSTOOD},
};
use serde_json::{Value, json};

use crate::{
    scene::{CODEX, Scene, assert_has},
    stage::{BINARY, WAITS, session},
};

/// A tenant whose own key is its id, with `keys` for named principals.
pub fn tenant(id: &str, settings: &str, keys: &[(&str, &str)]) -> String {
    let hash = |key: &str| KeyHash::of(key.as_bytes());
    let keys = keys.iter().map(|(key, principal)| {
        format!("[[tenants.keys]]\nkey_sha256 = '{}'\nprincipal = '{principal}'\n", hash(key))
    });
    format!(
        "[[tenants]]\nid = '{id}'\nkey_sha256 = '{}'\n{settings}\n{}",
        hash(id),
        keys.collect::<String>()
    )
}

pub fn with(session: &Session, headers: &[(&'static str, &str)]) -> Session {
    Session {
        headers: headers.iter().map(|&(name, value)| (name, value.into())).collect(),
        ..session.clone()
    }
}

#[tokio::test]
async fn a_key_of_ours_is_accepted_where_a_providers_would_be_and_never_forwarded() {
    let held = "upstreams.held = { url = '{provider}', api_key_env = 'ROUTE_KEY' }";
    let scene = Scene::new(
        Kind::Embedded,
        &format!("{}{}", tenant("our-key", held, &[]), tenant("other", "", &[])),
    )
    .await;
    let (ours, own) = (("x-carryover-key", "our-key"), ("x-api-key", "own"));
    for (path, headers, expected) in [
        ("/v1/messages", &[ours, own][..], Some("own")),
        ("/v1/messages", &[ours, own, ("authorization", "Bearer our-key")], Some("own")),
        ("/u/held/v1/messages", &[("x-api-key", "our-key")], Some("route-key")),
        ("/u/held/v1/responses", &[("authorization", "bearer our-key")], Some("route-key")),
        (
            "/u/held/v1beta/models/m:generateContent",
            &[("x-goog-api-key", "our-key")],
            Some("route-key"),
        ),
        ("/u/held/v1beta/models/m:generateContent?key=our-key&alt=sse", &[], Some("route-key")),
        ("/v1/messages", &[("x-api-key", "our-key")], None),
        ("/v1/messages", &[own], None),
        ("/u/held/v1/messages", &[("x-carryover-key", "wrong"), ("x-api-key", "our-key")], None),
        ("/u/held/v1/messages", &[("x-carryover-key", "other")], None),
    ] {
        let before = scene.provider.seen().len();
        let head = headers
            .iter()
            .fold(Request::post(format!("{}{path}", scene.url())), |head, (name, value)| {
                head.header(*name, *value)
            });
        let status = send((head, "{}")).await.unwrap().status;
        let seen = format!("{:?}", &scene.provider.seen()[before..]);
        assert_eq!(status.is_success(), expected.is_some(), "{path} {headers:?}");
        assert!(seen.contains(expected.unwrap_or("[]")), "{seen}");
        assert!(!seen.contains("our-key"), "{seen}");
    }
}

#[tokio::test]
async fn a_new_key_lets_its_principal_in() {
    let printed = Command::new(BINARY)
        .args(["key", "new", "--tenant", "a \"b\"", "--principal", "ann"])
        .output()
        .unwrap()
        .stdout;
    let (key, toml) = str::from_utf8(&printed).unwrap().split_once('\n').unwrap();
    let scene = Scene::new(Kind::Embedded, toml).await;
    let block = scene.compact(&mut with(&session("s"), &[("x-carryover-key", key)])).await;
    let secret = std::fs::read_to_string(scene.data_dir().join("secret")).unwrap();
    let owner =
        capsule::Owner { tenant: "a \"b\"".parse().unwrap(), principal: "ann".parse().unwrap() };
    assert!(
        capsule::Block::find(&block, &owner, &capsule::Keyring::new(secret.trim(), [])).is_some()
    );
    assert!(!toml.contains(key));
}

#[tokio::test]
async fn a_principal_keeps_its_facts_through_every_rotation_and_shares_them_with_nobody() {
    let keys = [("old", "ann"), ("new", "ann"), ("bobs", "bob")];
    let mut scene = Scene::new(
        Kind::Fleet,
        &format!(
            "{WAITS}{}{}",
            tenant("acme", "", &keys),
            tenant("other", "", &[("others", "ann")])
        ),
    )
    .await;
    let before = [("x-carryover-key", "old"), ("authorization", "Bearer login-1")];
    let (mut with_block, mut pinned) =
        (with(&session("s"), &before), with(Session::new(CODEX, "s").user(RULE), &before));
    scene.compact(&mut with_block).await;
    pinned.typed.clear();
    scene.compact_opaquely(0, &mut pinned, 0).await;
    let pin = scene.turn(&mut pinned).await;

    scene.stage.deployment.set("SECRET", "a new secret of the fleet's");
    scene.stage.deployment.set("PREVIOUS_SECRETS", &json!([rig::SECRET]).to_string());
    scene.stage.deployment.restart(0).unwrap();
    for (key, is_owner) in [("bobs", false), ("others", false), ("acme", false), ("new", true)] {
        let after = [("x-carryover-key", key), ("authorization", "Bearer login-2")];
        assert_eq!(scene.turn(&mut with(&pinned, &after)).await == pin, is_owner, "{key}");
        for session in [&with_block, &pinned] {
            assert_eq!(
                scene.compact(with(session, &after).user(NEW_PORT)).await.contains(RULE),
                is_owner,
                "{key}"
            );
        }
    }
}

#[tokio::test]
async fn each_tenant_has_its_own_settings() {
    let tenants = [
        tenant("off", "", &[]),
        tenant(
            "plain",
            "continuity = { enabled = true, categories = ['decisions'] }\nextractor.enabled = false",
            &[],
        ),
        tenant(
            "routed",
            "continuity = { enabled = true, max_tokens = 250 }\nextractor = { routes = ['second'], max_output_tokens = 99 }",
            &[],
        ),
    ];
    let routes =
        [route("first", "openai-chat", "{provider}"), route("second", "gemini", "{provider}")];
    let scene = Scene::new(
        Kind::Embedded,
        &format!(
            "{WAITS}continuity.enabled = false\nextractor.enabled = true\n{}{}",
            routes.concat(),
            tenants.concat()
        ),
    )
    .await;
    let compact = async |key, more: &str| {
        scene.compact(with(&session("s"), &[("x-carryover-key", key)]).user(more)).await
    };
    assert_eq!(compact("off", NEW_PORT).await, "");
    assert_has(&compact("plain", NEW_PORT).await, &[NEW_PORT], &[RULE, UNDERSTOOD]);
    assert!(scene.provider.extractions().is_empty());

    assert_has(&compact("routed", NEW_PORT).await, &[RULE, UNDERSTOOD], &[]);
    let call = scene.provider.extractions().remove(0);
    assert_eq!(
        (&call.target[..], &call.json()["generationConfig"]["maxOutputTokens"]),
        ("/v1/models/second-model:generateContent", &json!(99))
    );
    let many: String = (0..80).map(|number| format!("Never edit folder{number}/. ")).collect();
    assert!((500..=1000).contains(&compact("routed", &many).await.len()));
}

#[tokio::test]
async fn a_tenants_patterns_add_to_the_operators_and_reach_no_other_tenant() {
    let tenants =
        [tenant("own", r"continuity.redact = ['BADGE-\d+']", &[]), tenant("other", "", &[])];
    let toml = format!("continuity.redact = ['ACME-\\d+']\n{}", tenants.concat());
    let scene = Scene::new(Kind::Embedded, &toml).await;
    for (key, badge) in [("own", "[redacted]"), ("other", "BADGE-7")] {
        let mut session = with(&session("s"), &[("x-carryover-key", key)]);
        let block = scene.compact(session.user("Always sign in as ACME-12 with BADGE-7.")).await;
        assert_has(&block, &[&format!("Always sign in as [redacted] with {badge}.")], &[]);
    }
}

/// A request of an agent that we do not know. Returns the block of the reply.
async fn unknown(scene: &Scene, headers: &[(&str, &str)], said: &[&str]) -> String {
    let messages: Vec<Value> = said
        .iter()
        .zip(["user", "assistant"].iter().cycle())
        .map(|(text, role)| json!({ "role": role, "content": text }))
        .collect();
    let head = Request::post(format!("{}/v1/chat/completions", scene.url()));
    let head = headers
        .iter()
        .fold(head, |head, (name, value)| head.header(format!("x-carryover-{name}"), *value));
    let reply = send((head, json!({ "messages": messages }).to_string())).await.unwrap();
    assert!(!format!("{:?}", scene.provider.seen().pop().unwrap().headers).contains("x-carryover"));
    block_in(&reply.text()).unwrap_or_default().into()
}

#[tokio::test]
async fn only_a_trusted_proxy_declares_principals_branches_and_compactions() {
    let scene = Scene::new(
        Kind::Embedded,
        &format!(
            "{WAITS}{}{}",
            tenant("proxy", "trusted_proxy = true", &[]),
            tenant("user", "", &[])
        ),
    )
    .await;
    let compacts = |key, principal, session| {
        vec![("key", key), ("principal", principal), ("session", session), ("compaction", "true")]
    };
    let history = [RULE, "Noted.", "Sum up. Always be brief."];
    assert_eq!(unknown(&scene, &compacts("user", "ann", "s"), &history).await, "");
    unknown(&scene, &compacts("proxy", "ann", "s")[..3], &[RULE]).await;
    let block = unknown(&scene, &compacts("proxy", "ann", "s"), &history).await;
    assert_has(&block, &[RULE], &["brief"]);

    let next = [&block, "Noted.", NEW_PORT, "Noted.", "Sum up."];
    assert_has(&unknown(&scene, &compacts("proxy", "bob", "s"), &next).await, &[NEW_PORT], &[RULE]);
    let child = [compacts("proxy", "ann", "child"), vec![("parent", "s")]].concat();
    assert_has(&unknown(&scene, &child, &next).await, &[RULE, NEW_PORT], &[]);
    assert_eq!(
        unknown(&scene, &child, &["Never report back.", "Done.", "Sum up."]).await,
        "",
        "a subagent's prompt"
    );

    let mut claims = with(
        &session("s"),
        &[
            ("x-carryover-key", "user"),
            ("x-carryover-principal", "ann"),
            ("x-carryover-session", "1"),
        ],
    );
    scene.compact(&mut claims).await;
    assert_has(
        &scene
            .compact(&mut with(
                &claims,
                &[("x-carryover-key", "user"), ("x-carryover-principal", "bob")],
            ))
            .await,
        &[RULE],
        &[],
    );
    let twice = with(
        &Session::new(Agent::ClaudeCode, "s"),
        &[
            ("x-carryover-key", "proxy"),
            ("x-carryover-principal", "a"),
            ("x-carryover-principal", "b"),
        ],
    );
    assert_eq!(send(twice.turn(scene.url())).await.unwrap().status, StatusCode::BAD_REQUEST);
}

#[tokio::test]
async fn without_tenants_a_foreign_host_or_origin_is_refused() {
    let scene = Scene::new(Kind::Embedded, "").await;
    for url in [format!("{}/v1/models", scene.url()), format!("{}/v1/legs", scene.gateway().admin)]
    {
        for (name, value, expected) in [
            ("host", "example.com:8787", 403),
            ("origin", "https://example.com", 403),
            ("origin", "null", 403),
            ("host", "localhost:1", 200),
        ] {
            assert_eq!(
                send((Request::get(&url).header(name, value), ())).await.unwrap().status,
                expected,
                "{url} {value}"
            );
        }
    }
    assert_eq!(scene.provider.seen().len(), 1);
}
