//! A branch's revisions, rebuilt from its log.

use capsule::Version;
use contracts::Page;
use lineage::{Entry, diff, lines};

use crate::{
    desk::Opened,
    fault::Fault,
    views::{AtRevision, Between, Bundle, Diff, Replay, Replayed, Revision, RevisionInFull},
};

impl Opened {
    /// The newest first.
    pub fn timeline(&self) -> Result<Page<Revision>, Fault> {
        let revisions = self.branch.log.entries().iter().rev().map(|entry| self.revision(entry));
        Ok(Page { data: revisions.collect::<Result<_, _>>()?, next_cursor: None })
    }

    fn revision(&self, entry: &Entry) -> Result<Revision, Fault> {
        let log = &self.branch.log;
        let compared_with = entry.parents().find(|parent| log.entry(*parent).is_some());
        let before = compared_with.map(|parent| log.contents(parent)).unwrap_or_default();
        Ok(Revision {
            revision: entry.seq,
            is_current: entry.seq == self.current,
            at: entry.at,
            cause: entry.cause,
            compaction: log.compaction_of(entry),
            edges: entry.edges.clone(),
            digest: entry.patch.digest,
            compared_with,
            changes: diff(&before, self.capsule(entry.seq)?.contents()),
        })
    }

    pub fn in_full(&self, AtRevision { revision }: AtRevision) -> Result<RevisionInFull, Fault> {
        let revision = revision.unwrap_or(self.current);
        let (entry, capsule) = (self.revision(self.entry(revision)?)?, self.capsule(revision)?);
        Ok(RevisionInFull {
            branch: self.card.binding,
            entry,
            lines: lines(capsule.contents()),
            capsule,
        })
    }

    pub fn diff(&self, Between { from, to }: Between) -> Result<Diff, Fault> {
        let to = to.unwrap_or(self.current);
        let changes = diff(self.capsule(from)?.contents(), self.capsule(to)?.contents());
        Ok(Diff { branch: self.card.binding, from, to, changes })
    }

    pub fn replay(&self) -> Replay {
        let replayed = |(entry, capsule): (&Entry, Result<_, _>)| Replayed {
            revision: entry.seq,
            cause: entry.cause,
            edges: entry.edges.clone(),
            digest: entry.patch.digest,
            confirmed: capsule.is_ok(),
        };
        let data: Vec<_> = self.branch.log.replay().map(replayed).collect();
        Replay { branch: self.card.binding, confirmed: data.iter().all(|one| one.confirmed), data }
    }

    /// Even an old revision leaves without what has been forgotten since.
    pub fn export(&self, AtRevision { revision }: AtRevision) -> Result<Bundle, Fault> {
        let forgotten = &self.branch.forgotten;
        Ok(Bundle {
            schema_version: Version,
            owner: self.card.owner.clone(),
            capsule: forgotten.bury(&self.capsule(revision.unwrap_or(self.current))?),
            forgotten: forgotten.ids().collect(),
        })
    }
}
