//! What people have changed by hand: the facts that they forgot, erased or added.

use capsule::{Boundary, BranchBinding, Budget, Capsule, Owner, Position, Redactor};
use futures_util::future::try_join_all;
use lineage::Forgotten;
use store::{Branch, Error, HookWindow, Note, NoteState, Record, Store};

use crate::{OpenWindow, chat};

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

/// The position of the last thing said in the branch's open window, if the store has that window.
pub async fn end_of_window(
    store: &Store,
    owner: &Owner,
    binding: BranchBinding,
) -> Result<Option<Position>, Error> {
    let noted =
        store.get(&Note::key(owner, Note::id(binding))).await?.and_then(|note| match note.state {
            NoteState::Open { source, .. } => source.end(),
            NoteState::Closed(_) => None,
        });
    let hooked = store.get(&HookWindow::key(owner, binding)).await?;
    let hooked = hooked
        .map(|it| OpenWindow::of_events(Vec::from_iter(it.base), it.events, &Redactor::default()));
    let chatted = store.chat(owner, binding).conversation().await?.as_ref().map(chat::window_of);
    Ok(hooked.into_iter().chain(chatted).map(|window| window.source.end()).fold(noted, Option::max))
}
