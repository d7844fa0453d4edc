//! Keeps what saves work, up to a total size and for a limited time.

use std::{
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use hashlink::LinkedHashMap;

/// What an entry weighs besides its own bytes.
const ENTRY_BYTES: usize = 128;

pub struct Shelf<K, V> {
    stock: Mutex<Stock<K, V>>,
    max_bytes: usize,
    max_age: Duration,
}

struct Stock<K, V> {
    /// Oldest first.
    entries: LinkedHashMap<K, Entry<V>>,
    bytes: usize,
}

struct Entry<V> {
    value: V,
    bytes: usize,
    put_at: Instant,
}

impl<K: Hash + Eq, V> Shelf<K, V> {
    pub fn new(max_bytes: usize, max_age: Duration) -> Self {
        let stock = Mutex::new(Stock { entries: LinkedHashMap::new(), bytes: 0 });
        Self { stock, max_bytes, max_age }
    }

    /// The oldest entries make room for it. One that would take half of the shelf is not kept.
    pub fn put(&self, key: K, value: V, bytes: usize) {
        let entry = Entry { value, bytes: bytes + ENTRY_BYTES, put_at: Instant::now() };
        if entry.bytes > self.max_bytes / 2 {
            return;
        }
        let (mut stock, now) = (self.stock(), entry.put_at);
        stock.bytes += entry.bytes;
        stock.bytes -= stock.entries.insert(key, entry).map_or(0, |old| old.bytes);
        self.trim(&mut stock, now);
    }

    /// Drops what is too old, which otherwise goes only when something is put.
    pub fn expire(&self) {
        self.trim(&mut self.stock(), Instant::now());
    }

    fn trim(&self, stock: &mut Stock<K, V>, now: Instant) {
        while let Some((_, oldest)) = stock.entries.front()
            && (stock.bytes > self.max_bytes || now - oldest.put_at > self.max_age)
        {
            stock.bytes -= oldest.bytes;
            stock.entries.pop_front();
        }
    }

    pub fn take(&self, key: &K) -> Option<V> {
        let mut stock = self.stock();
        let entry = stock.entries.remove(key)?;
        stock.bytes -= entry.bytes;
        Some(entry.value)
    }

    /// The first of `keys` that is here.
    pub(crate) fn first_of(&self, mut keys: impl Iterator<Item = K>) -> Option<(K, V)>
    where
        V: Clone,
    {
        let stock = self.stock();
        keys.find_map(|key| stock.entries.get(&key).map(|entry| (key, entry.value.clone())))
    }

    fn stock(&self) -> MutexGuard<'_, Stock<K, V>> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_make_room_and_what_is_too_large_displaces_nothing() {
        let shelf = Shelf::new(3 * (1000 + ENTRY_BYTES), Duration::MAX);
        for (key, bytes) in [(1, 1000), (2, 1000), (3, 1000), (1, 1000), (4, 1000), (5, 2000)] {
            shelf.put(key, (), bytes);
        }
        assert_eq!((1..=5).filter(|key| shelf.take(key).is_some()).collect::<Vec<_>>(), [1, 3, 4]);
    }

    #[test]
    fn what_is_too_old_goes_without_anything_new() {
        let shelf = Shelf::new(10_000, Duration::from_millis(1));
        shelf.put(1, (), 0);
        std::thread::sleep(Duration::from_millis(2));
        shelf.expire();
        assert_eq!(shelf.take(&1), None);
    }
}
