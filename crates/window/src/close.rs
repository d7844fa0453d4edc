//! Closes a window: makes its capsule, stores that, publishes its job and waits for the job.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use capsule::{
    Boundary, BranchBinding, Budget, Capsule, Digest, ErasedText, Owner, Source, Version,
    local::review,
};
use config::{Config, Policy};
use contracts::Job;
use lineage::{Cause, Event};
use queue::Queue;
use runtime::{server::compute, telemetry};
use store::{Error, Note, Record, Store, Typed};
use tokio::time::{Instant, timeout_at};

use crate::{
    OpenWindow, Stage,
    metrics::{BASES, GATE, SENTENCES, UNINSPECTED, counted},
    steer,
};

const POLL_FOR_JOB: Duration = Duration::from_millis(20);

/// A window that has reached its boundary. Nothing of it is stored yet.
pub struct Closing {
    window: OpenWindow,
    /// The local tier's revision, from the window alone.
    pub capsule: Capsule,
    is_counted: AtomicBool,
}

/// When the model tier may start on a boundary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobStart {
    Now,
    /// The provider has yet to accept a request, so the caller publishes the job after that.
    Later,
    /// The job's result would come too late for any block.
    Never,
}

pub struct Closed {
    /// The newest revision.
    pub capsule: Capsule,
    /// The job that the boundary still waits for.
    pub job: Option<Job>,
}

/// Closes the windows of one owner.
#[derive(Clone, Copy)]
pub struct Closer<'a> {
    pub store: &'a Store,
    /// `None` where no worker would take a job.
    pub queue: Option<&'a Queue>,
    pub owner: &'a Owner,
    pub policy: &'a Policy,
    /// The agent's model, which goes no further unless a route is configured to inherit it.
    pub model: Option<&'a str>,
}

impl Closing {
    /// `history` tells this boundary from any other on the same base. It is the same at each try.
    pub async fn new(
        mut window: OpenWindow,
        binding: BranchBinding,
        history: Digest,
        policy: &Policy,
    ) -> Self {
        let (budget, redactor) = (policy.budget, policy.redactor.clone());
        let boundary = Boundary::new(binding, window.base.last().map(Capsule::boundary), history);
        compute(move || {
            redactor.capsules(&mut window.base);
            let joined = Capsule::join(&window.base, budget);
            let capsule = Capsule::open(boundary, joined.as_ref(), &window.source, budget);
            Self { window, capsule, is_counted: AtomicBool::new(false) }
        })
        .await
    }

    /// What stands if the store does not answer. With no base, no earlier erasure bears on it.
    pub fn unchecked(&self) -> Capsule {
        let erasure = if self.window.base.is_empty() { store::erasure_by_clock() } else { 0 };
        self.capsule.clone().after_erasure(erasure)
    }

    fn count(&self, is_base_stored: bool) {
        let OpenWindow { base, source, has_bad_block, .. } = &self.window;
        if self.is_counted.swap(true, Relaxed) {
            return;
        }
        BASES.count(match (base.is_empty(), is_base_stored) {
            (true, _) if *has_bad_block => "bad_signature",
            (true, _) => "none",
            (false, true) => "store",
            (false, false) => "block",
        });
        if *has_bad_block {
            tracing::warn!(
                "ignored a block whose signature does not hold; if `secret` changed, list the old one in `previous_secrets`"
            );
        }
        if source.unread > 0 {
            UNINSPECTED.count("window_too_large");
            tracing::warn!(
                messages = source.unread,
                "left the largest messages of a window unread"
            );
        }
    }
}

