//! Stage 3: passes a compaction's reply through, and appends the block to its summary.
//!
//! The bytes stay here, outside every guard. An edit is a new buffer, which replaces them only
//! once it is whole. A compressed reply that may be edited goes on without its compression.

use std::sync::Arc;

use async_stream::stream;
use axum::{body::Body, response::Response};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt, future::ready};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use tracing::Instrument;
use wire::{Insertion, SummaryWatcher, Verdict};

use super::{Preview, Stage, opened::Opened};
use crate::{
    body::{self, MAX_INSPECTED_BYTES},
    metrics::UNINSPECTED,
};

pub(super) async fn reply(preview: Arc<Preview>, reply: Response) -> Response {
    let content_type =
        reply.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Some backends send a stream with no content type.
    let is_stream = content_type.contains("event-stream")
        || (preview.streamed && !content_type.contains("json"));
    if is_stream { streamed(preview, reply).await } else { whole(preview, reply).await }
}

async fn whole(preview: Arc<Preview>, reply: Response) -> Response {
    let (mut head, body) = reply.into_parts();
    let original = match body::hold(body).await {
        Ok(original) => original,
        Err(streaming) => return Response::from_parts(head, streaming),
    };
    let edit = async {
        let decoded = body::decode(&head.headers, &original)?;
        let verdict = preview.protocol.verdict(&decoded).or_else(|| {
            UNINSPECTED.count("unreadable");
            None
        });
        let opened = (verdict? == Verdict::Accepted).then(|| Opened::start(preview.clone()))?;
        with_block(opened, &decoded, |text| preview.protocol.append(&decoded, text)).await
    };
    let Some(Some(edited)) = preview.continuity.guard_async(Stage::Release, edit).await else {
        return Response::from_parts(head, original.into());
    };
    head.headers.remove(CONTENT_ENCODING);
    head.headers.insert(CONTENT_LENGTH, edited.len().into());
    Response::from_parts(head, edited.into())
}

async fn streamed(preview: Arc<Preview>, reply: Response) -> Response {
    let (mut head, body) = reply.into_parts();
    let decoded = match body::decode_stream(&head.headers, body).await {
        Ok(decoded) => decoded,
        Err(original) => return Response::from_parts(head, original),
    };
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);
    let relayed =
        relay(preview, decoded.into_data_stream()).try_filter(|chunk| ready(!chunk.is_empty()));
    Response::from_parts(head, Body::from_stream(relayed))
}

type Chunk = Result<Bytes, axum::Error>;

fn relay(
    preview: Arc<Preview>,
    mut chunks: impl Stream<Item = Chunk> + Unpin,
) -> impl Stream<Item = Chunk> {
    stream! {
        let continuity = &preview.continuity;
        let mut watcher = SummaryWatcher::new(preview.protocol);
        let (mut pending, mut opened, mut failure) = (BytesMut::new(), None, None);
        while let Some(chunk) = chunks.next().await {
            let Ok(chunk) = chunk.map_err(|error| failure = Some(error)) else { break };
            pending.extend_from_slice(&chunk);
            let watched = continuity.guard(Stage::Release, || {
                let progress = watcher.watch(&pending);
                if progress.verdict == Some(Verdict::Accepted) && opened.is_none() {
                    opened = Some(Opened::start(preview.clone()));
                }
                (pending.split_to(progress.forward), progress.finished)
            });
            let Some((passed, finished)) = watched else { break };
            yield Ok(passed.freeze());
            if finished {
                if let Some(opened) = opened.take().filter(|_| watcher.holds_summary()) {
                    let edit = with_block(opened, &pending, |text| watcher.append(&pending, text));
                    if let Some(Some(edited)) = continuity.guard_async(Stage::Release, edit).await {
                        pending = edited.into();
                    }
                }
                break;
            }
            if pending.len() > MAX_INSPECTED_BYTES {
                UNINSPECTED.count("too_large");
                break;
            }
        }
        // Nothing of the request is needed for the rest of the stream.
        drop((opened, preview));
        yield Ok(pending.freeze());
        if let Some(error) = failure {
            yield Err(error);
            return;
        }
        while let Some(chunk) = chunks.next().await {
            yield chunk;
        }
    }
}

/// `original` with the boundary's block, if there is a block and a summary to append it to.
async fn with_block(
    mut opened: Opened,
    original: &[u8],
    append: impl FnOnce(&str) -> Option<Vec<Insertion>>,
) -> Option<Bytes> {
    let span = opened.preview.span.clone();
    let block = opened.block().instrument(span).await?;
    let Some(insertions) = append(&format!("\n\n{block}")) else {
        Stage::Release.failed(&"the reply has no summary to append to");
        return None;
    };
    Some(wire::insert(original, insertions).into())
}
