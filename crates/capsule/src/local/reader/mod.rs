//! Reads a window's messages in order, and turns their sentences into facts.

mod replies;
mod sentences;

use super::{
    language::{Text, Word},
    offer::Offer,
    pick, scorer,
    standing::StandingFacts,
    statement::Statement,
};
use crate::{Evidence, Fact, FactId, Kind, Message, Score};

/// A verdict may come after a "Thanks." or a "Hmm.", but no later.
const MAX_OPENING_SENTENCES: usize = 2;
const MAX_MESSAGES_ON_A_LIST: usize = 3;

pub(super) struct FactReader<'a> {
    pub standing: StandingFacts,
    /// What the sentence before became, which "scratch that" would withdraw.
    last: Option<(FactId, Kind)>,
    /// The last list of options, with the facts of the user's pick from it.
    chosen: Option<(Offer<'a>, Vec<FactId>)>,
    /// Messages since then.
    unasked: usize,
}

impl<'a> FactReader<'a> {
    pub fn new(standing: StandingFacts) -> Self {
        Self { standing, last: None, chosen: None, unasked: 0 }
    }

    pub fn message(&mut self, Message { proposal, sentences, outcome }: &'a Message) {
        let mut offer = (!proposal.is_empty()).then(|| Offer::of(proposal));
        // Once the assistant has moved on, "never mind" is about what it said.
        let is_nod = || {
            let words = proposal.iter().flat_map(|piece| Text::of(piece).words);
            words.filter(Word::is_noun).nth(1).is_none()
        };
        let scratches =
            || sentences.first().is_some_and(|first| first.text.to_lowercase().contains("scratch"));
        let asks = offer.as_ref().is_some_and(|offer| offer.question.is_some());
        self.last.take_if(|_| asks || !is_nod() && !scratches());
        // A list is remembered for as long as it is being discussed.
        self.unasked += 1;
        self.chosen.take_if(|_| self.unasked > MAX_MESSAGES_ON_A_LIST);
        let questions = offer.as_ref().map(|offer| offer.numbered.clone()).unwrap_or_default();
        let scored = scorer::score(sentences, *outcome);
        for (index, sentence) in scored.iter().enumerate() {
            let last = self.last.take();
            offer.take_if(|_| index >= MAX_OPENING_SENTENCES || sentence.form.item.is_some());
            if sentence.form.is_withheld {
                continue;
            }
            if sentence.form.is_doubtful() {
                self.doubtful(sentence);
            } else if self.numbered_answer(sentence, &questions) || self.reply(sentence, &mut offer)
            {
                // It is a fact already, with what it refers to.
            } else if pick::takes_back(&sentence.text) {
                last.inspect(|(id, _)| self.standing.withdraw(*id, sentence.position));
            } else {
                let before = index.checked_sub(1).map(|before| &scored[before]);
                let before = before.filter(|before| !before.form.is_withheld);
                self.sentence(sentence, before, last.filter(|_| index > 0));
                if self.last.is_none_or(|(_, kind)| !kind.is_firm()) && index == 0 {
                    self.loose_reply(sentence, offer.as_ref());
                }
                offer.take_if(|_| self.last.is_some_and(|(_, kind)| kind.is_firm()));
            }
        }
        if let Some(list) = offer.filter(|offer| offer.is_choice) {
            (self.chosen, self.unasked) = (Some((list, Vec::new())), 0);
        }
    }

    /// Adds a fact. Only a firm one has a key, and may retire others.
    fn add(
        &mut self,
        kind: Kind,
        text: &str,
        mut statement: Statement,
        evidence: Evidence,
        score: Score,
    ) {
        let key = statement.key.take().filter(|_| kind.is_firm());
        let fact = Fact::keyed(kind, text, key, evidence).scored(score);
        self.last = self.standing.add(fact, statement).map(|id| (id, kind));
    }
}
