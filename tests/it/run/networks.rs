//! Each launch keeps its own network, and its own key for a team's gateway.

use std::path::Path;

use axum::http::Request;
use config::KeyHash;
use rig::{Authority, CompanyProxy, Deployment, Kind, TlsFront, TlsOptions};
use scripted::{send, story::RULE};
use serde_json::json;

use super::Laptop;
use crate::stage::{BINARY, session};

const URL: &str = "ANTHROPIC_BASE_URL=";

#[tokio::test(flavor = "multi_thread")]
async fn a_later_launch_has_its_own_proxy_authority_and_certificate_and_leaves_no_password() {
    let (laptop, proxy) = (Laptop::new().await, CompanyProxy::start().await.unwrap());
    let authority = Authority::for_hosts(&["provider.invalid"]).unwrap();
    let options = TlsOptions { asks_for_certificate: true, ..TlsOptions::default() };
    let front = TlsFront::start(&authority, &laptop.provider.url, options).await.unwrap();
    let first = laptop.launch("claude");

    let mut variables = json!({
        "ANTHROPIC_BASE_URL": format!("https://provider.invalid:{}/own", front.port),
        "HTTPS_PROXY": proxy.url, "NO_PROXY": "example.org", "NODE_EXTRA_CA_CERTS": authority.ca_file,
        "CLAUDE_CODE_CLIENT_CERT": authority.cert_file, "CLAUDE_CODE_CLIENT_KEY": authority.key_file,
    });
    laptop.write(".claude/settings.json", &json!({ "env": variables }).to_string());
    let second = laptop.launch("claude");
    assert!(second.shown.contains(r#""NO_PROXY":"example.org,127.0.0.1,::1""#), "{}", second.shown);
    assert_eq!(laptop.arrival(&second, "--settings", "accept").await, "/own/x");
    second.exit();
    rig::eventually("the password to go", async || (!laptop.has_stored("p%40ss")).then_some(()))
        .await
        .unwrap();

    variables["HTTPS_PROXY"] = proxy.url.replace("ann", "bob").into();
    laptop.write(".claude/settings.json", &json!({ "env": variables }).to_string());
    let (_, said, code) = laptop.try_launch("claude");
    assert!(said.contains("by hooks, since the gateway cannot reach provider.invalid"), "{said}");
    assert_eq!((code, first.exit()), (Some(7), Some(7)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_teams_gateway_gets_the_key_and_carries_the_session_and_nobody_else_does() {
    let laptop = Laptop::new().await;
    let tenant = format!("[[tenants]]\nid = 'acme'\nkey_sha256 = '{}'\n", KeyHash::of(b"acme-key"));
    let team =
        Deployment::start(Kind::Embedded, Path::new(BINARY), &laptop.provider, &tenant).unwrap();
    laptop.write(
        "team.toml",
        &format!("gateway = {{ url = '{}', api_key = 'acme-key' }}", team.url()),
    );
    let agent = laptop.launch("--config ../team.toml claude");
    assert!(!agent.shown.contains("acme-key"), "{}", agent.shown);
    let summary = session("s").compact(agent.url(URL)).await.unwrap();
    assert_eq!(
        (summary.matches(RULE).count(), team.gateway().count("requests", "compaction").await),
        (1, 1)
    );
    assert!(laptop.provider.seen().iter().all(|it| !it.headers.contains_key("x-carryover-key")));

    let (shown, said, _) =
        laptop.try_launch("ANTHROPIC_BASE_URL=URL/own --config ../team.toml claude");
    assert!(said.contains("by hooks, since it has a base URL of its own"), "{said}");
    assert!(shown.contains("hook claude --config"), "{shown}");

    let url = format!("{}/x", agent.url(URL));
    let keeper = laptop.launch("claude");
    agent.exit();
    rig::eventually("the key to go", async || (!laptop.has_stored("acme-key")).then_some(()))
        .await
        .unwrap();
    assert_eq!(send((Request::get(url), ())).await.unwrap().status, 401);
    keeper.exit();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_launchs_authority_is_trusted_for_no_other() {
    let (laptop, authority) = (Laptop::new().await, Authority::for_hosts(&["127.0.0.1"]).unwrap());
    let front =
        TlsFront::start(&authority, &laptop.provider.url, TlsOptions::default()).await.unwrap();
    let launch = format!("{URL}https://127.0.0.1:{} claude", front.port);
    let first = laptop.launch(&format!("SSL_CERT_FILE={} {launch}", authority.ca_file.display()));
    let second = laptop.launch(&launch);
    for (agent, status) in [(&first, 200), (&second, 502)] {
        assert_eq!(send((Request::get(agent.url(URL)), ())).await.unwrap().status, status);
    }
    let (_, said, _) = laptop.try_launch(&format!("NODE_TLS_REJECT_UNAUTHORIZED=0 {launch}"));
    assert!(said.contains("by hooks, since the gateway cannot reach"), "{said}");
    assert_eq!((first.exit(), second.exit()), (Some(7), Some(7)));
}
