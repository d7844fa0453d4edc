//! Decides what a later claim does to an earlier one.

use super::{
    language::Cues,
    statement::{Change, Claim, Setting, Slot, Stance, Statement},
};

/// From the weakest to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bearing {
    /// It corrects the value, and cannot be understood without the earlier one.
    Amends,
    /// It replaces the earlier one, unless another shares as many terms with it.
    Likely(usize),
    Replaces,
    Repeats,
}

pub fn bearing(statement: &Statement, new: &Claim, old: &Claim) -> Option<Bearing> {
    use Stance::*;
    let change = statement.change;
    // Most pairs end here: with no sign of a correction, a claim must say nothing new but a value.
    let values = new.settings.len() + usize::from(new.stance != Stance::Wants);
    let has_own = || new.terms.exceeds(&old.terms, values);
    if change == Change::Unmarked
        && new.disowned.is_empty()
        && !new.settings.iter().any(|s| s.is_exclusive)
        && has_own()
    {
        return None;
    }
    let shared = new.terms.shared(&old.terms);
    let is_same = new.terms == old.terms && new.verbs == old.verbs;
    match (new.stance, old.stance) {
        _ if new.is_inert => None,
        (Wants, Wants) if statement.cues.contains(Cues::ADDS) && change < Change::Marked => None,
        (Wants, Wants) => {
            let is_repeat = is_same && new.settings == old.settings && new.picks == old.picks;
            let values = new
                .settings
                .iter()
                .flat_map(|one| old.settings.iter().map(move |other| (one, other)));
            let reset = values.filter_map(|values| resets(change, (new, old), values)).max();
            let rechosen = || rechooses(change, new, old, shared);
            is_repeat
                .then_some(Bearing::Repeats)
                .or_else(|| reset.max(disowns(new, old)).or_else(rechosen))
        }
        (Retracts, _) => (shared > 0 || new.terms.is_empty() && new.verbs.shared(&old.verbs) > 0)
            .then(|| Bearing::Likely(shared + new.verbs.shared(&old.verbs)))
            .filter(|_| shared * 2 >= new.terms.len().min(old.terms.len())),
        (Forbids, Forbids) | (Permits, Permits) | (Waives, Waives) => {
            is_same.then_some(Bearing::Repeats)
        }
        (Wants | Permits, Forbids)
        | (Forbids, Wants | Permits)
        | (Waives, Wants | Forbids)
        | (Wants, Waives) => {
            is_same.then_some(Bearing::Replaces).or_else(|| reverses(change, new, old, shared))
        }
        _ => None,
    }
}

/// "Never commit the file" is not lifted by "you can read the file".
fn verbs_agree(new: &Claim, old: &Claim) -> bool {
    new.verbs.is_within(&old.verbs) || old.verbs.is_within(&new.verbs)
}

/// Another value in the same slot: "Change the port to 9090" after "Keep the API on port 8080".
fn resets(
    change: Change,
    (new, old): (&Claim, &Claim),
    (one, other): (&Setting, &Setting),
) -> Option<Bearing> {
    if !one.slot.fits(other.slot) || one.value == other.value {
        return None;
    }
    if change == Change::Unmarked && !one.subject.is_within(&other.subject) {
        return None;
    }
    let (subject, shared) = (&one.subject, one.subject.shared(&other.subject));
    let is_affix = matches!(one.slot, Slot::Prefix | Slot::Suffix);
    if [one.slot, other.slot] == [Slot::Numeral; 2] && change < Change::Marked {
        return None;
    }
    if *subject == other.subject {
        let is_sure = (one.is_exclusive || shared > 0) && (is_affix || verbs_agree(new, old));
        return is_sure
            .then_some(Bearing::Replaces)
            .or((change > Change::Unmarked).then_some(Bearing::Likely(shared)));
    }
    // A word of its own makes it another subject where it narrows one, or opens the clause.
    let mut own = subject.beyond(&other.subject);
    let (is_marked, count) = (change >= Change::Marked, own.clone().count());
    let is_other =
        own.any(|term| new.qualifiers.has(term) || new.opening == Some(term) && !is_marked);
    let is_same = match change {
        _ if subject.is_empty() => return is_marked.then_some(Bearing::Amends),
        Change::Unmarked => count == 0 && shared >= 2 && new.verbs.is_within(&old.verbs),
        Change::Hinted => shared > count && !is_other,
        _ => (shared > 0 || other.subject.is_empty() && !one.slot.fits(Slot::Numeral)) && !is_other,
    };
    is_same.then_some(Bearing::Likely(shared))
}

