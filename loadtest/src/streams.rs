//! Holds many event streams open, each after a large request. Then the provider sends as fast as
//! it can, and no agent reads.

use std::{
    convert::Infallible,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    extract::Request,
    response::IntoResponse,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use rig::{Authority, Server, TlsFront, TlsOptions};
use runtime::{
    client,
    server::{Tasks, listen},
};
use tokio::sync::watch;

use crate::{
    fleet,
    meter::{megabytes, verdict},
    speed::session::{Agent, Session},
};

const REQUEST_BYTES: usize = 400_000;
const OPENED_AT_ONCE: usize = 16;
const TARGET_MB: f64 = 300.0;
const STILL: Duration = Duration::from_secs(3);
const MAX_WAITS_FOR_STILL: usize = 100;
const WATCHED_FOR: Duration = Duration::from_secs(15);
/// Past every buffer on the way, so the stream must have gone on.
const READ_AFTERWARDS_BYTES: usize = 32_000_000;

pub async fn run(binary: &Path, count: usize, over_http2: bool) -> anyhow::Result<()> {
    let (floods, offered) = (watch::Sender::new(false), Arc::new(AtomicUsize::new(0)));
    let (url, redis) = (provider(floods.subscribe(), offered.clone()).await?, Server::redis()?);
    let authority = Authority::for_hosts(&["127.0.0.1"])?;
    let front = TlsFront::start(&authority, &url, TlsOptions::default()).await?;
    let url = if over_http2 { format!("https://127.0.0.1:{}", front.port) } else { url };
    let settings =
        format!("redis.url = '{}'\nnetwork.ca_file = {:?}", redis.url, authority.ca_file);
    let mut fleet = fleet::idle(binary, &url, &settings)?;
    let (gateway, client) = (fleet.add("gateway")?, client::new());
    let resident = || megabytes(gateway.process.id(), "VmRSS");
    println!("Idle: {:.0} MB", resident()?);

    let open = async |seed: usize| {
        let mut session = Session::new(Agent::ClaudeCode, seed as u64, REQUEST_BYTES, 4000);
        session.grow_to(REQUEST_BYTES);
        let (head, body) = session.request(&gateway.url);
        let reply = client.request(head.body(body.into())?).await?;
        ensure!(reply.status() == 200, "a stream was refused with {}", reply.status());
        let mut events = Body::new(reply.into_body()).into_data_stream();
        events.next().await.context("a stream was empty")??;
        Ok(events)
    };
    let mut streams: Vec<_> =
        stream::iter(0..count).map(open).buffer_unordered(OPENED_AT_ONCE).try_collect().await?;
    tokio::time::sleep(STILL).await;
    let (metrics, open_mb) = (gateway.metrics().await, resident()?);
    ensure!(
        metrics.contains(&format!("carryover_open_requests {count}\n")),
        "not every stream is open"
    );
    let read = gateway.count("requests", "turn").await;
    println!(
        "{count} streams open, {read} of their requests inspected: {open_mb:.0} MB, {}",
        verdict(open_mb < TARGET_MB)
    );

    floods.send_replace(true);
    for _ in 0..MAX_WAITS_FOR_STILL {
        let before = offered.load(Relaxed);
        tokio::time::sleep(STILL).await;
        if offered.load(Relaxed) == before {
            break;
        }
    }
    let (blocked_mb, sent) = (resident()?, offered.load(Relaxed));
    println!(
        "None of them read, and the provider blocked after {:.0} MB: {blocked_mb:.0} MB",
        sent as f64 / 1e6
    );
    tokio::time::sleep(WATCHED_FOR).await;
    let (later_mb, more) = (resident()?, (offered.load(Relaxed) - sent) as f64 / 1e6);
    println!(
        "{WATCHED_FOR:?} later, and {more:.1} MB more sent: {later_mb:.0} MB, {}",
        verdict(later_mb < TARGET_MB)
    );

    let (mut last, mut read) = (streams.pop().context("there is no stream")?, 0);
    drop(streams);
    while read < READ_AFTERWARDS_BYTES {
        read += last.next().await.context("a stream ended while it was not read")??.len();
    }
    println!(
        "A stream that was read again went on. Peak: {:.0} MB",
        megabytes(gateway.process.id(), "VmHWM")?
    );
    Ok(())
}

/// Each reply opens at once and, when `floods` says so, never stops.
async fn provider(
    floods: watch::Receiver<bool>,
    offered: Arc<AtomicUsize>,
) -> anyhow::Result<String> {
    let (listener, address) = listen("provider", ([127, 0, 0, 1], 0).into()).await?;
    let events = Bytes::from("event: ping\ndata: {\"type\":\"ping\"}\n\n".repeat(500));
    let answer = async move |request: Request| {
        drop(to_bytes(request.into_body(), usize::MAX).await);
        let next = move |mut floods: watch::Receiver<bool>| {
            let (events, offered) = (events.clone(), offered.clone());
            async move {
                floods.wait_for(|floods| *floods).await.ok()?;
                offered.fetch_add(events.len(), Relaxed);
                Some((events, floods))
            }
        };
        let start = Bytes::from("event: message_start\ndata: {\"type\":\"message_start\"}\n\n");
        let body =
            stream::iter([start]).chain(stream::unfold(floods, next)).map(Ok::<_, Infallible>);
        ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
    };
    Tasks::default().serve(listener, Router::new().fallback(answer));
    Ok(format!("http://{address}"))
}