impl Closer<'_> {
    /// Stores the boundary unless an earlier try did, and starts its job. It then waits for the job
    /// until the time that `wait_until` gives, if that gives one.
    ///
    /// Any step may hang, so each better revision goes to `offer` at once, with whether it is stored.
    pub async fn close(
        &self,
        closing: &Closing,
        start: JobStart,
        wait_until: impl Future<Output = Option<Instant>>,
        mut offer: impl FnMut(&Capsule, bool),
    ) -> Result<Closed, Error> {
        let mut closed = self.commit(closing, start, |capsule| offer(capsule, false)).await?;
        offer(&closed.capsule, true);
        if let Some(job) = closed.job.as_ref().filter(|_| start == JobStart::Now) {
            if !self.publish(job).await? {
                closed.job = None;
            } else if let Some(deadline) = wait_until.await
                && self.job_ends(job.boundary, deadline).await?
            {
                let newest =
                    steer::newest(self.store, self.owner, job.boundary, self.policy.budget);
                closed = Closed { capsule: newest.await?.unwrap_or(closed.capsule), job: None };
            }
        }
        Ok(closed)
    }

    /// The same with no wait for the job.
    pub async fn close_now(&self, closing: &Closing, start: JobStart) -> Result<Closed, Error> {
        self.close(closing, start, std::future::ready(None), |_, _| ()).await
    }

    /// Says whether the queue took the job. If it did not, the window is left to the local tier, so
    /// that nothing waits for a job that will not come.
    pub async fn publish(&self, job: &Job) -> Result<bool, Error> {
        let Some(queue) = self.queue else { return Ok(false) };
        let is_published = Stage::Commit.ok(counted(queue.publish_job(job).await)).is_some();
        if !is_published {
            self.store.finish_job(self.owner, job.boundary, None).await?;
        }
        Ok(is_published)
    }

    /// Says whether the boundary's job, if it has one, ended by the deadline.
    pub async fn job_ends(&self, boundary: Boundary, deadline: Instant) -> Result<bool, Error> {
        let ended = async {
            while self.store.awaits_job(boundary).await? {
                tokio::time::sleep(POLL_FOR_JOB).await;
            }
            Ok(true)
        };
        timeout_at(deadline, ended).await.unwrap_or(Ok(false))
    }

    /// The budget of a block for the agent's model. Workers copy the price list only where chats are
    /// managed, so nowhere else does this ask the store.
    pub async fn budget(&self, config: &Config) -> Budget {
        let listed = match self.model.filter(|_| config.manages()) {
            Some(model) => self.store.context_window(config, model).await.ok().flatten(),
            None => None,
        };
        self.policy.budget_for(listed.or(config.known_context_window(self.model)))
    }

    /// The base with its late results, unless the store has lost a part of it or has fallen behind.
    async fn stored(&self, told: &[Capsule]) -> Result<Option<Vec<Capsule>>, Error> {
        let mut stored = Vec::new();
        for told in told {
            match self.store.load(told.boundary()).await? {
                Some(newest) if newest.revision() >= told.revision() => stored.push(newest),
                _ => return Ok(None),
            }
        }
        self.policy.redactor.capsules(&mut stored);
        Ok(Some(stored))
    }

    async fn commit(
        &self,
        closing: &Closing,
        start: JobStart,
        mut offer: impl FnMut(&Capsule),
    ) -> Result<Closed, Error> {
        let (Self { store, owner, policy, .. }, window) = (*self, &closing.window);
        let (boundary, budget) = (closing.capsule.boundary(), policy.budget);
        let stored = Stage::Commit.ok(self.stored(&window.base).await).flatten();
        closing.count(stored.is_some());
        let (binding, mut source) = (boundary.branch_binding, window.source.clone());
        let sifted =
            steer::base_of_window(store, owner, binding, stored.as_ref().unwrap_or(&window.base))
                .await?;
        if sifted.branch.erasure > window.erased_up_to {
            let erased = store.get(&ErasedText::shared_key(Note::id(binding))).await?;
            let is_due =
                |it: &ErasedText| it.erasure() > window.erased_up_to && it.bears_on(&window.base);
            erased.filter(is_due).inspect(|erased| erased.remove_from(&mut source));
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
            store.hand_on(owner, base, &event).await?;
            return Ok(Closed { capsule: base.clone(), job: None });
        }
        let is_as_told =
            sifted.base == window.base && strays.revisions.is_empty() && source == window.source;
        let known = is_as_told.then(|| closing.capsule.clone());
        event.source = Some(source.revision).filter(|_| !source.entries.is_empty());
        event.turns = Some(source.turns());
        let compaction = sifted.branch.log.compactions + 1;
        let is_recalled = policy.recalls && window.is_recalled && event.source.is_some();
        let typed = is_recalled.then(|| source.clone());
        let (capsule, source) =
            compute(move || steer::steered(boundary, (sifted, strays), known, source, budget))
                .await;
        offer(&capsule);

        let may_extract = start != JobStart::Never && window.has_news;
        let (job, excerpt) = self.job(boundary, source, may_extract).await.unzip();
        let call_id = job.as_ref().map(Job::call_id);
        event.cause = Cause::Compacted { fingerprint: boundary.fingerprint, call_id };
        let shown = excerpt.as_ref().map(|(shown, _)| shown);
        let closed = match store.create(owner, &capsule, shown, &event).await? {
            Some(capsule) => {
                if let Some(typed) = &typed {
                    Stage::Commit.ok(self.keep_typed(typed, compaction, &capsule).await);
                }
                Closed { capsule, job }
            }
            // An earlier try of this compaction got here first. Its job may never have been published.
            None => {
                let awaits_job = store.awaits_job(boundary).await?;
                let newest = steer::newest(store, owner, boundary, budget).await?;
                Closed { capsule: newest.unwrap_or(capsule), job: job.filter(|_| awaits_job) }
            }
        };
        excerpt
            .filter(|_| closed.job.is_some())
            .inspect(|(shown, left_out)| count_sentences(shown, *left_out));
        Ok(closed)
    }

    async fn keep_typed(
        &self,
        source: &Source,
        compaction: u32,
        capsule: &Capsule,
    ) -> Result<(), Error> {
        let add = |typed: Option<Typed>| {
            let mut typed = typed.unwrap_or_default();
            typed.close(source, compaction, capsule.contents());
            Some(typed)
        };
        self.store.update(&Typed::key(self.owner, capsule.boundary().branch_binding), add).await
    }

    /// The job, what its model is shown and how many sentences it is not, if there is anything to learn.
    async fn job(
        &self,
        boundary: Boundary,
        source: Source,
        may_extract: bool,
    ) -> Option<(Job, (Source, usize))> {
        let Self { owner, policy, model, .. } = *self;
        (may_extract && self.queue.is_some() && !policy.routes.is_empty()).then_some(())?;
        let (source_revision, max_tokens) = (source.revision, policy.max_source_tokens as usize);
        let excerpt =
            compute(move || review::could_teach(&source).then(|| source.excerpt(max_tokens))).await;
        GATE.count(if excerpt.is_some() { "passed" } else { "skipped" });
        let model = model.filter(|model| policy.inherits.iter().any(|it| it.matches(model)));
        let job = Job {
            schema_version: Version,
            owner: owner.clone(),
            boundary,
            source_revision,
            agent_model: model.and_then(|model| model.parse().ok()),
            traceparent: telemetry::current_traceparent(),
        };
        Some((job, excerpt.filter(|(shown, _)| !shown.entries.is_empty())?))
    }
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
