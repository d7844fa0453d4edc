//! From a window to its boundary's capsule, and from there into the store. A gateway does this for
//! an agent's compaction, and a worker for a chat's.

use capsule::{
    Boundary, BranchBinding, Budget, Capsule, Digest, Label, Owner, Source, Version, local::review,
};
use contracts::Job;
use lineage::{Cause, Event, Forgotten, Strays};
use runtime::{config::Policy, metrics::Metric, server::compute, telemetry};

use crate::{Error, Sifted, Store, clean::clean_all};

static GATE: Metric = Metric::counter(
    "carryover_gate_total",
    "result",
    "Windows that went to the model tier, or that held nothing for it to learn.",
);
static SENTENCES: Metric = Metric::counter(
    "carryover_source_sentences_total",
    "tier",
    "Sentences of published jobs that a model was shown, or that were left to the local tier.",
);

/// A window at its boundary.
pub struct Closing {
    /// As its blocks or its pin tell it, oldest first.
    pub base: Vec<Capsule>,
    source: Source,
    /// The local tier's revision on top of that base.
    pub capsule: Capsule,
    /// Its source is from a request, which repeats what was erased.
    pub is_resent: bool,
}

/// Whose boundary it is.
pub struct Closer<'a> {
    pub owner: &'a Owner,
    pub policy: &'a Policy,
    /// There is a queue, and the human has typed something for a model to read.
    pub may_extract: bool,
    /// The agent's, which goes no further unless a route is configured to inherit it.
    pub model: Option<&'a str>,
}

pub struct Closed {
    /// The base's own, where nothing was new.
    pub boundary: Boundary,
    /// What it waits for, which the caller must publish.
    pub job: Option<Job>,
}

impl Closing {
    pub async fn new(
        binding: BranchBinding,
        (mut base, source): (Vec<Capsule>, Source),
        history: Digest,
        policy: &Policy,
    ) -> Self {
        let (budget, redactor) = (policy.budget, policy.redactor.clone());
        let boundary = Boundary::new(binding, base.last().map(Capsule::boundary), history);
        compute(move || {
            clean_all(&mut base, &redactor);
            let joined = Capsule::join(&base, budget);
            Self {
                capsule: Capsule::open(boundary, joined.as_ref(), &source, budget),
                base,
                source,
                is_resent: false,
            }
        })
        .await
    }

    /// What stands if the store does not answer. With no base, no earlier erasure bears on it.
    pub fn unchecked(&self) -> Capsule {
        let erasure = if self.base.is_empty() { crate::erasure_by_clock() } else { 0 };
        self.capsule.clone().after_erasure(erasure)
    }
}

impl Store {
    /// The capsules that were told, with their late results if any came. It is `None` if the store
    /// has lost one or has fallen behind, and what was told must stand in.
    pub async fn newest(&self, told: &[Capsule]) -> Result<Option<Vec<Capsule>>, Error> {
        let mut newest = Vec::new();
        for told in told {
            match self.load(told.boundary()).await? {
                Some(stored) if stored.revision() >= told.revision() => newest.push(stored),
                _ => return Ok(None),
            }
        }
        Ok(Some(newest))
    }

    /// Stores the boundary unless an earlier try did. `stored` is from [`Self::newest`]. Each better
    /// revision goes to `offer` at once, since the next step may hang.
    pub async fn close(
        &self,
        closing: &Closing,
        mut stored: Option<Vec<Capsule>>,
        Closer { owner, policy, may_extract, model }: Closer<'_>,
        mut offer: impl FnMut(&Capsule),
    ) -> Result<Closed, Error> {
        let (told, mut source, budget) = (&closing.base, closing.source.clone(), policy.budget);
        let (boundary, binding) =
            (closing.capsule.boundary(), closing.capsule.boundary().branch_binding);
        stored.iter_mut().for_each(|stored| clean_all(stored, &policy.redactor));
        let sifted = self.sift(owner, binding, stored.as_ref().unwrap_or(told)).await?;
        if sifted.branch.erasure > 0 && closing.is_resent {
            self.keep_erased_text_out(binding, told, &mut source).await?;
        }
        let strays = sifted.branch.log.strays(&sifted.base);
        let parents = sifted.base.iter().map(Capsule::name).chain(strays.revisions.iter().copied());
        let mut event = Event::compacted(boundary.fingerprint, parents);
        // With nothing new the base stands, and so does its claim on a result that is still to come.
        if let Some([base]) = stored.as_deref().filter(|stored| **stored == sifted.base)
            && source.entries.is_empty()
            && strays.revisions.is_empty()
            && source.after(base.contents()).awaiting == base.contents().awaiting
            && base.boundary().branch_binding == binding
            && base.is_within(budget)
        {
            offer(base);
            self.hand_on(owner, base, &event).await?;
            return Ok(Closed { boundary: base.boundary(), job: None });
        }
        let is_as_told =
            sifted.base == *told && strays.revisions.is_empty() && source == closing.source;
        let opened = is_as_told.then(|| closing.capsule.clone());
        let (capsule, source) =
            compute(move || steered(boundary, (sifted, strays), opened, source, budget)).await;
        offer(&capsule);

        let (revision, max_tokens) = (source.revision, policy.max_source_tokens as usize);
        (event.source, event.turns) =
            (Some(revision).filter(|_| !source.entries.is_empty()), Some(source.turns()));
        let shown = match may_extract && !policy.routes.is_empty() {
            true => compute(move || for_model(&source, max_tokens)).await,
            false => None,
        };
        let excerpt = shown.as_ref().map(|(excerpt, _)| excerpt);
        let job = excerpt.map(|_| Job {
            schema_version: Version,
            owner: owner.clone(),
            boundary,
            source_revision: revision,
            agent_model: heritable(model, policy),
            traceparent: telemetry::current_traceparent(),
        });
        event.cause = Cause::Compacted {
            fingerprint: boundary.fingerprint,
            call_id: job.as_ref().map(Job::call_id),
        };
        let created = self.create(owner, &capsule, excerpt, &event).await?;
        if created.inspect(&mut offer).is_none() {
            // An earlier try of this compaction got here first. Its job may never have been published.
            let awaits_job = self.awaits_job(boundary).await?;
            self.steered_since(owner, boundary, budget).await?.inspect(offer);
            if !awaits_job {
                return Ok(Closed { boundary, job: None });
            }
        }
        shown.iter().for_each(|(excerpt, left_out)| count_sentences(excerpt, *left_out));
        Ok(Closed { boundary, job })
    }

    /// A boundary's newest revision, with what people have added and taken away since.
    pub async fn steered_since(
        &self,
        owner: &Owner,
        boundary: Boundary,
        budget: Budget,
    ) -> Result<Option<Capsule>, Error> {
        let stored = Vec::from_iter(self.load(boundary).await?);
        let Sifted { base, branch, .. } =
            self.sift(owner, boundary.branch_binding, &stored).await?;
        let edited = base.first().map(|stored| branch.log.strays(&base).added_to(stored));
        Ok(edited.map(|edited| branch.forgotten.bury(&edited.within(budget))))
    }
}

fn heritable(model: Option<&str>, policy: &Policy) -> Option<Label> {
    model.filter(|model| policy.inherits.iter().any(|pattern| pattern.matches(model)))?.parse().ok()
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
    SENTENCES.add("model", excerpt.sentences().count() as f64);
    SENTENCES.add("local_only", left_out as f64);
    if left_out > 0 {
        tracing::warn!(
            sentences = left_out,
            "a window is past extractor.max_source_tokens, so part of it is left to the local tier"
        );
    }
}
