//! The bounds on what a gateway holds.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::Request,
    response::IntoResponse,
};
use futures_util::{FutureExt, SinkExt, StreamExt, stream};
use rig::{Kind, Socket, eventually};
use scripted::{
    send,
    story::{self, RULE},
};
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};

use super::{START, open_stream, session_of, tenant};
use crate::{
    scene::Scene,
    stage::{Gate, Stage, session},
};

async fn holds(stage: &Stage, bytes: usize) {
    let line = format!("carryover_inspection_bytes {bytes}\n");
    eventually(&line, async || stage.gateway().metrics().await.contains(&line).then_some(()))
        .await
        .unwrap();
}

#[tokio::test]
async fn past_the_room_for_inspection_requests_stream_through_and_are_counted() {
    let stage = Stage::new(Kind::Embedded, "gateway.inspection_mib = 1", story::provide).await;
    let mut large = session("s");
    large.tool("Read", serde_json::json!({}), &"x".repeat(370_000));

    let ((head, body), gate) = (large.turn(stage.url()), Gate::closed());
    let (length, held) = (body.len(), gate.clone());
    let (early, late) = (body[..350_000].to_vec(), body[350_000..].to_vec());
    let late = stream::once(async move { held.pass().map(|()| late).await });
    let late = stream::iter([early]).chain(late).map(Ok::<_, Infallible>);
    let uploading =
        tokio::spawn(send((head.header("content-length", length), Body::from_stream(late))));
    holds(&stage, 350_000).await;

    let (head, body) = large.compaction(stage.url());
    let zipped = zstd::encode_all(&body[..], 1).unwrap();
    let pieces =
        body.chunks(50_000).map(|piece| Ok::<_, Infallible>(piece.to_vec())).collect::<Vec<_>>();
    for (number, (head, sent, expected)) in (1..).zip([
        (head, body.clone().into(), &body),
        (large.compaction(stage.url()).0, Body::from_stream(stream::iter(pieces)), &body),
        (
            large.compaction(stage.url()).0.header("content-encoding", "zstd"),
            zipped.clone().into(),
            &zipped,
        ),
    ]) {
        assert!(!send((head, sent)).await.unwrap().text().contains(RULE));
        assert!(stage.provider.seen().last().unwrap().body == *expected);
        assert_eq!(stage.gateway().count("uninspected", "no_room").await, number);
    }
    assert!(stage.compact(&mut session("small")).await.contains(RULE));

    gate.open();
    assert_eq!(uploading.await.unwrap().unwrap().text(), "Done.");
    holds(&stage, 0).await;
    assert!(stage.compact(&mut large).await.contains(RULE));
    holds(&stage, 0).await;
}

#[tokio::test]
async fn the_work_of_splitting_text_counts_against_the_room() {
    let stage = Stage::new(Kind::Embedded, "gateway.inspection_mib = 4", story::provide).await;
    for (id, piece, is_carried) in [("words", "ab, ", true), ("sentences", "Ab. ", false)] {
        let mut session = session(id);
        session.user(&piece.repeat(20_000));
        assert_eq!(stage.compact(&mut session).await.contains(RULE), is_carried, "{id}");
    }
    assert_eq!(stage.gateway().count("uninspected", "no_room").await, 1);
}

#[tokio::test]
async fn one_tenants_stalled_uploads_leave_room_for_another() {
    let toml = format!("gateway.inspection_mib = 4\n{}{}", tenant("greedy"), tenant("quiet"));
    let stage = Stage::new(Kind::Embedded, &toml, story::provide).await;
    for _ in 0..8 {
        let sent =
            stream::iter([Ok::<_, Infallible>(vec![b' '; 524_000])]).chain(stream::pending());
        let head = session_of("greedy", "s").turn(stage.url()).0.header("content-length", 524_288);
        tokio::spawn(send((head, Body::from_stream(sent))));
    }
    // Three of them fit in its share.
    stage.gateway().counts_up_to("uninspected", "no_room", 5).await.unwrap();
    let mut quiet = session_of("quiet", "s");
    quiet.tool("Read", serde_json::json!({}), &"x".repeat(300_000));
    assert!(stage.compact(&mut quiet).await.contains(RULE));
}

