//! A company's network: proxies, private authorities, client certificates, and HTTP/2.

use std::{convert::Infallible, path::Path};

use axum::{
    body::{Body, Bytes},
    http::{Request, Version},
    response::IntoResponse,
};
use futures_util::{StreamExt, future::join_all, stream};
use rig::{Authority, CompanyProxy, Deployment, Provider, Socket, Strict, TlsFront, TlsOptions};
use scripted::{
    Reply, send,
    story::{self, RULE, UNDERSTOOD},
};
use tokio::time::timeout;

use crate::{
    hooks::{Hooks, laptop},
    stage::{BINARY, Gate, WAITS, session},
};

/// Only the proxy can reach it.
const HOST: &str = "provider.invalid";

fn text(file: &Path) -> &str {
    file.to_str().unwrap()
}

fn gateway(upstream: &str, toml: &str, variables: &[(&str, &str)]) -> Deployment {
    let toml = format!(
        "gateway.threads = 1\nupstreams.anthropic = '{upstream}'\nupstreams.openai = '{upstream}'\n{toml}"
    );
    Deployment::of_file(Path::new(BINARY), &toml, variables).unwrap()
}

async fn refusal(gateway: &Deployment) -> String {
    let reply = send(session("s").turn(gateway.url())).await.unwrap();
    assert_eq!(reply.status, 502);
    reply.json()["error"]["message"].to_string()
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_once_a_variable_names_it() {
    let (provider, authority) = (
        Provider::start(story::provide).await.unwrap(),
        Authority::for_hosts(&["127.0.0.1"]).unwrap(),
    );
    for (variable, streams, version) in [
        ("SSL_CERT_FILE", None, Version::HTTP_11),
        ("NODE_EXTRA_CA_CERTS", Some(100), Version::HTTP_2),
        ("CODEX_CA_CERTIFICATE", None, Version::HTTP_11),
        ("REQUESTS_CA_BUNDLE", Some(100), Version::HTTP_2),
    ] {
        let options = TlsOptions { streams, ..TlsOptions::default() };
        let front = TlsFront::start(&authority, &provider.url, options).await.unwrap();
        let url = format!("https://127.0.0.1:{}", front.port);
        assert!(refusal(&gateway(&url, "", &[])).await.contains("certificate"));

        let trusting = gateway(&url, "", &[(variable, text(&authority.ca_file))]);
        for _ in 0..5 {
            assert!(session("s").compact(trusting.url()).await.unwrap().contains(RULE));
        }
        let mut connections = front.connections();
        // A request can arrive just before the last connection is back in the pool.
        assert!(connections.len() <= 3, "{variable}: {connections:?}");
        connections.dedup();
        assert_eq!(connections, [version], "{variable}");
    }
}

#[tokio::test]
async fn turns_sockets_and_workers_go_through_a_proxy_with_a_password_and_a_client_certificate() {
    let strict = Strict::default();
    let provider =
        Provider::start(move |it| std::future::ready(strict.answer(&it, story::reply(&it), false)));
    let (provider, proxy) = (provider.await.unwrap(), CompanyProxy::start().await.unwrap());
    let authority = Authority::for_hosts(&[HOST]).unwrap();
    let options = TlsOptions { asks_for_certificate: true, ..TlsOptions::default() };
    let front = TlsFront::start(&authority, &provider.url, options).await.unwrap();
    let (secure, plain) =
        (format!("https://{HOST}:{}", front.port), provider.url.replace("127.0.0.1", HOST));
    let Authority { ca_file, cert_file, key_file, .. } = &authority;
    let network = format!(
        "network = {{ ca_file = {ca_file:?}, cert_file = {cert_file:?}, key_file = {key_file:?} }}\n"
    );
    for (url, variable, method) in
        [(&secure, "HTTPS_PROXY", "CONNECT"), (&plain, "http_proxy", "POST")]
    {
        let route = rig::route("small", "openai-chat", url);
        let toml = format!("{network}{WAITS}extractor.enabled = true\n{route}");
        let (gateway, before) =
            (gateway(url, &toml, &[(variable, &proxy.url)]), proxy.asked().len());
        assert!(session("s").compact(gateway.url()).await.unwrap().contains(UNDERSTOOD));
        assert!(
            proxy.asked()[before..].iter().all(|it| it.starts_with(method)),
            "{:?}",
            proxy.asked()
        );

        let head = Request::get(format!("{}/v1/responses", gateway.url()));
        let mut socket = Socket::connect(head).await.unwrap().unwrap();
        let reply = socket.exchange(r#"{"type":"response.create","input":[]}"#).await.unwrap();
        assert_eq!(reply.documents().pop().unwrap()["type"], "response.completed");
    }
    assert!(provider.seen().iter().all(|it| !it.headers.contains_key("proxy-authorization")));

    let wrong = proxy.url.replace("p%40ss", "hunter2");
    let said = refusal(&gateway(&secure, &network, &[("HTTPS_PROXY", &wrong)])).await;
    assert!(said.contains("proxy authorization required, through the proxy 127.0.0.1"), "{said}");
    assert!(!said.contains("hunter2"), "{said}");
    let variables = [("HTTPS_PROXY", &proxy.url[..]), ("SSL_CERT_FILE", text(ca_file))];
    refusal(&gateway(&secure, "", &variables)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hook_reaches_its_team_through_a_proxy_with_a_private_authority() {
    let key = config::KeyHash::of(b"key");
    let team =
        gateway("http://127.0.0.1:1", &format!("[[tenants]]\nid = 'a'\nkey_sha256 = '{key}'"), &[]);
    let (authority, proxy) =
        (Authority::for_hosts(&[HOST]).unwrap(), CompanyProxy::start().await.unwrap());
    let front = TlsFront::start(&authority, team.url(), TlsOptions::default()).await.unwrap();
    let mut laptop = laptop();
    laptop.set("HOOKS__URL", &format!("https://{HOST}:{}", front.port));
    laptop.set("HOOKS__API_KEY", "key");
    laptop.export("HTTPS_PROXY", &proxy.url);
    laptop.export("NODE_EXTRA_CA_CERTS", text(&authority.ca_file));
    let hooks = Hooks::new(&laptop, "claude", "s");
    hooks.prompt(RULE);
    assert!(hooks.compact().contains(RULE), "{}", laptop.log());
}

async fn over_http2(provider: &Provider, streams: u32) -> (Deployment, TlsFront) {
    let authority = Authority::for_hosts(&["127.0.0.1"]).unwrap();
    let options = TlsOptions { streams: Some(streams), ..TlsOptions::default() };
    let front = TlsFront::start(&authority, &provider.url, options).await.unwrap();
    let url = format!("https://127.0.0.1:{}", front.port);
    let gateway = gateway(&url, "", &[("SSL_CERT_FILE", text(&authority.ca_file))]);
    // The authority's file is read at the first request.
    send((Request::get(format!("{}/first", gateway.url())), ())).await.unwrap();
    (gateway, front)
}

#[tokio::test]
async fn over_http2_no_request_waits_for_a_providers_limit_on_streams() {
    let gate = Gate::closed();
    let held = gate.holding(|it| it.target != "/first", |_| Reply::text("Done."));
    let provider = Provider::start(held).await.unwrap();
    let (gateway, front) = over_http2(&provider, 3).await;
    let turns = (0..12).map(async |number| {
        rig::eventually("the turn before", async || (provider.seen().len() > number).then_some(()))
            .await
            .unwrap();
        send(session("s").turn(gateway.url())).await.unwrap().status
    });
    let all_arrive = async {
        rig::eventually("every turn", async || (provider.seen().len() == 13).then_some(()))
            .await
            .unwrap();
        gate.open();
    };
    assert_eq!(tokio::join!(join_all(turns), all_arrive).0, [200; 12]);
    assert!((4..12).contains(&front.connections().len()), "{:?}", front.connections());
}

#[tokio::test]
async fn over_http2_a_reply_that_nobody_reads_holds_up_no_other_and_a_broken_one_is_never_whole() {
    let provider = Provider::start(async |request| match &request.target[..] {
        "/endless" => {
            let piece = Ok::<_, Infallible>(Bytes::from(vec![b'x'; 16_384]));
            Body::from_stream(stream::repeat(piece)).into_response()
        }
        "/broken" => {
            let pieces = stream::iter([Ok("start"), Err("the end")]).then(async |piece| {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                piece
            });
            Body::from_stream(pieces).into_response()
        }
        _ => vec![b'y'; 3_000_000].into_response(),
    });
    let provider = provider.await.unwrap();
    let (gateway, front) = over_http2(&provider, 100).await;
    let client = runtime::client::new();
    let get = async |path: &str| {
        let request = Request::get(format!("{}{path}", gateway.url())).body(Body::empty());
        Body::new(client.request(request.unwrap()).await.unwrap().into_body())
    };
    let _unread = join_all([get("/endless"), get("/endless"), get("/endless")]).await;
    for _ in 0..3 {
        let whole = timeout(rig::PATIENCE, axum::body::to_bytes(get("/large").await, usize::MAX));
        assert_eq!(whole.await.unwrap().unwrap().len(), 3_000_000);
    }
    assert!(axum::body::to_bytes(get("/broken").await, usize::MAX).await.is_err());
    assert_eq!(front.connections(), [Version::HTTP_2]);
}
