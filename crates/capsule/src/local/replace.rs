//! Decides which earlier facts a sentence replaces, beyond the one that shares its conflict key.

use super::statement::Statement;
use crate::{Contents, Fact, FactId, Kind};

/// The earlier facts that `new` clearly replaces.
pub(super) fn replaced(new: &Statement, earlier: &[(FactId, Statement)]) -> Vec<FactId> {
    let matching = |rule: fn(&Statement, &Statement) -> bool| -> Vec<FactId> {
        earlier.iter().filter(|(_, old)| rule(new, old)).map(|(id, _)| *id).collect()
    };
    let mut replaced = matching(settles);
    // Several candidates for one correction mean that rules cannot tell which is meant.
    let rules = [disowns, reverses, renumbers, rechooses];
    let corrected = rules.into_iter().map(matching).find(|candidates| !candidates.is_empty());
    replaced.extend(corrected.filter(|candidates| candidates.len() == 1).unwrap_or_default());
    replaced
}

/// Whether a model's claim that `new` replaces `old` is plausible: the two share a word of
/// substance, or `new` is worded as a correction.
pub fn may_replace(new: &Fact, old: &Fact) -> bool {
    let (new, old) = (Statement::of(new.kind, &new.text), Statement::of(old.kind, &old.text));
    new.corrects || new.lifts || names_value_of(&new, &old) || !new.words.is_disjoint(&old.words)
}

pub fn is_correction(fact: &Fact) -> bool {
    Statement::of(fact.kind, &fact.text).corrects
}

/// Whether a constraint speaks against an earlier decision that it does not clearly replace.
pub(super) fn contradicts(new: &Statement, old: &Statement) -> bool {
    let repeats = || {
        names_value_of(new, old)
            || !new.numbers.is_disjoint(&old.numbers)
            || (!old.words.is_empty() && old.words.is_subset(&new.words))
    };
    new.kind == Kind::Constraint
        && old.kind == Kind::Decision
        && (new.negative || new.corrects)
        && repeats()
}

/// Whether the user has already corrected a fact that a model found after the local tier ran.
pub fn is_corrected(fact: &Fact, known: &Contents) -> bool {
    let candidate = [(fact.id, Statement::of(fact.kind, &fact.text))];
    let later = known.active().filter(|later| later.evidence.position > fact.evidence.position);
    later
        .map(|later| Statement::of(later.kind, &later.text))
        .any(|later| !replaced(&later, &candidate).is_empty())
}

fn names_value_of(new: &Statement, old: &Statement) -> bool {
    !new.disowned.is_disjoint(&old.numbers) || !new.disowned.is_disjoint(&old.words)
}

/// "Listen on 9090, not 8080" after "Keep the API on port 8080". A sentence that brings a subject
/// of its own, as in "use SQLite for the tests instead of PostgreSQL", is about something else.
fn disowns(new: &Statement, old: &Statement) -> bool {
    if new.disowned.is_empty()
        || new.negative
        || !is_simple_choice(old)
        || !names_value_of(new, old)
    {
        return false;
    }
    let own_words = new.words.difference(&old.words).count();
    if new.disowned.is_disjoint(&old.numbers) {
        new.corrects && own_words <= 1
    } else {
        own_words == 0 || (new.corrects && old.words.is_subset(&new.words))
    }
}

/// "You can edit the migrations now" after "Don't edit the migrations", or "Don't use Jest
/// anymore" after "Use Jest": the very same words, from the other side.
fn reverses(new: &Statement, old: &Statement) -> bool {
    new.negative != old.negative
        && !old.words.is_empty()
        && (&new.words, &new.numbers, &new.verbs) == (&old.words, &old.numbers, &old.verbs)
}

/// "Change the port to 9090" after "Keep the API on port 8080".
fn renumbers(new: &Statement, old: &Statement) -> bool {
    new.corrects
        && new.sets_a_number()
        && old.numbers.len() == 1
        && is_simple_choice(old)
        && !new.words.is_empty()
        && new.words.is_subset(&old.words)
}

/// "Actually use spaces for indentation" after "Use tabs for indentation".
fn rechooses(new: &Statement, old: &Statement) -> bool {
    new.corrects
        && !new.negative
        && !new.scope.is_empty()
        && new.scope == old.scope
        && is_simple_choice(old)
}

/// "Use JWT for the auth scheme" after "We still need to decide on the auth scheme".
fn settles(new: &Statement, old: &Statement) -> bool {
    old.kind == Kind::OpenQuestion
        && new.kind == Kind::Decision
        && new.words.intersection(&old.words).count() >= 2
}

fn is_simple_choice(old: &Statement) -> bool {
    let chooses =
        old.kind == Kind::Decision || (old.kind == Kind::Constraint && old.sets_a_number());
    chooses && !old.negative && !old.compound
}
