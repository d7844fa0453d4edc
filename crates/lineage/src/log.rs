//! The log: numbered, bounded, and enough by itself to rebuild each revision that it has.

use capsule::{Boundary, Capsule, CapsuleRef, Contents, Corrupt, Fingerprint, Patch, Version};
use chrono::{DateTime, Utc};
use contracts::CallId;
use serde::{Deserialize, Serialize};

use crate::{Cause, Edge, Entry, Event, Link};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    schema_version: Version<1>,
    /// These two also count what has left the log.
    pub compactions: u32,
    pub jobs: u32,
    /// Of the newest jobs. They outlast their entries, since the ledger has their cost.
    pub calls: Vec<CallId>,
    entries: Vec<Entry>,
}

impl Log {
    /// Past either, the oldest entries go. The bytes are those of all but the oldest, which holds
    /// a whole capsule.
    pub const MAX_ENTRIES: usize = 64;
    const MAX_BYTES: usize = 512 * 1024;
    const MAX_CALLS: usize = 500;
    const MAX_TURNS: usize = 2000;

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entry(&self, seq: u32) -> Option<&Entry> {
        self.entries.get(seq.checked_sub(self.entries.first()?.seq)? as usize)
    }

    /// The newest revision of the boundary that the branch reached last. A late result for an
    /// earlier boundary is written after it, and does not take its place.
    pub fn current(&self) -> Option<&Entry> {
        let moved =
            self.entries.iter().rfind(|entry| !matches!(entry.cause, Cause::Extracted { .. }));
        self.newest_at(moved.or(self.entries.last())?.patch.name.boundary)
    }

    pub fn newest_at(&self, boundary: Boundary) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.patch.name.boundary == boundary)
    }

    pub fn named(&self, name: CapsuleRef) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.patch.name == name)
    }

    /// The number of the compaction that `entry` is, or belongs to. It is 0 before the first.
    pub fn compaction_of(&self, entry: &Entry) -> u32 {
        let is_own = |other: &&Entry| {
            other.cause.is_compaction() && other.cause.call_id() == entry.cause.call_id()
        };
        let job = self
            .entries
            .iter()
            .filter(|_| matches!(entry.cause, Cause::Extracted { .. }))
            .find(is_own);
        let later = self.entries.iter().filter(|later| later.seq > job.unwrap_or(entry).seq);
        self.compactions
            .saturating_sub(later.filter(|later| later.cause.is_compaction()).count() as u32)
    }

    /// What the branch's first window builds on, if it was handed anything.
    pub fn handed(&self) -> Option<Capsule> {
        let entry = self.entries.iter().find(|entry| entry.cause == Cause::HandedOff)?;
        self.capsule(self.newest_at(entry.patch.name.boundary)?.seq)?.ok()
    }

    pub fn has_compaction(&self, wanted: Fingerprint) -> bool {
        self.entries.iter().any(
            |entry| matches!(entry.cause, Cause::Compacted { fingerprint, .. } if fingerprint == wanted),
        )
    }

    pub fn append(&mut self, capsule: &Capsule, event: &Event, at: DateTime<Utc>) {
        self.compactions += u32::from(event.cause.is_compaction());
        if let Cause::Compacted { call_id: Some(call_id), .. } = event.cause {
            self.jobs += 1;
            self.calls.push(call_id);
            self.calls.drain(..self.calls.len().saturating_sub(Self::MAX_CALLS));
        }
        let newest = self.entries.last().map_or(0, |newest| newest.seq);
        self.entries.push(Entry {
            seq: if event.cause == Cause::Started { 0 } else { newest + 1 },
            at,
            cause: event.cause,
            edges: self.edges(capsule, event),
            turns: event.turns.clone().filter(|turns| turns.len() <= Self::MAX_TURNS),
            patch: Patch::between(&self.contents(newest), capsule),
        });
        self.trim();
    }

    fn edges(&self, capsule: &Capsule, event: &Event) -> Vec<Edge> {
        let link = |name: &CapsuleRef| Link {
            capsule: *name,
            revision: self.named(*name).map(|entry| entry.seq),
        };
        let links: Vec<_> = event.parents.iter().map(link).collect();
        let made_from = |link: &Link| match link.capsule.boundary.branch_binding
            == capsule.boundary().branch_binding
        {
            true => Edge::Refines(*link),
            false => Edge::Reuses(*link),
        };
        let newest = self.entries.last().map(|newest| newest.seq);
        let parallel = newest.filter(|_| links.iter().all(|link| link.revision != newest));
        let job = event.cause.call_id().filter(|_| event.cause.is_compaction());
        let summarizes = event.source.map(|source_revision| Edge::Summarizes { source_revision });
        (summarizes.into_iter().chain(links.iter().map(made_from)))
            .chain(job.map(|call_id| Edge::DependsOn { call_id }))
            .chain(parallel.map(|revision| Edge::HappensBefore { revision }))
            .collect()
    }

    /// The oldest entry that stays becomes a patch on nothing. One that no longer confirms stays as
    /// it is, so that a replay goes on reporting it.
    fn trim(&mut self) {
        let bytes = |entry: &Entry| serde_json::to_vec(entry).map_or(0, |json| json.len());
        let sizes: Vec<_> = self.entries.iter().map(bytes).collect();
        let fits = |kept: &[usize]| {
            kept.len() <= Self::MAX_ENTRIES && kept[1..].iter().sum::<usize>() <= Self::MAX_BYTES
        };
        let gone = (0..sizes.len()).find(|gone| fits(&sizes[*gone..])).unwrap_or(0);
        if gone > 0 {
            if let Some(Ok(oldest)) = self.capsule(self.entries[gone].seq) {
                self.entries[gone].patch = Patch::between(&Contents::default(), &oldest);
            }
            self.entries.drain(..gone);
        }
    }

    /// Gives each revision the contents that `change` makes of it, and says whether any differ. A log
    /// that does not confirm stays as it is.
    pub fn rewrite(&mut self, change: impl Fn(&Capsule) -> Option<Capsule>) -> bool {
        let (mut patches, mut earlier, mut is_changed) = (Vec::new(), Contents::default(), false);
        for (_, capsule) in self.replay() {
            let Ok(capsule) = capsule else { return false };
            let capsule = change(&capsule).inspect(|_| is_changed = true).unwrap_or(capsule);
            patches.push(Patch::between(&earlier, &capsule));
            earlier = capsule.contents().clone();
        }
        self.entries.iter_mut().zip(patches).for_each(|(entry, patch)| entry.patch = patch);
        is_changed
    }

    /// Unconfirmed.
    pub fn contents(&self, seq: u32) -> Contents {
        let mut contents = Contents::default();
        for entry in self.entries.iter().take_while(|entry| entry.seq <= seq) {
            entry.patch.apply(&mut contents);
        }
        contents
    }

    /// `None` if the log does not have that revision.
    pub fn capsule(&self, seq: u32) -> Option<Result<Capsule, Corrupt>> {
        Some(self.entry(seq)?.patch.confirm(self.contents(seq)))
    }

    /// Every revision, oldest first, each confirmed against its digest.
    pub fn replay(&self) -> impl Iterator<Item = (&Entry, Result<Capsule, Corrupt>)> {
        self.entries.iter().scan(Contents::default(), |contents, entry| {
            entry.patch.apply(contents);
            Some((entry, entry.patch.confirm(contents.clone())))
        })
    }
}
