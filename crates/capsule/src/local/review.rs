//! What the local tier can say of the model tier's work: whether a call is worth making, and
//! whether a claim is plausible.

use std::{cmp::Reverse, collections::HashSet};

use super::{
    language::{Cues, Shape, Text, Word, bare},
    offer::Offer,
    pick,
    replace::{Bearing, bearing},
    reply,
    statement::{Change, Claim, Setting, Stance, Statement},
    wording::Tie,
};
use crate::{Contents, Fact, Sentence, Source, proposal};

/// Below this, and with nothing else to speak for it, a short sentence is plainly a chore.
const IDLE: f32 = -3.0;
const MAX_IDLE_TERMS: usize = 3;
/// One sentence retires no more facts than this on a model's word.
const MAX_RETIRED: usize = 3;
/// A line does not grow without end.
const MAX_TIED_BYTES: usize = 800;

const TURNS: Cues = Cues::CHANGE.union(Cues::RETRACT).union(Cues::PERMIT).union(Cues::WAIVE);

/// The gate: false if a window holds only chores, questions and nods.
pub fn could_teach(source: &Source) -> bool {
    source.messages().any(|(proposal, sentences)| {
        let may_reply = |first: &Sentence| {
            let text = Text::of(&first.text);
            text.words.iter().any(Word::is_noun)
                && !is_request(&text)
                && super::invites_reply(proposal)
        };
        sentences.iter().any(|sentence| !is_passing(&sentence.text))
            || super::is_open(proposal)
            || sentences.first().is_some_and(may_reply)
    })
}

/// Whether a sentence so plainly passes that no model may make a fact of it.
pub fn is_passing(sentence: &str) -> bool {
    let text = Text::of(sentence);
    if Tie::split(sentence).is_some() || text.has(Cues::LASTING | Cues::UNDECIDED | TURNS) {
        return false;
    }
    let terms = text.words.iter().filter(|word| word.term.is_some());
    let terms = terms.map(|word| if word.shape == Shape::Glyph { 1 } else { 2 }).sum::<usize>() / 2;
    let asks = text.is_question()
        && bare(&text.words).first().is_some_and(|first| first.is(Cues::QUESTION));
    let is_plain = !text.has(Cues::IS | Cues::NEGATION | Cues::SPEAKER);
    (asks || is_plain && (terms <= MAX_IDLE_TERMS || is_request(&text)))
        && pick::pick(&text).score < IDLE
        || terms == 0 && !text.has(Cues::NEGATION)
}

/// A question, or an order that opens with a common verb.
fn is_request(text: &Text<'_>) -> bool {
    let is_order =
        |first: &Word| first.is(Cues::VERBS) && !text.spelling(first).ends_with(['s', 'g']);
    text.is_question() || bare(&text.words).first().is_some_and(is_order)
}

/// The standing facts, by how much of each the source speaks of, and then the newest first.
pub fn most_related_first<'a>(known: &'a Contents, source: &Source) -> Vec<&'a Fact> {
    let terms = |text: &str| {
        Text::of(text).words.into_iter().filter_map(|word| word.term).collect::<Vec<_>>()
    };
    let said: HashSet<_> =
        source.messages().flat_map(|(_, said)| said).flat_map(|s| terms(&s.text)).collect();
    let mut facts: Vec<_> = known.active().collect();
    facts.sort_by_cached_key(|fact| {
        let terms = terms(&fact.text);
        let percent =
            100 * terms.iter().filter(|term| said.contains(term)).count() / terms.len().max(1);
        Reverse((percent, fact.evidence.position))
    });
    facts
}

/// A list item without its number.
pub fn unlabelled(offered: &str) -> &str {
    proposal::item(offered).map_or(offered, |item| item.text)
}

/// Whether `reply` can be a verdict on `offered`, which is a part of `proposal`. The assistant
/// must have put something forward, and the reply must be no chore or question.
pub fn is_verdict_on(reply: &str, offered: &str, proposal: &[String]) -> bool {
    let (text, offer) = (Text::of(reply), Offer::of(proposal));
    let picked = reply::picked(&text, &offer);
    if !picked.is_empty() {
        return picked.iter().any(|item| offered.ends_with(item.text));
    }
    let is_asked = offer
        .question
        .as_ref()
        .is_some_and(|question| question.contains(offered) || offered.contains(question));
    let is_put_forward =
        is_asked || proposal::item(offered).is_some() || Text::of(offered).has(Cues::PROPOSES);
    let takes_a_side =
        reply::verdict(&text, None).is_some() || !is_request(&text) || !is_passing(reply);
    !text.is_question() && takes_a_side && is_put_forward
}

