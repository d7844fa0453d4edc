//! The local tier's side of the model tier: whether a call is worth making, what a model is shown,
//! and how far its moves are followed.

mod moves;
mod sheet;
#[cfg(test)]
mod tests;

pub use moves::Move;
pub use sheet::{Row, Sheet};

use super::{language::Signs, scorer};
use crate::{Message, Source};

/// A chore that names more than this may hold a requirement too.
const MAX_IDLE_TERMS: usize = 3;

/// The gate: false only if a window holds nothing but nods and bare chores, such as "Run the tests".
pub fn could_teach(source: &Source) -> bool {
    source.messages().any(|Message { proposal, sentences, outcome }| {
        let is_idle = |sentence: &scorer::Scored<'_>| {
            let terms = sentence.text.words.iter().filter(|word| word.term.is_some()).count();
            let is_nod = terms <= usize::from(sentence.signs.contains(Signs::NOD));
            (is_nod || sentence.is_chore() && terms <= MAX_IDLE_TERMS)
                && sentence.place() == super::place::Place::LeftOut
        };
        super::is_open(proposal) || !scorer::score(sentences, *outcome).iter().all(is_idle)
    })
}
