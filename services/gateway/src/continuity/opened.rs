//! Stage 2: the provider has accepted, so the boundary is committed and its job published.
//!
//! It runs beside the reply, and goes on if the agent hangs up.

use std::{sync::Arc, time::Duration};

use capsule::{Capsule, Digest, Owner, Version};
use lineage::Event;
use runtime::telemetry::{self, SPANS, TRACEPARENT};
use store::{Link, Store};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, timeout_at},
};
use tracing::{Instrument, Span};
use wire::Print;

use super::{
    Outage, Preview, Stage,
    closing::Closing,
    compute, notes,
    opening::Opening,
    pins::{self, Chosen},
    sightings,
};
use crate::metrics::{BARRIER_WAIT, BARRIERS, BLOCKS, BOUNDARIES, UNINSPECTED};
use crate::room::Space;

/// A capsule is worked out while the provider thinks, and is nearly always done first. One that is
/// not gets as long as the barrier, but at least this, since there is no block without it.
const MIN_WAIT_FOR_CAPSULE: Duration = Duration::from_secs(2);

/// A compaction's capsule, which is being worked out from its request alone.
pub(super) struct Pending {
    closing: JoinHandle<Option<Closing>>,
    span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Committing,
    Publishing,
    AwaitsJob,
    Done,
    Failed,
    Panicked,
}

/// The newest revision that is known, which is always one that can be released.
#[derive(Clone)]
struct Progress {
    capsule: Option<Capsule>,
    phase: Phase,
}

#[derive(Clone)]
pub(super) struct Opened {
    preview: Arc<Preview>,
    progress: watch::Receiver<Progress>,
    span: Span,
}

/// The time for which a reply is held back.
struct Held {
    since: Instant,
    barrier: Instant,
    _span: Span,
}

impl Held {
    fn from_now(opened: &Opened) -> Self {
        let (since, span) =
            (Instant::now(), tracing::info_span!(target: SPANS, parent: &opened.span, "barrier"));
        Self { since, barrier: since + opened.preview.barrier_left(), _span: span }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        BARRIER_WAIT.observe(self.since.elapsed());
    }
}

impl Pending {
    pub fn start(preview: Arc<Preview>, chosen: Option<Arc<Chosen>>) -> Self {
        let span = span(&preview, Of::Compaction);
        let work = async move {
            let (history, mut share) = (preview.reading.history?, preview.watched.quota.share());
            share.resize(preview.reading.window.working_bytes()).then_some(())?;
            let close = async {
                Opening::of(&preview, pins::base(&preview, chosen).await)
                    .await
                    .close(&preview, history)
                    .await
            };
            preview.continuity().guard_async(Stage::Preview, close).await
        };
        Self { closing: tokio::spawn(work.instrument(span.clone())), span }
    }
}

pub(super) enum Of {
    Compaction,
    Pin,
}

/// A part of the agent's trace, if it sent one.
pub(super) fn span(preview: &Preview, of: Of) -> Span {
    let (dialect, empty) = (preview.reading.dialect, tracing::field::Empty);
    let tenant = preview.owner().tenant.as_str();
    let span = match of {
        Of::Compaction => {
            tracing::info_span!("compaction", tenant, dialect, branch = empty, trace_id = empty)
        }
        Of::Pin => tracing::info_span!("pin", tenant, dialect, trace_id = empty),
    };
    telemetry::join_trace(
        &span,
        preview.watched.headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()),
    );
    span
}

impl Opened {
    pub fn start(preview: Arc<Preview>, Pending { closing, span }: Pending) -> Self {
        BOUNDARIES.count(preview.rule());
        let (sender, progress) =
            watch::channel(Progress { capsule: None, phase: Phase::Committing });
        let opened = Self { preview: preview.clone(), progress, span: span.clone() };
        let work = async move {
            let phase = match closing.await.ok().flatten() {
                Some(closing) => {
                    preview
                        .continuity()
                        .guard_async(Stage::Opened, commit(&preview, closing, &sender))
                        .await
                }
                None => None,
            };
            let phase = phase.map_or(Phase::Panicked, |result| {
                result.map_err(|outage| Stage::Opened.failed(&outage)).unwrap_or(Phase::Failed)
            });
            sender.send_modify(|progress| progress.phase = phase);
        };
        let continuity = opened.preview.continuity();
        continuity.tasks.spawn_on(&continuity.background, work.instrument(span));
        opened
    }

