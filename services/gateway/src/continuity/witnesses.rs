//! Hashes of what ordinary turns have shown, by which a flattened history is told from a forgery.

use std::{collections::HashSet, sync::Arc, time::Duration};

use capsule::{Digest, Owner};
use store::Witness;

use super::{
    Preview, SECOND_LOOK, Stage,
    checkpoints::{Checkpoints, Ticket},
};

const MAX_REMEMBERED: usize = 65_536;
const MAX_WINDOWS: usize = 16_384;

pub(super) struct Witnesses {
    known: Checkpoints<(Owner, Digest), ()>,
    /// By the prints of whole windows, so that a turn with nothing new hashes nothing.
    windows: Checkpoints<(Owner, u64), ()>,
}

impl Witnesses {
    pub fn new(retention: Duration) -> Self {
        Self {
            known: Checkpoints::new(MAX_REMEMBERED, retention),
            windows: Checkpoints::new(MAX_WINDOWS, retention),
        }
    }
}

/// Whether or not the provider accepts the turn: one that is refused as too long is compacted next.
pub(super) fn leave(preview: &Arc<Preview>) {
    let (continuity, owner, window) =
        (preview.continuity(), preview.owner(), &preview.reading.window);
    let Witnesses { known, windows } = &continuity.witnesses;
    let whole =
        window.leaves_witnesses().then(|| windows.begin((owner.clone(), window.print()), ()));
    let Some(whole) = whole.flatten() else { return };
    // One that another write has in hand goes again, since that write may fail.
    let mut ids = window.witnesses();
    ids.retain(|id| known.saved(&(owner.clone(), *id)).is_none());
    if ids.is_empty() {
        return whole.saved();
    }
    let tickets: Vec<_> = ids.iter().map(|id| known.force((owner.clone(), *id), ())).collect();
    let (store, owner) = (continuity.store.clone(), owner.clone());
    continuity.writes.start(async move {
        match store.put(&owner, &ids, &Witness::default()).await {
            Ok(_) => {
                tickets.into_iter().for_each(Ticket::saved);
                whole.saved();
            }
            Err(error) => Stage::Preview.failed(&error),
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
    let is_known = |id: &&Digest| continuity.witnesses.known.knows(&(owner.clone(), **id));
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
