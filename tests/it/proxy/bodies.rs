//! Bodies that are compressed, unreadable or too large.

use std::io::Write;

use axum::{
    body::{Body, Bytes},
    response::IntoResponse,
};
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use futures_util::stream;
use rig::{Kind, without_block};
use scripted::{
    Api, Reply, Seen, block_in, send,
    story::{RULE, SUMMARY},
};

use crate::stage::{Stage, WAITS, session};

const MIB: usize = 1024 * 1024;

fn compress(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder: Box<dyn Write> = match encoding {
        "gzip" => Box::new(GzEncoder::new(&mut packed, Compression::fast())),
        "deflate" => Box::new(ZlibEncoder::new(&mut packed, Compression::fast())),
        "zstd" => Box::new(zstd::Encoder::new(&mut packed, 1).unwrap().auto_finish()),
        // Brotli's one uncompressed block: its length less one and a flag, then an empty last block.
        "br" => {
            return [&((bytes.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], bytes, &[3]]
                .concat();
        }
        _ => return bytes.into(),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    packed
}

fn chunked(bytes: Vec<u8>, size: usize) -> Body {
    let chunks: Vec<_> = bytes
        .chunks(size)
        .map(|chunk| std::io::Result::Ok(Bytes::copy_from_slice(chunk)))
        .collect();
    Body::from_stream(stream::iter(chunks))
}

/// Answers with a summary in the encoding that the request accepts, a few bytes at a time.
async fn summarise(request: Seen) -> axum::response::Response {
    let encoding =
        request.headers.get("accept-encoding").map_or("identity", |value| value.to_str().unwrap());
    let streamed = !request.headers.contains_key("whole");
    let content_type = if streamed { "text/event-stream" } else { "application/json" };
    let body = compress(encoding, Reply::text(SUMMARY).body(Api::Messages, streamed).as_bytes());
    ([("content-type", content_type), ("content-encoding", encoding)], chunked(body, 7))
        .into_response()
}

#[tokio::test]
async fn compressed_requests_and_replies_are_understood() {
    let stage = Stage::new(Kind::Embedded, WAITS, summarise).await;
    for encoding in ["gzip", "deflate", "zstd", "br"] {
        for streamed in [true, false] {
            let mut session = session("s");
            session.headers =
                vec![("content-encoding", encoding.into()), ("accept-encoding", encoding.into())];
            session.headers.extend((!streamed).then(|| ("whole", "yes".into())));
            let original = Reply::text(SUMMARY).body(Api::Messages, streamed);

            let (head, body) = session.compaction(stage.url());
            let reply = send((head, compress(encoding, &body))).await.unwrap();
            assert_eq!(stage.provider.seen().pop().unwrap().body, compress(encoding, &body));
            let text = reply.text();
            assert!(text.contains(RULE), "{encoding}: {reply:?}");
            assert!(!reply.headers.contains_key("content-encoding"), "{encoding}: {reply:?}");
            assert_eq!(without_block(&reply.body, block_in(&text).unwrap()), original);

            let (head, body) = session.turn(stage.url());
            let reply = send((head, compress(encoding, &body))).await.unwrap();
            assert_eq!(
                (&reply.headers["content-encoding"], reply.body),
                (&encoding.parse().unwrap(), compress(encoding, original.as_bytes()).into())
            );
        }
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_understood_is_forwarded_and_counted() {
    let stage = Stage::new(Kind::Embedded, WAITS, summarise).await;
    let valid = session("s").compaction(stage.url()).1;
    let cases: [(&[u8], _, _, _); 7] = [
        (b"not JSON", "identity", "identity", ("unreadable", 1)),
        (b"", "identity", "identity", ("unreadable", 2)),
        (b"{\"messages\":\"\xff\"}", "identity", "identity", ("unreadable", 3)),
        (&valid[..valid.len() - 1], "identity", "identity", ("unreadable", 4)),
        (&valid, "gzip", "identity", ("encoding", 1)),
        (&valid, "unheard-of", "identity", ("encoding", 2)),
        (&valid, "identity", "unheard-of", ("encoding", 3)),
    ];
    for (body, request_encoding, reply_encoding, (reason, count)) in cases {
        let head = session("s").compaction(stage.url()).0;
        let head = head
            .header("content-encoding", request_encoding)
            .header("accept-encoding", reply_encoding);
        let reply = send((head, body.to_vec())).await.unwrap();
        assert_eq!(stage.provider.seen().pop().unwrap().body, body);
        assert_eq!(reply.body, Reply::text(SUMMARY).body(Api::Messages, true));
        stage.gateway().counts_up_to("uninspected", reason, count).await.unwrap();
    }
}

#[tokio::test]
async fn a_stream_that_is_not_quite_in_its_encoding_still_arrives() {
    let plain = Reply::text(SUMMARY).body(Api::Messages, true).into_bytes();
    let padded = [compress("gzip", &plain), vec![0; 64]].concat();
    for (body, gains_block) in [(plain.clone(), false), (padded, true)] {
        let sent = body.clone();
        let stage = Stage::new(Kind::Embedded, WAITS, move |_| {
            let headers = [("content-type", "text/event-stream"), ("content-encoding", "gzip")];
            std::future::ready((headers, chunked(sent.clone(), 40)).into_response())
        })
        .await;
        let reply = send(session("s").compaction(stage.url())).await.unwrap();
        let is_unchanged = reply.body == body && reply.headers.contains_key("content-encoding");
        assert_eq!((reply.text().contains(RULE), is_unchanged), (gains_block, !gains_block));
    }
}

#[tokio::test]
async fn a_body_past_32_mib_streams_through_uninspected() {
    let stage = Stage::new(Kind::Embedded, WAITS, summarise).await;
    let padded = |bytes: usize| {
        let mut body = session("s").compaction(stage.url()).1;
        body.resize(bytes, b' ');
        body
    };
    let (bomb, large) = (compress("zstd", &padded(256 * MIB)), padded(160 * MIB));
    let cases = [
        ("zstd", Body::from(bomb.clone()), &bomb),
        ("identity", large.clone().into(), &large),
        ("identity", chunked(large.clone(), MIB), &large),
    ];
    for (count, (encoding, body, bytes)) in (1..).zip(cases) {
        let head = session("s").compaction(stage.url()).0.header("content-encoding", encoding);
        assert_eq!(send((head, body)).await.unwrap().text(), SUMMARY);
        assert!(stage.provider.seen().pop().unwrap().body == bytes);
        stage.gateway().counts_up_to("uninspected", "too_large", count).await.unwrap();
    }
    #[cfg(target_os = "linux")]
    {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", stage.gateway().process.id()))
                .unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let peak_kib: usize = peak.trim().trim_end_matches(" kB").parse().unwrap();
        assert!(peak_kib * 1024 < large.len(), "the gateway grew to {peak}");
    }
    let at_the_limit = (session("s").compaction(stage.url()).0, padded(32 * MIB));
    send(at_the_limit).await.unwrap();
    stage.gateway().counts_up_to("requests", "compaction", 1).await.unwrap();
}
