//! Where a fact came from, what became of it, and who paid.

use capsule::{Contents, Fact, FactId, Origin};
use contracts::Outcome;
use lineage::{Cause, Line, Provenance};

use super::Reasons;
use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{Explanation, Standing},
};

/// How many forks back a fact is followed.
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
        let revision = opened.revision_with(id).ok_or(Fault::missing("fact"))?;
        let capsule = opened.capsule(revision)?;
        let mut found = described(&opened, capsule.contents(), id).ok_or(Fault::missing("fact"))?;
        if opened.branch.forgotten.tombstones().covers(&found.line.text) {
            found.standing = Standing::Forgotten;
        } else if revision != opened.current {
            found.standing = Standing::Gone;
        }
        let (opened, revision) = self.across_forks(opened, revision, id).await?;
        let (log, mut reasons) = (&opened.branch.log, Reasons::default());
        let origin = log.provenance(revision, id).filter(|found| found.is_origin);
        found.branch = opened.card.binding;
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

    /// The oldest branch that is still kept and had it, and the revision that was reused.
    async fn across_forks(
        &self,
        mut opened: Opened,
        mut revision: u32,
        id: FactId,
    ) -> Result<(Opened, u32), Fault> {
        for _ in 0..MAX_FORKS {
            let inherited =
                opened.branch.log.provenance(revision, id).filter(|found| !found.is_origin);
            let Some(name) = inherited.and_then(|found| found.entry.reused()) else { break };
            let card = self.store.card(name.boundary.branch_binding).await?;
            let Some(card) = card.filter(|card| card.owner == opened.card.owner) else { break };
            let parent = self.open(card).await?;
            let Some(reused) = parent.branch.log.named(name).map(|entry| entry.seq) else { break };
            (opened, revision) = (parent, reused);
        }
        Ok((opened, revision))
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
