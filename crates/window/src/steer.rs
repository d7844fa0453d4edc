//! What people have changed by hand: the facts that they forgot, erased or added.

use capsule::{Boundary, BranchBinding, Budget, Capsule, Owner, Source};
use futures_util::future::try_join_all;
use lineage::{Forgotten, Strays};
use store::{Branch, Error, Store};

pub struct Sifted {
    pub base: Vec<Capsule>,
    /// The branch that is to build on it.
    pub(crate) branch: Branch,
    /// What the branches that it was forked from have forgotten.
    pub(crate) inherited: Vec<Forgotten>,
}

/// Takes what was forgotten or erased out of a base, wherever that base came from.
pub async fn sift(
    store: &Store,
    owner: &Owner,
    binding: BranchBinding,
    base: &[Capsule],
) -> Result<Sifted, Error> {
    let branch_of = |capsule: &Capsule| capsule.boundary().branch_binding;
    let mut others: Vec<_> = base.iter().map(branch_of).filter(|other| *other != binding).collect();
    others.dedup();
    let others = try_join_all(others.into_iter().map(|other| store.branch(owner, other)));
    let (branch, others) = tokio::try_join!(store.branch(owner, binding), others)?;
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

/// The same for the base of a window. A first window has none, and builds on what its branch was handed.
pub(crate) async fn base_of_window(
    store: &Store,
    owner: &Owner,
    binding: BranchBinding,
    base: &[Capsule],
) -> Result<Sifted, Error> {
    let mut sifted = sift(store, owner, binding, base).await?;
    let Branch { log, forgotten, .. } = &sifted.branch;
    sifted.base.extend(log.handed().filter(|_| base.is_empty()).map(|it| forgotten.bury(&it)));
    Ok(sifted)
}

/// A boundary's newest revision, with what people have added and taken away since.
pub(crate) async fn newest(
    store: &Store,
    owner: &Owner,
    boundary: Boundary,
    budget: Budget,
) -> Result<Option<Capsule>, Error> {
    let stored = Vec::from_iter(store.load(boundary).await?);
    let Sifted { base, branch, .. } = sift(store, owner, boundary.branch_binding, &stored).await?;
    let edited = base.first().map(|stored| branch.log.strays(&base).added_to(stored));
    Ok(edited.map(|edited| branch.forgotten.bury(&edited.within(budget))))
}

/// The local tier's revision on a base that has been through the store, with what people have added
/// and taken away, and the source as that base reads it. `known` is the revision, if it is known.
pub(crate) fn steered(
    boundary: Boundary,
    (Sifted { base, mut branch, inherited }, strays): (Sifted, Strays),
    mut known: Option<Capsule>,
    mut source: Source,
    budget: Budget,
) -> (Capsule, Source) {
    let mut base = Capsule::join(&base, budget);
    if !strays.revisions.is_empty() {
        let earlier = base.unwrap_or_else(|| Capsule::seed(boundary.branch_binding, None));
        base = Some(strays.added_to(&earlier));
    }
    if branch.forgotten.withhold_from(&mut source) {
        known = None;
    }
    let mut capsule =
        known.unwrap_or_else(|| Capsule::open(boundary, base.as_ref(), &source, budget));
    // A fork may have been told again what its parent forgot.
    let is_told = |text: &str| base.as_ref().is_some_and(|base| base.contents().has_said(text));
    for mut forgotten in inherited {
        forgotten.lift_retyped(&capsule);
        let tombstones = forgotten.tombstones();
        capsule = capsule.without(|text, _| tombstones.covers(text) && !is_told(text));
    }
    branch.forgotten.lift_retyped(&capsule);
    let source = source.without_withheld();
    let source = base.map(|base| source.after(base.contents()).into_owned()).unwrap_or(source);
    (branch.forgotten.bury(&capsule).after_erasure(branch.erasure), source)
}
