//! Hearsay is text that reads as the human's, in a place where a tool's output or another model
//! could have put it. It counts only if an ordinary turn showed the same text, where its place left
//! no doubt. Each such turn leaves the ids of the messages that were seen in it.
//!
//! A tool that prints a session's log repeats things that the human really said. So an id is for
//! the first, second or later time that the words were said, and for that window of that session
//! alone.

use std::collections::{HashMap, HashSet};

use capsule::{Digest, Event, Hasher};
use contracts::{SaidHash, Speaker};

use super::{Said, Shown};

/// The most things said in one request that leave an id, newest first.
const MAX_SEEN: usize = 8192;
/// The most readings of hearsay that are looked up.
const MAX_DOUBTS: usize = 32_768;

/// What is left of a window once its hearsay has been judged.
pub struct Confirmed {
    pub events: Vec<Event>,
    /// Seeming messages of the human's that were left out.
    pub left_out: usize,
    /// No more ids would change it.
    pub is_settled: bool,
}

impl Shown {
    /// Stands for all that was said after the first `skip` things, apart from hearsay.
    pub fn hashes(&self, skip: usize) -> Vec<SaidHash> {
        self.said.iter().skip(skip).filter(|said| !said.is_hearsay).map(Said::hash).collect()
    }

    /// The ids by which this turn vouches for a later compaction. Where the provider holds the start
    /// of the window, `earlier` stands for that, and `scope` is the first request's.
    pub fn seen_ids(&self, mut earlier: Vec<SaidHash>, scope: Option<Digest>) -> Vec<Digest> {
        if !self.vouches {
            return Vec::new();
        }
        earlier.extend(self.hashes(0));
        let matters = |(index, SaidHash(speaker, _)): &(usize, &SaidHash)| {
            *speaker != Speaker::Assistant
                || earlier.get(index + 1).is_some_and(|next| next.0 == Speaker::Human)
        };
        let said = earlier.iter().enumerate().filter(matters).map(|(_, said)| *said);
        let mut ids = ids_of(said, scope.or(self.scope()));
        ids.split_off(ids.len().saturating_sub(2 * MAX_SEEN))
    }

    /// The ids that could confirm its hearsay.
    pub fn doubts(&self) -> Vec<Digest> {
        let hearsay = self.said.iter().filter(|said| said.is_hearsay).take(MAX_DOUBTS);
        let mut hearsay = hearsay.map(Said::hash).peekable();
        if hearsay.peek().is_some() { ids_of(hearsay, self.scope()) } else { Vec::new() }
    }

    /// Names the window: by its summary, or else by its session, or else by its first words.
    pub fn scope(&self) -> Option<Digest> {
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
    pub fn confirm(&self, skip: usize, seen: &HashSet<Digest>) -> Confirmed {
        // An agent may compact twice with no turn between, and no turn then shows this window.
        let scope = self.scope().filter(|scope| seen.contains(scope));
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
                    let nth = times.entry(said.hash().1).or_insert(0);
                    if !seen.contains(&seen_id(said.hash(), *nth, scope)) {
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

/// Each for any window and for this one, and last the id of the window itself.
fn ids_of(said: impl Iterator<Item = SaidHash>, scope: Option<Digest>) -> Vec<Digest> {
    let (mut times, mut ids) = (HashMap::new(), Vec::new());
    for said in said {
        let nth = *times.entry(said.1).and_modify(|times| *times += 1).or_insert(0);
        ids.push(seen_id(said, nth, None));
        ids.extend(scope.map(|scope| seen_id(said, nth, Some(scope))));
    }
    ids.extend(scope);
    ids
}

fn seen_id(SaidHash(_, hash): SaidHash, nth: u32, scope: Option<Digest>) -> Digest {
    let hasher = Hasher::new("carryover/witness/1").part(hash.0.0).part(nth.to_be_bytes());
    Digest(scope.iter().fold(hasher, |hasher, scope| hasher.part(scope.0.0)).finish())
}

pub fn said_hash(event: &Event) -> SaidHash {
    let hasher = Hasher::new("carryover/event/1");
    let (speaker, hasher) = match event {
        Event::Human(text) => (Speaker::Human, hasher.part("human").words(text)),
        Event::Assistant(text) => (Speaker::Assistant, hasher.part("assistant").words(text)),
        Event::Answer { question, answer } => {
            (Speaker::ToolResult, hasher.part("answer").words(question).words(answer))
        }
        Event::Plan(plan) => (
            Speaker::ToolCall,
            hasher.part("plan").part(serde_json::to_vec(plan).unwrap_or_default()),
        ),
    };
    SaidHash(speaker, Digest(hasher.finish()))
}
