//! The open window, wherever it was learned.

use capsule::{Capsule, Event, Redactor, Source};

/// A branch's window as far as it has come.
#[derive(Debug, Clone)]
pub struct OpenWindow {
    /// The capsules that it builds on, oldest first, as its blocks or its pin tell them.
    pub base: Vec<Capsule>,
    /// What was said since.
    pub source: Source,
    /// The user has typed something that no model has read, so a job may be worth its cost.
    pub(crate) has_news: bool,
    /// Its summary has a block that we did not sign, and that names nothing in the store.
    pub(crate) has_bad_block: bool,
    /// The number of the last erasure whose text is known to be out of the source.
    pub(crate) erased_up_to: u32,
    /// What the user typed may be kept once it closes.
    pub(crate) is_recalled: bool,
}

impl OpenWindow {
    /// Of what the store has kept, and so without anything that was erased.
    pub fn new(base: Vec<Capsule>, source: Source) -> Self {
        let has_news = source.messages().next().is_some();
        Self {
            base,
            source,
            has_news,
            has_bad_block: false,
            erased_up_to: u32::MAX,
            is_recalled: true,
        }
    }

    pub(crate) fn of_events(base: Vec<Capsule>, events: Vec<Event>, redactor: &Redactor) -> Self {
        let source = Source::new(windows_in(&base), events, redactor);
        Self::new(base, source)
    }
}

/// How many windows these capsules have taken in.
pub(crate) fn windows_in(base: &[Capsule]) -> u32 {
    base.iter().map(Capsule::source_high_watermark).sum()
}
