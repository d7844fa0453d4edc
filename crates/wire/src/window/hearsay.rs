//! Hearsay is text that reads as the human's, in a place where a tool's output or another model
//! could have put it. It counts only if an ordinary turn showed the same, where its place left no
//! doubt. Such a sighting is kept as a hash, its witness.
//!
//! A tool that prints a session's log repeats things that the human really said. So a witness is
//! for the first, second or later time that the words were said, and for that window of that
//! session alone.

use std::collections::{HashMap, HashSet};

use capsule::{Digest, Event, Hasher};

use super::{Said, Window};

/// The most things said in one request that leave a witness, newest first.
const MAX_WITNESSES: usize = 8192;
/// The most readings of hearsay that are looked up.
const MAX_DOUBTS: usize = 32_768;

/// What is left of a window once its hearsay has been judged.
pub struct Confirmed {
    pub events: Vec<Event>,
    /// Seeming messages of the human's that were left out.
    pub left_out: usize,
    /// No more witnesses would change it.
    pub is_settled: bool,
}

impl Window {
    /// The witnesses that this turn gives to a later compaction.
    pub fn witnesses(&self) -> Vec<Digest> {
        if !self.leaves_witnesses {
            return Vec::new();
        }
        let matters = |(index, said): &(usize, &Said)| {
            let is_replied_to = self.said.get(index + 1).is_some_and(Said::is_human);
            !said.is_hearsay && (is_replied_to || !matches!(said.event(), Event::Assistant(_)))
        };
        let mut witnesses =
            self.of_each(self.said.iter().enumerate().filter(matters).map(|(_, said)| said));
        witnesses.split_off(witnesses.len().saturating_sub(2 * MAX_WITNESSES))
    }

    /// The witnesses that could confirm its hearsay.
    pub fn doubts(&self) -> Vec<Digest> {
        let mut hearsay =
            self.said.iter().filter(|said| said.is_hearsay).take(MAX_DOUBTS).peekable();
        if hearsay.peek().is_some() { self.of_each(hearsay) } else { Vec::new() }
    }

    /// Each for any window and for this one, and last the witness of the window itself.
    fn of_each<'a>(&self, said: impl Iterator<Item = &'a Said>) -> Vec<Digest> {
        let (mut times, mut witnesses) = (HashMap::new(), Vec::new());
        for said in said {
            let nth = *times.entry(said.digest()).and_modify(|times| *times += 1).or_insert(0);
            witnesses.push(witness(said, nth, None));
            witnesses.extend(self.scope().map(|scope| witness(said, nth, Some(scope))));
        }
        witnesses.extend(self.scope());
        witnesses
    }

    /// Names the window: by its summary, or else by its session, or else by its first words.
    fn scope(&self) -> Option<Digest> {
        if let Some(summary) = self.summaries.first() {
            return Some(summary.id);
        }
        // Nothing stands before the first message that could forge it. Only its first line is sure
        // to be the same in each reading.
        let first_line = |said: &Said| match said.event() {
            Event::Human(text) => text.lines().next().map(str::to_owned),
            _ => None,
        };
        let opening = || {
            Some(Hasher::new("carryover/opening/1").words(&self.said.iter().find_map(first_line)?))
        };
        self.session.or_else(|| Some(Digest(opening()?.finish())))
    }

    /// What happened after the first `skip` things said.
    pub fn confirm(&self, skip: usize, witnessed: &HashSet<Digest>) -> Confirmed {
        // An agent may compact twice with no turn between, and no turn then shows this window.
        let scope = self.scope().filter(|scope| witnessed.contains(scope));
        let mut confirmed =
            Confirmed { events: Vec::new(), left_out: 0, is_settled: scope == self.scope() };
        let (mut times, mut covered) = (HashMap::new(), 0);
        let said = self.said.get(skip..).unwrap_or_default();
        // A piece of a flattened history has a reading for each place where it may end.
        for readings in
            said.chunk_by(|one, next| self.is_flattened && one.span.start == next.span.start)
        {
            let (before, is_inside) =
                (confirmed.events.len(), self.is_flattened && readings[0].span.start < covered);
            for said in readings.iter().filter(|_| !is_inside) {
                if said.is_hearsay {
                    let nth = times.entry(said.digest()).or_insert(0);
                    if !witnessed.contains(&witness(said, *nth, scope)) {
                        continue;
                    }
                    *nth += 1;
                }
                confirmed.events.push(said.event().clone());
                covered = said.span.end;
                if said.is_human() {
                    break;
                }
            }
            if confirmed.events.len() == before && !is_inside {
                confirmed.is_settled = false;
                confirmed.left_out += usize::from(readings[0].is_human());
            }
        }
        confirmed
    }
}

fn witness(said: &Said, nth: u32, scope: Option<Digest>) -> Digest {
    let hasher = Hasher::new("carryover/witness/1").part(said.digest().0.0).part(nth.to_be_bytes());
    Digest(scope.iter().fold(hasher, |hasher, scope| hasher.part(scope.0.0)).finish())
}
