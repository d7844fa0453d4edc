//! Stage 1: reads a request. Nothing here touches the store or the queue.

use std::sync::Arc;

use capsule::{Block, Boundary, Capsule, Owner, Source};
use http::HeaderMap;
use runtime::telemetry;
use tracing::Span;
use wire::{Compaction, Protocol, Reading};

use super::Continuity;
use crate::{
    body,
    metrics::{REQUESTS, UNINSPECTED},
};

/// A compaction, with everything that can be known from its request alone.
pub(super) struct Preview {
    pub continuity: Arc<Continuity>,
    pub owner: Owner,
    pub protocol: Protocol,
    pub streamed: bool,
    /// The base, as its block tells it.
    pub carried: Option<Capsule>,
    pub source: Source,
    /// Whether anything happened after the previous summary.
    pub has_news: bool,
    /// The local tier's revision on top of `carried`, which stands if the store does not answer.
    pub capsule: Capsule,
    pub span: Span,
}

impl Preview {
    pub fn of(
        continuity: &Arc<Continuity>,
        owner: Owner,
        protocol: Protocol,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Option<Self> {
        let Compaction { dialect, branch, summary, before_summary, mut events, history, streamed } =
            compaction(protocol, headers, body)?;
        let block =
            summary.as_ref().and_then(|summary| Block::find(summary, &owner, &continuity.keys));
        // Nothing forgets or erases a fact yet, so there are no tombstones to respect.
        let carried = block.map(|block| block.read_back(|_| false));
        let has_news = !events.is_empty();
        if carried.is_none() {
            // With no block, nothing says that these were ever read.
            events.splice(..0, before_summary);
        }
        let source =
            Source::new(carried.as_ref().map_or(0, Capsule::source_high_watermark), events);
        let boundary =
            Boundary::new(owner.bind(&branch), carried.as_ref().map(Capsule::boundary), history);
        let capsule = Capsule::open(boundary, carried.as_ref(), &source, continuity.budget);

        let span = tracing::info_span!("compaction", dialect, branch = %boundary.branch_binding, trace_id = tracing::field::Empty);
        telemetry::join_trace(
            &span,
            headers.get("traceparent").and_then(|value| value.to_str().ok()),
        );
        Some(Self {
            continuity: continuity.clone(),
            owner,
            protocol,
            streamed,
            carried,
            source,
            has_news,
            capsule,
            span,
        })
    }
}

fn compaction(protocol: Protocol, headers: &HeaderMap, body: &[u8]) -> Option<Compaction> {
    let reading = wire::read(protocol, headers, &body::decode(headers, body)?);
    let (kind, compaction) = match reading.inspect_err(|_| UNINSPECTED.count("unreadable")).ok()? {
        Reading::Turn => ("turn", None),
        Reading::Side => ("side", None),
        Reading::OpaqueCompaction => {
            tracing::warn!(
                "a remote compaction has no summary to append to, so nothing is carried over it"
            );
            ("opaque_compaction", None)
        }
        Reading::Compaction(compaction) => ("compaction", Some(compaction)),
    };
    REQUESTS.count(kind);
    compaction
}
