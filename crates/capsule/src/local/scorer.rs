//! Scores how likely a sentence is still to bind, from its words, its place in its message, and what
//! the assistant did next. `scripts/train` fits the weights on real sessions.
//!
//! A score orders sentences. It is too rough to drop one by itself.

use std::sync::LazyLock;

use super::{
    classifier::{self, Speaker},
    language::{Cues, Signs, Text, bare},
    pick::{Pick, pick},
};
use crate::{Form, Message, Outcome, Position, Sentence};

pub const WORD_BITS: u32 = 16;
/// The weight of a word is stored as one signed byte, in these steps.
pub const WEIGHT_STEP: f32 = 1.0 / 256.0;
pub const TRAITS: usize = 45;
/// How much of the end of the assistant's turn tells what it did.
const OUTCOME_BYTES: usize = 400;

static WORD_WEIGHTS: &[u8; 1 << WORD_BITS] = include_bytes!("weights/words.bin");
static TRAIT_WEIGHTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let weight = |line: &str| line.split_once('\t')?.1.parse().ok();
    include_str!("weights/traits.tsv").lines().filter_map(weight).collect()
});

impl Outcome {
    pub(crate) fn of(reply: &str) -> Self {
        let end = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(OUTCOME_BYTES))..];
        let signs = Signs::of(end);
        Self {
            built: signs.contains(Signs::BUILT),
            mended: signs.contains(Signs::MENDED),
            ran: signs.contains(Signs::RAN),
            asked: end.contains(['?', '？']),
        }
    }

    pub(super) fn is_done(self) -> bool {
        self.built || self.mended || self.ran
    }
}

/// A sentence, with all that the local tier sees in it.
pub(super) struct Scored<'a> {
    pub text: Text<'a>,
    pub position: Position,
    pub form: Form,
    pub pick: Pick<'a>,
    pub signs: Signs,
    pub opening: Signs,
    /// The log-odds that it binds.
    pub odds: f32,
    /// The share of its characters that are letters or spaces.
    pub letters: f32,
    pub message: Shares,
    pub outcome: Outcome,
}

/// What a sentence's score is made from.
pub struct Features {
    /// Indexes of weights, each of which counts for [`classifier::scale`].
    pub words: Vec<usize>,
    pub traits: [(&'static str, f32); TRAITS],
}

pub(super) fn score(sentences: &[Sentence], outcome: Outcome) -> Vec<Scored<'_>> {
    let mut scored: Vec<_> = sentences.iter().map(|it| Scored::new(it, outcome)).collect();
    let mut message = Shares::of(&scored);
    for at in 0..scored.len() {
        let Features { words, traits } = message.features(&scored, at);
        let of_words: i32 = words.iter().map(|at| i32::from(WORD_WEIGHTS[*at].cast_signed())).sum();
        let of_traits =
            traits.iter().zip(&*TRAIT_WEIGHTS).map(|((_, value), weight)| value * weight);
        scored[at].odds =
            of_words as f32 * WEIGHT_STEP * classifier::scale(words.len()) + of_traits.sum::<f32>();
    }
    message.odds = scored.iter().map(|it| it.odds).sum::<f32>() / scored.len().max(1) as f32;
    scored.iter_mut().for_each(|it| it.message = message);
    scored
}

/// The log-odds that each sentence of a message binds.
pub(crate) fn odds(message: &Message) -> impl Iterator<Item = f32> {
    score(&message.sentences, message.outcome).into_iter().map(|sentence| sentence.odds)
}

/// The features of each sentence of one message, for training.
pub fn features(sentences: &[Sentence], outcome: Outcome) -> Vec<Features> {
    let scored: Vec<_> = sentences.iter().map(|it| Scored::new(it, outcome)).collect();
    let message = Shares::of(&scored);
    (0..scored.len()).map(|at| message.features(&scored, at)).collect()
}

impl<'a> Scored<'a> {
    fn new(sentence: &'a Sentence, outcome: Outcome) -> Self {
        let text = Text::of(&sentence.text);
        let is_prose = |c: &char| c.is_alphabetic() || *c == ' ';
        Self {
            position: sentence.position,
            form: sentence.form,
            pick: pick(&text),
            signs: text.signs(),
            opening: text.opening_signs(),
            odds: 0.0,
            letters: sentence.text.chars().filter(is_prose).count() as f32
                / sentence.text.chars().count().max(1) as f32,
            message: Shares::default(),
            outcome,
            text,
        }
    }

    /// Whether it opens as a question does, whatever it ends in.
    pub fn wonders(&self) -> bool {
        self.text.first_is(Cues::QUESTION)
    }

    pub fn forbids(&self) -> bool {
        bare(&self.text.words).iter().take(2).any(|word| word.is(Cues::NEGATION))
    }

