//! A branch's revisions, rebuilt from its log.

use capsule::Version;
use contracts::Page;
use lineage::{Entry, diff, lines};
use store::Card;
use window::Previewer;

use crate::{
    desk::{Desk, Opened},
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
}

impl Desk {
    /// With no revision named, it has what the branch would carry now. Even an old revision leaves without
    /// what has been forgotten since.
    pub async fn export(
        &self,
        opened: Opened,
        AtRevision { revision }: AtRevision,
    ) -> Result<Bundle, Fault> {
        let (mut capsule, Card { owner, .. }) =
            (opened.capsule(revision.unwrap_or(opened.current))?, &opened.card);
        if revision.is_none() {
            let policy = self.console.config.policy(&owner.tenant);
            let preview =
                Previewer::of(&self.store, &opened.card, &policy).await?.capsule().await?;
            if !diff(capsule.contents(), preview.contents()).is_empty() {
                capsule = capsule.holding(preview.contents().clone());
            }
        }
        let forgotten = &opened.branch.forgotten;
        let (capsule, forgotten) = (forgotten.bury(&capsule), forgotten.ids().collect());
        Ok(Bundle { schema_version: Version, owner: owner.clone(), capsule, forgotten })
    }
}
