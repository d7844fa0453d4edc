//! Sorts a sentence into one of three places: a firm heading, "Said earlier", or left out.
//!
//! A sentence is firm only if its wording or its score leaves little doubt. It is left out only if
//! its score is low and something in it shows that it passes. All else is "Said earlier".

use super::{
    language::{Cues, Signs, Text, Word, bare},
    pick::{self, STANDS, SURE},
    scorer::Scored,
};
use crate::Score;

/// From these odds on, a sentence that says how something is to be is firm, whatever its wording.
const FIRM: f32 = 0.5;
/// The same for an item of a list, which is more often a specification's.
const FIRM_IN_A_LIST: f32 = 0.4;
/// The same for any other sentence, which may well be a request or a description.
const FIRM_UNMARKED: f32 = 1.1;
/// Above these, a message reads as requirements.
const REQUIRING: f32 = 0.2;
/// Below these, a sentence that shows a sign of passing is left out.
const PASSING: f32 = -1.2;
/// The same for one that opens with a chore, which is a surer sign.
const PASSING_CHORE: f32 = 0.2;
/// Below these, a long message is taken for a task, and only "always" or "never" makes a rule in it.
const AMID_A_TASK: f32 = -0.2;
/// Wording this poor is a sign of passing in languages whose other signs are not listed.
const POOR_WORDING: f32 = -5.0;
/// Wording this good makes a rule of a sentence that opens as one or sets a value.
const GOOD_WORDING: f32 = 2.0;
/// A message at least this long that has more to say than its rules is judged by its scores.
const MAX_TERSE_SENTENCES: usize = 3;
/// "Here is the log:" says nothing else.
const MAX_ANNOUNCING_WORDS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    LeftOut,
    SaidEarlier,
    Firm,
}

