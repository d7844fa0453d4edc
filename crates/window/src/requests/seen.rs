//! The ids of the messages that ordinary turns have shown. By these, a compaction that flattens its
//! history is told from a tool's forgery.

use std::{collections::HashSet, time::Duration};

use capsule::{Digest, Owner};
use store::{Error, Record, SeenMessage, Store};

use super::Inspected;
use crate::{Checkpoints, SECOND_LOOK, Stage, Ticket};

const MAX_REMEMBERED: usize = 65_536;

pub(super) struct SeenMessages {
    store: Store,
    known: Checkpoints<(Owner, Digest), ()>,
}

impl SeenMessages {
    pub fn new(store: Store, retention: Duration) -> Self {
        Self { store, known: Checkpoints::new(MAX_REMEMBERED, retention) }
    }

    /// This replica knows `ids` at once. The write that it returns, if any is new, tells the others.
    pub fn add(
        &self,
        owner: &Owner,
        mut ids: Vec<Digest>,
    ) -> Option<impl Future<Output = Result<(), Error>> + use<>> {
        // An id that another write has in hand goes again, since that write may fail.
        ids.retain(|id| self.known.saved(&(owner.clone(), *id)).is_none());
        let tickets: Vec<_> =
            ids.iter().map(|id| self.known.force((owner.clone(), *id), ())).collect();
        let (store, owner) = (self.store.clone(), owner.clone());
        (!ids.is_empty()).then_some(async move {
            let keys: Vec<_> = ids.into_iter().map(|id| SeenMessage::key(&owner, id)).collect();
            store.put(&keys, &SeenMessage::default()).await?;
            tickets.into_iter().for_each(Ticket::saved);
            Ok(())
        })
    }

    /// Those of the request's doubts that this replica, or any other, has seen.
    pub async fn confirm(&self, request: &Inspected) -> HashSet<Digest> {
        let (owner, shown) = (&request.owner, &request.reading.shown);
        let doubts = shown.doubts();
        if doubts.is_empty() {
            return HashSet::new();
        }
        let is_known = |id: &&Digest| self.known.knows(&(owner.clone(), **id));
        let mut seen: HashSet<_> = doubts.iter().filter(is_known).copied().collect();
        let lookup = async {
            for pause in [Duration::ZERO, SECOND_LOOK] {
                if shown.confirm(0, &seen).is_settled {
                    break;
                }
                tokio::time::sleep(pause).await;
                let open: Vec<_> = doubts.iter().filter(|id| !seen.contains(id)).copied().collect();
                let keys: Vec<_> = open.iter().map(|id| SeenMessage::key(owner, *id)).collect();
                let stored = self.store.use_each(&keys).await?;
                seen.extend(
                    open.into_iter().zip(stored).filter_map(|(id, stored)| stored.map(|_| id)),
                );
            }
            Ok(())
        };
        Stage::Read.ok(request.patiently(lookup).await);
        seen
    }
}
