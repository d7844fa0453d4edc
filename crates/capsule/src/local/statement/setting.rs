//! Finds the values that a clause gives to a subject: a number, an affix, or one of a family of
//! alternatives. Another value for the same subject is what makes one statement replace another.

use super::{clause::Clause, set::Set};
use crate::local::language::{Cues, Shape, Word, join};

/// An affix that is described, and not spelled out, takes no more words than this.
const MAX_AFFIX_TERMS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// With the kind of its unit, if it has one.
    Number(Cues),
    /// A number that may as well be a name: "module 5", "return 400".
    Numeral,
    Prefix,
    Suffix,
    Family(u8),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    pub slot: Slot,
    pub value: u64,
    pub subject: Set,
    /// It allows one value, even where no subject is named: tabs or spaces.
    pub is_exclusive: bool,
}

impl Slot {
    pub fn fits(self, other: Self) -> bool {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => {
                one == other || one.is_empty() || other.is_empty()
            }
            (Self::Numeral, Self::Number(_)) | (Self::Number(_), Self::Numeral) => true,
            _ => self == other,
        }
    }
}

/// Two values in one slot are a list, and set nothing.
pub fn settings(clause: &Clause<'_>, terms: &Set) -> Vec<Setting> {
    let words = &clause.words[..];
    let mut found: Vec<_> = affix(clause).into_iter().collect();
    found.extend((0..words.len()).filter_map(|at| number(words, at).or_else(|| member(words, at))));
    // In "module 5 runs on port 80", the numeral is a part of the subject.
    if found.iter().any(|(slot, ..)| *slot != Slot::Numeral) {
        found.retain(|(slot, ..)| *slot != Slot::Numeral);
    }
    let is_alone = |(slot, value, _): &&(Slot, u64, bool)| {
        found.iter().all(|(other_slot, other, _)| !slot.fits(*other_slot) || other == value)
    };
    let has_exclusive = found.iter().any(|(.., is_exclusive)| *is_exclusive);
    let numbers: Set = found.iter().filter(|f| f.0.fits(Slot::Numeral)).map(|f| f.1).collect();
    let setting = |&(slot, value, is_exclusive): &(Slot, u64, bool)| {
        // Beside "use tabs", a language says where that holds, and is not itself chosen.
        if has_exclusive && !is_exclusive && matches!(slot, Slot::Family(_)) {
            return None;
        }
        let is_naming = matches!(slot, Slot::Prefix | Slot::Suffix) || has_casing(words, value);
        let named = is_naming
            .then(|| named_thing(words, value).or_else(|| named_thing(&clause.antecedent, value)))
            .flatten();
        let subject =
            named.unwrap_or_else(|| terms.beyond(&numbers).filter(|t| *t != value).collect());
        Some(Setting { slot, value, subject, is_exclusive })
    };
    let mut settings: Vec<_> = found.iter().filter(is_alone).filter_map(setting).collect();
    settings.dedup();
    settings
}

fn has_casing(words: &[&Word], value: u64) -> bool {
    words.iter().any(|word| word.term == Some(value) && word.is(Cues::CASING))
}

fn number(words: &[&Word], at: usize) -> Option<(Slot, u64, bool)> {
    let value = words[at].term.filter(|_| words[at].shape == Shape::Number)?;
    let (before, after) = (at.checked_sub(1).map(|at| words[at]), words.get(at + 1).copied());
    let takes_value = |word: &Word| {
        word.is(Cues::BOUND | Cues::UNIT | Cues::QUANTITIES)
            || word.family.is_some()
            || matches!(word.shape, Shape::Glyph | Shape::Particle)
    };
    let is_value = before
        .is_none_or(|word| !word.is_noun() && !word.is(Cues::OPTION) || takes_value(word))
        || after.is_some_and(takes_value)
        || words[at].is_dotted
        || words.iter().any(|word| word.is(Cues::BOUND));
    let unit = after.map_or(Cues::empty(), |word| word.cues & (Cues::DURATION | Cues::SIZE));
    Some((if is_value { Slot::Number(unit) } else { Slot::Numeral }, value, false))
}

