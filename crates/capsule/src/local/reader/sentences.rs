//! Turns a sentence that stands into a fact, with its reason and what it points at.

use super::Reader;
use crate::{
    Evidence, Fact, FactId, Kind, Origin, Position,
    local::{
        language::{Cues, Text, bare},
        pick::{self, MAY_CORRECT, PASSES, Pick, STANDS, SURE},
        replace::Bearing,
        statement::{Change, Claim, Stance, Statement},
    },
};

impl Reader<'_> {
    /// `before` is the sentence before in the same message, and `last` the fact that it became.
    pub(super) fn sentence(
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
        let Some(statement) = statement_of(text, picked)
            .filter(|statement| stands || self.corrects(statement, picked.score))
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
        let is_told = is_told || statement.change == Change::Hinted && score > STANDS - 1.0;
        (is_told || sets && score > PASSES)
            && self
                .standing
                .effect_of(statement)
                .is_some_and(|effect| is_told || effect == Bearing::Replaces)
    }
}

/// What a sentence asks for, unless it so plainly passes that it cannot even correct anything.
fn statement_of(text: &Text<'_>, picked: &Pick<'_>) -> Option<Statement> {
    let may_count = picked.score > PASSES
        || picked.score > MAY_CORRECT
            && text.has(Cues::CHANGE | Cues::INSTEAD | Cues::RETRACT | Cues::PERMIT | Cues::WAIVE);
    let statement = may_count.then(|| match picked.quote == text.source {
        true => Statement::said(text),
        false => Statement::of(picked.quote),
    });
    // "Switch the button to blue" is worded as a correction, and is a task.
    let is_likely = picked.score > if text.has(Cues::CHOOSE) { PASSES } else { STANDS - 1.0 };
    let most = if is_likely { Change::Plain } else { Change::Marked };
    statement.map(|statement| Statement { change: statement.change.min(most), ..statement })
}
