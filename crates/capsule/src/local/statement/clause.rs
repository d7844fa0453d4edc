//! Splits a sentence into the clauses that each ask for one thing, without reasons and asides.

use crate::local::language::{Cues, Shape, Word, bare, has};

/// A lead with more nouns than this is talk, and not the subject of what follows it.
const MAX_LEAD_NOUNS: usize = 3;

const ORDERS: Cues = Cues::NEGATION
    .union(Cues::CHOOSE)
    .union(Cues::PERMIT)
    .union(Cues::WAIVE)
    .union(Cues::RETRACT)
    .union(Cues::REJECTED);
const DIRECTS: Cues = ORDERS.union(Cues::LASTING).union(Cues::MUST).union(Cues::CHANGE);
const SPLITS: Cues = Cues::AND.union(Cues::BECAUSE).union(Cues::SO).union(Cues::INSTEAD);
/// What "and the lock file" takes over from "never edit vendor/".
const INHERITED: Cues =
    ORDERS.union(Cues::PREFIX).union(Cues::SUFFIX).union(Cues::BEGINS).union(Cues::ENDS);

#[derive(Default)]
pub struct Clause<'a> {
    pub words: Vec<&'a Word>,
    /// What it names as no longer wanted: "not 8080", "instead of tabs".
    pub disowned: Vec<&'a Word>,
    /// The words of the clause before that hold for this one too.
    pub inherited: Vec<&'a Word>,
    /// The clause before, if this one speaks of "it" or "them".
    pub antecedent: Vec<&'a Word>,
}

#[derive(Default)]
struct Splitter<'a> {
    clauses: Vec<Clause<'a>>,
    /// What has been said towards the next clause: "for variable names,".
    lead: Clause<'a>,
    is_in_reason: bool,
    /// Talk, which counts only if the sentence turns out to hold nothing else.
    talk: &'a [Word],
}

pub fn clauses(words: &[Word]) -> Vec<Clause<'_>> {
    let starts = (1..words.len()).filter(|at| starts_segment(words, *at));
    let (mut splitter, mut start) = (Splitter::default(), 0);
    for end in starts.chain([words.len()]).filter(|end| *end > 0) {
        splitter.take(&words[start..end], words.get(end));
        start = end;
    }
    splitter.finish()
}

fn starts_segment(words: &[Word], at: usize) -> bool {
    let word = &words[at];
    let is_noun = |at: usize| words.get(at).is_some_and(Word::is_noun);
    word.is_pause() || word.is(SPLITS) || (word.is(Cues::NOT) && is_noun(at - 1) && is_noun(at + 1))
}

fn is_value(word: &Word) -> bool {
    word.family.is_some() || matches!(word.shape, Shape::Number | Shape::Literal)
}

impl<'a> Splitter<'a> {
    fn take(&mut self, segment: &'a [Word], next: Option<&Word>) {
        let body = bare(segment);
        if self.is_reason(segment) {
            return;
        }
        let Some(first) = body.first() else { return };
        let nouns = body.iter().filter(|word| word.is_noun()).count();
        let has_value = body.iter().any(is_value);
        let is_scope = first.is(Cues::FOR | Cues::IN | Cues::EXCEPT) && !has(body, ORDERS);
        let is_label = next.is_some_and(|next| next.mark == ':') && !has(body, Cues::RETRACT);
        let is_aside = first.is(Cues::PRONOUN | Cues::SPEAKER)
            || segment[0].is_pause() && has(body, Cues::IS) && !has(segment, Cues::AND);
        if self.is_disowning(body) {
            self.disown(&body[1..]);
        } else if is_label && has(body, Cues::RULE) && !has(body, Cues::FOR | Cues::NAME) {
            // "House style:" is a heading, and no subject.
        } else if body.iter().all(|word| word.term.is_none()) {
            // "No, use tabs" forbids nothing, and "Never: push" does.
            if is_label || !has(body, Cues::NO | Cues::RETRACT | Cues::CHANGE) {
                self.lead.words.extend(body);
            }
        } else if is_scope && next.is_some() && !(has_value && has(body, Cues::WITH)) {
            self.lead.words.extend(body);
        } else if is_scope && self.lead.words.is_empty() && !has_value && !self.clauses.is_empty() {
            self.clauses.iter_mut().rev().take(1).for_each(|last| last.words.extend(body));
        } else if has_value || (has(body, DIRECTS) && !is_label) || first.is(Cues::VERBS) {
            self.push(body, !has(body, DIRECTS));
        } else if self.clauses.is_empty() && next.is_some() {
            let joins = is_label && nouns <= MAX_LEAD_NOUNS
                || nouns <= 1
                || next.is_some_and(|next| next.is(Cues::AND | Cues::NOT));
            match first.term {
                _ if joins => self.lead.words.extend(body),
                Some(_) if !is_label => self.push(body, false),
                _ => self.talk = body,
            }
        } else if self.clauses.is_empty() || !is_aside {
            self.push(body, true);
        }
    }

