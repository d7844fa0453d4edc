//! Follows the declared edges: back to where a fact came in, and to the edits that a base missed.

use std::collections::BTreeSet;

use capsule::{Capsule, CapsuleRef, Contents, Evidence, Fact, FactId, Origin, Plan};

use crate::{Cause, Edge, Entry, Link, Log};

/// Where a fact or a step came in.
#[derive(Debug)]
pub struct Provenance<'a> {
    /// The oldest ancestor in the log that has it.
    pub entry: &'a Entry,
    /// Whether that one made it, and did not get it from a revision that the log lacks.
    pub is_origin: bool,
    /// Which of its window's messages it stands in, from 1.
    pub turn: Option<u32>,
}

/// What was added by hand to revisions that a base does not descend from.
#[derive(Debug, Default)]
pub struct Strays {
    pub facts: Vec<Fact>,
    pub plan: Option<Plan>,
    pub revisions: Vec<CapsuleRef>,
}

fn evidence(contents: &Contents, id: FactId) -> Option<Option<Evidence>> {
    let fact = contents.facts().find(|fact| fact.id == id).map(|fact| Some(fact.evidence));
    fact.or_else(|| contents.steps().any(|step| step.id == id).then_some(None))
}

fn is_by_hand(evidence: Option<Evidence>) -> bool {
    evidence.is_some_and(|evidence| evidence.origin == Origin::Remembered)
}

impl Log {
    /// `None` if revision `seq` does not have it.
    pub fn provenance(&self, seq: u32, id: FactId) -> Option<Provenance<'_>> {
        let (mut entry, found) = (self.entry(seq)?, evidence(&self.contents(seq), id)?);
        // What was given by hand gets a new place when a compaction picks it up as a stray.
        let by_hand = is_by_hand(found);
        let has_it = |parent: &&Entry| {
            evidence(&self.contents(parent.seq), id)
                .is_some_and(|its| its == found || by_hand && is_by_hand(its))
        };
        while let Some(parent) = self.ancestry(entry).find(has_it) {
            entry = parent;
        }
        let lacks_parent = entry.edges.iter().any(|edge| match edge {
            Edge::Refines(link) => link.revision.and_then(|seq| self.entry(seq)).is_none(),
            edge => matches!(edge, Edge::Reuses(_)),
        });
        let boundary = entry.patch.name.boundary;
        let window = self.entries().iter().find_map(|opened| {
            let source = opened.edges.iter().find_map(|edge| match edge {
                Edge::Summarizes { source_revision } => Some(*source_revision),
                _ => None,
            });
            (opened.patch.name.boundary == boundary).then_some((source?, opened.turns.as_ref()))
        });
        let position = found.map(|evidence| evidence.position);
        let said_here = position.zip(window).filter(|(at, (source, _))| at.window == *source);
        let turn = said_here.filter(|_| !by_hand).and_then(|(at, (_, turns))| {
            Some(turns?.partition_point(|first| *first <= at.ordinal).max(1) as u32)
        });
        let is_origin =
            !lacks_parent || said_here.is_some() || by_hand && entry.cause.adds_by_hand();
        Some(Provenance { entry, is_origin, turn })
    }

    /// What it was made from, and what it restored.
    fn ancestry<'a>(&'a self, entry: &Entry) -> impl Iterator<Item = &'a Entry> {
        let restored = match entry.cause {
            Cause::Restored { revision } => Some(revision),
            _ => None,
        };
        let earlier: Vec<_> =
            entry.parents().chain(restored).filter(|seq| *seq < entry.seq).collect();
        earlier.into_iter().filter_map(|seq| self.entry(seq))
    }

    /// An edit goes to the branch's current revision, but the agent may hold another: it has
    /// rewound, or thrown a summary away, or has not compacted yet.
    pub fn strays(&self, base: &[Capsule]) -> Strays {
        let mut seen: BTreeSet<_> =
            base.iter().filter_map(|base| self.named(base.name())).map(|entry| entry.seq).collect();
        // A capsule that was made while the store was down is not in the log. It is taken to have
        // seen all but the newest edits.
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
        let is_stray = |entry: &&Entry| {
            entry.cause.adds_by_hand() && !seen.contains(&entry.seq) && entry.seq > after
        };
        let mut strays = Strays::default();
        for entry in self.entries().iter().filter(is_stray) {
            let Some(before) = entry.parents().find(|seq| self.entry(*seq).is_some()) else {
                continue;
            };
            // A later edit of its boundary may have undone it.
            let last = self.newest_at(entry.patch.name.boundary).unwrap_or(entry);
            let [before, after, last] = [before, entry.seq, last.seq].map(|seq| self.contents(seq));
            let stands_in = |contents: &Contents, fact: &Fact| {
                contents.active().any(|other| other.id == fact.id)
            };
            let added =
                after.active().filter(|fact| !stands_in(&before, fact) && stands_in(&last, fact));
            strays.facts.extend(added.cloned());
            if after.plan != before.plan {
                strays.plan = last.plan;
            }
            strays.revisions.push(entry.patch.name);
        }
        strays
    }
}
