//! Writes a request. The pieces of its body go out from where they are held, in one system call.

use std::io::{self, IoSlice};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use http::{
    HeaderValue,
    header::{CONTENT_LENGTH, TRANSFER_ENCODING},
    request::Parts,
};
use tokio::io::AsyncWriteExt;
use tokio_util::io::write_all_vectored;

use super::{Failure, pool::WriteSide};

const MAX_PIECES_AT_ONCE: usize = 16;
const USUAL_HEAD_BYTES: usize = 1000;
const WRONG_LENGTH: &str = "the request's body is not as long as its header says";

/// `None` if the provider stopped listening, in which case its reply may say why.
pub(super) async fn write(
    mut writer: WriteSide,
    mut head: Parts,
    body: Body,
    is_to_proxy: bool,
) -> Result<Option<WriteSide>, Failure> {
    let mut owed_bytes = declare_length(&mut head, &body)?;
    let mut before = encode(head, is_to_proxy);
    let mut batches = body.into_data_stream().ready_chunks(MAX_PIECES_AT_ONCE);
    // The head does not wait for a body that has yet to come.
    let mut next = batches.next().now_or_never().unwrap_or(Some(Vec::new()));
    while let Some(batch) = next {
        let mut pieces = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
        let bytes = pieces.iter().map(Bytes::len).sum::<usize>() as u64;
        match &mut owed_bytes {
            Some(owed) => *owed = owed.checked_sub(bytes).ok_or(WRONG_LENGTH)?,
            None if bytes == 0 => {}
            None => {
                before.extend(format!("{bytes:x}\r\n").bytes());
                pieces.push(Bytes::from_static(b"\r\n"));
            }
        }
        if write_out(&mut writer, &mut before, &pieces).await.is_err() {
            return Ok(None);
        }
        next = batches.next().await;
    }
    match owed_bytes {
        Some(0) => {}
        Some(_) => return Err(WRONG_LENGTH.into()),
        None => before.extend(b"0\r\n\r\n"),
    }
    Ok(write_out(&mut writer, &mut before, &[]).await.ok().map(|()| writer))
}

/// `None` for a body that goes in chunks.
fn declare_length(head: &mut Parts, body: &Body) -> Result<Option<u64>, Failure> {
    if let Some(declared) = head.headers.get(CONTENT_LENGTH) {
        return Ok(Some(declared.to_str()?.parse()?));
    }
    let bytes = body.size_hint().exact();
    match bytes {
        Some(0) => None,
        Some(bytes) => head.headers.insert(CONTENT_LENGTH, bytes.into()),
        None => head.headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    Ok(bytes)
}

/// The types of the parts admit no line break.
fn encode(Parts { method, uri, headers, .. }: Parts, is_to_proxy: bool) -> Vec<u8> {
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    let host = uri.authority().map_or("", |authority| authority.as_str());
    let usual_port = if uri.scheme_str() == Some("https") { ":443" } else { ":80" };
    let host = host.strip_suffix(usual_port).unwrap_or(host);
    let mut encoded = Vec::with_capacity(USUAL_HEAD_BYTES);
    let [scheme, origin] = if is_to_proxy { ["http://", host] } else { ["", ""] };
    for part in [method.as_str(), " ", scheme, origin, target, " HTTP/1.1\r\nhost: ", host, "\r\n"]
    {
        encoded.extend(part.as_bytes());
    }
    for (name, value) in &headers {
        for part in [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"] {
            encoded.extend(part);
        }
    }
    encoded.extend(b"\r\n");
    encoded
}

async fn write_out(
    writer: &mut WriteSide,
    before: &mut Vec<u8>,
    pieces: &[Bytes],
) -> io::Result<()> {
    let all = [&before[..]].into_iter().chain(pieces.iter().map(|piece| &piece[..]));
    let mut slices: Vec<_> = all.filter(|slice| !slice.is_empty()).map(IoSlice::new).collect();
    write_all_vectored(writer, &mut slices).await?;
    before.clear();
    writer.flush().await
}
