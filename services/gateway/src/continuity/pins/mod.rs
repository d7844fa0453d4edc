//! Pins: the block of a window whose summary has none, put back into each of its requests.
//!
//! The store decides once for every replica, and each replica then remembers. So only a replica's
//! first request of a window waits, and never for long.

mod choose;
mod erasures;

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use capsule::{BranchBinding, Digest, Hasher, Owner};
use store::Pin;
use tracing::Instrument;
use wire::{Mark, SeamKind};

use super::{
    Outage, Preview, Stage,
    opened::{self, Of},
    recent::Recent,
};
use crate::metrics::PINS;

const MAX_REMEMBERED: usize = 16_384;
/// How long a request waits for the store, where the barrier is shorter.
const WAIT_FOR_STORE: Duration = Duration::from_millis(500);
/// The same where nothing says that the request is at a boundary, or the store has just failed.
const GLANCE: Duration = Duration::from_millis(200);

pub(super) struct Pins {
    known: Recent<(Owner, Digest), Known>,
}

/// A window's pin, as this replica has it.
pub(super) struct Chosen {
    pub pin: Pin,
    /// This replica has yet to see that the pin's job is published.
    owes_job: AtomicBool,
    read_at: Instant,
}

#[derive(Clone)]
enum Known {
    Pin(Arc<Chosen>),
    /// The window did not start with a compaction.
    Nothing,
    Failed,
    /// The store kept a request waiting in vain, so no other waits for it.
    Hung,
}

impl Known {
    fn carried(&self) -> Option<Arc<Chosen>> {
        let Self::Pin(chosen) = self else { return None };
        chosen.pin.base.iter().any(|capsule| !capsule.contents().is_empty()).then(|| chosen.clone())
    }
}

pub(super) enum Found {
    Pin(Arc<Chosen>),
    Nothing,
    /// The store did not say in time.
    Unknown,
}

impl Found {
    pub fn chosen(&self) -> Option<Arc<Chosen>> {
        if let Self::Pin(chosen) = self { Some(chosen.clone()) } else { None }
    }
}

impl Pins {
    pub fn new(retention: Duration) -> Self {
        Self { known: Recent::new(MAX_REMEMBERED, retention) }
    }

    pub fn expire(&self) {
        self.known.expire();
    }
}

/// A window, and the key of its pin.
#[derive(Clone, Copy)]
struct Slot {
    window: Digest,
    kind: SeamKind,
    id: Digest,
}

impl Slot {
    /// An opaque summary is unique, so it is the same window in any branch that holds it.
    fn of(preview: &Preview) -> Option<Self> {
        let outline = &preview.reading.outline;
        let (window, kind) = (outline.window?, outline.seam.as_ref()?.kind);
        Some(Self {
            window,
            kind,
            id: pin_id(preview.binding.filter(|_| kind != SeamKind::Opaque), window),
        })
    }
}

fn pin_id(branch: Option<BranchBinding>, window: Digest) -> Digest {
    let branch = branch.map_or([0; 16], |branch| branch.0.0);
    Digest(Hasher::new("carryover/pin/1").part(branch).part(window.0.0).finish())
}

pub(super) fn link_id(line: Mark) -> Digest {
    Digest(Hasher::new("carryover/link/1").part(line.0.0).finish())
}

pub(super) async fn find(preview: &Arc<Preview>) -> Found {
    let Some(slot) = Slot::of(preview) else { return Found::Nothing };
    let (pins, outline) = (&preview.continuity().pins, &preview.reading.outline);
    let key = (preview.owner().clone(), slot.id);
    let is_unmarked = slot.kind == SeamKind::Unmarked;
    let (longest, held) = match pins.known.get(&key) {
        Some(Known::Nothing) => return Found::Nothing,
        Some(Known::Pin(chosen)) if choose::lacks_place(&chosen.pin, outline) => {
            (WAIT_FOR_STORE, Some(chosen))
        }
        Some(Known::Pin(chosen)) => {
            if chosen.read_at.elapsed() > pins.known.renewal() {
                pins.known.update(key, |_| Known::Pin(Chosen::new(chosen.pin.clone())));
                look_up(preview, slot, Some(chosen.clone()), Weak::new());
            }
            return Found::Pin(chosen);
        }
        Some(Known::Failed) => (GLANCE, None),
        Some(Known::Hung) => (Duration::ZERO, None),
        None if is_unmarked => {
            let earlier =
                preview.binding.and_then(|binding| preview.continuity().notes.shape(binding));
            let is_new = !outline.has_reply() && preview.reading.window.humans_after(0) <= 1;
            if is_new
                || (is_withheld(preview) && outline.thinks)
                || earlier.as_ref().is_some_and(|earlier| outline.grew_from(earlier))
            {
                pins.known.update(key, |_| Known::Nothing);
                return Found::Nothing;
            }
            let shrank = earlier.is_some_and(|earlier| outline.shrank_from(&earlier).is_some());
            (if shrank { patience(preview) } else { GLANCE }, None)
        }
        None => (patience(preview), None),
    };
    let waiting = Arc::new(());
    let lookup = look_up(preview, slot, held, Arc::downgrade(&waiting));
    let in_time = tokio::time::timeout(longest, lookup).await.is_ok();
    drop(waiting);
    preview.waited_for_pin();
    let settled = |known| match known {
        Some(known @ (Known::Pin(_) | Known::Nothing)) => known,
        known if in_time => known.unwrap_or(Known::Failed),
        _ => Known::Hung,
    };
    match pins.known.update(key, settled) {
        Known::Pin(chosen) => Found::Pin(chosen),
        Known::Nothing => Found::Nothing,
        Known::Failed | Known::Hung => {
            PINS.count("unavailable");
            if !is_unmarked {
                let span = opened::span(preview, Of::Pin);
                tracing::info!(parent: &span, "a request goes without its pin, since the store did not answer");
            }
            Found::Unknown
        }
    }
}