/// "Listen on 9090, not 8080". A sentence with a scope of its own, as in "use SQLite for the
/// tests instead of PostgreSQL", is an exception and no correction.
fn disowns(new: &Claim, old: &Claim) -> Option<Bearing> {
    let is_value = |term| old.settings.iter().any(|setting| setting.value == term);
    let shared = new.terms.shared(&old.terms);
    let was_chosen = new.disowned.iter().any(|term| is_value(term) || old.names.has(term))
        || !new.disowned.is_empty()
            && new.disowned.is_within(&old.terms)
            && (old.chooses || shared > 0);
    if !was_chosen || !new.scope.is_within(&old.terms) {
        return None;
    }
    let loses_subject =
        shared == 0 && new.terms.len() == 1 && old.terms.beyond(&new.disowned).next().is_some();
    Some(if loses_subject { Bearing::Amends } else { Bearing::Likely(shared + 1) })
}

/// One pick for another, where the lexicon knows neither: "Actually, log to stderr" after "Log to
/// stdout". After a mere "from now on", both must be names.
fn rechooses(change: Change, new: &Claim, old: &Claim, shared: usize) -> Option<Bearing> {
    let differs_in_pick = |one: &Claim, other: &Claim| {
        let own = || one.terms.beyond(&other.terms);
        let is_pick =
            |term| one.picks.has(term) && (change >= Change::Marked || one.names.has(term));
        (1..=3).contains(&own().count()) && own().all(is_pick)
    };
    let is_related = shared > 0
        && !new.terms.iter().all(|term| !old.terms.has(term) || new.picks.has(term))
        || new.verbs.shared(&old.verbs) > 0 && change >= Change::Marked;
    if !new.settings.is_empty() && !old.settings.is_empty() {
        return None;
    }
    let is_bare_name = new.terms.len() == 1
        && new.names == new.terms
        && new.verbs.is_empty()
        && new.settings.is_empty();
    if change >= Change::Marked && is_bare_name && old.names.shared(&old.picks) == 1 && shared == 0
    {
        return Some(Bearing::Amends);
    }
    let is_repicked = change > Change::Unmarked
        && is_related
        && differs_in_pick(new, old)
        && differs_in_pick(old, new);
    // Plainly a correction, and much like the old one, in the same scope.
    let least = if change == Change::Plain { 1 } else { 2 };
    let is_reworded = change >= Change::Marked
        && shared >= least
        && 2 * shared >= old.terms.len().max(new.terms.len())
        && new.scope.is_within(&old.terms)
        && !old.terms.is_within(&new.terms);
    (is_repicked || is_reworded).then_some(Bearing::Likely(shared))
}

/// The same thing from the other side, in fewer words: "Mocks are fine now" after "Never use
/// mocks in unit tests". More words make an exception: "You can push to feature branches".
fn reverses(change: Change, new: &Claim, old: &Claim, shared: usize) -> Option<Bearing> {
    let frees = matches!(new.stance, Stance::Permits | Stance::Waives);
    let is_told = match new.stance {
        // "Instead, commit to a feature branch" does not lift "Never commit to the dev branch".
        Stance::Wants => {
            change >= Change::Marked
                && (old.core.is_within(&new.terms) || new.terms.shared(&old.names) > 0)
        }
        _ => change > Change::Unmarked,
    };
    let mut own = new.terms.beyond(&old.terms);
    let is_covered = match own.clone().count() {
        _ if old.stance == Stance::Permits && new.stance == Stance::Forbids => {
            shared > 0 && shared == old.terms.len() && new.scope.is_within(&old.terms)
        }
        0 => {
            old.core.is_within(&new.terms) && frees
                || shared > 0 && (is_told || new.stance == Stance::Waives)
        }
        1 => {
            is_told
                && frees
                && (shared >= 2 || shared == 1 && old.terms.len() == 1)
                && new.qualifiers.shared(&old.terms) > 0
                && own.all(|term| !new.core.has(term))
        }
        _ => false,
    };
    let has_anchor = shared > 0 || new.verbs.shared(&old.verbs) > 0;
    let opens_otherwise = |one: &Claim, other: &Claim| {
        one.opening.is_some_and(|first| !other.terms.has(first) && !other.verbs.has(first))
    };
    let is_other_act =
        opens_otherwise(new, old) && opens_otherwise(old, new) && new.verbs.shared(&old.verbs) == 0;
    (is_covered && has_anchor && verbs_agree(new, old) && !is_other_act)
        .then_some(Bearing::Likely(shared))
}
