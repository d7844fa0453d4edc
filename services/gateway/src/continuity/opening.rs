//! From a request to its window's base and source.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
};

use capsule::{Block, BranchBinding, Capsule, Digest, Draft, Entry, Source};
use wire::{Confirmed, SeamKind, Summary};

use super::{Preview, compute, pins::Chosen, witnesses};
use crate::{
    metrics::{HEARSAY, UNINSPECTED},
    tenants::Tenant,
};

/// The most summaries side by side that one base is joined from.
const MAX_JOINED: usize = 64;
/// Text that is redacted in a few milliseconds. More is given a thread of its own.
const MAX_BYTES_AT_ONCE: usize = 64 * 1024;

/// A window as far as it has come.
pub(super) struct Opening {
    /// As its blocks or its pin tell it, oldest first.
    pub base: Vec<Capsule>,
    pub source: Source,
    /// The summary has a block, but not one signed for this owner with a secret that we hold.
    pub has_bad_block: bool,
    /// Whether the human typed anything after the previous summary.
    pub has_news: bool,
    /// It is from a request, and not from a note, so it may hold what was erased.
    pub is_resent: bool,
    unconfirmed: usize,
}

/// What was worked out for a branch's last note, and need not be again for its next.
#[derive(Default)]
pub(super) struct Drafted {
    /// A reload makes new tenants, and may change the secrets and what is redacted.
    tenant: Weak<Tenant>,
    draft: Draft,
    /// What the blocks told, with the print of their summaries.
    carried: Option<(u64, Option<Carried>)>,
    window_bytes: usize,
}

/// A base, and how much was said before it.
type Carried = (Vec<Capsule>, usize);

impl Drafted {
    /// A base takes a few times the text of its summary, which the window's size includes.
    pub fn bytes(&self) -> usize {
        self.draft.bytes() + self.window_bytes
    }
}

impl Opening {
    pub async fn of(preview: &Arc<Preview>, chosen: Option<Arc<Chosen>>) -> Self {
        let (seen, preview) = (witnesses::confirm(preview).await, preview.clone());
        compute(move || Self::new(&preview, chosen, &seen, Drafted::default()).0).await
    }

    /// The same, with less work. It must not run on a forwarding thread.
    pub async fn going_on(
        preview: &Arc<Preview>,
        chosen: Option<Arc<Chosen>>,
        drafted: Option<Drafted>,
    ) -> (Self, Drafted) {
        let tenant = Arc::downgrade(&preview.watched.caller.tenant);
        let drafted = drafted.filter(|drafted| drafted.tenant.ptr_eq(&tenant)).unwrap_or_default();
        let (seen, preview) = (witnesses::confirm(preview).await, preview.clone());
        let is_short =
            preview.reading.window.bytes().abs_diff(drafted.window_bytes) <= MAX_BYTES_AT_ONCE;
        let work = move || Self::new(&preview, chosen, &seen, Drafted { tenant, ..drafted });
        if is_short { work() } else { compute(work).await }
    }

    fn new(
        preview: &Preview,
        chosen: Option<Arc<Chosen>>,
        seen: &HashSet<Digest>,
        mut drafted: Drafted,
    ) -> (Self, Drafted) {
        let window = &preview.reading.window;
        let found = pinned(preview, chosen).or_else(|| {
            let print = window.summaries_print();
            drafted.carried.take_if(|(known, _)| *known != print);
            drafted.carried.get_or_insert_with(|| (print, carried(preview))).1.clone()
        });
        let news_from = found.as_ref().map_or(after_seam(preview, 0), |(_, start)| *start);
        let has_news = window.humans_after(news_from) > 0;
        // Without a base, nothing says that what the agent kept from before was ever read.
        let (base, start) = found.unwrap_or_default();
        let has_bad_block =
            base.is_empty() && window.summaries.iter().any(|summary| summary.has_block);
        let Confirmed { events, left_out: unconfirmed, .. } = window.confirm(start, seen);
        let revision = base.iter().map(Capsule::source_high_watermark).sum();
        let source = drafted.draft.source(revision, events, &preview.policy().redactor);
        drafted.window_bytes = window.bytes();
        (Self { base, source, has_bad_block, has_news, is_resent: true, unconfirmed }, drafted)
    }

