//! What rules can see in a fact's text: its claims, and whether it is worded as a correction.

mod claim;
mod clause;
mod set;
mod setting;

pub use claim::{Claim, Stance};
use clause::Clause;
pub use set::Set;
pub use setting::{Setting, Slot};

use super::{
    language::{Cues, Shape, Text, Word},
    wording::Tie,
};
use crate::{ConflictKey, Kind};

/// How plainly a sentence says that something changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Unmarked,
    /// "Now", "from now on".
    Hinted,
    /// "Actually", "change".
    Marked,
    /// "I changed my mind", in a sentence that surely stands.
    Plain,
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub claims: Vec<Claim>,
    pub change: Change,
    /// Of the whole text.
    pub cues: Cues,
    /// Of the whole text, reasons and asides included.
    pub terms: Set,
    /// The subject, where another value for it must replace this one.
    pub key: Option<ConflictKey>,
}

impl Statement {
    pub fn of(text: &str) -> Self {
        let Some((context, tie, said)) = Tie::split(text) else {
            return Self::said(&Text::of(text));
        };
        let (context, said) = (Text::of(context), Text::of(said));
        match tie {
            // Either may be the one that holds, so the fact goes only when both are replaced.
            Tie::Followed => {
                Self::of_words(&[context.words, Text::of(".;").words, said.words].concat())
            }
            Tie::Answered | Tie::Amended => Self::about(&context, &said, tie),
            Tie::Chose | Tie::Agreed | Tie::Replied => {
                Self::on_offer(&context, &said, Stance::Wants)
            }
            Tie::Refused => Self::on_offer(&context, &said, Stance::Forbids),
        }
    }

    pub fn said(text: &Text<'_>) -> Self {
        let mut statement = Self::of_words(&text.words);
        statement.key = statement.subject_key(text);
        statement
    }

    fn of_words(words: &[Word]) -> Self {
        let cues = words.iter().fold(Cues::empty(), |cues, word| cues | word.cues);
        // "Do not ignore the rule" and "did you forget the rule" insist on it.
        let verb = words.iter().position(|word| word.is(Cues::RETRACT | Cues::DROPS));
        let verb = verb.filter(|_| cues.contains(Cues::RULE));
        let denies = |word: &Word| word.is(Cues::NEGATION | Cues::QUESTION) && !word.is(Cues::NO);
        let insists = verb.is_some_and(|at| words[at.saturating_sub(2)..at].iter().any(denies));
        let retracts = verb.is_some() && !insists;
        let clauses = clause::clauses(words);
        // "Use port 8080, and never change it" is one claim.
        let is_own = |(at, clause): &(usize, &Clause<'_>)| {
            *at == 0 || !clause.has(Cues::PRONOUN) || clause.words.iter().any(|w| w.is_noun())
        };
        let mut claims: Vec<_> = clauses
            .iter()
            .enumerate()
            .filter(is_own)
            .map(|(_, clause)| Claim::of(clause, retracts))
            .collect();
        claims.retain(|claim| !claim.is_empty());
        claims.iter_mut().for_each(|claim| claim.is_inert = insists);
        // "We dropped IE11, so that requirement no longer applies."
        if let ([only], true) = (&mut claims[..], retracts)
            && only.settings.is_empty()
            && !only.chooses
            && !words.iter().any(|w| w.mark == ':')
        {
            only.stance = Stance::Retracts;
        }
        let takes = |stance| claims.iter().any(|claim| claim.stance == stance);
        // In "never change the schema", nothing is being changed.
        let is_verb = |at: usize| {
            words[at].is(Cues::VERBS)
                && at > 0
                && words[at - 1].is(Cues::NEGATION | Cues::PERMIT | Cues::LASTING)
        };
        let is_marked =
            (0..words.len()).any(|at| words[at].is(Cues::CHANGE | Cues::RETRACT) && !is_verb(at));
        let change = match () {
            () if words.iter().any(|word| word.is(Cues::CHANGE) && !word.is(Cues::MILD)) => {
                Change::Plain
            }
            () if is_marked || retracts => Change::Marked,
            () if cues.contains(Cues::NOW) || takes(Stance::Wants) && takes(Stance::Forbids) => {
                Change::Hinted
            }
            () => Change::Unmarked,
        };
        Self {
            claims,
            change,
            cues,
            terms: words.iter().filter_map(|word| word.term).collect(),
            key: None,
        }
    }

