//! Follows the declared edges back to where a fact came in.

use capsule::{Contents, Evidence, FactId, Origin};

use crate::{Cause, Edge, Entry, Log};

/// Where a fact or a step came in.
#[derive(Debug)]
pub struct Provenance<'a> {
    /// The oldest ancestor in the log that has it.
    pub entry: &'a Entry,
    /// Whether that one made it, and did not get it from a revision that the log lacks.
    pub is_origin: bool,
    /// Which of its window's messages it stands in, from 1.
    pub turn: Option<u32>,
    /// The newest revision that moved it under another heading, or else `entry`.
    pub placed_by: &'a Entry,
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
        let kind = |entry: &Entry| {
            self.contents(entry.seq).facts().find(|it| it.id == id).map(|it| it.kind)
        };
        let (placed, mut placed_by) = (kind(entry), None);
        while let Some(parent) = self.ancestry(entry).find(has_it) {
            placed_by = placed_by.or_else(|| (kind(parent) != placed).then_some(entry));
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
        let turn = said_here.filter(|_| !by_hand && !entry.cause.adds_by_hand()).and_then(
            |(at, (_, turns))| {
                Some(turns?.partition_point(|first| *first <= at.ordinal).max(1) as u32)
            },
        );
        let was_given = by_hand && entry.cause.adds_by_hand() && entry.cause != Cause::HandedOff;
        let is_origin = !lacks_parent || said_here.is_some() || was_given;
        Some(Provenance { entry, is_origin, turn, placed_by: placed_by.unwrap_or(entry) })
    }

    /// What it was made from, and what it restored.
    fn ancestry<'a>(&'a self, entry: &Entry) -> impl Iterator<Item = &'a Entry> {
        let restored = match entry.cause {
            Cause::Restored { revision } => Some(revision),
            Cause::Unforgotten { revision } => revision,
            _ => None,
        };
        let earlier: Vec<_> =
            entry.parents().chain(restored).filter(|seq| *seq < entry.seq).collect();
        earlier.into_iter().filter_map(|seq| self.entry(seq))
    }
}
