//! Finds the base that a request tells of, in its pin or in its summary's blocks.

use capsule::{Block, Capsule};
use store::{Pin, Store};
use wire::AgentSummary;

use super::Inspected;
use crate::Stage;

/// The most summaries side by side that one base is joined from.
const MAX_JOINED: usize = 64;

#[derive(Clone, Default)]
pub(super) struct ShownBase {
    /// What was forgotten or erased is still in it, until a boundary sifts it.
    pub base: Vec<Capsule>,
    /// How many of the things that the request shows came before the window. Without a base it is 0,
    /// since nothing then says that what the agent kept from before was ever read.
    pub said_before: usize,
}

pub(super) fn pinned(request: &Inspected, pin: Option<&Pin>) -> Option<ShownBase> {
    let pin = pin.filter(|pin| !pin.base.is_empty())?;
    Some(ShownBase { base: pin.base.clone(), said_before: request.said_before_window(pin.covers) })
}

/// A block whose signature does not hold was edited, or signed with a secret that is lost. Its text
/// is not trusted, but the owner's stored capsule that it names still stands.
pub(super) async fn in_blocks(store: &Store, request: &Inspected) -> ShownBase {
    let (owner, summaries) = (&request.owner, &request.reading.shown.summaries);
    let signed = signed_blocks(request);
    let summary =
        signed.as_ref().map(|(summary, _)| *summary).or(summaries.iter().find(|it| it.has_block));
    let Some(summary) = summary else { return ShownBase::default() };
    let last_blocks: Vec<_> =
        summary.pieces.iter().take(MAX_JOINED).filter_map(|it| Block::last_in(it)).collect();
    let mut base = Vec::new();
    if last_blocks.iter().any(|block| Block::find(block, owner, &request.settings.keys).is_none()) {
        for boundary in last_blocks.into_iter().filter_map(Block::claims) {
            base.extend(
                Stage::Read.ok(request.patiently(store.load_for(owner, boundary)).await).flatten(),
            );
        }
        base.drain(..base.iter().rposition(|it| it.source_high_watermark() > 1).unwrap_or(0));
    }
    if base.is_empty() {
        base.extend(signed.iter().flat_map(|(_, blocks)| blocks).map(Block::read_back));
    }
    ShownBase { said_before: if base.is_empty() { 0 } else { summary.after }, base }
}

/// The newest summary with this branch's block or, in a fork, the one that it started with. A summary
/// that the user pasted later displaces neither.
pub fn signed_blocks(request: &Inspected) -> Option<(&AgentSummary, Vec<Block<'_>>)> {
    let signed = request.reading.shown.summaries.iter().map(|it| (it, blocks_in(request, it)));
    let is_own = |blocks: &[Block<'_>]| {
        blocks.first().map(|it| it.name().boundary.branch_binding) == request.binding
    };
    let signed = signed.filter(|(_, blocks)| !blocks.is_empty());
    signed.reduce(|best, next| if is_own(&next.1) { next } else { best })
}

/// One for each piece, from the last that has taken in those before it.
fn blocks_in<'a>(request: &Inspected, summary: &'a AgentSummary) -> Vec<Block<'a>> {
    let find = |piece: &'a String| Block::find(piece, &request.owner, &request.settings.keys);
    let mut blocks: Vec<_> = summary.pieces.iter().filter_map(find).collect();
    blocks.drain(..blocks.iter().rposition(Block::voids_ancestors).unwrap_or(0));
    blocks.truncate(MAX_JOINED);
    blocks
}
