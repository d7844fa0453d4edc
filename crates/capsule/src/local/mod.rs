//! The local tier: harvests plans and answers, and sorts the user's sentences into their places. It
//! quotes and never paraphrases, and keeps both of two statements when it cannot be sure that one
//! replaces the other.
//!
//! The `classifier` judges a sentence's wording, the `scorer` how likely it is still to bind, and
//! `place` decides. Rules over a lexicon say what it replaces, because a wrong replacement loses a
//! fact, and must be possible to explain and to mend.

mod approval;
pub mod classifier;
pub(crate) mod language;
mod offer;
mod pick;
mod place;
mod reader;
mod replace;
mod reply;
pub mod review;
pub mod scorer;
mod standing;
mod statement;
#[cfg(test)]
mod tests;
pub(crate) mod wording;

use std::collections::HashMap;

pub(crate) use approval::plan_verdict;
pub use wording::Tie;

use self::{
    language::Cues, offer::Offer, reader::Reader, standing::Standing, statement::Statement,
};
use crate::{
    ConflictKey, Contents, Entry, Event, Evidence, Fact, Form, Redactor, Score, Sentence, Source,
    Told, merge::Findings,
};

/// A sentence with one of these may undo an earlier line.
const TURNS: Cues =
    Cues::CHANGE.union(Cues::INSTEAD).union(Cues::RETRACT).union(Cues::PERMIT).union(Cues::WAIVE);

/// Reads the lexicon and compiles the patterns, which would otherwise hold up the first compaction.
pub fn warm_up() {
    let said =
        ["Why?\n1. Use tabs, not spaces.", "Yes. Run it on port 1, and again:\n```\n<a>\n```"];
    let events = said
        .into_iter()
        .flat_map(|text| [Event::Assistant(text.into()), Event::Human(text.into())]);
    findings(&Contents::default(), &Source::new(0, events.collect(), &Redactor::default()));
}

pub(crate) fn findings(base: &Contents, source: &Source) -> Findings {
    let mut reader = Reader::new(Standing::after(base));
    for entry in &source.entries {
        match entry {
            Entry::Message(message) => reader.message(message),
            Entry::Answer { position, question, answer } => {
                reader.answer(*position, question, answer)
            }
            Entry::Plan { position, event } => {
                reader.standing.findings.plan.push((*position, event.clone()))
            }
        }
    }
    reader.standing.findings
}

/// The standing facts of `next`, which was made without `base`, as if said `windows` later.
pub(crate) fn sequel(base: &Contents, next: &Contents, windows: u32) -> Findings {
    let mut standing = Standing::after(base);
    for mut fact in next.in_order().into_iter().cloned() {
        fact.evidence.position.window += windows;
        standing.take(fact);
    }
    standing.findings
}

/// What a person gives by hand stands without being picked, and replaces as anything said does.
pub(crate) fn told<'a>(
    base: &Contents,
    told: impl Iterator<Item = (&'a Told, Evidence)>,
) -> Findings {
    let mut standing = Standing::after(base);
    for (Told { kind, text, rationale }, evidence) in told {
        let kind = kind.unwrap_or_else(|| Statement::of(text).kind());
        standing.take(Fact::new(kind, text, evidence).because(rationale.as_deref()));
    }
    standing.findings
}

/// The subject of a fact's text, where rules can be sure of it.
pub(crate) fn subject_key(text: &str) -> Option<ConflictKey> {
    Statement::of(text).key
}

/// Whether a reply to the assistant's last words could settle something.
pub(crate) fn is_open(proposal: &[String]) -> bool {
    Offer::of(proposal).is_open()
}

/// Whether the assistant's last words ask anything at all.
pub(crate) fn invites_reply(proposal: &[String]) -> bool {
    let offer = Offer::of(proposal);
    !offer.options.is_empty() || !offer.numbered.is_empty() || offer.question.is_some()
}

/// The score of a fact that has none, because it was read back from a block or stored by a release
/// that kept none. It goes by the text alone.
pub(crate) fn score_of(fact: &Fact) -> Score {
    let text = Tie::split(&fact.text).map_or(&fact.text[..], |(context, ..)| context);
    let form = Form { may_be_pasted: wording::is_perhaps_pasted(text), item: None };
    let (text, position) = (wording::unmarked(text).into(), fact.evidence.position);
    let alone = scorer::score(&[Sentence { position, text, form }], Default::default())[0].score();
    if fact.kind.is_firm() { alone.max(Score::of(1.0)) } else { alone.min(Score::of(1.0)) }
}

/// Whether a line may undo one of the `earlier` ones, which are in order.
pub(crate) fn undoes_one(earlier: &[&Fact]) -> impl Fn(&Fact) -> bool + use<> {
    let statement = |fact: &Fact| Statement::of(wording::unmarked(&fact.text));
    let mut first_said = HashMap::new();
    for fact in earlier {
        for term in statement(fact).terms.iter() {
            first_said.entry(term).or_insert(fact.evidence.position);
        }
    }
    move |fact| {
        let Statement { cues, terms, claims, .. } = statement(fact);
        let sets = claims.iter().any(|claim| !claim.settings.is_empty());
        let is_later = |term| first_said.get(&term).is_some_and(|at| *at < fact.evidence.position);
        (sets || cues.intersects(TURNS | Cues::NEGATION | Cues::NOW)) && terms.iter().any(is_later)
    }
}