    fn is_reason(&mut self, segment: &[Word]) -> bool {
        let (opener, body) = (&segment[0], bare(segment));
        let has_said = !self.clauses.is_empty() || !self.talk.is_empty();
        let orders = has(body, Cues::CHOOSE | Cues::LASTING) || body.iter().any(is_value);
        if opener.is(Cues::BECAUSE) {
            self.is_in_reason = has_said || !orders;
            return self.is_in_reason;
        }
        if opener.is(Cues::SO) {
            let ends_reason = orders || has(body, DIRECTS) || opener.shape != Shape::Word;
            self.is_in_reason = !ends_reason && !self.clauses.is_empty();
            if ends_reason {
                // What the reason was about may be all that "so that rule is gone" has to go by.
                if has(body, Cues::RETRACT) && has(body, Cues::RULE) {
                    return false;
                }
                self.lead = Clause::default();
                self.clauses.pop_if(|last| {
                    !last.words.iter().any(|w| w.is(Cues::CHOOSE | Cues::LASTING | Cues::NOW))
                });
            }
        }
        // A reason that comes first ends at its comma.
        let starts_anew =
            body.first().is_some_and(|first| first.is(DIRECTS)) || !has_said && opener.is_pause();
        self.is_in_reason &= !(";.".contains(opener.mark) || starts_anew);
        self.is_in_reason
    }

    fn is_disowning(&self, body: &[Word]) -> bool {
        let follows_wish = self.clauses.last().is_some_and(|last| !last.has(Cues::NEGATION));
        let is_bare = !has(&body[1..], DIRECTS | Cues::VERBS);
        body[0].is(Cues::INSTEAD)
            || (body[0].is(Cues::NOT) && follows_wish && is_bare)
            || (body[0].is(Cues::NOT) && is_bare && self.lead.words.iter().any(|w| w.is_noun()))
    }

    /// In "instead of tabs for indentation", only the tabs are given up.
    fn disown(&mut self, words: &'a [Word]) {
        let first_noun = words.iter().position(Word::is_noun).unwrap_or(0);
        let is_rest = |word: &Word| word.is(Cues::FOR | Cues::IN | DIRECTS);
        let length = words[first_noun..].iter().position(is_rest);
        let (given_up, rest) = words.split_at(length.map_or(words.len(), |at| first_noun + at));
        let clause = self.clauses.last_mut().unwrap_or(&mut self.lead);
        clause.disowned.extend(given_up.iter().filter(|word| word.is_noun()));
        clause.words.extend(rest);
    }

    fn push(&mut self, body: &'a [Word], inherits: bool) {
        let mut clause = std::mem::take(&mut self.lead);
        clause.words.extend(body);
        if has(body, Cues::PRONOUN) {
            // "I have a convention for class names: end them with…" is one request.
            let is_topic = |last: &mut Clause<'_>| {
                last.has(Cues::NAME) && !last.words.iter().any(|w| is_value(w))
            };
            let topic = self.clauses.pop_if(is_topic).map(|topic| topic.words);
            clause.antecedent =
                topic.or(self.clauses.last().map(|last| last.words.clone())).unwrap_or_default();
        }
        if let Some(last) = self.clauses.last().filter(|_| inherits) {
            let before = last.inherited.iter().chain(&last.words).copied();
            clause.inherited = before.filter(|word| word.is(INHERITED)).collect();
            // "Never push, use pull requests" turns round, and "never push or merge" does not.
            if body.iter().any(is_value) && clause.has(Cues::VERBS) {
                clause.inherited.retain(|word| !word.is(Cues::NEGATION));
            }
        }
        self.clauses.push(clause);
    }

    fn finish(mut self) -> Vec<Clause<'a>> {
        match self.clauses.last_mut() {
            Some(last) => last.words.extend(self.lead.words.iter().filter(|w| w.term.is_some())),
            None => {
                self.lead.words.extend(self.talk);
                self.clauses.push(self.lead);
            }
        }
        self.clauses.iter_mut().for_each(Clause::find_disowned);
        self.clauses
    }
}

impl Clause<'_> {
    pub fn has(&self, cues: Cues) -> bool {
        self.inherited.iter().chain(&self.words).any(|word| word.is(cues))
    }

    /// The old value within the clause: "from tabs to spaces", "replace npm with pnpm", "タブではなく".
    fn find_disowned(&mut self) {
        let changes = self.has(Cues::CHANGE);
        let is_old = |at: usize| {
            let (word, later) = (self.words[at], &self.words[at + 1..]);
            let is_rival = |other: &&Word| match word.family {
                Some(family) => other.family == Some(family),
                None => word.shape == Shape::Number && other.shape == Shape::Number,
            };
            let is_from = at > 0 && self.words[at - 1].is(Cues::FROM);
            let precedes = |cues| later.iter().take(2).any(|next| next.is(cues));
            word.is_noun()
                && (precedes(Cues::INSTEAD_AFTER) && !later[0].is_noun()
                    || (changes || precedes(Cues::BOUND) && word.family.is_some())
                        && later.iter().any(is_rival)
                    || changes && is_from && precedes(Cues::TO)
                    || at > 0
                        && self.words[at - 1].is(Cues::CHANGE)
                        && later.first().is_some_and(|next| next.is(Cues::WITH)))
        };
        if let Some(old) = (0..self.words.len()).find(|at| is_old(*at)) {
            self.disowned.push(self.words.remove(old));
        }
    }
}
