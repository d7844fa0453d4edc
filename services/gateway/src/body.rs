//! Holds a body for inspection, up to a limit, without ever losing a byte of it.

use std::borrow::Cow;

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
pub(crate) fn decode<'a>(headers: &HeaderMap, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let decoded =
        Decoder::for_body(headers, MAX_INSPECTED_BYTES).and_then(|decoder| match decoder {
            Some(mut decoder) => decoder.decode(body).map(Cow::Owned),
            None => Ok(Cow::Borrowed(body)),
        });
    decoded.inspect_err(count_undecodable).ok()
}

pub(crate) fn count_undecodable(error: &Undecodable) {
    UNINSPECTED.count(match error {
        Undecodable::Encoding => "encoding",
        Undecodable::TooLarge => "too_large",
    });
}
