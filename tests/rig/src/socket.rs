//! Both ends of a WebSocket: the scripted provider's, and an agent's.

use anyhow::{Context, bail};
use axum::{
    body::{Body, to_bytes},
    http::{HeaderMap, Method, StatusCode, request::Builder},
    response::Response,
};
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use scripted::{Received, Seen};
use serde_json::Value;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::derive_accept_key, protocol::Role},
};

const ENDINGS: [&str; 4] =
    ["response.completed", "response.failed", "response.incomplete", "error"];

pub struct Socket(pub WebSocketStream<TokioIo<Upgraded>>);

impl Socket {
    /// The inner error is the answer of a server that does not switch.
    pub async fn connect(head: Builder) -> anyhow::Result<Result<Self, Received>> {
        let mut request = head.method(Method::GET).body(Body::empty())?;
        for (name, value) in [
            ("connection", "Upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", "c2NyaXB0ZWQgYWdlbnQhIQ=="),
        ] {
            request.headers_mut().entry(name).or_insert(value.parse()?);
        }
        let reply = runtime::client::new().request(request).await?.map(Body::new);
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(Err(Received::of(reply).await?));
        }
        Ok(Ok(Self::over(hyper::upgrade::on(reply), Role::Client).await?))
    }

    async fn over(upgrade: OnUpgrade, role: Role) -> anyhow::Result<Self> {
        Ok(Self(WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), role, None).await))
    }

    /// Sends a request, and returns the messages of its response as lines.
    pub async fn exchange(&mut self, request: &str) -> anyhow::Result<Received> {
        self.0.send(Message::text(request)).await?;
        let mut lines = Vec::new();
        loop {
            let line = match self.0.next().await.context("the socket ended")?? {
                Message::Text(line) => line.to_string(),
                Message::Close(frame) => bail!("the socket was closed: {frame:?}"),
                _ => continue,
            };
            let event: Value = serde_json::from_str(&line).unwrap_or_default();
            lines.push(line);
            if ENDINGS.iter().any(|ending| event["type"] == *ending) {
                return Ok(Received {
                    status: StatusCode::OK,
                    headers: HeaderMap::new(),
                    body: lines.join("\n").into(),
                });
            }
        }
    }
}

/// Completes the handshake. Each message is then a request, and each event of its reply a message.
pub(crate) fn serve<F: Future<Output = Response> + Send>(
    opening: Seen,
    upgrade: OnUpgrade,
    mut reply: Response,
    answer: impl Fn(Seen) -> F + Send + 'static,
) -> Response {
    let accept =
        opening.headers.get("sec-websocket-key").map(|key| derive_accept_key(key.as_bytes()));
    for (name, value) in [
        ("connection", "Upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-accept", &accept.unwrap_or_default()),
    ] {
        reply
            .headers_mut()
            .extend(name.parse::<axum::http::HeaderName>().ok().zip(value.parse().ok()));
    }
    tokio::spawn(async move {
        let Socket(mut socket) = Socket::over(upgrade, Role::Server).await?;
        while let Some(message) = socket.next().await {
            let Message::Text(text) = message? else { continue };
            let reply =
                answer(Seen { body: text.into(), is_message: true, ..opening.clone() }).await;
            let body = to_bytes(reply.into_body(), usize::MAX).await?;
            let lines = str::from_utf8(&body)?
                .lines()
                .map(|line| line.strip_prefix("data: ").unwrap_or(line));
            for event in lines.filter(|line| line.starts_with('{')) {
                socket.send(Message::text(event)).await?;
            }
        }
        anyhow::Ok(())
    });
    reply
}