    pub fn has_code(&self) -> bool {
        self.text.source.contains(['{', '}', '=', ';', '<', '>', '\\', '|'])
    }

    /// The classifier's opinion of its wording, from -2 to 2.
    fn wording(&self) -> f32 {
        self.pick.score.clamp(-8.0, 8.0) / 4.0
    }
}

/// What the sentences of one message have in common. Each share is from 0 to 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Shares {
    pub sentences: usize,
    /// The mean of their odds.
    pub odds: f32,
    pub questions: f32,
    pub pasted: f32,
    pub faults: f32,
    pub chores: f32,
    builds: f32,
    wonders: f32,
    code: f32,
    best_wording: f32,
}

impl Shares {
    fn of(sentences: &[Scored<'_>]) -> Self {
        let own = || sentences.iter().filter(|it| !it.form.may_be_pasted);
        let share = |is_it: &dyn Fn(&Scored<'_>) -> bool| {
            own().filter(|it| is_it(it)).count() as f32 / own().count().max(1) as f32
        };
        Self {
            sentences: sentences.len(),
            odds: 0.0,
            questions: share(&|it| it.text.is_question()),
            pasted: 1.0 - own().count() as f32 / sentences.len().max(1) as f32,
            faults: share(&|it| it.signs.contains(Signs::FAULT)),
            chores: share(&|it| it.signs.contains(Signs::CHORE)),
            builds: share(&|it| it.signs.contains(Signs::BUILD)),
            wonders: share(&|it| it.wonders()),
            code: share(&|it| it.has_code()),
            best_wording: own().map(Scored::wording).fold(-2.0, f32::max),
        }
    }

    fn features(&self, sentences: &[Scored<'_>], at: usize) -> Features {
        let (this, count) = (&sentences[at], sentences.len() as f32);
        let (text, bytes) = (&this.text, this.text.source.len());
        let (flag, has) = (f32::from, |sign| f32::from(this.signs.contains(sign)));
        let traits = [
            ("bias", 4.0),
            ("length", (bytes.max(1) as f32).ln() - 4.0),
            ("is short", flag(bytes < 20)),
            ("is long", flag(bytes > 200)),
            ("share of letters", (this.letters - 0.9) * 4.0),
            ("is a question", flag(text.is_question())),
            ("opens as a question", flag(this.wonders())),
            ("ends in a colon", flag(text.source.trim_end_matches('*').ends_with([':', '：']))),
            ("is a list item", flag(this.form.item.is_some())),
            ("may be pasted", flag(this.form.may_be_pasted)),
            ("wording", this.wording()),
            ("wording, if good", this.wording().max(0.0)),
            ("has a cue of a rule", flag(text.has(Cues::LASTING | Cues::CHOOSE | Cues::INSTEAD))),
            ("has a cue of duty", flag(text.has(Cues::MUST))),
            ("forbids", flag(this.forbids())),
            ("fault", has(Signs::FAULT)),
            ("chore", has(Signs::CHORE)),
            ("build", has(Signs::BUILD)),
            ("wish", has(Signs::WISH)),
            ("ought", has(Signs::OUGHT)),
            ("polite", has(Signs::POLITE)),
            ("past", has(Signs::PAST)),
            ("hedge", has(Signs::HEDGE)),
            ("present", has(Signs::PRESENT)),
            ("opens with a chore", flag(this.opening.contains(Signs::CHORE))),
            ("opens with a build", flag(this.opening.contains(Signs::BUILD))),
            ("opens its message", flag(at == 0)),
            ("is its whole message", flag(sentences.len() == 1)),
            ("place in its message", at as f32 / count),
            ("wording of the next", sentences.get(at + 1).map_or(0.0, Scored::wording)),
            ("message: sentences", count.min(64.0).ln() / 2.0),
            ("message: opens the session", flag(sentences[0].position == Position::FIRST)),
            ("message: questions", self.questions),
            ("message: opening as questions", self.wonders),
            ("message: pasted", self.pasted),
            ("message: faults", self.faults),
            ("message: opens with a fault", flag(sentences[0].signs.contains(Signs::FAULT))),
            ("message: chores", self.chores),
            ("message: builds", self.builds),
            ("message: code", self.code),
            ("message: best wording", self.best_wording),
            ("assistant: built something", flag(this.outcome.built)),
            ("assistant: mended something", flag(this.outcome.mended)),
            ("assistant: ran something", flag(this.outcome.ran)),
            ("assistant: asked something", flag(this.outcome.asked)),
        ];
        let mut words = Vec::new();
        classifier::each_feature(text, &text.words, Speaker::User, |index| {
            words.push(index >> (classifier::FEATURE_BITS - WORD_BITS));
        });
        Features { words, traits }
    }
}
