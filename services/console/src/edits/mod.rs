//! What a person changes. Each edit is a new revision of the branch's current boundary, by CAS.

mod erase;
mod import;
mod tasks;

use capsule::{Capsule, Contents, Position, Told};
use lineage::{Cause, Forgotten, diff, lines};
use store::Card;

use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{Edited, Forget, Remember, Restore},
};

const NO_ROOM: &str =
    "text: continuity.max_tokens has no room for it, or continuity.categories leaves its kind out";

/// Which branch to edit, and the revision that it must be at.
pub(crate) struct Target {
    pub branch: String,
    pub if_revision: Option<u32>,
}

/// What an edit makes of a revision.
struct Wanted {
    contents: Contents,
    /// How many lines it was asked for and does not bring.
    kept_out: usize,
}

impl From<&Capsule> for Wanted {
    fn from(capsule: &Capsule) -> Self {
        Self { contents: capsule.contents().clone(), kept_out: 0 }
    }
}

impl Desk {
    pub async fn remember(
        self,
        target: Target,
        Remember { text, kind }: Remember,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let told = Told::new(kind, &text, &policy.redactor)
            .map_err(|why| Fault::unfit(format!("text: {why}")))?;
        self.edit(card, target.if_revision, Cause::Remembered, |opened, base| {
            opened.branch.forgotten.lift(told.text());
            if base.contents().active().any(|fact| told.is_kept_as(fact)) {
                return Ok(base.into());
            }
            let wanted = base.told(std::slice::from_ref(&told), None);
            let kept = base.revised(wanted.contents().clone(), policy.budget);
            let has_it = |capsule: &Capsule| capsule.contents().has_said(told.text());
            if has_it(&wanted) && !has_it(kept.as_ref().unwrap_or(base)) {
                return Err(Fault::unfit(NO_ROOM));
            }
            Ok((&wanted).into())
        })
        .await
    }

    pub async fn forget(
        self,
        target: Target,
        Forget { fact: id }: Forget,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let end = window::end_of_window(&self.store, &card.owner, card.binding).await?;
        self.edit(card, target.if_revision, Cause::Forgotten, |opened, base| {
            if opened.revision_with(id).is_none() && !opened.branch.forgotten.has(id) {
                return Err(Fault::missing("fact"));
            }
            let said = base.contents().facts().find(|fact| fact.id == id);
            let (said, window) =
                (said.map(|fact| fact.evidence.position), base.source_high_watermark());
            let now = end
                .max(said)
                .filter(|_| end.is_some())
                .unwrap_or(Position { window, ordinal: u32::MAX });
            opened.branch.forgotten.add(id, said.map(|at| (base.boundary(), at)), now);
            Ok(base.into())
        })
        .await
    }

    pub async fn restore(
        self,
        target: Target,
        Restore { revision }: Restore,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        self.edit(card, target.if_revision, Cause::Restored { revision }, |opened, base| {
            let (earlier, tombstones) =
                (opened.capsule(revision)?, opened.branch.forgotten.tombstones());
            let kept_out = lines(earlier.contents())
                .iter()
                .filter(|line| tombstones.covers(&line.text))
                .count();
            Ok(Wanted { contents: base.restoring(earlier.contents()), kept_out })
        })
        .await
    }

    /// `change` may change the tombstones too. An edit with no `if_revision` is made again on
    /// whatever came first.
    async fn edit(
        &self,
        card: Card,
        if_revision: Option<u32>,
        cause: Cause,
        change: impl Fn(&mut Opened, &Capsule) -> Result<Wanted, Fault>,
    ) -> Result<Edited, Fault> {
        let (branch, budget) =
            (card.binding, self.console.config.policy(&card.owner.tenant).budget);
        store::retry(|| async {
            let mut opened = self.open(card.clone()).await?;
            let (current, graves) = (opened.current, opened.branch.forgotten.clone());
            if let Some(expected) = if_revision.filter(|expected| *expected != current) {
                let why = format!(
                    "the session is at revision {current}, not {expected}; look at it again"
                );
                return Err(Fault::conflict(why));
            }
            let base = &opened.capsule(current)?;
            let stored = self.store.look_at(base.boundary()).await?;
            let Wanted { contents, kept_out } = change(&mut opened, base)?;
            let unchanged =
                Edited { branch, revision: current, is_new: false, changes: Vec::new(), kept_out };
            let forgotten = &opened.branch.forgotten;
            if forgotten.ids().len() > Forgotten::MAX {
                return Err(Fault::unfit(format!(
                    "a session can forget at most {} facts",
                    Forgotten::MAX
                )));
            }
            let Some(next) =
                base.revised(forgotten.bury(&base.holding(contents)).contents().clone(), budget)
            else {
                let is_kept = *forgotten == graves || self.store.keep_tombstones(&opened.branch).await?;
                return Ok(is_kept.then_some(unchanged));
            };
            let revision = opened.branch.log.entries().last().map_or(0, |last| last.seq) + 1;
            if self.store.edit(opened.branch, stored.as_ref(), &next, cause).await? {
                tracing::info!(%branch, revision, ?cause, by = self.caller.name, "a branch was edited");
                let changes = diff(base.contents(), next.contents());
                return Ok(Some(Edited { revision, is_new: true, changes, ..unchanged }));
            }
            Ok(None)
        })
        .await
    }
}
