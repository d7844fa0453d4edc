//! Paths, headers, upstreams and connections.

use axum::{
    body::Body,
    http::{Request, StatusCode},
    response::IntoResponse,
};
use futures_util::{StreamExt, stream};
use rig::{Kind, PATIENCE, free_port};
use scripted::{
    Agent, Api, Reply, Session, send,
    story::{self, RULE, SUMMARY},
};

use crate::{
    scene::Scene,
    stage::{Gate, Stage, WAITS, session},
};

#[tokio::test]
async fn any_path_header_and_error_passes_unchanged() {
    let stage = Stage::new(Kind::Embedded, "", async |_| {
        (
            StatusCode::IM_A_TEAPOT,
            [("retry-after", "7"), ("x-new", "yes")],
            "the provider's own words",
        )
            .into_response()
    })
    .await;
    for (method, target, body) in [
        ("GET", "/v1/models?limit='1'&a=%2f", ""),
        ("HEAD", "/api/hello", ""),
        ("DELETE", "/v1/./files//x", ""),
        ("GET", "/healthz", ""),
        ("POST", "/v1/messages/count_tokens?beta=true", r#"{"messages":[]}"#),
        ("POST", "/v1/messages", r#"{ "messages" : [], "new_field": 1.50 }"#),
    ] {
        let head = Request::builder().method(method).uri(format!("{}{target}", stage.url()));
        let head = head
            .header("anthropic-beta", "unheard-of")
            .header("anthropic-beta", "second")
            .header("connection", "x-hop")
            .header("x-hop", "1");
        let reply = send((head, body)).await.unwrap();
        let seen = stage.provider.seen().pop().unwrap();
        assert_eq!(
            (seen.method.as_str(), &seen.target[..], &seen.body[..]),
            (method, target, body.as_bytes())
        );
        assert_eq!(
            seen.headers.get_all("anthropic-beta").iter().collect::<Vec<_>>(),
            ["unheard-of", "second"]
        );
        assert!(
            seen.headers
                .keys()
                .all(|name| ["anthropic-beta", "host", "content-length"].contains(&name.as_str())),
            "{seen:?}"
        );
        assert_eq!(
            (reply.status, &reply.headers["retry-after"]),
            (StatusCode::IM_A_TEAPOT, &"7".parse().unwrap())
        );
        assert_eq!(reply.body, if method == "HEAD" { "" } else { "the provider's own words" });
    }
}

#[tokio::test]
async fn a_named_upstream_gets_its_path_and_the_operators_key() {
    let toml = "[upstreams]\nplain = '{provider}/base/'\nheld = { url = '{provider}', api_key_env = 'ROUTE_KEY' }\n\
                azure = { url = '{provider}', api_key_env = 'ROUTE_KEY', api_key_header = 'api-key' }";
    let stage = Stage::new(Kind::Embedded, toml, story::provide).await;
    for (name, agent, target, credential) in [
        (
            "plain",
            Agent::ClaudeCode,
            "/base/v1/messages?beta=true",
            ("authorization", "Bearer mine"),
        ),
        ("held", Agent::ClaudeCode, "/v1/messages?beta=true", ("x-api-key", "route-key")),
        (
            "held",
            Agent::Codex(Api::Responses),
            "/v1/responses",
            ("authorization", "Bearer route-key"),
        ),
        ("azure", Agent::Codex(Api::Chat), "/v1/chat/completions", ("api-key", "route-key")),
    ] {
        let mut session = Session::new(agent, name);
        session.headers.push(("authorization", "Bearer mine".into()));
        assert!(
            session
                .user(RULE)
                .compact(&format!("{}/u/{name}", stage.url()))
                .await
                .unwrap()
                .contains(RULE)
        );
        let seen = stage.provider.seen().pop().unwrap();
        let credentials =
            seen.headers.iter().filter(|(name, _)| wire::CREDENTIAL_HEADERS.contains(name));
        let credentials: Vec<_> =
            credentials.map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
        assert_eq!((&seen.target[..], credentials), (target, vec![credential]));
    }
    let unknown = send(session("s").turn(&format!("{}/u/other", stage.url()))).await.unwrap();
    assert_eq!((unknown.status.as_u16(), stage.provider.seen().len()), (404, 4));
}

#[tokio::test]
async fn an_unreachable_provider_is_a_502_in_the_protocols_shape() {
    let toml = format!("upstreams.down = 'http://127.0.0.1:{}'", free_port());
    let stage = Stage::new(Kind::Embedded, &toml, story::provide).await;
    for (path, field, value) in [
        ("/v1/messages", "/type", "error"),
        ("/v1/responses", "/error/type", "api_error"),
        ("/v1/chat/completions", "/error/type", "api_error"),
        ("/v1beta/models/m:generateContent", "/error/status", "UNAVAILABLE"),
    ] {
        let reply =
            send((Request::post(format!("{}/u/down{path}", stage.url())), "{}")).await.unwrap();
        assert_eq!(
            (reply.status.as_u16(), reply.json().pointer(field).unwrap().as_str()),
            (502, Some(value))
        );
        assert!(reply.json()["error"]["message"].as_str().unwrap().contains("`down`"));
    }
}

#[tokio::test]
async fn a_stream_is_passed_on_as_it_comes() {
    let whole = Reply::text(SUMMARY).body(Api::Messages, true);
    let (early, late) = whole.split_at(whole.find("event: content_block_stop").unwrap());
    let (early, late) =
        (format!("event: ping\ndata: {{\"type\":\"ping\"}}\n\n{early}"), late.to_owned());
    for is_compaction in [false, true] {
        let gate = Gate::closed();
        let script = (gate.clone(), early.clone(), late.clone());
        let stage = Stage::new(Kind::Embedded, WAITS, move |_| {
            let (gate, early, late) = script.clone();
            let late = stream::once(async move {
                gate.pass().await;
                late
            });
            std::future::ready(
                Body::from_stream(stream::iter([early]).chain(late).map(std::io::Result::Ok))
                    .into_response(),
            )
        })
        .await;
        let (head, body) = if is_compaction {
            session("s").compaction(stage.url())
        } else {
            session("s").turn(stage.url())
        };
        let reply = runtime::client::new().request(head.body(body.into()).unwrap()).await.unwrap();
        let (mut chunks, mut received) =
            (Body::new(reply.into_body()).into_data_stream(), Vec::new());
        while received.len() < early.len() {
            received.extend(
                tokio::time::timeout(PATIENCE, chunks.next()).await.unwrap().unwrap().unwrap(),
            );
        }
        assert_eq!(received, early.as_bytes());
        gate.open();
        let rest = chunks.map(|chunk| chunk.unwrap().to_vec()).concat().await;
        assert_eq!(rest == late.as_bytes(), !is_compaction);
    }
}

#[tokio::test]
async fn each_ping_is_passed_on_while_the_summarys_end_is_held_and_none_is_invented() {
    const PING: &str = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
    let whole = Reply::text(SUMMARY).body(Api::Messages, true);
    let (text, end) = whole.split_at(whole.find("event: message_delta").unwrap());
    let (provider, chunks) = tokio::sync::mpsc::channel::<String>(1);
    let chunks = std::sync::Mutex::new(Some(chunks));
    let stage = Stage::new(Kind::Embedded, WAITS, move |_| {
        let mut chunks = chunks.lock().unwrap().take().unwrap();
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        std::future::ready(Body::from_stream(chunks.map(std::io::Result::Ok)).into_response())
    })
    .await;
    let (head, body) = session("s").compaction(stage.url());
    provider.send(String::new()).await.unwrap();
    let reply = runtime::client::new().request(head.body(body.into()).unwrap()).await.unwrap();
    let (mut chunks, mut received) =
        (Body::new(reply.into_body()).into_data_stream(), String::new());
    let mut pings = 0;
    for sent in [PING, PING, text, PING, PING, end] {
        provider.send(sent.into()).await.unwrap();
        pings += usize::from(sent == PING);
        while received.matches(PING).count() < pings || (sent == end && !received.ends_with(end)) {
            let chunk =
                tokio::time::timeout(PATIENCE, chunks.next()).await.unwrap().unwrap().unwrap();
            received += str::from_utf8(&chunk).unwrap();
        }
    }
    assert!(received.matches(PING).count() == pings, "{received}");
    assert!(received.contains(RULE), "{received}");
}

#[tokio::test]
async fn what_we_do_not_know_arrives_unchanged_beside_a_pin() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut session = session("s");
    scene.compact_and_cut(0, &mut session).await;
    session.headers.push(("anthropic-beta", "brand-new-2099".into()));
    let (head, body) = session.user("MARK").turn(scene.url());
    let body = String::from_utf8(body)
        .unwrap()
        .replace("\"MARK\"", r#"[ {"type":"new", "signature":"v9:?","n":1.50,"s":"\ud83d"} ]"#);
    let compressed = zstd::encode_all(body.as_bytes(), 1).unwrap();
    send((head.header("content-encoding", "zstd"), compressed)).await.unwrap();
    let seen = scene.provider.seen().pop().unwrap();
    let sent = String::from_utf8(seen.body.into()).unwrap();
    assert_eq!(sent.replace(&format!("\\n\\n{}", scripted::block_in(&sent).unwrap()), ""), body);
    assert!(seen.headers["anthropic-beta"] == "brand-new-2099");
    assert!(!seen.headers.contains_key("content-encoding"));
}
