//! From a request to its boundary's capsule, and from there into the store.

use std::sync::Arc;

use capsule::{
    Block, Boundary, BranchBinding, Capsule, Digest, Entry, Source, Version, local::review,
};
use contracts::Job;
use runtime::telemetry;
use wire::{Confirmed, SeamKind, Summary};

use super::{Outage, Preview, Stage, compute, pins::Chosen, witnesses};
use crate::metrics::{BASES, GATE, HEARSAY, SENTENCES, UNINSPECTED};

/// The most summaries side by side that one base is joined from.
const MAX_JOINED: usize = 64;

/// A window as far as it has come.
pub(super) struct Opening {
    /// As its blocks or its pin tell it, oldest first.
    pub base: Vec<Capsule>,
    pub source: Source,
    /// The summary has a block, but not one signed for this owner with a secret that we hold.
    has_bad_block: bool,
    /// Whether the human typed anything after the previous summary.
    has_news: bool,
    unconfirmed: usize,
}

/// A window at its boundary.
pub(super) struct Closing {
    opening: Opening,
    /// The local tier's revision on top of the base as it was told, which stands if the store
    /// does not answer.
    pub capsule: Capsule,
}

impl Opening {
    pub async fn of(preview: &Arc<Preview>, chosen: Option<Arc<Chosen>>) -> Self {
        let (seen, preview) = (witnesses::confirm(preview).await, preview.clone());
        compute(move || {
            let (window, seam) = (&preview.reading.window, preview.reading.outline.seam.as_ref());
            let after_seam = |covers: usize| match seam {
                Some(seam) if seam.kind != SeamKind::Summary => window.said_in(seam.line + covers),
                _ => window.summaries.first().map_or(0, |summary| summary.after),
            };
            let pin = chosen.as_ref().map(|chosen| &chosen.pin).filter(|pin| !pin.base.is_empty());
            let found = pin
                .map(|pin| (pin.base.clone(), after_seam(pin.covers)))
                .or_else(|| carried(&preview));
            let has_news =
                window.humans_after(found.as_ref().map_or(after_seam(0), |(_, start)| *start)) > 0;
            // Without a base, nothing says that what the agent kept from before was ever read.
            let (base, start) = found.unwrap_or_default();
            let mut pieces = window.summaries.iter().flat_map(|summary| &summary.pieces);
            let has_bad_block = base.is_empty() && pieces.any(|piece| Block::seems_to_be_in(piece));
            let Confirmed { events, left_out: unconfirmed, .. } = window.confirm(start, &seen);
            let revision = base.iter().map(Capsule::source_high_watermark).sum();
            let source = Source::new(revision, events, &preview.policy().redactor);
            Self { base, source, has_bad_block, has_news, unconfirmed }
        })
        .await
    }

    pub fn noted(base: Vec<Capsule>, source: Source) -> Self {
        let has_news = source.entries.iter().any(|entry| matches!(entry, Entry::Message { .. }));
        Self { base, source, has_bad_block: false, has_news, unconfirmed: 0 }
    }

    /// A branch that nobody names gets its binding from its first boundary, and keeps it.
    pub async fn close(self, preview: &Preview, history: Digest) -> Closing {
        self.report();
        let inherited = self.base.first().map(|base| base.boundary().branch_binding);
        let minted = || preview.owner().bind(&["minted".into(), history.to_string()]);
        let binding = preview.binding.or(inherited).unwrap_or_else(minted);
        let boundary = Boundary::new(binding, self.base.last().map(Capsule::boundary), history);
        let budget = preview.policy().budget;
        compute(move || {
            let capsule = Capsule::open(
                boundary,
                Capsule::join(&self.base, budget).as_ref(),
                &self.source,
                budget,
            );
            Closing { opening: self, capsule }
        })
        .await
    }

    fn report(&self) {
        if self.source.unread > 0 {
            UNINSPECTED.count("window_too_large");
            tracing::warn!(
                messages = self.source.unread,
                "left the largest messages of a window unread"
            );
        }
        if self.unconfirmed > 0 {
            HEARSAY.add("left_out", self.unconfirmed as u64);
            tracing::info!(
                messages = self.unconfirmed,
                "left out text that no turn showed to be the user's"
            );
        }
    }
}

/// The newest summary with this branch's block or, in a fork, the one that it started with. One
/// that the user pasted later displaces neither. Also returns how much was said before it.
fn carried(preview: &Preview) -> Option<(Vec<Capsule>, usize)> {
    let signed =
        preview.reading.window.summaries.iter().map(|summary| (summary, blocks(preview, summary)));
    let is_of = |blocks: &[Block<'_>], binding: Option<BranchBinding>| {
        blocks.first().map(|block| block.name().boundary.branch_binding) == binding
    };
    let signed = signed.filter(|(_, blocks)| !blocks.is_empty());
    let (summary, blocks) =
        signed.reduce(|best, next| if is_of(&next.1, preview.binding) { next } else { best })?;
    // Nothing forgets or erases a fact yet, so there are no tombstones to respect.
    Some((blocks.iter().map(|block| block.read_back(|_| false)).collect(), summary.after))
}

