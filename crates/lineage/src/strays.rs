//! The edits that a base has missed. An edit goes to the branch's current revision, but the agent
//! may hold another: it has rewound, or thrown a summary away, or has not compacted yet.

use std::collections::{BTreeSet, HashSet};

use capsule::{Capsule, CapsuleRef, Contents, Fact, FactId, Origin, Plan, Redactor, Told};

use crate::{Cause, Edge, Entry, Link, Log};

/// What was added by hand to revisions that a base does not descend from.
#[derive(Debug, Default)]
pub struct Strays {
    facts: Vec<Fact>,
    plan: Option<Plan>,
    pub revisions: Vec<CapsuleRef>,
}

impl Strays {
    /// `base` with them, under the same name.
    pub fn added_to(&self, base: &Capsule) -> Capsule {
        let told: Vec<_> = self
            .facts
            .iter()
            .map(|fact| Told::again(fact, &Redactor::default()).said_after(fact.said_after))
            .collect();
        base.told(&told, self.plan.clone())
    }
}

fn standing(contents: &Contents) -> HashSet<FactId> {
    contents.active().map(|fact| fact.id).collect()
}

impl Log {
    pub fn strays(&self, base: &[Capsule]) -> Strays {
        let missed = self.missed_by(base);
        let mut strays = Strays::default();
        for entry in self.entries().iter().filter(|entry| entry.cause.adds_by_hand()) {
            let is_missed = missed(entry);
            if !is_missed && strays.revisions.is_empty() {
                continue;
            }
            let before = entry
                .parents()
                .find(|seq| self.entry(*seq).is_some())
                .map(|seq| self.contents(seq));
            let (after, stood) = (self.contents(entry.seq), before.as_ref().map(standing));
            if let (Cause::Restored { .. }, Some(stood)) = (entry.cause, &stood) {
                let stands = standing(&after);
                strays.facts.retain(|fact| stands.contains(&fact.id) || !stood.contains(&fact.id));
            }
            if !is_missed {
                continue;
            }
            // The oldest entry stands for the edits that have left the log too.
            let is_added = |origin, id| {
                stood.as_ref().map_or(origin == Origin::Remembered, |stood| !stood.contains(&id))
            };
            // A later revision of its boundary may have undone it.
            let last =
                self.contents(self.newest_at(entry.patch.name.boundary).unwrap_or(entry).seq);
            let stands = standing(&last);
            let added = after.active().filter(|fact| {
                is_added(fact.evidence.origin, fact.id) && stands.contains(&fact.id)
            });
            strays.facts.extend(added.cloned());
            let is_told = |plan: &Plan| plan.evidence.origin == Origin::Remembered;
            if before.map_or(after.plan.as_ref().is_some_and(is_told), |before| {
                before.plan != after.plan
            }) {
                strays.plan = last.plan;
            }
            strays.revisions.push(entry.patch.name);
        }
        strays
    }

    /// Whether an entry is no ancestor of `base`. A capsule that was made while the store was down
    /// is not in the log, and is taken to have seen all but the newest edits.
    fn missed_by(&self, base: &[Capsule]) -> impl Fn(&Entry) -> bool + use<> {
        let mut seen: BTreeSet<_> =
            base.iter().filter_map(|base| self.named(base.name())).map(|entry| entry.seq).collect();
        let is_own = |entry: &Entry| {
            let binding = entry.patch.name.boundary.branch_binding;
            base.iter().any(|base| base.boundary().branch_binding == binding)
        };
        let is_last_known =
            |entry: &&Entry| seen.is_empty() && is_own(entry) && entry.cause.is_compaction();
        let mut after = self.entries().iter().rfind(is_last_known).map_or(0, |entry| entry.seq);
        for entry in self.entries().iter().rev() {
            if seen.contains(&entry.seq) {
                seen.extend(entry.parents());
                let is_lost =
                    |edge: &Edge| matches!(edge, Edge::Refines(Link { revision: None, .. }));
                after = after.max(if entry.edges.iter().any(is_lost) { entry.seq } else { 0 });
            }
        }
        move |entry| !seen.contains(&entry.seq) && entry.seq > after
    }
}
