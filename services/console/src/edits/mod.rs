//! What a person changes. An edit is a new revision of the branch's current boundary, or a new
//! tombstone, or both, by CAS. The model is then told of it in a memo.

mod erase;
mod forget;
mod import;
mod projects;
mod tasks;

use std::time::Duration;

use capsule::{Capsule, Contents, Told, is_made_from};
use lineage::{Cause, Change, Event, Forgotten, Line, diff, lines};
use runtime::server::compute;
use store::{Card, Flag, Memos, Note, Record};
use window::Previewer;

use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{Edited, Remember, Restore, RestorePreview},
};

const NO_ROOM: &str =
    "text: continuity.max_tokens has no room for it, or continuity.categories leaves its kind out";
/// For a gateway to read the flags, once it has begun to look.
const TIME_TO_LOOK: Duration = Duration::from_millis(100);

/// Which branch to edit, and the revision that it must be at.
pub(crate) struct Target {
    pub branch: String,
    pub if_revision: Option<u32>,
}

/// A branch before an edit.
struct Editing<'a> {
    desk: &'a Desk,
    card: &'a Card,
    previewer: Previewer<'a>,
    preview: Capsule,
}

/// What an edit makes of a revision.
struct Wanted {
    contents: Contents,
    cause: Cause,
    /// How many lines it was asked for and does not bring.
    kept_out: usize,
    /// A line that it forgets, which the model may know though no block would hold it.
    hidden: Option<Line>,
}

impl Wanted {
    fn new(cause: Cause, capsule: &Capsule) -> Self {
        Self { contents: capsule.contents().clone(), cause, kept_out: 0, hidden: None }
    }

    fn restoring(opened: &Opened, base: &Capsule, revision: u32) -> Result<Self, Fault> {
        let (earlier, tombstones) =
            (opened.capsule(revision)?, opened.branch.forgotten.tombstones());
        let kept_out =
            lines(earlier.contents()).iter().filter(|it| tombstones.covers(&it.text)).count();
        let restored = base.holding(base.restoring(earlier.contents()));
        Ok(Self { kept_out, ..Self::new(Cause::Restored { revision }, &restored) })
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
        let editing = Editing::of(&self, &card, &policy).await?;
        let told = told.said_after(editing.previewer.end());
        let is_kept_in =
            |capsule: &Capsule| capsule.contents().active().any(|it| told.is_kept_as(it));
        let remember = |opened: &mut Opened, base: &Capsule| {
            opened.branch.forgotten.lift(told.text());
            if is_kept_in(base) && is_kept_in(&editing.preview) {
                return Ok(Wanted::new(Cause::Remembered, base));
            }
            let wanted = base.told(std::slice::from_ref(&told), None);
            let kept = base.revised(wanted.contents().clone(), policy.budget);
            let has_it = |capsule: &Capsule| capsule.contents().has_said(told.text());
            if has_it(&wanted) && !has_it(kept.as_ref().unwrap_or(base)) {
                return Err(Fault::unfit(NO_ROOM));
            }
            Ok(Wanted::new(Cause::Remembered, &wanted))
        };
        editing.make(target.if_revision, remember).await
    }

    pub async fn restore(
        self,
        target: Target,
        Restore { revision }: Restore,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let restore =
            |opened: &mut Opened, base: &Capsule| Wanted::restoring(opened, base, revision);
        Editing::of(&self, &card, &policy).await?.make(target.if_revision, restore).await
    }

    /// It changes nothing. A line that the open window says again is not lost, so it is not listed.
    pub async fn preview_restore(
        &self,
        opened: &Opened,
        Restore { revision }: Restore,
    ) -> Result<RestorePreview, Fault> {
        let policy = self.console.config.policy(&opened.card.owner.tenant);
        let base = opened.capsule(opened.current)?;
        let Wanted { contents, kept_out, .. } = Wanted::restoring(opened, &base, revision)?;
        let next = opened.branch.forgotten.bury(&base.holding(contents)).within(policy.budget);
        let previewer = Previewer::of(&self.store, &opened.card, &policy).await?;
        let open = previewer.source().map(|it| it.typed().join("\n")).unwrap_or_default();
        let mut changes = diff(base.contents(), next.contents());
        changes.retain(|change| {
            !matches!(change, Change::Removed { line } if open.lines().any(|it| is_made_from(&line.text, it)))
        });
        Ok(RestorePreview { changes, kept_out })
    }

    /// Returns once every gateway has seen the flag, so that the very next turn finds what it stands for.
    async fn raise(&self, flag: Flag) -> Result<(), Fault> {
        self.store.raise(flag).await?;
        tokio::time::sleep(Flag::LOOK_EVERY + TIME_TO_LOOK).await;
        Ok(())
    }
}

