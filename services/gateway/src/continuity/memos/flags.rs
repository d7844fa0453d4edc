//! This replica's copy of the store's flags, which say whose memos a person has changed.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::RwLock;
use store::{Error, Flag, Store};

/// The last raised. An edit that is older than all of these waits for its branch's next compaction.
const MAX_FLAGS: usize = 16_384;

#[derive(Default)]
pub(super) struct Flags {
    raised: RwLock<HashMap<Flag, i64>>,
    erasures: AtomicU64,
}

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.raised.read().is_empty()
    }

    /// It changes each time that the flag is raised.
    pub fn raised(&self, flag: Flag) -> Option<i64> {
        self.raised.read().get(&flag).copied()
    }

    /// It changes when anything is erased.
    pub fn erasures(&self) -> u64 {
        self.erasures.load(Relaxed)
    }

    pub async fn keep_looking(&self, store: &Store, is_on: impl Fn() -> bool) {
        let mut count = 0;
        loop {
            if is_on() {
                count = self.look(store, count).await.unwrap_or(count);
            }
            tokio::time::sleep(Flag::LOOK_EVERY).await;
        }
    }

    /// Returns how many flags have ever been raised.
    async fn look(&self, store: &Store, known: u64) -> Result<u64, Error> {
        let (count, erasures) = tokio::try_join!(store.flags_raised(), store.erasures())?;
        self.erasures.store(erasures, Relaxed);
        if count != known {
            let raised = store.flags(MAX_FLAGS).await?.into_iter().collect();
            *self.raised.write() = raised;
        }
        Ok(count)
    }
}
