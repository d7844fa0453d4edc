//! The numbered sentences that a model is shown, each with its present place.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use crate::{
    Contents, Fact, Kind, Message, Position, Source, excerpt::cost, local::language::Text,
};

/// Of the lines from before the window. With the instructions and the default of 8,000 for the
/// window, a prompt is at most 13,000 tokens, however old its session is.
const MAX_EARLIER_TOKENS: usize = 3000;

/// A row's number is its index plus one. Rows are in the order in which they were said, with those
/// of the window's messages last.
pub struct Sheet<'a> {
    pub(super) known: &'a Contents,
    pub rows: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The line that it is in the block, if it is there.
    pub(super) fact: Option<&'a Fact>,
    /// Its message and its index there, unless it is from an earlier window.
    pub said: Option<(&'a Message, usize)>,
}

impl<'a> Row<'a> {
    pub fn text(&self) -> &'a str {
        let said = self.said.map(|(message, at)| &message.sentences[at].text);
        self.fact.map(|fact| &fact.text).or(said).map_or("", String::as_str)
    }

    /// `None` if it is left out.
    pub fn place(&self) -> Option<Kind> {
        self.fact.map(|fact| fact.kind)
    }

    pub(super) fn position(&self) -> Option<Position> {
        let said = self.said.map(|(message, at)| message.sentences[at].position);
        said.or(self.fact.map(|fact| fact.evidence.position))
    }
}

impl<'a> Sheet<'a> {
    pub fn of(known: &'a Contents, source: &'a Source) -> Self {
        let mut at: HashMap<_, _> = known.active().map(|it| (it.evidence.position, it)).collect();
        let mut rows = Vec::new();
        for message in source.messages() {
            rows.extend(message.sentences.iter().enumerate().map(|(index, sentence)| Row {
                fact: at.remove(&sentence.position),
                said: Some((message, index)),
            }));
        }
        let shown: HashSet<_> = rows.iter().filter_map(|row| Some(row.fact?.id)).collect();
        let mut earlier: Vec<_> = known.active().filter(|fact| !shown.contains(&fact.id)).collect();
        most_related_first(&mut earlier, source);
        let mut room = MAX_EARLIER_TOKENS;
        earlier.retain(|fact| room.checked_sub(cost(&fact.text)).map(|rest| room = rest).is_some());
        earlier.sort_by_key(|fact| fact.evidence.position);
        rows.splice(..0, earlier.into_iter().map(|fact| Row { fact: Some(fact), said: None }));
        Self { known, rows }
    }
}

/// By how much of each the source speaks of, and then the newest first.
fn most_related_first(facts: &mut [&Fact], source: &Source) {
    let said: HashSet<_> =
        source.sentences().flat_map(|sentence| Text::of(&sentence.text).terms()).collect();
    facts.sort_by_cached_key(|fact| {
        let terms = Text::of(&fact.text).terms();
        let percent =
            100 * terms.iter().filter(|term| said.contains(term)).count() / terms.len().max(1);
        Reverse((percent, fact.evidence.position))
    });
}