    pub fn noted(base: Vec<Capsule>, source: Source) -> Self {
        let has_news = source.entries.iter().any(|entry| matches!(entry, Entry::Message(_)));
        Self { base, source, has_bad_block: false, has_news, is_resent: false, unconfirmed: 0 }
    }

    pub fn report(&self) {
        if self.source.unread > 0 {
            UNINSPECTED.count("window_too_large");
            tracing::warn!(
                messages = self.source.unread,
                "left the largest messages of a window unread"
            );
        }
        if self.unconfirmed > 0 {
            HEARSAY.add("left_out", self.unconfirmed as f64);
            tracing::info!(
                messages = self.unconfirmed,
                "left out text that no turn showed to be the user's"
            );
        }
    }
}

/// A chat's base, and how many of the first messages in the user's role are no part of its source.
pub(super) async fn of_chat(
    preview: &Preview,
    chosen: Option<Arc<Chosen>>,
) -> (Vec<Capsule>, usize) {
    let (window, seen) = (&preview.reading.window, witnesses::confirm(preview).await);
    let (base, start) = pinned(preview, chosen).or_else(|| carried(preview)).unwrap_or_default();
    let unconfirmed =
        if window.doubts().is_empty() { 0 } else { window.confirm(start, &seen).left_out };
    (base, window.humans_after(0) - window.humans_after(start) + unconfirmed)
}

fn pinned(preview: &Preview, chosen: Option<Arc<Chosen>>) -> Option<Carried> {
    let pin = chosen.as_ref().map(|chosen| &chosen.pin).filter(|pin| !pin.base.is_empty())?;
    Some((pin.base.clone(), after_seam(preview, pin.covers)))
}

/// How much was said up to the seam, and in the `covers` messages after it.
pub(super) fn after_seam(preview: &Preview, covers: usize) -> usize {
    let window = &preview.reading.window;
    match &preview.reading.outline.seam {
        Some(seam) if seam.kind != SeamKind::Summary => window.said_in(seam.line + covers),
        _ => window.summaries.first().map_or(0, |summary| summary.after),
    }
}

/// What was forgotten or erased is still in it, until a boundary sifts it.
fn carried(preview: &Preview) -> Option<Carried> {
    let (summary, blocks) = blocks(preview)?;
    Some((blocks.iter().map(Block::read_back).collect(), summary.after))
}

/// The newest summary with this branch's block or, in a fork, the one that it started with. One
/// that the user pasted later displaces neither.
pub(super) fn blocks(preview: &Preview) -> Option<(&Summary, Vec<Block<'_>>)> {
    let signed = preview
        .reading
        .window
        .summaries
        .iter()
        .map(|summary| (summary, blocks_in(preview, summary)));
    let is_of = |blocks: &[Block<'_>], binding: Option<BranchBinding>| {
        blocks.first().map(|block| block.name().boundary.branch_binding) == binding
    };
    let signed = signed.filter(|(_, blocks)| !blocks.is_empty());
    signed.reduce(|best, next| if is_of(&next.1, preview.binding) { next } else { best })
}

/// One for each piece, from the last that has taken in those before it.
fn blocks_in<'a>(preview: &Preview, summary: &'a Summary) -> Vec<Block<'a>> {
    let settings = preview.continuity().settings.get();
    let find = |piece: &'a String| Block::find(piece, preview.owner(), &settings.keys);
    let mut blocks: Vec<_> = summary.pieces.iter().filter_map(find).collect();
    blocks.drain(..blocks.iter().rposition(Block::voids_ancestors).unwrap_or(0));
    blocks.truncate(MAX_JOINED);
    blocks
}
