//! What one clause asks for.

use super::{
    clause::Clause,
    set::Set,
    setting::{Setting, Slot, settings},
};
use crate::local::language::{Cues, Shape, Word};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    Wants,
    Forbids,
    /// "You can edit them."
    Permits,
    /// "No need to ask."
    Waives,
    /// "Forget the rule about mocks."
    Retracts,
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub stance: Stance,
    /// Its subjects and values.
    pub terms: Set,
    /// Its terms without a "module" or a "folder".
    pub core: Set,
    pub verbs: Set,
    /// Its first term, which may be a verb that the lexicon lacks.
    pub opening: Option<u64>,
    pub settings: Vec<Setting>,
    /// What it names as no longer wanted.
    pub disowned: Set,
    /// The terms that say where it holds: "for the tests".
    pub scope: Set,
    /// Its scope, and the terms that narrow another: "the metrics port".
    pub qualifiers: Set,
    /// The terms that stand where a choice would: after "use", "to" or "is".
    pub picks: Set,
    /// The terms that are names of something.
    pub names: Set,
    pub chooses: bool,
    /// It takes back nothing that the user said, as with a no to the assistant's idea.
    pub is_inert: bool,
}

impl Claim {
    /// `retracts` is whether the whole sentence takes a rule back.
    pub fn of(clause: &Clause<'_>, retracts: bool) -> Self {
        let words = &clause.words[..];
        let families = words.iter().filter_map(|word| word.family);
        let families = families.fold(0, |bits, family| bits | 1 << family.index);
        let counts = |word: &Word| {
            word.is_noun() && (word.implied_by & families == 0 || word.family.is_some())
        };
        let nouns = |wanted: &dyn Fn(usize) -> bool| -> Set {
            (0..words.len())
                .filter(|at| counts(words[*at]) && wanted(*at))
                .filter_map(|at| words[at].term)
                .collect()
        };
        let openers = openers(words);
        let is_scope = |at: usize| {
            openers[at].intersects(Cues::FOR | Cues::EXCEPT)
                || openers[at].contains(Cues::IN) && clause.has(Cues::CHOOSE)
        };
        let narrows = |at: usize| {
            words.get(at + 1).is_some_and(|next| counts(next) && next.shape != Shape::Number)
        };
        let leads =
            Cues::CHOOSE | Cues::CHANGE | Cues::TO | Cues::IS | Cues::IN | Cues::WITH | Cues::FROM;
        let (terms, stance) = (nouns(&|_| true), stance(clause, retracts));
        let is_light =
            |word: &&&Word| word.is(Cues::VERBS) || word.is(Cues::CHANGE) && word.term.is_some();
        Self {
            stance,
            settings: if stance == Stance::Wants { settings(clause, &terms) } else { Vec::new() },
            opening: words.iter().find_map(|word| word.term),
            core: nouns(&|at| !words[at].is(Cues::CONTAINERS)),
            terms,
            verbs: words.iter().filter(is_light).filter_map(|word| word.term).collect(),
            disowned: clause.disowned.iter().filter_map(|word| word.term).collect(),
            scope: nouns(&is_scope),
            qualifiers: nouns(&|at| is_scope(at) || narrows(at)),
            picks: nouns(&|at| openers[at].intersects(leads) && !is_scope(at)),
            names: nouns(&|at| {
                words[at].is_proper
                    || words[at].shape == Shape::Literal
                    || words[at].family.is_some()
            }),
            is_inert: false,
            chooses: clause.has(Cues::CHOOSE),
        }
    }

    /// Unless one is worded as a correction, two claims bear on each other only if these overlap.
    pub fn signature(&self) -> u128 {
        let slot = |setting: &Setting| match setting.slot {
            Slot::Family(index) => 2 << index,
            _ => u64::from(setting.subject.is_empty()),
        };
        let subjects = self.settings.iter().fold(0, |bits, setting| bits | setting.subject.bits());
        let verbs = if self.terms.is_empty() { self.verbs.bits() } else { 0 };
        let slots = self.settings.iter().fold(0, |bits, setting| bits | slot(setting));
        u128::from(slots) << 64
            | u128::from(self.terms.bits() | self.disowned.bits() | verbs | subjects)
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.verbs.is_empty()
    }
}

/// For each word, the cues of the last word of grammar before it that is more than an article.
fn openers(words: &[&Word]) -> Vec<Cues> {
    let step = |opener: &mut Cues, word: &&Word| {
        let before = *opener;
        if !word.is_noun() && !(Cues::STOP | Cues::MUST).contains(word.cues) {
            *opener = word.cues;
        }
        Some(before)
    };
    words.iter().scan(Cues::empty(), step).collect()
}

fn stance(clause: &Clause<'_>, retracts: bool) -> Stance {
    let has_number = clause.words.iter().any(|word| word.shape == Shape::Number);
    let forbids = Cues::NEGATION | Cues::REJECTED | Cues::RETRACT;
    // "Commit without asking" forbids no commit.
    let opening = clause.words.iter().position(|word| word.term.is_some()).unwrap_or(0);
    let own = clause
        .words
        .iter()
        .enumerate()
        .filter(|(at, word)| *at < opening || !word.is(Cues::WITHOUT));
    let mut all = clause.inherited.iter().chain(own.map(|(_, word)| word));
    let first = all.find(|word| word.is(forbids | Cues::PERMIT));
    match first {
        _ if retracts && clause.has(Cues::RETRACT | Cues::RULE) => Stance::Retracts,
        _ if clause.has(Cues::WAIVE) => Stance::Waives,
        // "Never more than 20" and "you can go up to 50" each set a limit.
        _ if has_number && clause.has(Cues::BOUND) => Stance::Wants,
        Some(word) if word.is(forbids) => Stance::Forbids,
        Some(_) if clause.has(Cues::NEGATION) => Stance::Waives,
        Some(_) => Stance::Permits,
        None => Stance::Wants,
    }
}