/// Applies a model's word that `new` replaces the `named` facts. It retires one only where the
/// user's own words bear that out. Otherwise the two are put side by side on one line, which
/// loses nothing if the model is wrong.
pub fn replacing(new: Fact, named: &[&Fact], is_known: bool) -> Fact {
    let (text, statement) = (Text::of(&new.text), Statement::of(&new.text));
    let turns = statement.change > Change::Unmarked || text.has(TURNS);
    let is_open_to_it = |old: &&Fact| {
        old.evidence.position < new.evidence.position
            && !stands_apart(&statement, &Statement::of(&old.text))
    };
    let named = named.iter().copied().filter(|_| named.len() <= MAX_RETIRED).filter(is_open_to_it);
    // Rules have compared a sentence that they picked, and found no correction in it.
    let enough = if turns {
        1
    } else if is_known {
        usize::MAX
    } else {
        2
    };
    let (borne_out, unseen): (Vec<_>, Vec<_>) =
        named.partition(|old| shared_subjects(&text, &Text::of(&old.text)) >= enough);
    // A sentence that says what it replaces is not about something else as well.
    let is_explained = !new.supersedes.is_empty()
        || statement
            .claims
            .iter()
            .any(|claim| !claim.disowned.is_empty() && !claim.settings.is_empty());
    let mut supersedes: Vec<_> = borne_out.iter().map(|old| old.id).collect();
    let new = match unseen.first().filter(|old| old.text.len() < MAX_TIED_BYTES && !is_explained) {
        Some(old) => {
            supersedes.push(old.id);
            let tied =
                Fact::new(old.kind, &Tie::Followed.between(&old.text, &new.text), new.evidence);
            tied.because(old.rationale.as_deref())
        }
        None => new,
    };
    Fact { supersedes, ..new }
}

fn shared_subjects(new: &Text<'_>, old: &Text<'_>) -> usize {
    let is_shared = |one: &&Word| {
        old.words.iter().any(|other| {
            one.term == other.term || one.family.is_some() && one.family == other.family
        })
    };
    new.words.iter().filter(|word| word.is_noun()).filter(is_shared).count()
}

/// Rules can see that both hold: "metrics on port 9100" beside "the API on port 8080".
fn stands_apart(new: &Statement, old: &Statement) -> bool {
    let differ = |one: &Setting, other: &Setting| {
        let has_own = |one: &Setting, other: &Setting| !one.subject.is_within(&other.subject);
        let is_other_subject = has_own(one, other) && has_own(other, one);
        !one.slot.fits(other.slot)
            || is_other_subject && (one.is_exclusive || one.subject.shared(&other.subject) > 0)
    };
    let is_apart = |new: &Claim, old: &Claim| match (new.stance, old.stance) {
        (Stance::Forbids, Stance::Forbids) => new.terms.shared(&old.terms) < old.terms.len(),
        _ if new.settings.is_empty() || old.settings.is_empty() => false,
        _ => new.settings.iter().all(|one| old.settings.iter().all(|other| differ(one, other))),
    };
    let mut pairs =
        new.claims.iter().flat_map(|new| old.claims.iter().map(move |old| (new, old))).peekable();
    new.change < Change::Marked
        && pairs.peek().is_some()
        && pairs.all(|(new, old)| is_apart(new, old))
}

/// Whether the user has already corrected a fact that a model found after the local tier ran.
pub fn is_corrected(fact: &Fact, known: &Contents) -> bool {
    let mut claims = Statement::of(&fact.text).claims;
    let had_claims = !claims.is_empty();
    for later in known.active().filter(|later| later.evidence.position > fact.evidence.position) {
        let later = Statement::of(&later.text);
        claims.retain(|old| {
            later.claims.iter().all(|new| bearing(&later, new, old) <= Some(Bearing::Amends))
        });
    }
    had_claims && claims.is_empty()
}
