//! Turns a verdict on the assistant's words into a fact.

use super::Reader;
use crate::{
    Evidence, FactId, Kind, Origin, Position,
    local::{
        language::{Cues, Text},
        offer::{self, Offer},
        reply,
        statement::Statement,
        wording::Tie,
    },
};

impl<'a> Reader<'a> {
    /// The reply to a question that the agent asked through a tool.
    pub fn answer(&mut self, position: Position, question: &str, answer: &str) {
        let is_verdict = reply::verdict(&Text::of(answer), None).is_some();
        if !is_verdict || offer::lasts(question, 0.0) {
            self.add_reply(
                Kind::Decision,
                &Tie::Answered.between(&Tie::defuse(question), answer),
                position,
            );
        }
    }

    /// False if the sentence is no verdict.
    pub(super) fn reply(
        &mut self,
        text: &Text<'_>,
        position: Position,
        offer: &mut Option<Offer<'a>>,
    ) -> bool {
        let mut verdicts =
            offer.as_ref().map(|offer| reply::resolve(text, offer)).unwrap_or_default();
        // "Actually, option 3" still means the last list, though more has been said since.
        let is_label = text.words.iter().filter(|word| word.term.is_some()).count() <= 1
            && !text.has(Cues::UNIT)
            || text.has(Cues::OPTION | Cues::ORDINALS);
        let has_own =
            offer.as_ref().is_some_and(|offer| !offer.options.is_empty() || offer.is_open());
        let is_meant = |(list, facts): &mut (Offer<'_>, Vec<FactId>)| {
            let may_pick = verdicts.is_empty()
                && !has_own
                && is_label
                && (facts.is_empty() || text.has(Cues::CHANGE));
            may_pick && !text.is_question() && !reply::picked(text, list).is_empty()
        };
        if let Some((list, facts)) = self.chosen.take_if(is_meant) {
            facts.into_iter().for_each(|id| self.standing.withdraw(id, position));
            verdicts = reply::resolve(text, &list);
            *offer = Some(list);
        }
        let mut facts = Vec::new();
        for (offered, tie) in &verdicts {
            let is_bare_no =
                *tie == Tie::Refused && !text.has(Cues::CHOOSE | Cues::LASTING | Cues::MUST);
            let kind = if is_bare_no { Kind::RejectedAlternative } else { Kind::Decision };
            self.add_reply(kind, &tie.between(offered, text.source), position);
            facts.extend(self.last);
        }
        if let Some(answered) =
            offer.take_if(|_| !verdicts.is_empty()).filter(|offer| !offer.options.is_empty())
        {
            (self.chosen, self.unasked) = (Some((answered, facts)), 0);
        }
        !verdicts.is_empty()
    }

    fn add_reply(&mut self, kind: Kind, text: &str, position: Position) {
        self.add(
            Some(kind),
            text,
            Statement::of(text),
            Evidence { origin: Origin::Answer, position },
        );
    }
}
