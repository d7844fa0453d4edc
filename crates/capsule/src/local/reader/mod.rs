//! Reads a window's messages in order, and turns their sentences into facts.

mod replies;
mod sentences;

use super::{
    language::{Text, Word},
    offer::Offer,
    pick::{self, Pick},
    standing::Standing,
    statement::Statement,
};
use crate::{Evidence, Fact, FactId, Kind, Sentence, Source};

/// A verdict may come after a "Thanks." or a "Hmm.", but no later.
const MAX_OPENING_SENTENCES: usize = 2;
const MAX_MESSAGES_ON_A_LIST: usize = 3;

pub(super) struct Reader<'a> {
    pub standing: Standing,
    /// For each sentence that is still to come.
    picks: std::vec::IntoIter<Pick<'a>>,
    bar: f32,
    /// What the sentence before became, which "scratch that" would withdraw.
    last: Option<FactId>,
    /// The last list of options, with the facts of the user's pick from it.
    chosen: Option<(Offer<'a>, Vec<FactId>)>,
    /// Messages since then.
    unasked: usize,
}

impl<'a> Reader<'a> {
    pub fn new(standing: Standing, source: &'a Source) -> Self {
        let sentences = source.messages().flat_map(|(_, sentences)| sentences);
        let picks: Vec<_> =
            sentences.map(|sentence| pick::pick(&Text::of(&sentence.text))).collect();
        let bar = pick::bar(picks.iter().map(|pick| pick.score));
        Self { standing, picks: picks.into_iter(), bar, last: None, chosen: None, unasked: 0 }
    }

    pub fn message(&mut self, proposal: &'a [String], sentences: &[Sentence]) {
        let mut offer = (!proposal.is_empty()).then(|| Offer::of(proposal));
        let mut before = None;
        // Once the assistant has moved on, "never mind" is about what it said.
        let is_nod = || {
            proposal
                .iter()
                .flat_map(|piece| Text::of(piece).words)
                .filter(Word::is_noun)
                .nth(1)
                .is_none()
        };
        let scratches =
            || sentences.first().is_some_and(|first| first.text.to_lowercase().contains("scratch"));
        let asks = offer.as_ref().is_some_and(|offer| offer.question.is_some());
        self.last.take_if(|_| asks || !is_nod() && !scratches());
        // A list is remembered for as long as it is being discussed.
        self.unasked += 1;
        self.chosen.take_if(|_| self.unasked > MAX_MESSAGES_ON_A_LIST);
        for (index, sentence) in sentences.iter().enumerate() {
            let (text, position) = (Text::of(&sentence.text), sentence.position);
            let (last, Some(picked)) = (self.last.take(), self.picks.next()) else { return };
            offer.take_if(|_| index >= MAX_OPENING_SENTENCES);
            if self.reply(&text, position, &mut offer) {
                // It is a fact already, with what it refers to.
            } else if pick::takes_back(&text) {
                last.inspect(|id| self.standing.withdraw(*id, position));
            } else {
                self.sentence(&text, &picked, position, before, last.filter(|_| index > 0));
                offer.take_if(|_| self.last.is_some());
            }
            before = Some(&sentence.text[..]);
        }
        if let Some(list) = offer.filter(|offer| offer.is_choice) {
            (self.chosen, self.unasked) = (Some((list, Vec::new())), 0);
        }
    }

    fn add(
        &mut self,
        kind: Option<Kind>,
        text: &str,
        mut statement: Statement,
        evidence: Evidence,
    ) {
        let fact =
            Fact::keyed(kind.unwrap_or(statement.kind()), text, statement.key.take(), evidence);
        self.last = self.standing.add(fact, statement);
    }
}
