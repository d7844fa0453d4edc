//! What one replica remembers: bounded in number, and gone once it has been unused for too long.

use std::{
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use hashlink::LruCache;

/// How long a replica relies on its memory before it writes to the store again. That puts off the
/// store's expiry, and restores what the store has lost.
const MAX_RENEWAL: Duration = Duration::from_mins(10);

pub(super) struct Recent<K, V> {
    entries: Mutex<LruCache<K, (Instant, V)>>,
    retention: Duration,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub fn new(most: usize, retention: Duration) -> Self {
        Self { entries: Mutex::new(LruCache::new(most)), retention }
    }

    pub fn renewal(&self) -> Duration {
        MAX_RENEWAL.min(self.retention / 4)
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let mut entries = self.unexpired();
        let (used, value) = entries.get_mut(key)?;
        *used = Instant::now();
        Some(value.clone())
    }

    /// Keeps and returns what `change` makes of the value that was there.
    pub fn update(&self, key: K, change: impl FnOnce(Option<V>) -> V) -> V {
        let mut entries = self.unexpired();
        let value = change(entries.remove(&key).map(|(_, value)| value));
        entries.insert(key, (Instant::now(), value.clone()));
        value
    }

    /// Looking is no use of an entry, here and in [`Self::select`].
    pub fn any(&self, is_it: impl Fn(&V) -> bool) -> bool {
        self.unexpired().iter().rev().any(|(_, (_, value))| is_it(value))
    }

    pub fn select<T>(&self, pick: impl Fn(&V) -> Option<T>) -> Vec<(K, T)>
    where
        K: Clone,
    {
        self.unexpired()
            .iter()
            .filter_map(|(key, (_, value))| Some((key.clone(), pick(value)?)))
            .collect()
    }

    pub fn expire(&self) {
        drop(self.unexpired());
    }

    fn unexpired(&self) -> MutexGuard<'_, LruCache<K, (Instant, V)>> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        while entries.iter().next().is_some_and(|(_, (used, _))| used.elapsed() > self.retention) {
            entries.remove_lru();
        }
        entries
    }
}
