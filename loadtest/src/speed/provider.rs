//! A provider that does as little as it can: it takes in a body, and streams a short reply.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
    response::IntoResponse,
};
use futures_util::{StreamExt, stream};
use runtime::server::{Tasks, listen};
use scripted::{Api, Reply, Say};

use super::session::prose;

/// `summary` asks for one, `events` for a reply in pieces, and any other value for an opaque summary with that text.
pub const ASKS: &str = "x-asks-for";
const SUMMARY_BYTES: usize = 4000;
const EVENTS: usize = 20;
const BETWEEN_EVENTS: Duration = Duration::from_millis(1);
const EVENT: &str = "event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"index\":0,\
    \"delta\":{\"type\":\"text_delta\",\"text\":\" and then\"}}\n\n";
const STREAM: [(&str, &str); 1] = [("content-type", "text/event-stream")];

pub struct Provider {
    pub url: String,
    /// Of every request's body. A pin shows here.
    pub received_bytes: Arc<AtomicUsize>,
}

pub async fn start(tasks: &Tasks) -> anyhow::Result<Provider> {
    let (listener, address) = listen("provider", ([127, 0, 0, 1], 0).into()).await?;
    let provider = Provider { url: format!("http://{address}"), received_bytes: Arc::default() };
    let usual = [Api::Messages, Api::Responses, Api::Chat]
        .map(|api| Bytes::from(Reply::text("Done.").body(api, true)));
    let received = provider.received_bytes.clone();
    let answer = async move |request: Request| {
        let (head, body) = request.into_parts();
        let api = ["/messages", "/responses"]
            .iter()
            .take_while(|end| !head.uri.path().ends_with(**end))
            .count();
        let count = |sum, chunk: Result<Bytes, _>| async move {
            sum + chunk.map_or(0, |chunk| chunk.len())
        };
        received.fetch_add(body.into_data_stream().fold(0, count).await, Relaxed);
        let reply = match head.headers.get(ASKS).and_then(|asks| asks.to_str().ok()) {
            None => usual[api].clone(),
            Some("events") => {
                let event = async |_| {
                    tokio::time::sleep(BETWEEN_EVENTS).await;
                    Ok::<_, Infallible>(EVENT)
                };
                return (STREAM, Body::from_stream(stream::iter(0..EVENTS).then(event)))
                    .into_response();
            }
            Some("summary") => Reply::text(prose(&mut fastrand::Rng::new(), SUMMARY_BYTES))
                .body(Api::Messages, true)
                .into(),
            Some(text) => Reply::new(Say::Opaque(text.into(), String::new()))
                .body(Api::Responses, true)
                .into(),
        };
        let body = Body::from_stream(stream::iter([Ok::<_, Infallible>(reply)]));
        (STREAM, body).into_response()
    };
    tasks.serve(listener, Router::new().fallback(answer));
    Ok(provider)
}
