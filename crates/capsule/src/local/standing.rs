//! The facts that stand as a window is read, and what each new one does to them.

use super::{
    language::Text,
    replace::{Bearing, bearing},
    statement::{Change, Claim, Set, Stance, Statement},
    wording::Tie,
};
use crate::{Contents, Fact, FactId, Kind, Position, merge::Findings};

/// How many earlier claims a new one is compared with, which keeps a window's cost linear.
const MAX_LOOKBACK: usize = 256;
/// Of one sentence, only so many claims can replace anything.
const MAX_CLAIMS: usize = 6;

struct Entry {
    id: FactId,
    kind: Kind,
    text: String,
    /// With those of its reason.
    terms: Set,
    /// Those that nothing has replaced yet. A fact goes with its last.
    claims: Vec<Claim>,
    /// How many it began with.
    whole: usize,
    /// Counts the claims that were entered up to its own.
    serial: usize,
    signature: u128,
}

/// An earlier claim, by the index of its fact and its own.
type Hit = (Bearing, usize, usize);

pub(super) struct Standing {
    /// Oldest first.
    entries: Vec<Entry>,
    pub findings: Findings,
}

pub(super) fn in_order(contents: &Contents) -> impl Iterator<Item = &Fact> {
    let mut standing: Vec<_> = contents.active().collect();
    standing.sort_by_key(|fact| fact.evidence.position);
    standing.into_iter()
}

impl Standing {
    /// A capsule does not record which part of a fact was replaced, so that is worked out again.
    pub fn after(base: &Contents) -> Self {
        let mut standing = Self { entries: Vec::new(), findings: Findings::default() };
        for fact in in_order(base) {
            let statement = Statement::of(&fact.text);
            for (bearing, entry, claim) in standing.hits(&statement) {
                let claims = &mut standing.entries[entry].claims;
                if claims.len() > 1 && bearing != Bearing::Repeats {
                    claims.remove(claim);
                }
            }
            standing.enter(fact, statement);
        }
        standing
    }

    /// The surest way in which the statement would replace, lift or amend something.
    pub fn effect_of(&self, statement: &Statement) -> Option<Bearing> {
        self.hits(statement)
            .into_iter()
            .map(|hit| hit.0)
            .filter(|bearing| *bearing != Bearing::Repeats)
            .max()
    }

    /// Returns the id that the fact was entered under, unless it said nothing new.
    pub fn add(&mut self, mut fact: Fact, mut statement: Statement) -> Option<FactId> {
        let mut hits = self.hits(&statement);
        if let [(Bearing::Amends, at, _)] = hits[..] {
            let old = &self.entries[at];
            let first = Tie::split(&old.text).filter(|(_, tie, _)| *tie == Tie::Amended);
            let text =
                Tie::Amended.between(first.map_or(&old.text, |(first, ..)| first), &fact.text);
            (fact, statement) = (Fact::new(old.kind, &text, fact.evidence), Statement::of(&text));
        }
        // Of two ways to say one thing, the one that says less goes.
        for (_, at, _) in hits.extract_if(.., |(bearing, ..)| *bearing == Bearing::Repeats) {
            let old = &self.entries[at];
            if old.terms.is_within(&statement.terms) && old.whole == 1 {
                fact.supersedes.push(old.id);
            } else if statement.terms.is_within(&old.terms) && statement.claims.len() == 1 {
                return None;
            }
        }
        fact.supersedes.extend(self.strike(&hits));
        fact.supersedes.extend(self.settled_by(&fact, &statement));
        self.entries
            .extract_if(self.recent().., |old| {
                old.id == fact.id || fact.supersedes.contains(&old.id)
            })
            .for_each(drop);
        // "Forget the rule about mocks" has nothing to say once that rule is gone.
        if !fact.supersedes.is_empty()
            && statement.claims.iter().all(|c| c.stance == Stance::Retracts)
        {
            let position = fact.evidence.position;
            self.findings.withdrawn.extend(fact.supersedes.iter().map(|id| (*id, position)));
            return None;
        }
        // The block lists constraints first, where this one would read as the older of the two.
        if fact.kind == Kind::Constraint && self.has_decision_against(&statement) {
            fact.kind = Kind::Decision;
        }
        self.enter(&fact, statement);
        self.findings.facts.push(fact);
        self.findings.facts.last().map(|fact| fact.id)
    }

    /// Enters a fact that replaces nothing.
    pub fn add_beside(&mut self, fact: Fact) -> Option<FactId> {
        self.enter(&fact, Statement::of(&fact.text));
        self.findings.facts.push(fact);
        self.findings.facts.last().map(|fact| fact.id)
    }

    /// Gives the newest fact its reason.
    pub fn explain(&mut self, reason: &str) {
        if let Some(fact) = self.findings.facts.pop() {
            self.findings.facts.push(fact.because(Some(reason)));
            self.entries
                .iter_mut()
                .rev()
                .take(1)
                .for_each(|entry| entry.terms = with_reason(&entry.terms, reason));
        }
    }

    pub fn withdraw(&mut self, id: FactId, position: Position) {
        self.entries.extract_if(self.recent().., |entry| entry.id == id).for_each(drop);
        self.findings.withdrawn.push((id, position));
    }

