//! This replica's copies of the compactions that it saw. With one, it can pin the next window although
//! the store has failed, whether that was before the compaction or after it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use capsule::{Capsule, Digest, Owner};
use moka::{Expiry, policy::EvictionPolicy, sync::Cache};
use store::Link;

const MAX_BYTES: u64 = 32 * 1024 * 1024;
/// What a fact takes of memory, besides its text.
const FACT_BYTES: usize = 256;

/// By the id of the compaction's link.
pub(super) type Copies = Cache<(Owner, Digest), Arc<SeenCompaction>>;

pub(in crate::continuity) struct SeenCompaction {
    pub link: Link,
    pub capsule: Capsule,
    pub is_stored: bool,
}

pub(super) fn new(retention: Duration) -> Copies {
    let bytes = |_: &_, seen: &Arc<SeenCompaction>| {
        let facts = seen.capsule.contents().facts().map(|fact| FACT_BYTES + fact.text.len());
        (4 * FACT_BYTES + facts.sum::<usize>()) as u32
    };
    let copies = Cache::builder().max_capacity(MAX_BYTES).weigher(bytes);
    copies.expire_after(Life { retention }).eviction_policy(EvictionPolicy::lru()).build()
}

/// A copy of what the store has is only for an outage that begins before the window's first turn.
struct Life {
    retention: Duration,
}

impl<K> Expiry<K, Arc<SeenCompaction>> for Life {
    fn expire_after_create(
        &self,
        _: &K,
        seen: &Arc<SeenCompaction>,
        _: Instant,
    ) -> Option<Duration> {
        Some(if seen.is_stored { window::renewal(self.retention) } else { self.retention })
    }
}
