//! Lists of branches by their last use, and lifetime counts, for each scope. Both are kept beside
//! the records, so a failure here never costs a block.

use std::time::Duration;

use capsule::{BranchBinding, Owner, Project};
use chrono::{DateTime, Utc};
use futures_util::future::{join, try_join_all};
use runtime::sql::ms;

use crate::{Error, Life, Ranked, Scope, Store, in_time, keys, parse_any};

const COMPACTIONS: &str = "compactions";
pub(crate) const EXTRACTIONS: &str = "extractions";
pub(crate) const EXTRACTION_MS: &str = "extraction_ms";

/// They outlast the branches that they count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    /// Those that are still kept.
    pub branches: u64,
    pub compactions: u64,
    pub extractions: u64,
    pub extraction_ms: u64,
}

impl Store {
    /// Up to `most` branches that were last used before `before`, the latest first.
    pub async fn recent(
        &self,
        scope: &Scope,
        before: Option<(i64, BranchBinding)>,
        most: usize,
    ) -> Result<Vec<(i64, BranchBinding)>, Error> {
        let before: Ranked =
            before.map_or((i64::MAX, String::new()), |(at, id)| (at, id.to_string()));
        let ranked = in_time(self.backend.ranked(&scope.list(), &before, most)).await?;
        let read =
            |(at, id): Ranked| Ok((at, BranchBinding(id.parse().map_err(|_| Error::Unreadable)?)));
        ranked.into_iter().map(read).collect()
    }

    pub async fn counts(&self, scope: &Scope) -> Result<Counts, Error> {
        let counted = self.peek(&scope.counts(), [COMPACTIONS, EXTRACTIONS, EXTRACTION_MS]).await?;
        let count = |at: usize| parse_any(counted[at].as_ref()).map(|count| count.unwrap_or(0));
        let (compactions, extractions, extraction_ms) = (count(0)?, count(1)?, count(2)?);
        let branches = in_time(self.backend.count(&scope.list())).await?;
        Ok(Counts { branches, compactions, extractions, extraction_ms })
    }

    pub async fn list(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        at: DateTime<Utc>,
    ) -> Result<(), Error> {
        self.list_in(owner, None, binding, at).await
    }

    /// Erasing leaves a branch's id in its project's list, where it leads to nothing.
    pub(crate) async fn list_in(
        &self,
        owner: &Owner,
        project: Option<&Project>,
        binding: BranchBinding,
        at: DateTime<Utc>,
    ) -> Result<(), Error> {
        let project = project.map(|project| Scope::Project(owner.clone(), project.clone()));
        let lists: Vec<_> = Scope::around(owner).iter().chain(&project).map(Scope::list).collect();
        in_time(self.backend.rank(&lists, &(at.timestamp_millis(), binding.to_string()))).await
    }

    pub(crate) async fn count_compaction(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        at: DateTime<Utc>,
    ) {
        let (listed, counted) =
            join(self.list(owner, binding, at), self.add(owner, &[(COMPACTIONS, 1)])).await;
        report(listed.and(counted));
    }

    pub(crate) async fn count_extraction(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        took: Duration,
    ) {
        let (amounts, key) = ([(EXTRACTIONS, 1), (EXTRACTION_MS, ms(took))], keys::branch(binding));
        let own = in_time(self.backend.add(&key, &amounts, Life::Retention));
        let (own, around) = join(own, self.add(owner, &amounts)).await;
        report(own.and(around));
    }

    async fn add(&self, owner: &Owner, amounts: &[(&str, i64)]) -> Result<(), Error> {
        let keys = Scope::around(owner).map(|scope| scope.counts());
        in_time(try_join_all(keys.iter().map(|key| self.backend.add(key, amounts, Life::Lasting))))
            .await
            .map(drop)
    }
}

pub(crate) fn report(result: Result<(), Error>) {
    if let Err(error) = result {
        tracing::warn!(%error, "could not list or count a branch; `carryover doctor` may say why");
    }
}
