//! Stage 2: the provider has accepted, so the boundary is committed and its job published.
//!
//! It runs beside the reply, and goes on if the agent hangs up.

use std::{sync::Arc, time::Duration};

use capsule::{Capsule, Source, Version};
use contracts::Job;
use runtime::telemetry;
use tokio::sync::watch;
use tracing::Instrument;

use super::{Preview, Stage};
use crate::metrics::{BARRIERS, BASES, BLOCKS, SENTENCES};

const POLL_FOR_JOB: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
enum Outage {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Queue(#[from] queue::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Committing,
    AwaitsJob,
    Done,
    Panicked,
}

/// The newest revision that is known, which is always one that can be released.
struct Progress {
    capsule: Capsule,
    phase: Phase,
}

pub(super) struct Opened {
    pub preview: Arc<Preview>,
    progress: watch::Receiver<Progress>,
}

impl Opened {
    pub fn start(preview: Arc<Preview>) -> Self {
        let (sender, progress) =
            watch::channel(Progress { capsule: preview.capsule.clone(), phase: Phase::Committing });
        let opened = Self { preview: preview.clone(), progress };
        let work = async move {
            let committed =
                preview.continuity.guard_async(Stage::Opened, commit(&preview, &sender)).await;
            let phase = committed.map_or(Phase::Panicked, |result| {
                result.map_err(|outage| Stage::Opened.failed(&outage)).unwrap_or(Phase::Done)
            });
            sender.send_modify(|progress| progress.phase = phase);
        };
        opened.preview.continuity.tasks.spawn(work.instrument(opened.preview.span.clone()));
        opened
    }

    /// The block of the boundary's newest revision, once its work is done or at the barrier.
    pub async fn block(&mut self) -> Option<String> {
        let refined = tokio::time::timeout(self.preview.continuity.barrier, self.refined()).await;
        let expired = refined.is_err();
        BARRIERS.count(if expired { "expired" } else { "in_time" });
        let refined = refined
            .ok()
            .and_then(|result| result.map_err(|error| Stage::Release.failed(&error)).ok()?);
        let Progress { capsule, phase } = &*self.progress.borrow();
        if *phase == Phase::Panicked {
            return None;
        }
        let capsule = refined.as_ref().unwrap_or(capsule);
        let (owner, keys) = (&self.preview.owner, &self.preview.continuity.keys);
        let block = match *phase == Phase::AwaitsJob && expired {
            true => Some(capsule.block_even_if_empty(owner, keys)),
            false => capsule.block(owner, keys),
        };
        let contents = capsule.contents();
        let steps = contents.plan.as_ref().map_or(0, |plan| plan.live_steps().count());
        let (revision, facts) = (capsule.revision(), contents.active().count());
        tracing::info!(revision, facts, steps, barrier_expired = expired, "carried over");
        BLOCKS.count(if block.is_some() { "written" } else { "empty" });
        block
    }

    async fn refined(&mut self) -> Result<Option<Capsule>, store::Error> {
        let committed =
            self.progress.wait_for(|progress| progress.phase != Phase::Committing).await;
        if !committed.is_ok_and(|progress| progress.phase == Phase::AwaitsJob) {
            return Ok(None);
        }
        let (store, boundary) = (&self.preview.continuity.store, self.preview.capsule.boundary());
        while store.awaits_job(boundary).await? {
            tokio::time::sleep(POLL_FOR_JOB).await;
        }
        store.load(boundary).await
    }
}

async fn commit(preview: &Preview, progress: &watch::Sender<Progress>) -> Result<Phase, Outage> {
    let Preview { continuity, owner, source, .. } = preview;
    let (store, boundary) = (&continuity.store, preview.capsule.boundary());
    let offer =
        |capsule: &Capsule| progress.send_modify(|progress| progress.capsule = capsule.clone());

    let capsule = match stored_base(preview).await {
        // With nothing new the base stands, and so does its claim on a result that is still to come.
        Some(base)
            if source.entries.is_empty()
                && base.boundary().branch_binding == boundary.branch_binding =>
        {
            offer(&base);
            return Ok(Phase::Done);
        }
        Some(base) => {
            let (source, budget) = (source.clone(), continuity.budget);
            let opened = tokio::task::spawn_blocking(move || {
                Capsule::open(boundary, Some(&base), &source, budget)
            });
            opened.await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
        }
        None => preview.capsule.clone(),
    };
    offer(&capsule);

    let (excerpt, left_out) = source.excerpt(continuity.source_budget);
    let queue =
        continuity.queue.as_ref().filter(|_| preview.has_news && !excerpt.entries.is_empty());
    if !store.create(owner, &capsule, queue.map(|_| &excerpt)).await? {
        // An earlier try of this compaction got here first. Its job may never have been published.
        let awaits_job = store.awaits_job(boundary).await?;
        store.load(boundary).await?.inspect(offer);
        if !awaits_job {
            return Ok(Phase::Done);
        }
    }
    let Some(queue) = queue else { return Ok(Phase::Done) };
    let job = Job {
        schema_version: Version,
        owner: owner.clone(),
        boundary,
        source_revision: source.revision,
        traceparent: telemetry::current_traceparent(),
    };
    queue.publish_job(&job).await?;
    count_sentences(&excerpt, left_out);
    Ok(Phase::AwaitsJob)
}

/// The capsule that the request's block names, with its late result if one came. A store that
/// has lost it, or has fallen behind the block, leaves the block to stand in.
async fn stored_base(preview: &Preview) -> Option<Capsule> {
    let Some(carried) = &preview.carried else {
        if preview.has_bad_block {
            tracing::warn!(
                "ignored a block whose signature does not hold; if `secret` changed, list the old one in `previous_secrets`"
            );
        }
        BASES.count(if preview.has_bad_block { "bad_signature" } else { "none" });
        return None;
    };
    let stored = preview.continuity.store.load(carried.boundary()).await;
    let stored = stored.map_err(|error| Stage::Opened.failed(&error)).ok().flatten();
    let stored = stored.filter(|stored| stored.revision() >= carried.revision());
    BASES.count(if stored.is_some() { "store" } else { "block" });
    stored
}

fn count_sentences(excerpt: &Source, left_out: usize) {
    SENTENCES.add("model", excerpt.messages().map(|(_, sentences)| sentences.len() as u64).sum());
    SENTENCES.add("local_only", left_out as u64);
}
