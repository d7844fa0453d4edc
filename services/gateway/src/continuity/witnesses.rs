//! Hashes of what ordinary turns have shown, by which a flattened history is told from a forgery.

use std::{
    collections::HashSet,
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use capsule::{Digest, Owner};
use store::Witness;

use super::{Continuity, Preview, SECOND_LOOK, Stage, recent::Recent};

const MAX_REMEMBERED: usize = 65_536;
const MAX_WINDOWS: usize = 16_384;

/// Each with the time at which it was last sent to the store, unless that failed.
pub(super) struct Witnesses {
    known: Recent<(Owner, Digest), Option<Instant>>,
    /// The same for the prints of whole windows, so that a turn with nothing new hashes nothing.
    windows: Recent<(Owner, u64, u64), Option<Instant>>,
    /// A part of a window's key, since any window may rely on a write that has failed.
    failures: AtomicU64,
}

impl Witnesses {
    pub fn new(retention: Duration) -> Self {
        Self {
            known: Recent::new(MAX_REMEMBERED, retention),
            windows: Recent::new(MAX_WINDOWS, retention),
            failures: AtomicU64::new(0),
        }
    }
}

/// Witnesses that count as sent. Dropped with any left, it makes them due again.
struct Unsent {
    continuity: Arc<Continuity>,
    owner: Owner,
    ids: Vec<Digest>,
}

impl Drop for Unsent {
    fn drop(&mut self) {
        let Witnesses { known, failures, .. } = &self.continuity.witnesses;
        for id in &self.ids {
            known.update((self.owner.clone(), *id), |_| None);
        }
        failures.fetch_add(u64::from(!self.ids.is_empty()), Relaxed);
    }
}

/// Whether or not the provider accepts the turn: one that is refused as too long is compacted next.
pub(super) fn leave(preview: &Arc<Preview>) {
    let (continuity, owner, window) =
        (preview.continuity(), preview.owner(), &preview.reading.window);
    let Witnesses { known, windows, failures } = &continuity.witnesses;
    if !window.leaves_witnesses()
        || !is_due(windows, (owner.clone(), window.print(), failures.load(Relaxed)))
    {
        return;
    }
    let mut ids = window.witnesses();
    ids.retain(|id| is_due(known, (owner.clone(), *id)));
    if ids.is_empty() {
        return;
    }
    let unsent = Unsent { continuity: continuity.clone(), owner: owner.clone(), ids };
    continuity.writes.start(unsent.send());
}

impl Unsent {
    async fn send(mut self) {
        match self.continuity.store.put(&self.owner, &self.ids, &Witness::default()).await {
            Ok(()) => self.ids.clear(),
            Err(error) => Stage::Preview.failed(&error),
        }
    }
}

/// Whether it must go to the store, in which case it is taken to have gone now.
fn is_due<K: Hash + Eq>(sent: &Recent<K, Option<Instant>>, key: K) -> bool {
    let mut is_due = false;
    sent.update(key, |at| {
        let recent = at.flatten().filter(|at| at.elapsed() < sent.renewal());
        is_due = recent.is_none();
        recent.or_else(|| Some(Instant::now()))
    });
    is_due
}

/// Those of the request's doubts that this replica, or any other, has seen.
pub(super) async fn confirm(preview: &Preview) -> HashSet<Digest> {
    let (continuity, owner, window) =
        (preview.continuity(), preview.owner(), &preview.reading.window);
    let doubts = window.doubts();
    if doubts.is_empty() {
        return HashSet::new();
    }
    let is_known = |id: &&Digest| continuity.witnesses.known.get(&(owner.clone(), **id)).is_some();
    let mut seen: HashSet<_> = doubts.iter().filter(is_known).copied().collect();
    let lookup = async {
        for pause in [Duration::ZERO, SECOND_LOOK] {
            if window.confirm(0, &seen).is_settled {
                break;
            }
            tokio::time::sleep(pause).await;
            let open: Vec<_> = doubts.iter().filter(|id| !seen.contains(id)).copied().collect();
            let stored = continuity.store.get::<Witness>(owner, &open).await?;
            seen.extend(open.into_iter().zip(stored).filter_map(|(id, stored)| stored.map(|_| id)));
        }
        Ok(())
    };
    if let Err(error) = preview.patiently(lookup).await.unwrap_or(Err(store::Error::TimedOut)) {
        Stage::Preview.failed(&error);
    }
    seen
}
