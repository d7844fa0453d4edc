//! Where a fact came from, what became of it, and who paid.

use capsule::{Capsule, Contents, Fact, FactId, Origin};
use contracts::Outcome;
use lineage::{Cause, Line, Provenance};
use window::Previewer;

use super::Reasons;
use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{Explanation, Standing},
};

/// How many forks and handoffs back a fact is followed.
const MAX_FORKS: usize = 8;
const NOT_LOGGED: &str = "it is older than the log, or came back from a block";

impl Opened {
    /// The current revision if that has it, and otherwise the newest that does.
    pub fn revision_with(&self, id: FactId) -> Option<u32> {
        let log = &self.branch.log;
        let mut newest =
            [self.current].into_iter().chain(log.entries().iter().rev().map(|entry| entry.seq));
        newest.find(|revision| log.contents(*revision).has(id))
    }
}

impl Desk {
    pub async fn explain(&self, opened: Opened, id: &str) -> Result<Explanation, Fault> {
        let id = id.parse().map(FactId).map_err(|_| Fault::missing("fact"))?;
        let (preview, turn) = self.in_preview(&opened, id).await?;
        let revision = opened.revision_with(id);
        let logged = revision.map(|it| opened.capsule(it)).transpose()?;
        let found = [&preview]
            .into_iter()
            .chain(&logged)
            .find_map(|it| described(&opened, it.contents(), id));
        let mut found = found.ok_or(Fault::missing("fact"))?;
        if opened.branch.forgotten.tombstones().covers(&found.line.text) {
            found.standing = Standing::Forgotten;
        } else if !preview.contents().has(id) {
            found.standing = Standing::Gone;
        }
        let Some(revision) = revision else {
            return Ok(Explanation { is_in_open_window: true, turn, ..found });
        };
        let (opened, revision) = self.across_branches(opened, revision, &mut found).await?;
        let Some(revision) = revision else { return Ok(found) };
        let (log, mut reasons) = (&opened.branch.log, Reasons::default());
        let origin = log.provenance(revision, id).filter(|found| found.is_origin);
        if let Some(Provenance { entry, turn, placed_by, .. }) =
            reasons.take("revision", origin.ok_or(NOT_LOGGED))
        {
            (found.revision, found.cause, found.at) =
                (Some(entry.seq), Some(entry.cause), Some(entry.at));
            if found.origin != Origin::Remembered {
                found.compaction = Some(log.compaction_of(entry));
                let why = if found.line.status.is_some() {
                    "a step belongs to no message"
                } else {
                    "its messages were not numbered"
                };
                found.turn = reasons.take("turn", turn.ok_or(why));
            }
            if let Cause::Extracted { call_id } = placed_by.cause {
                let legs = self.legs(&opened.card.owner, &[call_id]).await;
                let winner = legs.and_then(|legs| {
                    let winner = legs.into_iter().find(|leg| leg.outcome == Some(Outcome::Winner));
                    winner.ok_or("the ledger has not settled it yet".into())
                });
                (found.call_id, found.leg) = (Some(call_id), reasons.take("leg", winner));
            }
        }
        Ok(Explanation { unavailable: reasons.0, ..found })
    }

    /// The preview, and the message of the open window in which `id` was said, if it was.
    async fn in_preview(
        &self,
        opened: &Opened,
        id: FactId,
    ) -> Result<(Capsule, Option<u32>), Fault> {
        let policy = self.console.config.policy(&opened.card.owner.tenant);
        let previewer = Previewer::of(&self.store, &opened.card, &policy).await?;
        let preview = previewer.capsule().await?;
        let said_at =
            preview.contents().facts().find(|it| it.id == id).map(|it| it.evidence.position);
        let turn =
            said_at.zip(previewer.source()).filter(|(at, source)| at.window == source.revision);
        let turn =
            turn.map(|(at, it)| it.turns().partition_point(|first| *first <= at.ordinal).max(1));
        Ok((preview, turn.map(|turn| turn as u32)))
    }

    /// Follows forks and handoffs back to the oldest branch that is still kept and had it. It also gives
    /// that branch's revision, unless the fact is only in its open window.
    async fn across_branches(
        &self,
        mut opened: Opened,
        mut revision: u32,
        found: &mut Explanation,
    ) -> Result<(Opened, Option<u32>), Fault> {
        let id = found.line.id;
        for _ in 0..MAX_FORKS {
            let inherited = opened.branch.log.provenance(revision, id).filter(|it| !it.is_origin);
            let Some((name, cause)) =
                inherited.and_then(|it| Some((it.entry.reused()?, it.entry.cause)))
            else {
                break;
            };
            found.is_handed_off |= cause == Cause::HandedOff;
            let card = self.store.card(name.boundary.branch_binding).await?;
            let Some(card) = card.filter(|card| card.owner == opened.card.owner) else { break };
            let parent = self.open(card).await?;
            let reused = parent.branch.log.named(name).map(|entry| entry.seq);
            // A handoff also takes what was said after that revision.
            let reused = reused.filter(|seq| parent.branch.log.contents(*seq).has(id));
            let Some(reused) = reused.or_else(|| parent.revision_with(id)) else {
                let (preview, turn) = self.in_preview(&parent, id).await?;
                if !preview.contents().has(id) {
                    break;
                }
                (found.branch, found.is_in_open_window, found.turn) =
                    (parent.card.binding, true, turn);
                return Ok((parent, None));
            };
            (found.branch, opened, revision) = (parent.card.binding, parent, reused);
        }
        Ok((opened, Some(revision)))
    }
}

/// What one capsule says of it.
fn described(opened: &Opened, contents: &Contents, id: FactId) -> Option<Explanation> {
    let fact = contents.facts().find(|fact| fact.id == id);
    let step = || contents.steps().find(|step| step.id == id).zip(contents.plan.as_ref());
    let (line, standing, evidence) = match fact {
        Some(fact) => (fact.into(), fact.status.into(), fact.evidence),
        None => step().map(|(step, plan)| (step.into(), Standing::Active, plan.evidence))?,
    };
    let replaces = |new: &Fact, old| new.supersedes.contains(&old);
    Some(Explanation {
        line,
        standing,
        authority: evidence.origin.authority(),
        origin: evidence.origin,
        branch: opened.card.binding,
        is_handed_off: false,
        is_in_open_window: false,
        revision: None,
        cause: None,
        at: None,
        compaction: None,
        turn: None,
        replaced: contents
            .facts()
            .filter(|old| fact.is_some_and(|new| replaces(new, old.id)))
            .map(Line::from)
            .collect(),
        replaced_by: contents.facts().find(|new| replaces(new, id)).map(Line::from),
        call_id: None,
        leg: None,
        unavailable: Default::default(),
    })
}