    /// The block of the boundary's newest revision, once its work is done or at the barrier. It
    /// will follow `summary`.
    pub async fn block(&mut self, summary: &str) -> Option<String> {
        let held = Held::from_now(self);
        self.has_capsule(held.barrier).await.then_some(())?;
        let refined = timeout_at(held.barrier, self.refined()).await;
        let budget = timeout_at(held.barrier, self.preview.budget()).await;
        let budget = budget.unwrap_or_else(|_| self.preview.usual_budget());
        drop(held);
        let expired = refined.is_err();
        BARRIERS.count(if expired { "expired" } else { "in_time" });
        let refined = refined
            .ok()
            .and_then(|result| result.map_err(|error| Stage::Release.failed(&error)).ok()?);
        let Progress { capsule, phase } = self.progress.borrow().clone();
        let capsule = refined.or(capsule).filter(|_| phase != Phase::Panicked)?;
        let (preview, summary) = (self.preview.clone(), summary.to_owned());
        let write = move || {
            let (owner, settings) = (preview.owner(), preview.continuity().settings.get());
            let view = capsule.view(budget, &preview.reading.window.kept_with(&summary));
            let block = match phase == Phase::AwaitsJob && expired {
                true => Some(view.block_even_if_empty(owner, &settings.keys)),
                false => view.block(owner, &settings.keys),
            };
            (block, capsule)
        };
        let (block, capsule) = &compute(write).await;
        self.span.in_scope(|| log_carried(capsule, "block"));
        sightings::opened(&self.preview, capsule, Some(block.as_ref().map_or(0, String::len)));
        BLOCKS.count(if block.is_some() { "written" } else { "empty" });
        block.clone()
    }

    /// Lets any replica find this boundary from its summary, should that come back with no block.
    pub fn link_text(&self, summary: &str) {
        let print = Print::of(summary).unwrap_or_default();
        let id = print.longest().map(pins::link_id);
        self.preview.continuity().tasks.spawn(self.clone().link(id, print));
    }

    /// The same for an opaque summary. The agent must not have it before the link is there.
    pub async fn link_opaque(&mut self, id: Digest) {
        let (sender, linked) = tokio::sync::oneshot::channel::<()>();
        let link = self.clone().link(Some(id), Print::default());
        self.preview.continuity().tasks.spawn(async move {
            link.await;
            drop(sender);
        });
        let held = Held::from_now(self);
        if self.has_capsule(held.barrier).await {
            let _ = timeout_at(held.barrier, linked).await;
            if let Some(capsule) = &self.progress.borrow().capsule {
                sightings::opened(&self.preview, capsule, None);
            }
        }
    }

    async fn link(mut self, id: Option<Digest>, print: Print) {
        let committed =
            self.progress.wait_for(|progress| progress.phase != Phase::Committing).await;
        let committed =
            committed.ok().and_then(|progress| Some((progress.capsule.clone()?, progress.phase)));
        let Some((capsule, phase)) = committed.filter(|(_, phase)| *phase != Phase::Panicked)
        else {
            return;
        };
        let (continuity, owner) = (self.preview.continuity().clone(), self.preview.owner().clone());
        let link_is_only_copy = print.longest().is_none();
        let (boundary, is_declared) = (capsule.boundary(), self.preview.binding.is_some());
        let link = Link { schema_version: Version, boundary, is_declared, print };
        let store = &continuity.store;
        let written = async {
            // The store may be back, and nothing may point at a boundary that it lacks.
            if phase == Phase::Failed {
                create_late(store, &owner, &capsule).await?;
            }
            tokio::try_join!(
                store.put(&owner, id.as_slice(), &link),
                notes::close(&self.preview, boundary)
            )
        };
        let Err(error) = written.await else { return };
        self.span.in_scope(|| Stage::Release.failed(&error));
        // Until the store has it, this is the only copy of what an opaque summary stands for.
        let unwritten = Arc::new((store.clone(), owner, capsule, link));
        continuity.retries.start(link_is_only_copy, move || {
            let unwritten = unwritten.clone();
            async move {
                let (store, owner, capsule, link) = &*unwritten;
                match create_late(store, owner, capsule).await {
                    Ok(()) => store.put(owner, id.as_slice(), link).await.is_ok(),
                    Err(error) => matches!(error, store::Error::Erased),
                }
            }
        });
    }

