//! Takes what was forgotten or erased out of a base, wherever that base came from.

use capsule::{BranchBinding, Capsule, Owner};
use futures_util::future::try_join_all;
use lineage::Forgotten;

use crate::{Branch, Error, Store};

pub struct Sifted {
    pub base: Vec<Capsule>,
    /// The branch that is to build on it.
    pub branch: Branch,
    /// What the branches that it was forked from have forgotten.
    pub inherited: Vec<Forgotten>,
}

impl Store {
    pub async fn sift(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        base: &[Capsule],
    ) -> Result<Sifted, Error> {
        let branch_of = |capsule: &Capsule| capsule.boundary().branch_binding;
        let mut others: Vec<_> =
            base.iter().map(branch_of).filter(|other| *other != binding).collect();
        others.dedup();
        let others = try_join_all(others.into_iter().map(|other| self.branch(owner, other)));
        let (branch, others) = tokio::try_join!(self.branch(owner, binding), others)?;
        let sifted = |capsule: &Capsule| {
            let own =
                others.iter().find(|other| other.binding == branch_of(capsule)).unwrap_or(&branch);
            (capsule.erasure() >= own.erasure.max(branch.erasure))
                .then(|| branch.forgotten.bury(&own.forgotten.bury(capsule)))
        };
        let base = base.iter().filter_map(sifted).collect();
        Ok(Sifted {
            base,
            branch,
            inherited: others.into_iter().map(|other| other.forgotten).collect(),
        })
    }

    /// Whether any of them was made before its branch was erased.
    pub async fn is_erased(&self, owner: &Owner, capsules: &[Capsule]) -> Result<bool, Error> {
        for capsule in capsules {
            if capsule.erasure() < self.erasure(owner, capsule.boundary().branch_binding).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
