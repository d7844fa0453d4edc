//! The one place that decides whether a replica writes what it has seen between boundaries.
//!
//! State is written only when its fingerprint has changed, and the remembered fingerprint advances
//! only once the write has succeeded. A write that fails, panics or never starts leaves it due.

use std::{
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use super::recent::Recent;

pub(super) struct Checkpoints<K, F>(Arc<Recent<K, State<F>>>);

#[derive(Clone, Copy, PartialEq)]
enum State<F> {
    Due,
    Writing(F),
    Saved(F, Instant),
}

/// A write that is under way.
pub(super) struct Ticket<K: Hash + Eq + Clone, F: Copy + PartialEq> {
    states: Arc<Recent<K, State<F>>>,
    key: K,
    fingerprint: F,
    is_saved: bool,
}

impl<K: Hash + Eq + Clone, F: Copy + PartialEq> Checkpoints<K, F> {
    pub fn new(most: usize, retention: Duration) -> Self {
        Self(Arc::new(Recent::new(most, retention)))
    }

    /// Whether a write has ever been tried under `key`.
    pub fn knows(&self, key: &K) -> bool {
        self.0.get(key).is_some()
    }

    /// The fingerprint that the store has, and its age, unless it is time to write it again.
    pub fn saved(&self, key: &K) -> Option<(F, Duration)> {
        self.fresh(self.0.get(key)?)
    }

    /// `None` if `fingerprint` is saved or on its way, or if `will_do` says that the saved one is
    /// near enough at its age.
    pub fn begin_unless(
        &self,
        key: K,
        fingerprint: F,
        will_do: impl FnOnce(F, Duration) -> bool,
    ) -> Option<Ticket<K, F>> {
        let stands = self.0.get(&key).is_some_and(|state| {
            state == State::Writing(fingerprint)
                || self
                    .fresh(state)
                    .is_some_and(|(saved, age)| saved == fingerprint || will_do(saved, age))
        });
        (!stands).then(|| self.force(key, fingerprint))
    }

    pub fn begin(&self, key: K, fingerprint: F) -> Option<Ticket<K, F>> {
        self.begin_unless(key, fingerprint, |_, _| false)
    }

    /// Whatever was saved no longer counts, since a write that seems to fail may still have landed.
    pub fn force(&self, key: K, fingerprint: F) -> Ticket<K, F> {
        self.0.update(key.clone(), |_| State::Writing(fingerprint));
        Ticket { states: self.0.clone(), key, fingerprint, is_saved: false }
    }

    fn fresh(&self, state: State<F>) -> Option<(F, Duration)> {
        let State::Saved(fingerprint, at) = state else { return None };
        Some((fingerprint, at.elapsed())).filter(|(_, age)| *age < self.0.renewal())
    }
}

impl<K: Hash + Eq + Clone, F: Copy + PartialEq> Ticket<K, F> {
    pub fn saved(mut self) {
        self.is_saved = true;
    }
}

impl<K: Hash + Eq + Clone, F: Copy + PartialEq> Drop for Ticket<K, F> {
    fn drop(&mut self) {
        self.states.update(self.key.clone(), |state| match state {
            Some(State::Writing(own)) if own == self.fingerprint && self.is_saved => {
                State::Saved(own, Instant::now())
            }
            // Of two writes that overlap, nothing says which landed last.
            Some(State::Saved(newer, _)) if newer != self.fingerprint => State::Due,
            Some(State::Writing(own)) if own == self.fingerprint => State::Due,
            state => state.unwrap_or(State::Due),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_advances_only_when_its_write_has_succeeded() {
        let checkpoints = Checkpoints::new(8, Duration::from_hours(1));
        let saved = || checkpoints.saved(&"key").map(|(fingerprint, _)| fingerprint);
        let failing = checkpoints.begin("key", 1).unwrap();
        assert!(checkpoints.begin("key", 1).is_none() && saved().is_none());
        drop(failing);
        checkpoints.begin("key", 1).unwrap().saved();
        assert!(checkpoints.begin("key", 1).is_none() && saved() == Some(1));

        drop(checkpoints.begin("key", 2).unwrap());
        assert!(checkpoints.begin("key", 1).is_some(), "the write of 2 may have landed");
        let (slow, quick) =
            (checkpoints.begin("key", 3).unwrap(), checkpoints.begin("key", 4).unwrap());
        quick.saved();
        slow.saved();
        assert_eq!(saved(), None);
    }

    #[test]
    fn what_has_not_changed_is_written_again_before_the_store_lets_it_expire() {
        let checkpoints = Checkpoints::new(8, Duration::from_millis(200));
        checkpoints.begin("key", 1).unwrap().saved();
        std::thread::sleep(Duration::from_millis(60));
        assert!(checkpoints.begin("key", 1).is_some());
    }
}
