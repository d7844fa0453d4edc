//! The lines of one place in the block, and which of their claims a new statement bears on.

use crate::{
    Fact, FactId, Kind, Score,
    local::{
        language::Text,
        replace::{Bearing, bearing},
        statement::{Change, Claim, Set, Statement},
    },
};

/// How many earlier claims a new one is compared with, which keeps a window's cost linear.
const MAX_LOOKBACK: usize = 256;
/// Of one sentence, only so many claims can replace anything.
const MAX_CLAIMS: usize = 6;

pub(super) struct StandingLine {
    pub id: FactId,
    pub kind: Kind,
    pub text: String,
    pub score: Score,
    /// With those of its reason.
    pub terms: Set,
    /// Those that nothing has replaced yet. A fact goes with its last.
    pub claims: Vec<Claim>,
    /// How many it began with.
    pub whole: usize,
    /// Counts the claims that were entered up to its own.
    serial: usize,
    signature: u128,
}

/// An earlier claim, by the index of its line and its own.
pub(super) type Hit = (Bearing, usize, usize);

/// Oldest first.
#[derive(Default)]
pub(super) struct StandingLines(pub Vec<StandingLine>);

impl StandingLine {
    pub fn explain(&mut self, reason: &str) {
        self.terms = self.terms.iter().chain(Text::of(reason).terms()).collect();
    }
}

impl StandingLines {
    pub fn enter(&mut self, fact: &Fact, Statement { claims, terms, .. }: Statement) {
        let (id, kind, text, whole) = (fact.id, fact.kind, fact.text.clone(), claims.len());
        let serial = self.0.last().map_or(0, |last| last.serial) + whole.max(1);
        let signature = claims.iter().fold(0, |bits, claim| bits | claim.signature());
        let score =
            fact.score.unwrap_or(if kind.is_firm() { Score::CERTAIN } else { Score::of(0.0) });
        let mut line =
            StandingLine { id, kind, text, score, terms, claims, whole, serial, signature };
        fact.rationale.iter().for_each(|reason| line.explain(reason));
        self.0.push(line);
    }

    /// Removes those of the recent lines that `goes` is true of.
    pub fn remove(&mut self, goes: impl Fn(&StandingLine) -> bool) -> Vec<StandingLine> {
        self.0.extract_if(self.first_recent().., |line| goes(line)).collect()
    }

    pub fn recent(&self) -> &[StandingLine] {
        &self.0[self.first_recent()..]
    }

    fn first_recent(&self) -> usize {
        let all = self.0.last().map_or(0, |last| last.serial);
        self.0.partition_point(|line| line.serial + MAX_LOOKBACK <= all)
    }

    /// Every claim that one of the statement's may bear on, a list for each.
    pub fn bearings(&self, statement: &Statement) -> impl Iterator<Item = Vec<Hit>> {
        let first = self.first_recent();
        statement.claims.iter().take(MAX_CLAIMS).map(move |new| {
            let mask = if statement.change >= Change::Marked { u128::MAX } else { new.signature() };
            let is_related =
                |line: &StandingLine| line.signature & mask != 0 && line.kind != Kind::OpenQuestion;
            let mut found = Vec::new();
            for (at, line) in (first..).zip(&self.0[first..]).filter(|(_, line)| is_related(line)) {
                let hit = |(index, old)| Some((bearing(statement, new, old)?, at, index));
                found.extend(line.claims.iter().enumerate().filter_map(hit));
            }
            found
        })
    }

    /// Those that are beyond doubt. They come last first, so that claims can be removed in this order.
    pub fn hits(&self, statement: &Statement) -> Vec<Hit> {
        let sure = self.bearings(statement).flat_map(|found| self.beyond_doubt(found, statement));
        let mut hits: Vec<_> = sure.collect();
        hits.sort_by_key(|&(_, line, claim)| std::cmp::Reverse((line, claim)));
        hits.dedup_by_key(|&mut (_, line, claim)| (line, claim));
        hits
    }

    /// Where a correction could mean several facts, all of them stay. One with no subject at all
    /// may still mean what was said last.
    fn beyond_doubt(&self, mut found: Vec<Hit>, statement: &Statement) -> Vec<Hit> {
        let best = found.iter().map(|(bearing, ..)| *bearing).max();
        found.retain(|(bearing, ..)| Some(*bearing) == best || *bearing >= Bearing::Replaces);
        match found[..] {
            [.., last @ (Bearing::Amends, at, _)] => {
                let is_meant = found.len() == 1 || at + 1 == self.0.len();
                let is_simple = self.0[at].whole == 1 && statement.claims.len() == 1;
                if is_meant && is_simple { vec![last] } else { Vec::new() }
            }
            [(Bearing::Likely(_), ..), _, ..] => Vec::new(),
            _ => found,
        }
    }

    /// Removes claims. It returns them, and the facts that have none left.
    pub fn strike(&mut self, hits: &[Hit]) -> (Vec<Claim>, Vec<FactId>) {
        let (mut struck, mut emptied) = (Vec::new(), Vec::new());
        for &(_, line, claim) in hits {
            let line = &mut self.0[line];
            struck.push(line.claims.remove(claim));
            emptied.extend(line.claims.is_empty().then_some(line.id));
        }
        (struck, emptied)
    }
}
