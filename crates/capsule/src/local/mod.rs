//! The local tier: harvests plans and answers, and picks the user's standing sentences. It quotes
//! and never paraphrases, and keeps two statements in order when it cannot be sure that one
//! replaces the other.
//!
//! A small classifier says whether a sentence stands. Rules over a lexicon say what it replaces,
//! because a wrong replacement loses a fact, and must be possible to explain and to mend.

mod approval;
pub mod classifier;
pub(crate) mod language;
mod offer;
mod pick;
mod reader;
mod replace;
mod reply;
pub mod review;
mod standing;
mod statement;
#[cfg(test)]
mod tests;
mod wording;

pub(crate) use approval::plan_verdict;
pub(crate) use pick::{STANDS, SURE};
pub use wording::Tie;

use self::{
    offer::Offer,
    reader::Reader,
    standing::{Standing, in_order},
    statement::Statement,
};
use crate::{
    ConflictKey, Contents, Entry, Event, Evidence, Fact, Redactor, Source, Told, merge::Findings,
};

/// Reads the lexicon and compiles the patterns, which would otherwise hold up the first compaction.
pub fn warm_up() {
    let said = ["Why?\n1. Use tabs, not spaces.", "Yes. Run it on port 1, and again:"];
    let events = said
        .into_iter()
        .flat_map(|text| [Event::Assistant(text.into()), Event::Human(text.into())]);
    findings(&Contents::default(), &Source::new(0, events.collect(), &Redactor::default()));
}

pub(crate) fn findings(base: &Contents, source: &Source) -> Findings {
    let mut reader = Reader::new(Standing::after(base), source);
    for entry in &source.entries {
        match entry {
            Entry::Message { proposal, sentences } => reader.message(proposal, sentences),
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
    for mut fact in in_order(next).cloned() {
        fact.evidence.position.window += windows;
        let statement = Statement::of(&fact.text);
        standing.add(fact, statement);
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
        let statement = Statement::of(text);
        let fact = Fact::new(kind.unwrap_or(statement.kind()), text, evidence);
        standing.add(fact.because(rationale.as_deref()), statement);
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
    !offer.options.is_empty() || offer.question.is_some()
}

/// How sure the local tier is that a fact stands. It goes by the text alone, so it is the same
/// after a read-back, and low for what only a model found.
pub(crate) fn confidence(text: &str) -> f32 {
    match Tie::split(text) {
        Some((earlier, Tie::Followed, _)) => confidence(earlier),
        Some((_, Tie::Replied, _)) => pick::PASSES,
        Some(_) => f32::MAX,
        None => pick::pick(&language::Text::of(text)).score,
    }
}
