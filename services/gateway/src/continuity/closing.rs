//! From a window to its boundary's capsule, and from there into the store.

use capsule::{Boundary, Budget, Capsule, Digest, Source, Version, local::review};
use contracts::Job;
use lineage::{Cause, Event, Forgotten, Strays};
use runtime::telemetry;
use store::Sifted;

use super::{Outage, Preview, Stage, compute, notes, opening::Opening};
use crate::metrics::{BASES, GATE, SENTENCES};

/// A window at its boundary.
pub(super) struct Closing {
    opening: Opening,
    /// The local tier's revision on top of the base as it was told.
    pub capsule: Capsule,
}

impl Opening {
    /// A branch that nobody names gets its binding from its first boundary, and keeps it.
    pub async fn close(self, preview: &Preview, history: Digest) -> Closing {
        self.report();
        let inherited = self.base.first().map(|base| base.boundary().branch_binding);
        let binding = preview.binding.or(inherited).unwrap_or_else(|| preview.minted(history));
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
}

impl Closing {
    /// What stands if the store does not answer. With no base, no earlier erasure bears on it.
    pub fn unchecked(&self) -> Capsule {
        let erasure = if self.opening.base.is_empty() { store::erasure_by_clock() } else { 0 };
        self.capsule.clone().after_erasure(erasure)
    }

    /// Stores the boundary unless an earlier try did, and returns the job that it then waits for.
    /// Each better revision goes to `offer` at once, since the next step may hang.
    pub async fn commit(
        &self,
        preview: &Preview,
        mut offer: impl FnMut(&Capsule),
    ) -> Result<Option<Job>, Outage> {
        let Opening { base: told, source, has_news, .. } = &self.opening;
        let (store, owner, policy) =
            (&preview.continuity().store, preview.owner(), preview.policy());
        let (boundary, stored) = (self.capsule.boundary(), self.stored_base(preview).await);
        let sifted =
            store.sift(owner, boundary.branch_binding, stored.as_ref().unwrap_or(told)).await?;
        let strays = sifted.branch.log.strays(&sifted.base);
        let parents = sifted.base.iter().map(Capsule::name).chain(strays.revisions.iter().copied());
        let mut event = Event::compacted(boundary.fingerprint, parents);
        // With nothing new the base stands, and so does its claim on a result that is still to come.
        if let Some([base]) = stored.as_deref().filter(|stored| **stored == sifted.base)
            && source.entries.is_empty()
            && strays.revisions.is_empty()
            && source.after(base.contents()).awaiting == base.contents().awaiting
            && base.boundary().branch_binding == boundary.branch_binding
            && base.is_within(policy.budget)
        {
            offer(base);
            store.hand_on(owner, base, &event).await?;
            notes::is_stored(preview, base.boundary());
            return Ok(None);
        }
        let (source, budget) = (source.clone(), policy.budget);
        let opened =
            (sifted.base == *told && strays.revisions.is_empty()).then(|| self.capsule.clone());
        let (capsule, source) =
            compute(move || steered(boundary, (sifted, strays), opened, source, budget)).await;
        offer(&capsule);

        let extracts = preview.continuity().queue.is_some() && !policy.routes.is_empty();
        let (revision, max_tokens) = (source.revision, policy.max_source_tokens as usize);
        (event.source, event.turns) =
            (Some(revision).filter(|_| !source.entries.is_empty()), Some(source.turns()));
        let shown = match extracts && *has_news {
            true => compute(move || for_model(&source, max_tokens)).await,
            false => None,
        };
        let excerpt = shown.as_ref().map(|(excerpt, _)| excerpt);
        let job = excerpt.map(|_| Job {
            schema_version: Version,
            owner: owner.clone(),
            boundary,
            source_revision: revision,
            agent_model: preview.heritable_model(),
            traceparent: telemetry::current_traceparent(),
        });
        event.cause = Cause::Compacted {
            fingerprint: boundary.fingerprint,
            call_id: job.as_ref().map(Job::call_id),
        };
        let created = store.create(owner, &capsule, excerpt, &event).await?;
        notes::is_stored(preview, boundary);
        if created.inspect(&mut offer).is_none() {
            // An earlier try of this compaction got here first. Its job may never have been published.
            let awaits_job = store.awaits_job(boundary).await?;
            let earlier = Vec::from_iter(store.load(boundary).await?);
            let Sifted { base, branch, .. } =
                store.sift(owner, boundary.branch_binding, &earlier).await?;
            if let Some(earlier) = base.first() {
                let strays = branch.log.strays(&base);
                let edited = strays.added_to(earlier).within(budget);
                offer(&branch.forgotten.bury(&edited));
            }
            if !awaits_job {
                return Ok(None);
            }
        }
        shown.iter().for_each(|(excerpt, left_out)| count_sentences(excerpt, *left_out));
        Ok(job)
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

/// The local tier's revision on a base that has been through the store, with what people have added
/// and taken away, and the source as that base reads it. `opened` is the revision, if it is known.
fn steered(
    boundary: Boundary,
    (Sifted { base, branch, inherited }, strays): (Sifted, Strays),
    opened: Option<Capsule>,
    source: Source,
    budget: Budget,
) -> (Capsule, Source) {
    let mut base = Capsule::join(&base, budget);
    if !strays.revisions.is_empty() {
        let earlier = base.unwrap_or_else(|| Capsule::seed(boundary.branch_binding, None));
        base = Some(strays.added_to(&earlier));
    }
    let capsule = opened.unwrap_or_else(|| Capsule::open(boundary, base.as_ref(), &source, budget));
    // A fork may have been told again what its parent forgot.
    let is_told = |text: &str| base.as_ref().is_some_and(|base| base.contents().has_said(text));
    let inherited: Vec<_> = inherited.iter().map(Forgotten::tombstones).collect();
    let capsule =
        capsule.without(|text, _| inherited.iter().any(|them| them.covers(text)) && !is_told(text));
    let source = base.map(|base| source.after(base.contents()).into_owned()).unwrap_or(source);
    (branch.forgotten.bury(&capsule).after_erasure(branch.erasure), source)
}

/// What a model is shown and how many sentences it is not, unless there is nothing to learn.
fn for_model(source: &Source, max_tokens: usize) -> Option<(Source, usize)> {
    let passes = review::could_teach(source);
    GATE.count(if passes { "passed" } else { "skipped" });
    passes.then(|| source.excerpt(max_tokens)).filter(|(excerpt, _)| !excerpt.entries.is_empty())
}

fn count_sentences(excerpt: &Source, left_out: usize) {
    SENTENCES.add("model", excerpt.messages().map(|(_, sentences)| sentences.len() as f64).sum());
    SENTENCES.add("local_only", left_out as f64);
    if left_out > 0 {
        tracing::warn!(
            sentences = left_out,
            "a window is past extractor.max_source_tokens, so part of it is left to the local tier"
        );
    }
}