    fn enter(&mut self, fact: &Fact, Statement { claims, terms, .. }: Statement) {
        let terms =
            fact.rationale.as_ref().map(|reason| with_reason(&terms, reason)).unwrap_or(terms);
        let (id, kind, text, whole) = (fact.id, fact.kind, fact.text.clone(), claims.len());
        let serial = self.entries.last().map_or(0, |last| last.serial) + whole.max(1);
        let signature = signature(&claims);
        self.entries.push(Entry { id, kind, text, terms, claims, whole, serial, signature });
    }

    fn recent(&self) -> usize {
        let all = self.entries.last().map_or(0, |last| last.serial);
        self.entries.partition_point(|entry| entry.serial + MAX_LOOKBACK <= all)
    }

    /// Last first, so that claims can be removed in this order.
    fn hits(&self, statement: &Statement) -> Vec<Hit> {
        let (mut hits, recent) = (Vec::new(), self.recent());
        for new in statement.claims.iter().take(MAX_CLAIMS) {
            let mut found = Vec::new();
            let mask = if statement.change >= Change::Marked { u128::MAX } else { new.signature() };
            let related = self
                .entries
                .iter()
                .enumerate()
                .skip(recent)
                .filter(|(_, entry)| entry.signature & mask != 0);
            for (at, entry) in related {
                let claims =
                    entry.claims.iter().enumerate().filter(|_| entry.kind != Kind::OpenQuestion);
                found.extend(
                    claims.filter_map(|(index, old)| {
                        Some((bearing(statement, new, old)?, at, index))
                    }),
                );
            }
            hits.extend(self.beyond_doubt(found, statement));
        }
        hits.sort_by_key(|&(_, entry, claim)| std::cmp::Reverse((entry, claim)));
        hits.dedup_by_key(|&mut (_, entry, claim)| (entry, claim));
        hits
    }

    /// Where a correction could mean several facts, all of them stay. One with no subject at all
    /// may still mean what was said last.
    fn beyond_doubt(&self, mut found: Vec<Hit>, statement: &Statement) -> Vec<Hit> {
        let best = found.iter().map(|(bearing, ..)| *bearing).max();
        found.retain(|(bearing, ..)| Some(*bearing) == best || *bearing >= Bearing::Replaces);
        match found[..] {
            [.., last @ (Bearing::Amends, at, _)] => {
                let is_meant = found.len() == 1 || at + 1 == self.entries.len();
                let is_simple = self.entries[at].whole == 1 && statement.claims.len() == 1;
                if is_meant && is_simple { vec![last] } else { Vec::new() }
            }
            [(Bearing::Likely(_), ..), _, ..] => Vec::new(),
            _ => found,
        }
    }

    /// Removes claims, and returns the facts that have none left.
    fn strike(&mut self, hits: &[Hit]) -> Vec<FactId> {
        let strike = |&(_, entry, claim): &Hit| {
            let entry = &mut self.entries[entry];
            entry.claims.remove(claim);
            entry.claims.is_empty().then_some(entry.id)
        };
        hits.iter().filter_map(strike).collect()
    }

    /// "Use JWT as the auth scheme" after "We still need to decide on the auth scheme".
    fn settled_by(&self, fact: &Fact, statement: &Statement) -> Vec<FactId> {
        let answers = |question: &Claim| {
            let enough = question.terms.len().clamp(1, 2);
            statement.claims.iter().any(|new| new.terms.shared(&question.terms) >= enough)
        };
        let open =
            self.entries[self.recent()..].iter().filter(|old| old.kind == Kind::OpenQuestion);
        open.filter(|old| fact.kind == Kind::Decision && old.claims.iter().any(answers))
            .map(|old| old.id)
            .collect()
    }

    fn has_decision_against(&self, statement: &Statement) -> bool {
        let is_against = |new: &Claim, old: &Claim| {
            let has_value = |term| new.terms.has(term) || new.disowned.has(term);
            let is_rival = new.settings.iter().any(|one| {
                old.settings.iter().any(|other| {
                    one.slot.fits(other.slot) && one.subject.shared(&other.subject) > 0
                })
            });
            let repeats = old.settings.iter().any(|setting| has_value(setting.value))
                || !old.terms.is_empty() && old.terms.iter().all(has_value);
            let is_update =
                statement.change > Change::Unmarked && new.terms.shared(&old.terms) >= 2;
            is_rival
                || is_update
                || repeats && (new.stance != old.stance || statement.change >= Change::Marked)
        };
        let mask = signature(&statement.claims);
        let decisions = self.entries[self.recent()..]
            .iter()
            .filter(|old| old.kind == Kind::Decision && old.signature & mask != 0);
        decisions
            .flat_map(|old| &old.claims)
            .any(|old| statement.claims.iter().take(MAX_CLAIMS).any(|new| is_against(new, old)))
    }
}

fn signature(claims: &[Claim]) -> u128 {
    claims.iter().fold(0, |bits, claim| bits | claim.signature())
}

fn with_reason(terms: &Set, reason: &str) -> Set {
    terms.iter().chain(Text::of(reason).words.iter().filter_map(|word| word.term)).collect()
}