impl Scored<'_> {
    pub fn place(&self) -> Place {
        match () {
            () if self.text.is_leave() || self.pick.is_destructive => Place::LeftOut,
            () if self.may_be_firm() && (self.is_rule() || self.surely_stands()) => Place::Firm,
            () if self.passes() => Place::LeftOut,
            () => Place::SaidEarlier,
        }
    }

    pub fn score(&self) -> Score {
        match self.may_be_firm() && self.is_rule() {
            true if is_plain_rule(&self.text, self.pick.score) => Score::CERTAIN,
            true => Score::of(self.odds.max(FIRM)),
            false => Score::of(self.odds),
        }
    }

    /// Whether it can be firm, or retire anything, whatever its score.
    pub fn may_be_firm(&self) -> bool {
        let asks = self.text.is_question()
            && !self.signs.contains(Signs::POLITE)
            && !self.text.has(Cues::UNDECIDED);
        !(asks
            || self.form.is_doubtful()
            || self.pick.is_vetoed
            || self.text.is_hold()
            || self.text.is_leave())
    }

    /// The "no" of "no, do this" opens nothing.
    fn opens_with(&self, cues: Cues) -> bool {
        let words = bare(&self.text.words);
        let is_verdict = |first: &Word| {
            first.is(Cues::NO)
                && words.get(1).is_none_or(|next| next.term.is_none() && !next.is(Cues::STOP))
        };
        words.first().is_some_and(|first| first.is(cues) && !is_verdict(first))
    }

    pub fn directs(&self) -> bool {
        self.forbids()
            || self.signs.intersects(Signs::OUGHT | Signs::WISH)
            || self.text.has(Cues::LASTING | Cues::CHOOSE | Cues::MUST | Cues::INSTEAD)
    }

    /// "Prices are not saved", but not "Errors must be logged".
    pub fn complains(&self) -> bool {
        // The "never" of "images never load" is a part of the complaint.
        let lasts = |word: &Word| {
            word.is(Cues::LASTING) && !self.text.signs_at(word).contains(Signs::FAULT)
        };
        let is_order = self.opens_with(Cues::NEGATION | Cues::CHOOSE)
            || self.signs.contains(Signs::OUGHT)
            || self.text.has(Cues::BINDS | Cues::BECAUSE | Cues::BOUND)
            || self.text.words.iter().any(lasts) && self.pick.score > GOOD_WORDING;
        self.signs.contains(Signs::FAULT) && !is_order
    }

    /// A command, and no rule about commands.
    pub fn is_chore(&self) -> bool {
        let is_lasting =
            self.text.has(Cues::LASTING | Cues::MUST | Cues::CHOOSE | Cues::NEGATION | Cues::BOUND);
        self.opening.contains(Signs::CHORE) && !is_lasting && self.pick.score < SURE
    }

    fn is_rule(&self) -> bool {
        let (wording, odds) = (self.pick.score, self.odds_in_message());
        let is_terse = self.is_in_terse_message();
        let is_short = self.message.sentences <= MAX_TERSE_SENTENCES;
        let is_marked = self.opens_with(Cues::NEGATION | Cues::CHOOSE)
            || self.text.has(Cues::LASTING | Cues::BINDS | Cues::UNDECIDED | Cues::REJECTED);
        // Amid a bug report or a task, a ban or a "must" is often for that task alone.
        let is_for_task = !is_short && odds < AMID_A_TASK
            || self.signs.contains(Signs::PRESENT) && !self.text.has(Cues::CHOOSE | Cues::CHANGE);
        let is_enough = match () {
            () if is_for_task && !self.text.has(Cues::LASTING | Cues::UNDECIDED) => false,
            () if is_outright(&self.text) => wording > STANDS - 1.0,
            () if is_marked => wording > if odds > REQUIRING { STANDS + 1.0 } else { GOOD_WORDING },
            () if is_terse && self.text.has(Cues::MUST) => wording > GOOD_WORDING / 2.0,
            () if self.describes() => false,
            () if is_terse => wording > if odds > REQUIRING { GOOD_WORDING } else { SURE },
            () if is_short && odds > FIRM => wording > GOOD_WORDING,
            () => wording > SURE && odds > REQUIRING,
        };
        let recounts = self.opening.contains(Signs::PAST) && wording < SURE;
        is_enough && !(self.is_chore() || self.complains() || recounts)
    }

    pub fn is_in_terse_message(&self) -> bool {
        self.message.sentences <= MAX_TERSE_SENTENCES
            && self.message.faults.max(self.message.pasted) == 0.0
    }

    /// "We are not on main" tells how things are, and may be a complaint as well as a fact.
    fn describes(&self) -> bool {
        let sets_a_value = self.text.has(Cues::UNIT | Cues::BOUND | Cues::QUANTITIES);
        self.text.has(Cues::IS | Cues::SPEAKER) && !self.directs() && !sets_a_value
    }

    /// Half of the evidence is its message's, since a requirement seldom comes alone in a bug report.
    fn odds_in_message(&self) -> f32 {
        self.odds.midpoint(self.message.odds)
    }

    fn surely_stands(&self) -> bool {
        let is_unsure = self.signs.intersects(Signs::HEDGE | Signs::PAST)
            || self.wonders()
            || self.text.is_question()
            || self.text.source.trim_end_matches('*').ends_with([':', '：']);
        // "Add a button" is a request, and one under a firm heading might be carried out again.
        let says_how =
            self.forbids() || self.signs.contains(Signs::OUGHT) || self.pick.score > GOOD_WORDING;
        let is_request = self.signs.intersects(Signs::CHORE | Signs::PRESENT) && !says_how
            || self.opening.contains(Signs::BUILD)
                && !says_how
                && !self.text.has(Cues::INSTEAD | Cues::CHOOSE)
                && self.form.item.is_none();
        let bar = match () {
            () if self.form.item.is_some() => FIRM_IN_A_LIST,
            () if self.prescribes() => FIRM,
            () => FIRM_UNMARKED,
        };
        self.odds_in_message() > bar
            && self.message.odds > REQUIRING
            && !(is_unsure || is_request || self.complains())
    }

    /// "Totals should be rounded" and "use cents", but not the requests "need to add a margin" and
    /// "let's migrate them".
    fn prescribes(&self) -> bool {
        self.forbids()
            || self.signs.contains(Signs::OUGHT) && !self.opening.contains(Signs::OUGHT)
            || self.text.has(Cues::LASTING | Cues::CHOOSE | Cues::INSTEAD | Cues::BINDS)
    }

    fn passes(&self) -> bool {
        let message = &self.message;
        if self.form.may_be_pasted {
            let is_order =
                self.text.has(Cues::LASTING | Cues::NEGATION | Cues::MUST | Cues::CHOOSE);
            let may_be_rule = self.pick.score > if is_order { pick::PASSES } else { STANDS };
            return !(may_be_rule && self.letters > 0.7) && self.odds < PASSING;
        }
        let is_empty = !self.text.words.iter().any(|word| word.term.is_some());
        // "We deploy on a tiny box" names a chore, and asks for none.
        let states = bare(&self.text.words).first().is_some_and(|first| {
            matches!(
                self.text.spelling(first),
                "a" | "an" | "the" | "our" | "my" | "we" | "all" | "every"
            )
        });
        let may_ask = self.signs.intersects(Signs::CHORE | Signs::NOD)
            || message.chores >= 0.5
            || self.pick.score < POOR_WORDING;
        let shows_it = self.signs.intersects(Signs::FAULT | Signs::PAST)
            || self.text.is_question()
            || self.wonders()
            || self.letters < 0.7
            || message.faults.max(message.questions) >= 0.5
            || may_ask && !states;
        let bar = if self.is_chore() && self.outcome.is_done() { PASSING_CHORE } else { PASSING };
        let is_limit = self.text.has(Cues::BOUND) && self.text.has(Cues::UNIT) && !self.wonders();
        let frees = self.text.has(Cues::PERMIT | Cues::WAIVE)
            && self.text.has(Cues::LASTING | Cues::CHANGE);
        let mends_typo = self.text.source.starts_with('*') && self.text.words.len() <= 6;
        let is_rule = self.pick.score > GOOD_WORDING && !self.is_chore()
            || self.text.is_hold()
            || mends_typo
            || is_limit
            || self.signs.contains(Signs::HABIT) && !self.signs.contains(Signs::FAULT)
            || frees;
        let announces_paste = self.text.has(Cues::PASTE)
            && self.text.source.ends_with(':')
            && self.text.words.len() <= MAX_ANNOUNCING_WORDS;
        is_empty && !(self.forbids() && self.text.words.len() > 2)
            || (announces_paste || shows_it && self.odds < bar) && !is_rule
    }
}