/// One for each piece, from the last that has taken in those before it.
fn blocks<'a>(preview: &Preview, summary: &'a Summary) -> Vec<Block<'a>> {
    let find = |piece: &'a String| Block::find(piece, preview.owner(), &preview.continuity().keys);
    let mut blocks: Vec<_> = summary.pieces.iter().filter_map(find).collect();
    blocks.drain(..blocks.iter().rposition(Block::voids_ancestors).unwrap_or(0));
    blocks.truncate(MAX_JOINED);
    blocks
}

impl Closing {
    /// Stores the boundary unless an earlier try did, and returns the job that it then waits for.
    /// Each better revision goes to `offer` at once, since the next step may hang.
    pub async fn commit(
        &self,
        preview: &Preview,
        mut offer: impl FnMut(&Capsule),
    ) -> Result<Option<Job>, Outage> {
        let Opening { source, has_news, .. } = &self.opening;
        let (store, policy, boundary) =
            (&preview.continuity().store, preview.policy(), self.capsule.boundary());
        let stored = self.stored_base(preview).await;
        // With nothing new the base stands, and so does its claim on a result that is still to come.
        if let Some([base]) = stored.as_deref()
            && source.entries.is_empty()
            && source.after(base.contents()).awaiting == base.contents().awaiting
            && base.boundary().branch_binding == boundary.branch_binding
            && base.is_within(policy.budget)
        {
            offer(base);
            return Ok(None);
        }
        let (mut source, budget) = (source.clone(), policy.budget);
        let mut capsule = self.capsule.clone();
        if let Some(stored) = stored {
            (capsule, source) = compute(move || {
                let base = Capsule::join(&stored, budget);
                let capsule = Capsule::open(boundary, base.as_ref(), &source, budget);
                (
                    capsule,
                    base.map(|base| source.after(base.contents()).into_owned()).unwrap_or(source),
                )
            })
            .await;
        }
        offer(&capsule);

        let extracts = preview.continuity().queue.is_some() && !policy.routes.is_empty();
        let (revision, max_tokens) = (source.revision, policy.max_source_tokens as usize);
        let shown = match extracts && *has_news {
            true => compute(move || for_model(&source, max_tokens)).await,
            false => None,
        };
        let excerpt = shown.as_ref().map(|(excerpt, _)| excerpt);
        if !store.create(preview.owner(), &capsule, excerpt).await? {
            // An earlier try of this compaction got here first. Its job may never have been published.
            let awaits_job = store.awaits_job(boundary).await?;
            store.load(boundary).await?.inspect(offer);
            if !awaits_job {
                return Ok(None);
            }
        }
        shown.iter().for_each(|(excerpt, left_out)| count_sentences(excerpt, *left_out));
        Ok(excerpt.map(|_| Job {
            schema_version: Version,
            owner: preview.owner().clone(),
            boundary,
            source_revision: revision,
            agent_model: preview.heritable_model(),
            traceparent: telemetry::current_traceparent(),
        }))
    }

    /// The capsules that the request names, with their late results if any came. A store that has
    /// lost one, or has fallen behind, leaves what the request tells to stand in.
    async fn stored_base(&self, preview: &Preview) -> Option<Vec<Capsule>> {
        let Opening { base, has_bad_block, .. } = &self.opening;
        if *has_bad_block {
            tracing::warn!(
                "ignored a block whose signature does not hold; if `secret` changed, list the old one in `previous_secrets`"
            );
        }
        if base.is_empty() {
            BASES.count(if *has_bad_block { "bad_signature" } else { "none" });
            return None;
        }
        let load = async |told: &Capsule| {
            let stored = preview.continuity().store.load(told.boundary()).await;
            stored
                .map_err(|error| Stage::Opened.failed(&error))
                .ok()?
                .filter(|stored| stored.revision() >= told.revision())
        };
        let mut stored = Vec::new();
        for told in base {
            let Some(capsule) = load(told).await else {
                BASES.count("block");
                return None;
            };
            stored.push(capsule);
        }
        BASES.count("store");
        Some(stored)
    }
}

/// What a model is shown and how many sentences it is not, unless there is nothing to learn.
fn for_model(source: &Source, max_tokens: usize) -> Option<(Source, usize)> {
    let passes = review::could_teach(source);
    GATE.count(if passes { "passed" } else { "skipped" });
    passes.then(|| source.excerpt(max_tokens)).filter(|(excerpt, _)| !excerpt.entries.is_empty())
}

fn count_sentences(excerpt: &Source, left_out: usize) {
    SENTENCES.add("model", excerpt.messages().map(|(_, sentences)| sentences.len() as u64).sum());
    SENTENCES.add("local_only", left_out as u64);
    if left_out > 0 {
        tracing::warn!(
            sentences = left_out,
            "a window is past extractor.max_source_tokens, so part of it is left to the local tier"
        );
    }
}
