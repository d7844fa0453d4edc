//! Writes a revision and the log entry that explains it, together or not at all.

use capsule::{Capsule, Owner, Source};
use chrono::Utc;
use lineage::{Cause, Event};

use crate::{
    Branch, Error, Store, Write,
    boundaries::{self, HEAD},
    keys,
};

/// Each lost try is another writer's win, and one branch has few at a time.
const MAX_TRIES: usize = 32;

impl Store {
    /// Commits a boundary's first revision and returns it as it was stored, unless an earlier try
    /// got there first. With a `source`, the boundary waits for a job.
    pub async fn create(
        &self,
        owner: &Owner,
        capsule: &Capsule,
        source: Option<&Source>,
        event: &Event,
    ) -> Result<Option<Capsule>, Error> {
        for _ in 0..MAX_TRIES {
            let (None, branch) = self.before(owner, capsule).await? else { return Ok(None) };
            let capsule = branch.forgotten.bury(capsule);
            let first = boundaries::first(owner, &capsule, source);
            if self.commit(branch, &capsule, event, Some(first)).await? {
                return Ok(Some(capsule));
            }
        }
        Err(Error::Lost)
    }

    /// Replaces `current` with a model's revision of it, if the boundary is still at its revision
    /// and digest. One that brings only what was forgotten is not written, and counts as done.
    pub async fn swap(
        &self,
        owner: &Owner,
        current: &Capsule,
        next: &Capsule,
        event: &Event,
    ) -> Result<bool, Error> {
        let expected = boundaries::head(current);
        for _ in 0..MAX_TRIES {
            let (head, branch) = self.before(owner, next).await?;
            if head.as_ref() != Some(&expected) {
                return Ok(false);
            }
            let next = branch.forgotten.bury_answer(next, current.contents());
            let write = boundaries::next(&next, &expected);
            if next.contents() == current.contents()
                || self.commit(branch, &next, event, Some(write)).await?
            {
                return Ok(true);
            }
        }
        Err(Error::Lost)
    }

    /// Logs a compaction that had nothing new, and so hands its base on.
    pub async fn hand_on(&self, owner: &Owner, base: &Capsule, event: &Event) -> Result<(), Error> {
        for _ in 0..MAX_TRIES {
            let (head, branch) = self.before(owner, base).await?;
            let is_logged = matches!(event.cause, Cause::Compacted { fingerprint, .. } if branch.log.has_compaction(fingerprint));
            // A late result that has just landed is what the next boundary will build on.
            let newest = match head == Some(boundaries::head(base)) {
                true => Some(base.clone()),
                false => self.load(base.boundary()).await?,
            };
            let Some(newest) = newest.filter(|_| !is_logged) else { return Ok(()) };
            let event = Event { parents: vec![newest.name()], ..event.clone() };
            if self.commit(branch, &newest, &event, None).await? {
                return Ok(());
            }
        }
        Err(Error::Lost)
    }

    /// A person's revision, with `branch`'s tombstones, if the branch is still as it was read.
    /// `stored` is what its boundary held then: it may have expired before the log, or be a seed.
    pub async fn edit(
        &self,
        branch: Branch,
        stored: Option<&Capsule>,
        next: &Capsule,
        cause: Cause,
    ) -> Result<bool, Error> {
        let expected = stored.map(boundaries::head);
        let write = match &expected {
            Some(expected) => boundaries::next(next, expected),
            None => boundaries::first(&branch.owner, next, None),
        };
        self.commit(branch, next, &Event::new(cause, next.parent()), Some(write)).await
    }

    /// The same for tombstones alone.
    pub async fn keep_tombstones(&self, branch: &Branch) -> Result<bool, Error> {
        self.write(&branch.writes()).await
    }

    /// The boundary's head, and its branch.
    async fn before(
        &self,
        owner: &Owner,
        capsule: &Capsule,
    ) -> Result<(Option<String>, Branch), Error> {
        // In this order, so that a revision between the two reads fails the log's guard.
        let branch = self.branch(owner, capsule.boundary().branch_binding).await?;
        let [head] = self.peek(&keys::boundary(capsule.boundary()), [HEAD]).await?;
        if capsule.erasure() < branch.erasure { Err(Error::Erased) } else { Ok((head, branch)) }
    }

    async fn commit(
        &self,
        mut branch: Branch,
        capsule: &Capsule,
        event: &Event,
        boundary: Option<Write<'_>>,
    ) -> Result<bool, Error> {
        let now = Utc::now();
        branch.log.append(capsule, event, now);
        let writes: Vec<_> = boundary.into_iter().chain(branch.writes()).collect();
        let is_written = self.write(&writes).await?;
        if is_written && event.cause.is_compaction() {
            self.count_compaction(&branch.owner, branch.binding, now).await;
        }
        Ok(is_written)
    }
}
