//! Responses over a WebSocket.

use axum::{
    http::{Request, StatusCode},
    response::IntoResponse,
};
use futures_util::{SinkExt, StreamExt};
use rig::{Kind, Output, Socket};
use scripted::{
    Received, block_in,
    story::{NEW_PORT, OLD_PORT, RULE},
};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{Message, protocol::frame::coding::CloseCode};

use crate::{
    scene::{Scene, assert_has},
    stage::{Stage, WAITS},
};

/// A thread that sends only what is new, as Codex does.
struct Thread {
    socket: Socket,
    previous: Value,
}

impl Thread {
    async fn open(url: &str) -> Self {
        let head = Request::get(format!("{url}/v1/responses")).header("thread-id", "t");
        let head = head.header("sec-websocket-extensions", "permessage-deflate");
        let head = head.header("x-codex-turn-metadata", r#"{"request_kind":"prewarm"}"#);
        let mut thread =
            Self { socket: Socket::connect(head).await.unwrap().unwrap(), previous: Value::Null };
        thread.send("prewarm", &[]).await;
        thread
    }

    async fn send(&mut self, kind: &str, input: &[Value]) -> Received {
        let metadata =
            json!({ "x-codex-turn-metadata": json!({ "request_kind": kind }).to_string() });
        let request = json!({ "type": "response.create", "previous_response_id": self.previous, "input": input, "client_metadata": metadata });
        let reply = self.socket.exchange(&request.to_string()).await.unwrap();
        self.previous = reply.documents().pop().unwrap()["response"]["id"].clone();
        reply
    }
}

fn user(text: &str) -> Value {
    json!({ "type": "message", "role": "user", "content": text })
}

#[tokio::test]
async fn a_remote_compaction_over_deltas_is_pinned_once_on_every_connection() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let trigger = [json!({ "type": "compaction_trigger" })];
    let mut thread = Thread::open(scene.url()).await;
    for typed in [RULE, OLD_PORT] {
        thread.send("turn", &[user(typed)]).await;
    }
    let mut window = thread.send("compaction", &trigger).await.output();
    window.push(user("Go on."));
    thread.previous = Value::Null;
    thread.send("turn", &window).await;
    let pin = scene.carried();
    assert_has(&pin, &[RULE, OLD_PORT], &[]);

    let mut resumed = Thread::open(scene.url()).await;
    resumed.send("turn", &window).await;
    for thread in [&mut thread, &mut resumed] {
        thread.send("turn", &[user(NEW_PORT)]).await;
        assert_eq!(scene.carried(), pin);
    }
    // This client goes on from the compaction's own response, so it never sends the summary.
    resumed.send("compaction", &trigger).await;
    for input in [&[][..], &[user("Go on.")]] {
        resumed.send("turn", input).await;
        assert_has(scene.carried().strip_prefix(&pin).unwrap(), &[RULE, NEW_PORT], &[OLD_PORT]);
    }
}

#[tokio::test]
async fn a_local_compaction_over_deltas_gains_its_block() {
    let scene = Scene::new(Kind::Embedded, WAITS).await;
    let mut thread = Thread::open(scene.url()).await;
    thread.send("turn", &[user(RULE)]).await;
    let reply = thread.send("compaction", &[user("Sum it up.")]).await;
    assert_has(block_in(&reply.text()).unwrap(), &[RULE], &[]);
    assert!(reply.documents().iter().all(|event| event["type"].is_string()));
}

#[tokio::test]
async fn errors_and_unknown_messages_pass_unchanged() {
    const ERROR: &str =
        r#"{"type":"error",  "status":429,"error":{"message":"the provider's own words"}}"#;
    let stage = Stage::new(Kind::Embedded, "", async |request| {
        match (request.is_message, request.target.contains("refuse")) {
            (true, _) => format!("{{\"type\":\"brand.new\"}}\n{ERROR}").into_response(),
            (false, true) => {
                (StatusCode::UPGRADE_REQUIRED, [("x-new", "yes")], ERROR).into_response()
            }
            (false, false) => (StatusCode::SWITCHING_PROTOCOLS, [("x-new", "yes")]).into_response(),
        }
    })
    .await;
    let connect = async |path| {
        Socket::connect(Request::get(format!("{}{path}", stage.url())).header("thread-id", "t"))
            .await
            .unwrap()
    };
    let refusal = connect("/v1/responses?refuse").await.err().unwrap();
    assert_eq!(
        (refusal.status.as_u16(), &refusal.headers["x-new"], &refusal.body[..]),
        (426, &"yes".parse().unwrap(), ERROR.as_bytes())
    );

    for path in ["/v1/responses", "/v1/realtime"] {
        let mut socket = connect(path).await.unwrap();
        let compaction =
            r#"{"type":"response.create", "x":"\ud83d","input":[{"type":"compaction_trigger"}]}"#;
        for request in
            [compaction, "not JSON", r#"{"type":"response.create","previous_response_id":"lost"}"#]
        {
            let reply = socket.exchange(request).await.unwrap();
            assert_eq!(reply.body, format!("{{\"type\":\"brand.new\"}}\n{ERROR}"));
            assert_eq!(stage.provider.seen().pop().unwrap().body, request);
        }
        socket.0.send(Message::Ping("there?".into())).await.unwrap();
        assert_eq!(socket.0.next().await.unwrap().unwrap(), Message::Pong("there?".into()));
        socket.0.close(None).await.unwrap();
        assert!(socket.0.next().await.unwrap().unwrap().is_close(), "{path}");
    }
}

#[tokio::test]
async fn a_gateway_that_stops_closes_its_idle_sockets() {
    let scene = Scene::new(Kind::Embedded, "").await;
    let mut thread = Thread::open(scene.url()).await;
    scene.gateway().process.signal("TERM").unwrap();
    let closing = thread.socket.0.next().await.unwrap().unwrap();
    assert!(
        matches!(&closing, Message::Close(Some(frame)) if frame.code == CloseCode::Away),
        "{closing:?}"
    );
}