#[tokio::test]
async fn a_decoders_window_needs_room_though_the_body_is_small() {
    let stage = Stage::new(Kind::Embedded, "gateway.inspection_mib = 4", story::provide).await;
    for (window_log, is_read) in [(23, false), (20, true)] {
        let (head, body) = session("s").compaction(stage.url());
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        std::io::Write::write_all(&mut encoder, &body).unwrap();
        let sent = (head.header("content-encoding", "zstd"), encoder.finish().unwrap());
        assert_eq!(send(sent).await.unwrap().text().contains(RULE), is_read);
        assert_eq!(stage.gateway().count("uninspected", "no_room").await, 1);
    }
}

#[tokio::test]
async fn an_unfinished_message_is_counted_and_streams_through_once_it_finds_no_room() {
    let scene = Scene::new(Kind::Embedded, "gateway.inspection_mib = 1").await;
    let head = Request::get(format!("{}/v1/responses", scene.url())).header("thread-id", "t");
    let mut socket = Socket::connect(head).await.unwrap().unwrap();
    let piece = " ".repeat(600_000);
    for (kind, held) in [(Data::Text, piece.len()), (Data::Continue, 0)] {
        let frame = Frame::message(piece.clone(), OpCode::Data(kind), false);
        socket.0.send(Message::Frame(frame)).await.unwrap();
        holds(&scene, held).await;
    }
    let last = Frame::message("{}", OpCode::Data(Data::Continue), true);
    socket.0.send(Message::Frame(last)).await.unwrap();
    assert!(socket.0.next().await.unwrap().unwrap().is_text());
    assert!(scene.provider.seen().pop().unwrap().body == format!("{piece}{piece}{{}}"));
}

#[tokio::test]
async fn an_agent_that_does_not_read_stops_its_provider_and_misses_nothing() {
    const EVENTS: usize = 4000;
    let (event, offered) = (Bytes::from(START.repeat(1000)), Arc::new(AtomicUsize::new(0)));
    let (whole, counted) = (event.len() * EVENTS, offered.clone());
    let stage = Stage::new(Kind::Embedded, "", move |_| {
        let counted = counted.clone();
        let events = stream::repeat(event.clone()).take(EVENTS).inspect(move |event| {
            counted.fetch_add(event.len(), Relaxed);
        });
        async { Body::from_stream(events.map(Ok::<_, Infallible>)).into_response() }
    })
    .await;
    let stream = open_stream(session("s").turn(stage.url())).await;
    let is_still = async || {
        let before = offered.load(Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        (offered.load(Relaxed) == before).then_some(before)
    };
    // The system's buffers take some megabytes.
    assert!(eventually("the provider to block", is_still).await.unwrap() < whole / 2);
    holds(&stage, 0).await;
    assert!(stage.gateway().metrics().await.contains("carryover_open_requests 1\n"));
    let read = stream.fold(0, async |read, chunk| read + chunk.unwrap().len()).await;
    assert!((whole - 500_000..whole).contains(&read), "all but the first chunk, and not {read}");
}

#[tokio::test]
async fn headers_larger_than_the_buffers_pass_both_ways() {
    let stage = Stage::new(Kind::Embedded, "", async |request| {
        request.headers["x-large"].as_bytes().len().to_string().into_response()
    })
    .await;
    let (head, body) = session("s").turn(stage.url());
    assert_eq!(
        send((head.header("x-large", "x".repeat(60_000)), body)).await.unwrap().body,
        "60000"
    );
    let stage =
        Stage::new(Kind::Embedded, "", async |_| [("x-large", "x".repeat(60_000))].into_response())
            .await;
    assert_eq!(
        send(session("s").turn(stage.url())).await.unwrap().headers["x-large"].len(),
        60_000
    );
}
