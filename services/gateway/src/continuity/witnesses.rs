//! Hashes of what ordinary turns have shown, by which a flattened history is told from a forgery.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use capsule::{Digest, Owner};
use store::Witness;

use super::{Preview, SECOND_LOOK, Stage, recent::Recent};

const MAX_REMEMBERED: usize = 65_536;

/// Each with the time at which it was last sent to the store, unless that failed.
pub(super) struct Witnesses(Recent<(Owner, Digest), Option<Instant>>);

impl Witnesses {
    pub fn new(retention: Duration) -> Self {
        Self(Recent::new(MAX_REMEMBERED, retention))
    }
}

/// Whether or not the provider accepts the turn: one that is refused as too long is compacted next.
pub(super) fn leave(preview: &Arc<Preview>) {
    let Witnesses(known) = &preview.continuity().witnesses;
    let mut new = preview.reading.window.witnesses();
    new.retain(|id| {
        let mut is_new = false;
        known.update((preview.owner().clone(), *id), |sent| {
            let recent = sent.flatten().filter(|sent| sent.elapsed() < known.renewal());
            is_new = recent.is_none();
            recent.or(Some(Instant::now()))
        });
        is_new
    });
    if new.is_empty() {
        return;
    }
    let (continuity, owner) = (preview.continuity().clone(), preview.owner().clone());
    preview.continuity().notes.spawn(&preview.continuity().tasks, async move {
        if let Err(error) = continuity.store.put(&owner, &new, &Witness::default()).await {
            Stage::Preview.failed(&error);
            for id in new {
                continuity.witnesses.0.update((owner.clone(), id), |_| None);
            }
        }
    });
}

/// Those of the request's doubts that this replica, or any other, has seen.
pub(super) async fn confirm(preview: &Preview) -> HashSet<Digest> {
    let (continuity, owner, window) =
        (preview.continuity(), preview.owner(), &preview.reading.window);
    let doubts = window.doubts();
    if doubts.is_empty() {
        return HashSet::new();
    }
    let is_known = |id: &&Digest| continuity.witnesses.0.get(&(owner.clone(), **id)).is_some();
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
    if let Err(error) = tokio::time::timeout(preview.patience(), lookup)
        .await
        .unwrap_or(Err(store::Error::TimedOut))
    {
        Stage::Preview.failed(&error);
    }
    seen
}