    /// A value whose subject is in the question, or in the sentence that it corrects.
    fn about(context: &Text<'_>, said: &Text<'_>, tie: Tie) -> Self {
        let mut statement = Self::of_words(&said.words);
        let is_value = |word: &Word| word.family.is_some() || word.shape == Shape::Number;
        let is_disowned = |term| statement.claims.iter().any(|claim| claim.disowned.has(term));
        let is_topic =
            |word: &&Word| word.is_noun() && !is_value(word) && !word.term.is_some_and(is_disowned);
        let topic = context.words.iter().filter(is_topic);
        let families = said.words.iter().filter_map(|word| word.family);
        let implied = families.fold(0, |bits, family| bits | 1 << family.index);
        let topic: Set =
            topic.filter(|word| word.implied_by & implied == 0).filter_map(|w| w.term).collect();
        for claim in &mut statement.claims {
            claim.chooses = true;
            claim.terms = claim.terms.iter().chain(topic.iter()).collect();
            for setting in &mut claim.settings {
                setting.subject = setting.subject.iter().chain(topic.iter()).collect();
            }
        }
        // "Which library?" may be asked again about something else.
        let is_specific = context.words.iter().filter(|word| word.term.is_some()).count() >= 2;
        let question = format!("?{}", context.source.to_lowercase());
        statement.key =
            (tie == Tie::Answered && is_specific).then(|| ConflictKey::new([&question[..]]));
        statement
    }

    /// The gist of an offer, with the side that the user took and whatever else the reply says.
    fn on_offer(offer: &Text<'_>, reply: &Text<'_>, stance: Stance) -> Self {
        let offered = Self::of_words(&offer.words).claims;
        let gist = offered.iter().find(|claim| !claim.settings.is_empty()).or(offered.first());
        let mut statement = Self::of_words(&reply.words);
        let is_label = |claim: &Claim| claim.verbs.is_empty() && claim.terms.len() == 1;
        statement.claims.retain(|claim| {
            !is_label(claim) && gist.is_none_or(|gist| !claim.terms.is_within(&gist.terms))
        });
        statement.claims.extend(gist.cloned().map(|gist| match (stance, gist.stance) {
            (Stance::Forbids, _) => Claim { stance, settings: Vec::new(), is_inert: true, ..gist },
            (_, Stance::Permits) => Claim { stance, ..gist },
            _ => gist,
        }));
        statement
    }

    fn subject_key(&self, text: &Text<'_>) -> Option<ConflictKey> {
        let ([claim], false) = (&self.claims[..], self.cues.contains(Cues::ADDS)) else {
            return None;
        };
        let [Setting { slot: Slot::Number(unit), subject, .. }] = &claim.settings[..] else {
            return None;
        };
        let is_named =
            |word: &&Word| word.term.is_some_and(|term| subject.has(term) || claim.verbs.has(term));
        let words = text.words.iter().filter(is_named).map(|word| text.term(word));
        (!subject.is_empty())
            .then(|| ConflictKey::new(words.chain(unit.iter_names().map(|(name, _)| name))))
    }

    /// The kind of a sentence that stands. Every statement of a number is a decision, so that
    /// its corrections stand after it in the block.
    pub fn kind(&self) -> Kind {
        let sets = |claim: &Claim| claim.settings.iter().any(|s| matches!(s.slot, Slot::Number(_)));
        let binds = Cues::LASTING | Cues::MUST;
        match () {
            () if self.cues.contains(Cues::UNDECIDED) => Kind::OpenQuestion,
            () if self.cues.contains(Cues::REJECTED) && !self.cues.contains(Cues::CHOOSE) => {
                Kind::RejectedAlternative
            }
            () if self.claims.iter().any(sets) => Kind::Decision,
            () if self.claims.iter().any(|claim| claim.stance != Stance::Wants) => Kind::Constraint,
            () if self.cues.intersects(binds) => Kind::Constraint,
            () => Kind::Decision,
        }
    }
}
