//! Holds a body for inspection, up to a limit, without ever losing a byte of it.

use std::{
    future::ready,
    panic::{AssertUnwindSafe, catch_unwind},
};

use axum::body::{Body, HttpBody};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use wire::{Decoder, Undecodable};

use crate::metrics::UNINSPECTED;

/// The most of one body that is held, before or after decompression.
pub(crate) const MAX_INSPECTED_BYTES: usize = 32 * 1024 * 1024;

/// The whole body or, if it is too large or breaks off, one that streams as the original would.
pub(crate) async fn hold(body: Body) -> Result<Bytes, Body> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > MAX_INSPECTED_BYTES {
        UNINSPECTED.count("too_large");
        return Err(body);
    }
    let mut held = BytesMut::with_capacity(declared);
    let mut rest = body.into_data_stream();
    while let Some(next) = rest.next().await {
        match &next {
            Ok(chunk) if held.len() + chunk.len() <= MAX_INSPECTED_BYTES => {
                held.extend_from_slice(chunk)
            }
            _ => {
                UNINSPECTED.count(if next.is_ok() { "too_large" } else { "cut_off" });
                return Err(Body::from_stream(stream::iter([Ok(held.freeze()), next]).chain(rest)));
            }
        }
    }
    Ok(held.freeze())
}

/// The body without its content encoding, if that can be undone within the limit.
pub(crate) fn decode(headers: &HeaderMap, body: &Bytes) -> Option<Bytes> {
    let decoded =
        Decoder::for_body(headers, MAX_INSPECTED_BYTES).and_then(|decoder| match decoder {
            Some(mut decoder) => decoder.decode(body).map(Bytes::from),
            None => Ok(body.clone()),
        });
    decoded.inspect_err(count_undecodable).ok()
}

/// A stream without its content encoding or, if its first bytes do not decode, as it came. A fault
/// after that ends the stream, as it would have in the agent's own decoder.
pub(crate) async fn decode_stream(headers: &HeaderMap, body: Body) -> Result<Body, Body> {
    let mut decoder =
        match Decoder::for_body(headers, MAX_INSPECTED_BYTES).inspect_err(count_undecodable) {
            Ok(Some(decoder)) => decoder,
            Ok(None) => return Ok(body),
            Err(_) => return Err(body),
        };
    let mut decode = move |chunk: &[u8]| {
        let decoded = catch_unwind(AssertUnwindSafe(|| decoder.decode(chunk)));
        decoded
            .unwrap_or(Err(Undecodable::Encoding))
            .inspect_err(count_undecodable)
            .ok()
            .map(Bytes::from)
    };
    let (mut rest, mut read, mut read_bytes) = (body.into_data_stream().fuse(), Vec::new(), 0);
    while read_bytes <= MAX_INSPECTED_BYTES
        && let Some(next) = rest.next().await
    {
        let first = next.as_ref().ok().and_then(|chunk| decode(chunk));
        read_bytes += next.as_ref().map_or(0, Bytes::len);
        read.push(next);
        match first {
            Some(first) if first.is_empty() => {}
            Some(first) => {
                let rest = rest.scan((), move |(), chunk| {
                    ready(chunk.map(|chunk| decode(&chunk)).transpose())
                });
                return Ok(Body::from_stream(stream::iter([Ok(first)]).chain(rest)));
            }
            None => break,
        }
    }
    Err(Body::from_stream(stream::iter(read).chain(rest)))
}

fn count_undecodable(error: &Undecodable) {
    UNINSPECTED.count(match error {
        Undecodable::Encoding => "encoding",
        Undecodable::TooLarge => "too_large",
    });
}
