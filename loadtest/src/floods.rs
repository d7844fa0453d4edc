//! Sends all at once what takes a gateway the most memory for the least effort: small bodies that
//! expand, WebSocket messages that never end, and uploads that stall.

use std::{convert::Infallible, io::Write, path::Path, time::Duration};

use anyhow::{Context, anyhow, ensure};
use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
    http::{StatusCode, header::UPGRADE},
    response::IntoResponse,
};
use flate2::{Compression, write::GzEncoder};
use futures_util::{StreamExt, future::try_join_all, stream};
use hyper_util::rt::TokioIo;
use rig::{Deployment, SECRET, Server, Service, Socket};
use runtime::server::{Tasks, listen};
use scripted::{Agent, Api, Reply, Session, send, story};
use tokio::{io::AsyncWriteExt, task::JoinSet};

use crate::{
    fleet,
    meter::{megabytes, verdict},
};

const MIB: usize = 1024 * 1024;
const BODIES: usize = 100;
const MESSAGES: usize = 8;
const UPLOADS: usize = 4;
const EXPANDED_BYTES: usize = 30 * MIB;
/// The rounds after the first show whether freed memory is used again.
const ROUNDS: usize = 3;
/// What `docs/operations.md` allows for each stream, and for `inspection_mib` at its default.
const STREAM_MB: f64 = 0.035;
const INSPECTION_MB: f64 = 1.25 * (128 * MIB) as f64 / 1e6;
/// What [`expanded`] makes, in brotli with a window of 16 MiB.
const BROTLI: &str = "cfffff7f00049970e4e380223d5d38d88013b124b09016b71bd9ce142395dec8a9a28411bbb74bde\
    ffd7932a00e00024fbba444a94c302187eff2d03";

pub async fn run(binary: &Path) -> anyhow::Result<()> {
    let (provider, redis) = (provider().await?, Server::redis()?);
    let store = format!("redis.url = '{}'", redis.url);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&expanded())?;
    let zstd = zstd::bulk::compress(&expanded(), 19)?;
    let mut bodies = vec![("br", hex::decode(BROTLI)?), ("gzip", gzip.finish()?), ("zstd", zstd)];
    // These are small enough to be read, and take far more than their size to split into sentences.
    for (piece, count) in [("Ab. ", 110_000), ("*a* ", 250_000)] {
        bodies.push(("zstd", zstd::bulk::compress(&request(&piece.repeat(count)), 3)?));
    }
    let [greedy, quiet] = fleet::TENANTS.map(fleet::key_of);

    let alone = format!("{store}\nsecret = \"{SECRET}\"\ncontinuity.enabled = true");
    let mut alone = Deployment::idle(binary, &alone)?;
    alone.forward_to(&provider);
    for (name, mut deployment) in
        [("No tenants", alone), ("One of two tenants", fleet::idle(binary, &provider, &store)?)]
    {
        let has_tenants = deployment.admin_key.is_some();
        let gateway = deployment.add("gateway")?;
        let idle_mb = megabytes(gateway.process.id(), "VmRSS")?;
        for round in 0..ROUNDS {
            let flood = Flood { gateway, key: &greedy };
            let stalled = async || tokio::try_join!(flood.messages(), flood.uploads());
            // The bodies race the others for the room, or find it taken.
            let (_held, ()) = match round % 2 {
                0 => tokio::try_join!(stalled(), flood.bodies(&bodies))?,
                _ => (stalled().await?, flood.bodies(&bodies).await?),
            };
            if has_tenants {
                let mut session = Session::new(Agent::ClaudeCode, &format!("quiet-{round}"));
                session.headers.push(("x-carryover-key", quiet.clone()));
                session.user(story::RULE).assistant(&"Noted. ".repeat(MIB / 7));
                let is_carried = session.compact(&gateway.url).await?.contains(story::RULE);
                println!(
                    "The other tenant's rule, from a request of 1 MiB: {}",
                    verdict(is_carried)
                );
            }
        }
        let peak_mb = megabytes(gateway.process.id(), "VmHWM")?;
        let rule_mb = idle_mb + (BODIES + MESSAGES + UPLOADS) as f64 * STREAM_MB + INSPECTION_MB;
        println!(
            "{name}: idle {idle_mb:.0} MB, peak {peak_mb:.0} MB, against {rule_mb:.0} MB by the sizing rule: {}. \
             Requests read: {}. Times that there was no room: {}.",
            verdict(peak_mb <= rule_mb),
            gateway.count("requests", "turn").await,
            gateway.count("uninspected", "no_room").await,
        );
    }
    Ok(())
}