impl<'a> Editing<'a> {
    async fn of(desk: &'a Desk, card: &'a Card, policy: &'a config::Policy) -> Result<Self, Fault> {
        let previewer = Previewer::of(&desk.store, card, policy).await?;
        Ok(Self { desk, card, preview: previewer.capsule().await?, previewer })
    }

    /// `change` may change the tombstones too. An edit with no `if_revision` is made again on whatever
    /// came first.
    async fn make(
        &self,
        if_revision: Option<u32>,
        change: impl Fn(&mut Opened, &Capsule) -> Result<Wanted, Fault>,
    ) -> Result<Edited, Fault> {
        let (edited, wanted) = store::retry(|| self.write(if_revision, &change)).await?;
        let after = self.previewer.capsule().await?;
        let mut changes = diff(self.preview.contents(), after.contents());
        let hidden =
            wanted.hidden.clone().filter(|line| changes.iter().all(|it| it.line().id != line.id));
        changes.extend(hidden.map(|line| Change::Removed { line }));
        let is_meant = |change: &&Change| match (wanted.cause, change) {
            (Cause::Restored { .. }, _) => true,
            // The room that a line leaves may let others in.
            (Cause::Forgotten, Change::Added { line }) => line.section.has_rules(),
            // A line that was carried only as its neighbour still holds.
            (Cause::Forgotten, Change::Removed { line }) => {
                wanted.hidden.iter().any(|it| is_made_from(&line.text, &it.text))
            }
            (Cause::Forgotten, _) => true,
            // A line that only the budget has pushed out still holds.
            (_, Change::Removed { line }) => after.contents().has(line.id),
            _ => true,
        };
        self.tell(changes.iter().filter(is_meant).cloned().collect()).await?;
        Ok(Edited { changes, ..edited })
    }

    /// `None` if another write came first.
    async fn write(
        &self,
        if_revision: Option<u32>,
        change: impl Fn(&mut Opened, &Capsule) -> Result<Wanted, Fault>,
    ) -> Result<Option<(Edited, Wanted)>, Fault> {
        let (Desk { store, console, caller }, branch) = (self.desk, self.card.binding);
        let mut opened = self.desk.open(self.card.clone()).await?;
        let (current, graves) = (opened.current, opened.branch.forgotten.clone());
        if let Some(expected) = if_revision.filter(|expected| *expected != current) {
            let why =
                format!("the session is at revision {current}, not {expected}; look at it again");
            return Err(Fault::conflict(why));
        }
        let base = &opened.capsule(current)?;
        let stored = store.look_at(base.boundary()).await?;
        let wanted @ Wanted { cause, kept_out, .. } = change(&mut opened, base)?;
        let unchanged =
            Edited { branch, revision: current, is_new: false, changes: Vec::new(), kept_out };
        let forgotten = &opened.branch.forgotten;
        if forgotten.ids().len() > Forgotten::MAX {
            return Err(Fault::unfit(format!(
                "a session can forget at most {} facts",
                Forgotten::MAX
            )));
        }
        let contents = forgotten.bury(&base.holding(wanted.contents.clone())).contents().clone();
        let Some(next) =
            base.revised(contents, console.config.policy(&self.card.owner.tenant).budget)
        else {
            let is_kept = *forgotten == graves || store.keep_tombstones(&opened.branch).await?;
            return Ok(is_kept.then_some((unchanged, wanted)));
        };
        let revision = opened.branch.log.entries().last().map_or(0, |last| last.seq) + 1;
        if !store
            .edit(opened.branch, stored.as_ref(), &next, &Event::new(cause, next.parent()))
            .await?
        {
            return Ok(None);
        }
        tracing::info!(%branch, revision, ?cause, by = caller.name(), "a branch was edited");
        Ok(Some((Edited { revision, is_new: true, ..unchanged }, wanted)))
    }

    async fn tell(&self, changes: Vec<Change>) -> Result<(), Fault> {
        let (Card { owner, binding, seen, summary, .. }, desk) = (self.card, self.desk);
        if changes.is_empty() {
            return Ok(());
        }
        let add = |memos: Option<Memos>| {
            let mut memos = memos.unwrap_or_default();
            memos.edits.catch_up(summary.as_ref().map_or(0, |summary| summary.compactions));
            changes.iter().for_each(|change| memos.edits.add(change.clone()));
            Some(memos)
        };
        desk.store.update(&Memos::key(owner, Note::id(*binding)), add).await?;
        let session = seen.as_ref().and_then(|seen| seen.session.clone());
        if let Some((machine, session)) = desk.console.machine.clone().zip(session) {
            compute(move || machine.nudge(session.as_str())).await;
        }
        let flag = Flag::of(owner, Note::id(*binding));
        match self.previewer.is_hooked {
            true => Ok(desk.store.raise(flag).await.map(drop)?),
            false => desk.raise(flag).await,
        }
    }
}
