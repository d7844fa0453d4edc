//! What one session has been told since its last compaction, and so what it is told next.

use std::collections::BTreeMap;

use capsule::{Allowance, Hasher, Hex};
use serde::{Deserialize, Serialize};

use crate::{
    Match, Rule,
    text::{Detail, Due, compose, size_alone},
};

/// Past this many, it starts afresh, and each rule is sent once more.
const MAX_RULES: usize = 4096;

/// It holds hashes and counts, and no text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentRules {
    /// The session's tool events, which are its only clock.
    events: u64,
    /// By the hash of each one's name.
    rules: BTreeMap<Hex<8>, Telling>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Telling {
    /// The hash of the rule as it was sent in full.
    version: Hex<8>,
    /// The event at which it was last sent or recalled.
    at: u64,
}

impl SentRules {
    pub fn compacted(&mut self) {
        self.rules.clear();
    }

    pub fn count(&mut self, tool_events: u64) {
        self.events += tool_events;
    }

    /// The text for the event that was just counted. What is in it, but for an index line, is
    /// recorded. A rule is left unsaid for `refresh` events after that.
    pub fn tell(&mut self, ranked: &[Match<'_>], room: Allowance, refresh: u32) -> Option<String> {
        Some(self.tell_of(ranked.iter().map(|found| found.rule), [room; 2], refresh.into())?.0)
    }

    /// The same for `rules` that are for every session, of which it never reminds. It also says whether
    /// any had no room. `whole` is the most that any call has.
    pub fn open_with(
        &mut self,
        rules: &[&Rule],
        [room, whole]: [Allowance; 2],
    ) -> Option<(String, bool)> {
        self.tell_of(rules.iter().copied(), [room, whole], u64::MAX)
    }

    fn tell_of<'a>(
        &mut self,
        rules: impl Iterator<Item = &'a Rule>,
        [room, whole]: [Allowance; 2],
        refresh: u64,
    ) -> Option<(String, bool)> {
        if self.rules.len() > MAX_RULES {
            self.rules.clear();
        }
        let due = |rule: &Rule| {
            let (id, version) = hashes(rule);
            match self.rules.get(&id) {
                None => Some(Due::New),
                Some(told) if told.version != version => Some(Due::Changed),
                Some(told) if self.events.saturating_sub(told.at) <= refresh => None,
                Some(_) => Some(Due::Reminder),
            }
        };
        let due: Vec<_> = rules.filter_map(|rule| Some((rule, due(rule)?))).collect();
        let (text, shown) = compose(&due, room)?;
        let is_told = |shown: &Detail| matches!(shown, Detail::Full | Detail::Reminder);
        for ((rule, _), shown) in due.iter().zip(&shown) {
            // A rule for every session that no call has room for is not named again at every prompt.
            let is_too_large =
                rule.is_for_every_session() && size_alone(rule, whole) > whole.capacity();
            if is_told(shown) || is_too_large && *shown == Detail::Index {
                let (id, version) = hashes(rule);
                self.rules.insert(id, Telling { version, at: self.events });
            }
        }
        Some((text, !shown.iter().all(is_told)))
    }
}

fn hashes(rule: &Rule) -> (Hex<8>, Hex<8>) {
    let named = Hasher::new("carryover/rule/1").part(&rule.name);
    let text = named.clone().part(&rule.body).part(rule.description.as_deref().unwrap_or_default());
    let whole = rule
        .globs
        .iter()
        .fold(text, |hasher, glob| hasher.part([u8::from(glob.excludes)]).part(&glob.pattern));
    (named.finish(), whole.finish())
}
