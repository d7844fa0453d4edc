//! Reads a window's messages in order, and turns their sentences into facts.

use super::{
    language::{Cues, Text, Word, bare},
    offer::{self, Offer},
    pick::{self, MAY_CORRECT, PASSES, Pick, STANDS, SURE},
    replace::Bearing,
    reply,
    standing::Standing,
    statement::{Change, Claim, Stance, Statement},
    wording::Tie,
};
use crate::{Evidence, Fact, FactId, Kind, Origin, Position, Sentence, Source};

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

    fn reply(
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

    /// `before` is the sentence before in the same message, and `last` the fact that it became.
    fn sentence(
        &mut self,
        text: &Text<'_>,
        picked: &Pick<'_>,
        position: Position,
        before: Option<&str>,
        last: Option<FactId>,
    ) {
        let is_reason = last.is_some() && pick::is_reason(text);
        let leans_back = picked.score > MAY_CORRECT && pick::leans_back(text);
        let stands =
            picked.score > self.bar && (!is_reason || picked.score > SURE / 2.0 && !leans_back);
        let may_count = picked.score > PASSES
            || picked.score > MAY_CORRECT
                && text
                    .has(Cues::CHANGE | Cues::INSTEAD | Cues::RETRACT | Cues::PERMIT | Cues::WAIVE);
        let statement = may_count.then(|| match picked.quote == text.source {
            true => Statement::said(text),
            false => Statement::of(picked.quote),
        });
        // "Switch the button to blue" is worded as a correction, and is a task.
        let is_likely = picked.score > if text.has(Cues::CHOOSE) { PASSES } else { STANDS - 1.0 };
        let most = if is_likely { Change::Plain } else { Change::Marked };
        let statement = statement
            .map(|statement| Statement { change: statement.change.min(most), ..statement });
        let Some(statement) =
            statement.filter(|statement| stands || self.corrects(statement, picked.score))
        else {
            if is_reason {
                self.standing.explain(text.source);
            }
            return;
        };
        let evidence = Evidence { origin: Origin::Typed, position };
        let is_conclusion = bare(&text.words).first().is_some_and(|first| first.is(Cues::SO));
        let is_bare = statement.claims.iter().all(|claim| claim.terms.is_empty());
        let is_continued = leans_back
            && (last.is_none() || is_bare)
            && self.standing.effect_of(&statement).is_none();
        // "Use SQLite. The app has to work offline." The second outlives the first.
        if is_reason
            && !is_continued
            && stands
            && statement.kind() == Kind::Constraint
            && !text.has(Cues::LASTING | Cues::NEGATION)
        {
            self.standing.explain(text.source);
        }
        match before.filter(|_| is_continued) {
            Some(before) => {
                last.inspect(|id| self.standing.withdraw(*id, position));
                let both = format!("{before} {}", text.source);
                self.last = self.standing.add_beside(Fact::new(statement.kind(), &both, evidence));
            }
            None if statement.claims.is_empty()
                && (text.has(Cues::PRONOUN | Cues::RULE) || !text.has(Cues::CHOOSE)) => {}
            None => {
                self.add(None, picked.quote, statement, evidence);
                // "The client fears lawsuits. That's why fonts are self-hosted."
                before
                    .filter(|_| is_conclusion && last.is_none() && self.last.is_some())
                    .inspect(|reason| self.standing.explain(reason));
            }
        }
    }

    /// A doubtful sentence counts if it clearly changes what stands.
    fn corrects(&self, statement: &Statement, score: f32) -> bool {
        let is_told = |claim: &Claim| {
            matches!(claim.stance, Stance::Permits | Stance::Waives) || !claim.disowned.is_empty()
        };
        let is_told = statement.change >= Change::Marked || statement.claims.iter().any(is_told);
        let sets = statement.claims.iter().any(|claim| !claim.settings.is_empty());
        (is_told || sets && score > PASSES)
            && self
                .standing
                .effect_of(statement)
                .is_some_and(|effect| is_told || effect == Bearing::Replaces)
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