/// It says in so many words that it lasts, or that something is forbidden or required.
pub(super) fn is_plain_rule(text: &Text<'_>, wording: f32) -> bool {
    wording > STANDS - 1.0 && is_outright(text)
        || wording > STANDS + 1.0 && text.has(Cues::LASTING)
        || wording > GOOD_WORDING && text.first_is(Cues::NEGATION | Cues::CHOOSE)
}

/// It opens with "always", "never" or "don't", or says "must".
fn is_outright(text: &Text<'_>) -> bool {
    let words = bare(&text.words);
    let forbids = matches!(
        text.slice(&words[..words.len().min(1)]).to_lowercase().as_str(),
        "don't" | "don’t" | "dont" | "do not"
    );
    let opens = forbids || text.first_is(Cues::LASTING);
    (opens || text.has(Cues::BINDS)) && words.iter().any(|word| word.term.is_some())
}

impl Text<'_> {
    /// "Don't change anything yet": it binds until the user says to go on.
    pub(super) fn is_hold(&self) -> bool {
        let waits = self.words.iter().any(|word| self.spelling(word) == "until");
        let is_lasting = self.has(Cues::LASTING | Cues::WITHOUT)
            || self.has(Cues::UNDECIDED | Cues::EXCEPT) && !waits;
        // "Don't change anything under vendor/" and "no changes to the schema" name what is to be left alone.
        let has_place = self.words.windows(2).any(|pair| pair[0].is(Cues::IN | Cues::TO))
            && !self.has(Cues::MOMENT);
        self.has(Cues::NEGATION | Cues::WAIVE)
            && !is_lasting
            && !has_place
            && self.signs().contains(Signs::HOLD)
    }

    /// "You may run the migrations for this deploy only": it is spent once it is used.
    pub(super) fn is_leave(&self) -> bool {
        let allows = self.has(Cues::PERMIT | Cues::WAIVE | Cues::RETRACT | Cues::YES)
            || self.words.iter().any(|word| self.spelling(word) == "skip");
        let after = |word: &str| self.words.iter().position(|it| self.spelling(it) == word);
        let is_limited = after("this").is_some_and(|this| {
            let follows = |word| after(word).is_some_and(|at| at > this && at <= this + 3);
            follows("only") || follows("one") || this > 0 && self.words[this - 1].is(Cues::FOR)
        });
        allows && !self.has(Cues::LASTING) && (is_limited || self.signs().contains(Signs::ONCE))
    }
}
