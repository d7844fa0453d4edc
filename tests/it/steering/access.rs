//! Who may see and change what.

use config::KeyHash;
use rig::Kind;
use scripted::story::{self, RULE};
use serde_json::{Value, json};

use crate::{
    stage::{Stage, WAITS, extracting, session},
    tenants::{tenant, with},
};

pub fn key(key: &str, role: &str, more: &str) -> String {
    format!(
        "[[admin.keys]]\nrole = '{role}'\nkey_sha256 = '{}'\n{more}\n",
        KeyHash::of(key.as_bytes())
    )
}

/// Ann and Bob of one tenant and Eve of another, with a branch each.
async fn stage() -> (Stage, [String; 3]) {
    let acme = "tenant = 'acme'";
    let toml = [
        extracting(&format!("{WAITS}ledger.api_key = 'worker'\n")),
        ["admin", "worker", "finance"].map(|role| key(role, role, "")).concat(),
        ["tenant", "viewer", "editor"].map(|role| key(role, role, acme)).concat(),
        ["viewer", "tenant"].map(|role| key("both", role, acme)).concat(),
        key("ann", "editor", "tenant = 'acme'\nprincipal = 'ann'"),
        tenant("acme", "", &[("ann", "ann"), ("bob", "bob")]),
        tenant("other", "", &[("eve", "eve")]),
    ];
    let mut stage = Stage::new(Kind::Fleet, &toml.concat(), story::provide).await;
    let mut branches = Vec::new();
    for name in ["ann", "bob", "eve"] {
        let mut session = with(&session(name), &[("x-carryover-key", name)]);
        stage.compact(&mut session).await;
        branches.push(stage.sighted("admin", session.user("Go on.")).await);
    }
    stage.deployment.admin_key = Some("admin".into());
    stage.settled_legs(3).await.unwrap();
    // The first gateway started before there was a ledger to name.
    stage.deployment.restart(0).unwrap();
    (stage, branches.try_into().unwrap())
}

#[tokio::test]
async fn another_owners_branch_is_answered_exactly_as_one_that_does_not_exist() {
    let (stage, [ann, bob, eve]) = stage().await;
    let bundle = stage.api("admin", &format!("GET branches/{eve}/export"), Value::Null).await.1;
    let fact = bundle["capsule"]["constraints"][0]["id"].as_str().unwrap();
    let routes = [
        ("GET", String::new(), Value::Null),
        ("GET", format!("/facts/{fact}"), Value::Null),
        ("POST", "/remember".into(), json!({ "text": "Always lint." })),
        ("POST", "/restore".into(), json!({ "revision": 1 })),
        ("POST", "/import".into(), bundle.clone()),
        ("POST", "/forget".into(), json!({ "fact": fact })),
        ("DELETE", String::new(), Value::Null),
    ];
    let reads = ["/revisions", "/capsule", "/diff?from=1", "/replay", "/export"]
        .map(|rest| ("GET", rest.to_owned(), Value::Null));
    for (method, rest, body) in reads.into_iter().chain(routes) {
        let ask = async |key, branch: &str| {
            stage.api(key, &format!("{method} branches/{branch}{rest}"), body.clone()).await
        };
        let unknown = ask("editor", &"0".repeat(32)).await;
        assert_eq!(unknown.0, 404);
        for (key, branch) in
            [("editor", &eve[..]), ("editor", &eve[..8]), ("ann", &bob), ("ann", "nonsense")]
        {
            assert_eq!(ask(key, branch).await, unknown, "{method} {rest}");
        }
        for (key, status) in
            [("nobody", 401), ("bob", 401), ("tenant", 403), ("finance", 403), ("worker", 403)]
        {
            assert_eq!(ask(key, &ann).await.0, status, "{key}: {method} {rest}");
        }
        assert_eq!(ask("viewer", &ann).await.0, if method == "GET" { 200 } else { 403 });
        assert_eq!(ask("ann", &ann).await.0, 200, "{method} {rest}");
    }
}

#[tokio::test]
async fn a_key_sees_its_own_scope_and_text_is_a_right_apart_from_money() {
    let (mut stage, [ann, bob, eve]) = stage().await;
    let get = async |key, path: &str| stage.api(key, &format!("GET {path}"), Value::Null).await;
    for (key, expected) in
        [("admin", json!([eve, bob, ann])), ("viewer", json!([bob, ann])), ("ann", json!([ann]))]
    {
        let page = get(key, "branches").await.1;
        assert_eq!(
            page["data"].as_array().unwrap().iter().map(|one| one["id"].clone()).collect::<Value>(),
            expected
        );
        assert_eq!(get(key, "lifetime").await.1["compactions"], expected.as_array().unwrap().len());
    }
    for (key, path, status) in [
        ("viewer", "branches?tenant=other", 403),
        ("ann", "lifetime?principal=bob", 403),
        ("viewer", "latest-branch", 400),
        ("viewer", "report", 403),
        ("tenant", "report", 200),
        ("tenant", "report?tenant=other", 403),
        ("viewer", "queues", 403),
        ("finance", "queues", 200),
    ] {
        assert_eq!(get(key, path).await.0, status, "{key}: {path}");
    }
    for (key, body) in
        [("ann", json!({ "tenant": "acme" })), ("editor", json!({ "tenant": "other" }))]
    {
        assert_eq!(stage.api(key, "POST erasures", body).await.0, 403);
    }
    for (path, legs) in [(format!("branches/{ann}"), 1), ("lifetime?tenant=acme".into(), 2)] {
        let (text, both) = (get("viewer", &path).await.1, get("both", &path).await.1);
        assert_eq!(
            (&text["extraction"]["cost"], &text["unavailable"]["cost"]),
            (&Value::Null, &json!("this key may not read money"))
        );
        assert_eq!(both["unavailable"]["cost"], "this key may read charges, but not cost");
        assert_eq!(get("admin", &path).await.1["extraction"]["cost"]["legs"], legs);
    }

    // With a user's key, the command line means that user's latest branch, and not the tenant's.
    assert!(stage.run(&["show"]).1.contains("say whose"));
    let url = stage.gateway().admin.clone();
    stage.deployment.set("ADMIN__URL", &url);
    assert!(stage.run(&["show"]).1.contains("admin.api_key"));
    stage.deployment.set("ADMIN__API_KEY", "ann");
    let shown = stage.text(&["show"]);
    assert!(shown.contains(&ann[..8]), "{shown}");
    assert!(shown.contains(RULE), "{shown}");
    assert!(!shown.contains("USD"), "{shown}");
}
