//! Carries a reply with the assistant's words that it refers to. It says what the user chose or
//! agreed to only where that is certain.

use super::FactReader;
use crate::{
    Evidence, FactId, Kind, Origin, Position, Score,
    local::{
        language::{Cues, Signs, Text},
        offer::{self, Offer},
        place::Place,
        reply,
        scorer::Scored,
        statement::Statement,
        wording::Tie,
    },
};

/// A reply of more words than this can be understood without its question.
const MAX_TERSE_WORDS: usize = 8;
/// A longer reply with a smaller share of letters is code or output.
const MIN_LETTERS: f32 = 0.7;
/// How far below the bar an offer may be, and a reply to it still be "Said earlier".
const BENEFIT_OF_THE_DOUBT: f32 = 2.5;
/// What the user settled in answer to the assistant.
const SETTLED: f32 = 2.0;

impl<'a> FactReader<'a> {
    /// The reply to a question that the agent asked through a tool.
    pub fn answer(&mut self, position: Position, question: &str, answer: &str) {
        let is_verdict = reply::verdict(&Text::of(answer), None).is_some();
        let text = Tie::Answered.between(&Tie::defuse(question), answer);
        let benefit = if is_verdict { 0.0 } else { BENEFIT_OF_THE_DOUBT };
        match (offer::lasts(question, benefit), offer::is_chore(question)) {
            (true, false) => self.add_reply(Kind::Decision, &text, position),
            (false, true) => {}
            _ => self.note_reply(&text, position, Score::of(0.0)),
        }
    }

    /// "2. yes, per booking", under the assistant's numbered questions. False if it is no such thing.
    pub(super) fn numbered_answer(
        &mut self,
        sentence: &Scored<'_>,
        questions: &[(usize, String)],
    ) -> bool {
        let is_its =
            |(label, _): &&(usize, String)| sentence.form.item.map(usize::from) == Some(*label);
        let Some((_, question)) = questions.iter().find(is_its) else { return false };
        let (place, said) = (sentence.place(), sentence.text.source);
        let text = match is_terse(&sentence.text) || sentence.text.words[0].is(Cues::YES | Cues::NO)
        {
            true => Tie::Replied.between(question, said),
            false if place > Place::LeftOut => return false,
            false => said.into(),
        };
        let (statement, score) =
            (Statement::said(&sentence.text), sentence.score().max(Score::of(0.0)));
        let evidence = Evidence { origin: Origin::Answer, position: sentence.position };
        let kind = if place == Place::Firm { Kind::Decision } else { Kind::SaidEarlier };
        self.add(kind, &text, statement, evidence, score);
        true
    }

    /// False unless the sentence is certainly a verdict on the offer.
    pub(super) fn reply(&mut self, sentence: &Scored<'_>, offer: &mut Option<Offer<'a>>) -> bool {
        let (text, position) = (&sentence.text, sentence.position);
        if text.is_leave()
            || text.is_hold()
            || sentence.letters < MIN_LETTERS && text.source.len() > 20
        {
            return false;
        }
        if let Some(chore) = offer.as_ref().and_then(|offer| declined_chore(sentence, offer)) {
            self.note_reply(&Tie::Replied.between(&chore, text.source), position, sentence.score());
            return true;
        }
        let matters = |tied: &str| self.changes_a_fact(tied);
        let mut verdicts =
            offer.as_ref().map(|offer| reply::resolve(text, offer, matters)).unwrap_or_default();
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
            verdicts = reply::resolve(text, &list, |_| false);
            *offer = Some(list);
        }
        let mut facts = Vec::new();
        for (offered, tie) in &verdicts {
            let is_bare_no =
                *tie == Tie::Refused && !text.has(Cues::CHOOSE | Cues::LASTING | Cues::MUST);
            let kind = if is_bare_no { Kind::RejectedAlternative } else { Kind::Decision };
            let tied = tie.between(offered, text.source);
            let is_for_work = *tie == Tie::Agreed
                && !offer::names_a_way(offered)
                && sentence.place() < Place::Firm
                && !self.changes_a_fact(&tied);
            match is_for_work {
                true => self.note_reply(&tied, position, Score::of(0.0)),
                false => self.add_reply(kind, &tied, position),
            }
            facts.extend(self.last.map(|(id, _)| id));
        }
        if let Some(answered) =
            offer.take_if(|_| !verdicts.is_empty()).filter(|offer| !offer.options.is_empty())
        {
            (self.chosen, self.unasked) = (Some((answered, facts)), 0);
        }
        !verdicts.is_empty()
    }

    /// A terse reply that may settle something is kept with its question, and with no verdict of ours.
    pub(super) fn loose_reply(&mut self, sentence: &Scored<'_>, offer: Option<&Offer<'_>>) {
        let text = &sentence.text;
        let Some(asked) = offer.and_then(Offer::in_full) else { return };
        let passes = text.is_question()
            || sentence.is_chore()
            || text.is_leave()
            || sentence.signs.intersects(Signs::FAULT | Signs::PAST)
            || text.has(Cues::PASTE | Cues::HESITATES);
        let takes_side =
            reply::verdict(text, None).is_some() || text.has(Cues::OPTION | Cues::ORDINALS);
        let is_reply =
            takes_side || self.last.is_some() && !sentence.opening.contains(Signs::BUILD);
        let lasts = || !offer::is_chore(&asked) && offer::lasts(&asked, BENEFIT_OF_THE_DOUBT);
        if is_terse(text) && is_reply && !passes && lasts() {
            let score = self.standing.unnote(self.last.map(|(id, _)| id));
            let score = score.max(Some(Score::of(-1.0))).unwrap_or(sentence.score());
            self.note_reply(&Tie::Replied.between(&asked, text.source), sentence.position, score);
        }
    }

    /// A yes to "Shall I move the API to port 9090?" changes what stands, though it reads as a chore.
    fn changes_a_fact(&self, tied: &str) -> bool {
        self.standing.effect_of(&Statement::of(tied)).is_some()
    }

    fn add_reply(&mut self, kind: Kind, text: &str, position: Position) {
        let evidence = Evidence { origin: Origin::Answer, position };
        self.add(kind, text, Statement::of(text), evidence, Score::of(SETTLED));
    }

    fn note_reply(&mut self, text: &str, position: Position, score: Score) {
        let evidence = Evidence { origin: Origin::Answer, position };
        self.add(Kind::SaidEarlier, text, Statement::of(text), evidence, score);
    }
}

/// "Don't deploy", after "Shall I deploy?", is for that once. It repeats the question, and adds nothing.
fn declined_chore(sentence: &Scored<'_>, offer: &Offer<'_>) -> Option<String> {
    (sentence.forbids() && !sentence.text.has(Cues::LASTING)).then_some(())?;
    let asked = offer.in_full().filter(|asked| offer::is_chore(asked))?;
    let (said, offered) = (sentence.text.terms(), Text::of(&asked).terms());
    (!said.is_empty() && said.iter().all(|term| offered.contains(term))).then_some(asked)
}

fn is_terse(reply: &Text<'_>) -> bool {
    reply::size(&reply.words) <= MAX_TERSE_WORDS
}
