//! Stage 1: reads a request. Nothing here touches the store or the queue.

use std::sync::Arc;

use capsule::{Block, Boundary, BranchBinding, Capsule, Event, Keyring, Owner, Source};
use http::HeaderMap;
use runtime::telemetry;
use tracing::Span;
use wire::{Compaction, Protocol, Reading, Summary};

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
    /// The summary has a block, but not one signed for this owner with a secret that we hold.
    pub has_bad_block: bool,
    /// Whether the human typed anything after the previous summary.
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
        let Compaction { dialect, branch, summaries, mut events, history, streamed } =
            compaction(protocol, headers, body)?;
        let binding = owner.bind(&branch);
        let found = base_block(&summaries, binding, &owner, &continuity.keys);
        let has_bad_block =
            found.is_none() && summaries.iter().any(|summary| Block::seems_to_be_in(&summary.text));
        let window_start = found
            .as_ref()
            .map(|(summary, _)| *summary)
            .or(summaries.first())
            .map_or(0, |summary| summary.after);
        let has_news = events[window_start..].iter().any(|event| matches!(event, Event::Human(_)));
        // Without a block, nothing says that what the agent kept from before was ever read.
        let carried = found.map(|(_, block)| {
            events.drain(..window_start);
            // Nothing forgets or erases a fact yet, so there are no tombstones to respect.
            block.read_back(|_| false)
        });
        let source =
            Source::new(carried.as_ref().map_or(0, Capsule::source_high_watermark), events);
        if source.unread > 0 {
            UNINSPECTED.count("window_too_large");
            tracing::warn!(
                messages = source.unread,
                "left the largest messages of a window unread"
            );
        }
        let boundary = Boundary::new(binding, carried.as_ref().map(Capsule::boundary), history);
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
            has_bad_block,
            has_news,
            capsule,
            span,
        })
    }
}

/// The newest block of this branch or, in a fork, the block that it started with. A summary that
/// the user pasted later displaces neither.
fn base_block<'a>(
    summaries: &'a [Summary],
    binding: BranchBinding,
    owner: &Owner,
    keys: &Keyring,
) -> Option<(&'a Summary, Block<'a>)> {
    let signed = summaries
        .iter()
        .filter_map(|summary| Some((summary, Block::find(&summary.text, owner, keys)?)));
    signed.reduce(
        |best, next| if next.1.name().boundary.branch_binding == binding { next } else { best },
    )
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
