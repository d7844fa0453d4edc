//! What one session has been told since its last compaction, and so what it is told next.

use std::collections::BTreeMap;

use capsule::{Allowance, Hasher, Hex};
use serde::{Deserialize, Serialize};

use crate::{
    Match,
    text::{Detail, Due, compose},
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
        if self.rules.len() > MAX_RULES {
            self.rules.clear();
        }
        let due = |found: &Match<'_>| {
            let (id, version) = hashes(found);
            match self.rules.get(&id) {
                None => Some(Due::New),
                Some(told) if told.version != version => Some(Due::Changed),
                Some(told) if self.events.saturating_sub(told.at) <= refresh.into() => None,
                Some(_) => Some(Due::Reminder),
            }
        };
        let due: Vec<_> = ranked.iter().filter_map(|found| Some((*found, due(found)?))).collect();
        let (text, shown) = compose(&due, room)?;
        for ((found, _), shown) in due.iter().zip(shown) {
            if matches!(shown, Detail::Full | Detail::Reminder) {
                let (id, version) = hashes(found);
                self.rules.insert(id, Telling { version, at: self.events });
            }
        }
        Some(text)
    }
}

fn hashes(Match { rule, .. }: &Match<'_>) -> (Hex<8>, Hex<8>) {
    let named = Hasher::new("carryover/rule/1").part(&rule.name);
    let text = named.clone().part(&rule.body).part(rule.description.as_deref().unwrap_or_default());
    let whole = rule
        .globs
        .iter()
        .fold(text, |hasher, glob| hasher.part([u8::from(glob.excludes)]).part(&glob.pattern));
    (named.finish(), whole.finish())
}
