//! Merging: pure, deterministic and idempotent.

use std::collections::HashMap;

use crate::{Authority, ConflictKey, Contents, Fact, FactId, Plan, PlanEvent, Position, Status};

/// What one tier found in one window.
#[derive(Debug, Clone, Default)]
pub(crate) struct Findings {
    pub facts: Vec<Fact>,
    /// Facts that the user took back with nothing in their place, and where.
    pub withdrawn: Vec<(FactId, Position)>,
    pub plan: Vec<(Position, PlanEvent)>,
}

impl Contents {
    pub(crate) fn merge(&mut self, mut findings: Findings) {
        findings.plan.sort_by_key(|(position, _)| *position);
        for (position, event) in &findings.plan {
            self.left_out += Plan::apply(&mut self.plan, *position, event);
        }
        findings.facts.sort_by_key(|fact| (fact.evidence.position, fact.authority, fact.id));
        let mut table = Table::new(self.take_facts());
        findings.facts.into_iter().for_each(|fact| table.add(fact));
        for (id, position) in findings.withdrawn {
            let fact = table.facts.get_mut(&id).filter(|fact| fact.evidence.position < position);
            fact.into_iter().for_each(|fact| fact.status = Status::Superseded);
        }
        self.put_facts(table.facts.into_values().collect());
    }

    /// Moves the facts that are here, from the same evidence, and returns those that are new.
    pub(crate) fn rearrange(&mut self, moved: &[Fact]) -> Vec<Fact> {
        let mut table = Table::new(self.take_facts()).facts;
        let mut new = Vec::new();
        for fact in moved {
            let is_same = |known: &&mut Fact| known.is_active() && known.evidence == fact.evidence;
            match table.get_mut(&fact.id).filter(is_same) {
                Some(_) if !fact.is_active() => _ = table.remove(&fact.id),
                Some(known) if fact.score.is_some() => {
                    (known.kind, known.score) = (fact.kind, fact.score);
                    if !fact.kind.is_firm() {
                        known.conflict_key = ConflictKey::alone(fact.id);
                    }
                }
                _ => new.extend(Some(fact.clone()).filter(Fact::is_active)),
            }
        }
        self.put_facts(table.into_values().collect());
        new
    }
}

struct Table {
    facts: HashMap<FactId, Fact>,
    active: HashMap<ConflictKey, FactId>,
}

impl Table {
    fn new(facts: Vec<Fact>) -> Self {
        let active = facts.iter().filter(|fact| fact.is_active());
        Self {
            active: active.map(|fact| (fact.conflict_key.clone(), fact.id)).collect(),
            facts: facts.into_iter().map(|fact| (fact.id, fact)).collect(),
        }
    }

    fn add(&mut self, mut fact: Fact) {
        let claimed = std::mem::take(&mut fact.supersedes);
        let (id, rank, position) = (fact.id, fact.rank(), fact.evidence.position);
        let may_retire = fact.authority >= Authority::UserAccepted && fact.kind.is_firm();
        match self.facts.get_mut(&id) {
            // The same words again, from evidence that is no better. The other tier may still
            // have found their reason, or what they replace.
            Some(known) if known.rank() >= rank => {
                if known.rank() > rank || !known.is_active() {
                    return;
                }
                known.rationale = known.rationale.take().or(fact.rationale);
            }
            _ => self.contest(fact),
        }
        // Only the user retires a fact, and only by saying something firm after it.
        if may_retire && self.facts[&id].is_active() {
            for old in claimed {
                let known = self.facts.get(&old);
                if known.is_some_and(|old| old.is_active() && old.evidence.position < position) {
                    self.supersede(old, id);
                }
            }
        }
    }

    /// Enters a fact against the one that holds its key.
    fn contest(&mut self, mut fact: Fact) {
        if let Some(earlier) = self.facts.remove(&fact.id) {
            if earlier.is_active() {
                self.active.remove(&earlier.conflict_key);
            }
            fact.supersedes = earlier.supersedes;
        }
        let (id, key) = (fact.id, fact.conflict_key.clone());
        let holder = self.active.get(&key).copied();
        let wins = holder.is_none_or(|holder| self.facts[&holder].rank() < fact.rank());
        fact.status = if wins { Status::Active } else { Status::Rejected };
        self.facts.insert(id, fact);
        if wins {
            if let Some(holder) = holder {
                self.supersede(holder, id);
            }
            self.active.insert(key, id);
        }
    }

    fn supersede(&mut self, old: FactId, new: FactId) {
        if let Some(old) = self.facts.get_mut(&old) {
            old.status = Status::Superseded;
            self.active.remove(&old.conflict_key);
        }
        if let Some(new) = self.facts.get_mut(&new) {
            new.supersedes.push(old);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evidence, Kind, Origin};

    fn fact(text: &str, origin: Origin, window: u32) -> Fact {
        let evidence = Evidence { origin, position: Position { window, ordinal: 0 } };
        Fact { conflict_key: ConflictKey::new(["db"]), ..Fact::new(Kind::Decision, text, evidence) }
    }

    /// Merges the facts one at a time, and gives each one's status in the conversation's order.
    fn statuses(facts: Vec<Fact>) -> Vec<Status> {
        let mut contents = Contents::default();
        for fact in facts {
            contents.merge(Findings { facts: vec![fact], ..Findings::default() });
        }
        contents.facts().map(|fact| fact.status).collect()
    }

    #[test]
    fn authority_outranks_position_and_position_breaks_a_tie() {
        use {Origin::*, Status::*};
        for (first, second, expected) in [
            (Typed, Typed, [Superseded, Active]),
            (Typed, Answer, [Superseded, Active]),
            (Answer, Typed, [Superseded, Active]),
            (Answer, PlanTool, [Active, Rejected]),
            (PlanTool, Assistant, [Active, Rejected]),
            (Carried, Answer, [Superseded, Active]),
            (Carried, Assistant, [Active, Rejected]),
        ] {
            assert_eq!(statuses(vec![fact("a", first, 1), fact("b", second, 2)]), expected);
        }
    }

    #[test]
    fn a_stale_fact_never_replaces_a_later_one() {
        let late = vec![fact("new", Origin::Typed, 2), fact("old", Origin::Typed, 1)];
        assert_eq!(statuses(late), [Status::Rejected, Status::Active]);
    }

    #[test]
    fn saying_it_again_brings_a_fact_back() {
        let said = [("a", 1), ("b", 2), ("a", 3)].map(|(text, at)| fact(text, Origin::Typed, at));
        assert_eq!(statuses(said.into()), [Status::Superseded, Status::Active]);
    }

    #[test]
    fn only_later_evidence_from_the_user_retires_a_fact_by_name() {
        for (origin, window, stands) in
            [(Origin::Typed, 3, false), (Origin::Typed, 1, true), (Origin::Assistant, 3, true)]
        {
            let old = fact("old", Origin::Typed, 2);
            let mut new = fact("new", origin, window);
            new.conflict_key = ConflictKey::alone(new.id);
            new.supersedes = vec![old.id, FactId::of("unknown")];
            assert_eq!(statuses(vec![old, new]).contains(&Status::Superseded), !stands);
        }
    }
}
