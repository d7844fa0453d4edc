//! What this replica knows of a window's pin, and how an answer of the store's changes that.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use capsule::Boundary;
use store::Pin;

/// A window's pin, as this replica has it.
pub(in crate::continuity) struct Chosen {
    pub pin: Arc<Pin>,
    /// This replica has yet to see that the pin's job is published.
    pub(super) owes_job: AtomicBool,
    pub(super) read_at: Instant,
}

impl Chosen {
    pub fn owes_job(&self) -> bool {
        self.owes_job.load(Ordering::Relaxed)
    }
}

#[derive(Clone)]
pub(super) enum Known {
    Pin(Arc<Chosen>),
    /// The window did not start with a compaction.
    Nothing,
    Failed,
    /// The store kept a request waiting in vain, so no other waits for it.
    Hung,
}

impl Known {
    pub fn pin(pin: impl Into<Arc<Pin>>) -> Self {
        let pin: Arc<Pin> = pin.into();
        let owes_job = pin.job.is_some().into();
        Self::Pin(Arc::new(Chosen { pin, owes_job, read_at: Instant::now() }))
    }

    /// A first lookup that its request gave up on must not change what that request then sent.
    pub fn after_lookup(before: Option<Self>, found: Self, is_renewal: bool) -> Self {
        match (before, found) {
            (Some(before @ Self::Pin(_)), _) if !is_renewal => before,
            (_, found @ Self::Pin(_)) => found,
            (Some(before @ (Self::Pin(_) | Self::Nothing)), _) => before,
            (_, found) => found,
        }
    }

    /// `seen` are the compactions before the window that this replica saw, and `by_itself` gives their
    /// pin. A stored pin without them was chosen in an outage, from something older.
    pub fn after_wait(
        known: Option<Self>,
        in_time: bool,
        seen: &[Boundary],
        by_itself: impl FnOnce() -> Pin,
    ) -> Self {
        let has = |pin: &Pin, seen| pin.base.iter().any(|capsule| capsule.boundary() == seen);
        match known {
            Some(Self::Pin(it)) if seen.iter().all(|seen| has(&it.pin, *seen)) => Self::Pin(it),
            _ if !seen.is_empty() => Self::pin(by_itself()),
            Some(Self::Nothing) => Self::Nothing,
            known if in_time => known.unwrap_or(Self::Failed),
            _ => Self::Hung,
        }
    }
}

#[cfg(test)]
mod tests {
    use capsule::{Capsule, Owner};

    use super::*;

    /// A pin is told by its block. The one named "lost" has no base, and "older" another than the rest.
    fn pin(name: &str) -> Pin {
        let branch = Owner::local().bind(&[(name == "older").to_string()]);
        let base = Vec::from_iter((name != "lost").then(|| Capsule::seed(branch, None)));
        Pin { block: Some(name.into()), base, ..Pin::default() }
    }

    fn known(name: &str) -> Option<Known> {
        Some(match name {
            "unknown" => return None,
            "nothing" => Known::Nothing,
            "failed" => Known::Failed,
            "hung" => Known::Hung,
            name => Known::pin(pin(name)),
        })
    }

    fn name(known: &Known) -> &str {
        match known {
            Known::Pin(chosen) => chosen.pin.block.as_deref().unwrap(),
            Known::Nothing => "nothing",
            Known::Failed => "failed",
            Known::Hung => "hung",
        }
    }

    #[test]
    fn a_pin_that_was_sent_changes_only_by_a_renewal() {
        for row @ (before, found, is_renewal, expected) in [
            ("unknown", "stored", false, "stored"),
            ("hung", "stored", false, "stored"),
            ("own", "stored", false, "own"),
            ("own", "stored", true, "stored"),
            ("own", "failed", true, "own"),
            ("nothing", "failed", false, "nothing"),
            ("hung", "failed", false, "failed"),
        ] {
            let after = Known::after_lookup(known(before), known(found).unwrap(), is_renewal);
            assert_eq!(name(&after), expected, "{row:?}");
        }
    }

    #[test]
    fn a_replica_that_saw_the_compaction_pins_what_the_store_cannot() {
        for row @ (before, in_time, saw_it, expected) in [
            ("stored", true, true, "stored"),
            ("older", true, true, "own"),
            ("older", true, false, "older"),
            ("lost", true, true, "own"),
            ("failed", true, true, "own"),
            ("unknown", false, true, "own"),
            ("lost", true, false, "lost"),
            ("nothing", false, false, "nothing"),
            ("failed", true, false, "failed"),
            ("failed", false, false, "hung"),
            ("unknown", false, false, "hung"),
        ] {
            let seen = Vec::from_iter(saw_it.then(|| pin("own").base[0].boundary()));
            let after = Known::after_wait(known(before), in_time, &seen, || pin("own"));
            assert_eq!(name(&after), expected, "{row:?}");
        }
    }
}