/// What a compaction builds on. Where the request went without, the store is asked again while the
/// provider thinks, since a base that is missed now is lost to every later window.
pub(super) async fn base(
    preview: &Arc<Preview>,
    chosen: Option<Arc<Chosen>>,
) -> Option<Arc<Chosen>> {
    let is_missing = |slot: &Slot| {
        let known = preview.continuity().pins.known.get(&(preview.owner().clone(), slot.id));
        !matches!(known, Some(Known::Nothing))
            && chosen.as_ref().is_none_or(|chosen| chosen.pin.base.is_empty())
    };
    let Some(slot) = Slot::of(preview).filter(is_missing) else { return chosen };
    let again = async {
        match choose::settle(preview, slot, None, Weak::new()).await? {
            Some(pin) if pin.base.is_empty() => {
                Ok(choose::choose(preview, slot).await?.map(|(pin, _)| pin))
            }
            pin => Ok::<_, Outage>(pin),
        }
    };
    let found = preview.patiently(again).await?;
    found.map_err(|outage| Stage::Preview.failed(&outage)).ok()?.map(Chosen::new)
}

/// Goes on if the request stops waiting for it, so that the next one finds the answer.
fn look_up(
    preview: &Arc<Preview>,
    slot: Slot,
    held: Option<Arc<Chosen>>,
    request: Weak<()>,
) -> tokio::task::JoinHandle<()> {
    let (span, preview) = (opened::span(preview, Of::Pin), preview.clone());
    let work = async move {
        let continuity = preview.continuity();
        let settled = choose::settle(&preview, slot, held.as_ref().map(|held| &held.pin), request);
        let known = match continuity.guard_async(Stage::Preview, settled).await {
            Some(Ok(pin)) => pin.map_or(Known::Nothing, |pin| Known::Pin(Chosen::new(pin))),
            Some(Err(outage)) => {
                Stage::Preview.failed(&outage);
                // A window that is known to need a pin is worth another short wait.
                if slot.kind == SeamKind::Unmarked { Known::Hung } else { Known::Failed }
            }
            None => return,
        };
        continuity.pins.known.update((preview.owner().clone(), slot.id), |before| {
            match (before, known) {
                (_, known @ Known::Pin(_)) => known,
                (Some(before @ (Known::Pin(_) | Known::Nothing)), _) => before,
                (_, known) => known,
            }
        });
    };
    tokio::spawn(work.instrument(span))
}

/// How long a replica's first request of a window waits for its pin.
fn patience(preview: &Preview) -> Duration {
    preview.policy().barrier.max(WAIT_FOR_STORE)
}

fn is_withheld(preview: &Preview) -> bool {
    preview.reading.outline.binds_prefix
        && !preview.continuity().settings.get().config.continuity.pin_with_thinking
}

impl Chosen {
    fn new(pin: Pin) -> Arc<Self> {
        Arc::new(Self {
            owes_job: AtomicBool::new(pin.job.is_some()),
            pin,
            read_at: Instant::now(),
        })
    }

    pub fn owes_job(&self) -> bool {
        self.owes_job.load(Ordering::Relaxed)
    }

    /// Call it once the provider has accepted. The job's key is the same on every replica.
    pub fn publish_job(self: Arc<Self>, preview: &Preview) {
        let continuity = preview.continuity().clone();
        preview.continuity().tasks.spawn(async move {
            let publish = async {
                if let Some(job) = &self.pin.job
                    && continuity.store.awaits_job(job.boundary).await?
                {
                    continuity.publish(job).await?;
                }
                self.owes_job.store(false, Ordering::Relaxed);
                Ok::<_, Outage>(())
            };
            if let Some(Err(outage)) = continuity.guard_async(Stage::Opened, publish).await {
                Stage::Opened.failed(&outage);
            }
        });
    }
}