fn expanded() -> Vec<u8> {
    request(&"a".repeat(EXPANDED_BYTES))
}

fn request(text: &str) -> Vec<u8> {
    format!(r#"{{"messages":[{{"role":"user","content":"{text}"}}]}}"#).into()
}

struct Flood<'a> {
    gateway: &'a Service,
    key: &'a str,
}

impl Flood<'_> {
    fn head(&self, path: &str) -> axum::http::request::Builder {
        Request::post(format!("{}{path}", self.gateway.url)).header("x-carryover-key", self.key)
    }

    async fn bodies(&self, bodies: &[(&str, Vec<u8>)]) -> anyhow::Result<()> {
        let sends = bodies.iter().cycle().zip(0..BODIES).map(|((encoding, body), number)| {
            let head = self.head("/v1/messages").header("x-claude-code-session-id", number);
            send((head.header("content-encoding", *encoding), body.clone()))
        });
        let replies = try_join_all(sends).await?;
        ensure!(replies.iter().all(|reply| reply.status == 200), "a request failed");
        Ok(())
    }

    /// Each has sent all but the last byte: half of them of 31 MiB, and half of 100 MiB.
    async fn messages(&self) -> anyhow::Result<Vec<Socket>> {
        let unfinished = async |mib: usize| {
            let socket = Socket::connect(self.head("/v1/responses")).await?;
            let mut socket = socket.map_err(|reply| anyhow!("refused with {}", reply.status))?;
            let length = (mib * MIB + 1) as u64;
            // A final text frame with a long length, and a mask that changes nothing.
            let header = [&[0x81, 0xff][..], &length.to_be_bytes(), &[0; 4]].concat();
            socket.0.get_mut().write_all(&header).await?;
            for _ in 0..mib {
                socket.0.get_mut().write_all(&vec![b' '; MIB]).await?;
            }
            Ok(socket)
        };
        try_join_all([31, 100].into_iter().cycle().take(MESSAGES).map(unfinished)).await
    }

    /// Each declares 32 MiB and sends 31. They last as long as what is returned.
    async fn uploads(&self) -> anyhow::Result<JoinSet<impl Sized + use<>>> {
        let (mut uploads, mut sent) = (JoinSet::new(), Vec::new());
        for _ in 0..UPLOADS {
            let (is_sent, has_sent) = tokio::sync::oneshot::channel();
            let stalls = stream::once(async {
                let _ = is_sent.send(());
                std::future::pending().await
            });
            let body = stream::repeat(Bytes::from(vec![b' '; MIB])).take(31).chain(stalls);
            let head = self.head("/v1/messages").header("content-length", 32 * MIB);
            uploads.spawn(send((head, Body::from_stream(body.map(Ok::<_, Infallible>)))));
            sent.push(has_sent);
        }
        try_join_all(sent).await.context("an upload failed")?;
        Ok(uploads)
    }
}

/// It keeps nothing of what it reads, and thinks for a second before it answers.
async fn provider() -> anyhow::Result<String> {
    let (listener, address) = listen("provider", ([127, 0, 0, 1], 0).into()).await?;
    let answer = async |mut request: Request| {
        if request.headers().contains_key(UPGRADE) {
            let upgrade = hyper::upgrade::on(&mut request);
            tokio::spawn(async {
                let mut socket = TokioIo::new(upgrade.await?);
                anyhow::Ok(tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?)
            });
            let headers = [("connection", "upgrade"), ("upgrade", "websocket")];
            return (StatusCode::SWITCHING_PROTOCOLS, headers).into_response();
        }
        request.into_body().into_data_stream().count().await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let summary = Reply::text(story::SUMMARY).body(Api::Messages, true);
        ([("content-type", "text/event-stream")], summary).into_response()
    };
    Tasks::default().serve(listener, Router::new().fallback(answer));
    Ok(format!("http://{address}"))
}