/// A member of a family as what is chosen, and not as where a rule holds ("for Python files").
fn member(words: &[&Word], at: usize) -> Option<(Slot, u64, bool)> {
    let family = words[at].family?;
    let opener = words[..at].iter().rposition(|word| word.term.is_none() && !word.is(Cues::STOP));
    let follows = |cues| opener.is_some_and(|opener| words[opener].is(cues));
    let modifies = words.get(at + 1).is_some_and(|next| {
        next.is_noun() && next.shape == Shape::Word && next.implied_by & 1 << family.index == 0
    });
    let chooses_other = words.iter().any(|word| word.is(Cues::CHOOSE)) || opener == Some(0);
    let is_place = modifies || follows(Cues::IN) && chooses_other;
    let is_scope = follows(Cues::FOR) || is_place && !family.is_exclusive;
    (!is_scope).then_some((Slot::Family(family.index), words[at].term?, family.is_exclusive))
}

/// "Start names with `x_`", "give them a `_v2` suffix", "end each reply with a summary".
fn affix(clause: &Clause<'_>) -> Option<(Slot, u64, bool)> {
    let words = &clause.words[..];
    let with = words.iter().rposition(|word| word.is(Cues::WITH));
    let literal = |from: usize| {
        words[from..].iter().position(|w| w.shape == Shape::Literal).map(|at| from + at)
    };
    let all = || clause.inherited.iter().chain(words);
    let slot = |word: &&Word| match word.is(Cues::PREFIX | Cues::BEGINS) {
        true => Slot::Prefix,
        false => Slot::Suffix,
    };
    let by_noun = all().rfind(|word| word.is(Cues::PREFIX | Cues::SUFFIX)).map(slot);
    // In "start ending names with", the last verb counts. "Start using X with Y" has no affix.
    let before_with = clause.inherited.iter().chain(&words[..with.unwrap_or(0)]);
    let verb = before_with
        .rev()
        .find(|word| word.is(Cues::BEGINS | Cues::ENDS | Cues::CHOOSE | Cues::VERBS));
    let by_verb =
        verb.filter(|verb| verb.is(Cues::BEGINS | Cues::ENDS) && with.is_some()).map(slot);
    let value = match with.and_then(literal).or_else(|| by_noun.and(literal(0))) {
        Some(at) => words[at].term?,
        None => {
            let terms = words[with?..].iter().filter_map(|word| word.term);
            let is_plain = by_verb.is_some() && terms.clone().count() <= MAX_AFFIX_TERMS;
            named_thing(&words[..with?], 0).filter(|_| is_plain)?;
            terms.reduce(join)?
        }
    };
    Some((by_noun.or(by_verb)?, value, true))
}

/// What a rule about names is for, however much else its clause says: the thing, the words that
/// narrow it ("private methods"), and its place ("in the tests").
fn named_thing(words: &[&Word], value: u64) -> Option<Set> {
    let is = |at: Option<usize>, cues| at.and_then(|at| words.get(at)).is_some_and(|w| w.is(cues));
    let is_head = |at: &usize| words[*at].is(Cues::THINGS) && !is(Some(at + 1), Cues::THINGS);
    let run_start = |at: usize| {
        at - words[..at].iter().rev().take_while(|w| w.is_noun() && !w.is(Cues::CASING)).count()
    };
    let opener = |at: usize| {
        words[..run_start(at)].iter().rposition(|word| !word.is(Cues::STOP) && !word.is(Cues::MUST))
    };
    let heads = || (0..words.len()).filter(is_head);
    let head = heads()
        .find(|at| is(Some(at + 1), Cues::NAME) || is(opener(*at), Cues::NAME))
        .or_else(|| heads().find(|at| !is(opener(*at), Cues::IN)))
        .or_else(|| heads().next())?;
    // "Function and method names" are two things.
    let is_listed = |at: usize| at < head && is(Some(at + 1), Cues::AND | Cues::OR);
    let is_place = |at: usize| {
        is(opener(at), Cues::IN)
            && words[at].is_noun()
            && !words[at].is(Cues::CASING)
            && words[at].term != Some(value)
    };
    let is_subject =
        |at: &usize| (run_start(head)..=head).contains(at) || is_listed(*at) || is_place(*at);
    Some((0..words.len()).filter(is_subject).filter_map(|at| words[at].term).collect())
}