    /// Past `barrier`, it waits for the processor alone, and no longer for the store.
    async fn has_capsule(&mut self, barrier: Instant) -> bool {
        let last = barrier.max(Instant::now() + MIN_WAIT_FOR_CAPSULE);
        let is_known =
            |progress: &Progress| progress.capsule.is_some() || progress.phase == Phase::Panicked;
        if timeout_at(barrier, self.progress.wait_for(is_known)).await.is_err() {
            self.preview.overdue.cancel();
        }
        let in_time = timeout_at(last, self.progress.wait_for(is_known)).await.is_ok();
        if !in_time {
            UNINSPECTED.count("too_slow");
            tracing::warn!("could not read a compaction in time, so its summary gets no block");
        }
        in_time
    }

    async fn refined(&mut self) -> Result<Option<Capsule>, store::Error> {
        let ended = self
            .progress
            .wait_for(|progress| !matches!(progress.phase, Phase::Committing | Phase::Publishing))
            .await;
        let awaited = ended
            .ok()
            .filter(|progress| progress.phase == Phase::AwaitsJob)
            .and_then(|progress| Some(progress.capsule.as_ref()?.boundary()));
        let (Some(boundary), store) = (awaited, &self.preview.continuity().store) else {
            return Ok(None);
        };
        store.job_ends(boundary).await?;
        store.load(boundary).await
    }
}

async fn commit(
    preview: &Preview,
    closing: Closing,
    progress: &watch::Sender<Progress>,
) -> Result<Phase, Outage> {
    let offer = |capsule: &Capsule| {
        progress.send_modify(|progress| progress.capsule = Some(capsule.clone()))
    };
    offer(&closing.window.unchecked());
    Span::current().record(
        "branch",
        tracing::field::display(closing.window.capsule.boundary().branch_binding),
    );
    let Some(job) = closing.commit(preview, offer).await? else { return Ok(Phase::Done) };
    progress.send_modify(|progress| progress.phase = Phase::Publishing);
    preview.continuity().publish(&job).await?;
    Ok(Phase::AwaitsJob)
}

/// Stores a capsule that was released while the store was down.
async fn create_late(store: &Store, owner: &Owner, capsule: &Capsule) -> Result<(), store::Error> {
    let compacted = Event::compacted(capsule.boundary().fingerprint, capsule.parent());
    let event = Event { source: Some(capsule.source_high_watermark()), ..compacted };
    let mut capsule = capsule.clone();
    // Once it is a fork's own, nothing would look at its parent's tombstones again.
    if let Some(parent) = capsule.parent() {
        let from = store.branch(owner, parent.boundary.branch_binding).await?;
        if capsule.erasure() < from.erasure {
            return Err(store::Error::Erased);
        }
        capsule = from.forgotten.bury(&capsule);
    }
    store.create(owner, &capsule, None, &event).await.map(drop)
}

pub(super) fn log_carried(capsule: &Capsule, by: &str) {
    let contents = capsule.contents();
    let steps = contents.plan.as_ref().map_or(0, |plan| plan.live_steps().count());
    tracing::info!(
        revision = capsule.revision(),
        facts = contents.active().count(),
        steps,
        by,
        "carried over"
    );
}
