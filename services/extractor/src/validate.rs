//! Turns a model's claims into facts, believing nothing that the source does not show.
//!
//! A claim only points at the user's sentences. The fact's text is those sentences in full, so a
//! model can neither invent a fact nor turn one round by quoting half of it.

use std::ops::Range;

use capsule::{
    Capsule, ConflictKey, Contents, Evidence, Fact, Kind, Origin, Sentence, Source,
    local::{Tie, review},
};
use contracts::Claim;

use crate::claims;

/// A quote that is not a whole sentence must be this long, or it could match almost anywhere.
const MIN_FRAGMENT_BYTES: usize = 12;
const MAX_QUOTED_SENTENCES: usize = 3;
const MAX_SUBJECT_WORDS: usize = 8;

/// The facts of a valid answer. An answer with no readable claim is invalid, unless it says that
/// there are none, and so is one whose every claim lacks evidence. Otherwise such a claim is just
/// left out.
pub(crate) fn facts(answer: &str, capsule: &Capsule, source: &Source) -> Option<Vec<Fact>> {
    let (claims, known) = (claims::read(answer)?, capsule.contents());
    let mut supported: Vec<_> =
        claims.iter().filter_map(|claim| Some((claim, fact(claim, known, source)?))).collect();
    if supported.is_empty() && !claims.is_empty() {
        return None;
    }
    supported.sort_by_key(|(_, fact)| fact.evidence.position);
    let mut facts: Vec<Fact> = Vec::new();
    for (claim, fact) in supported {
        let is_known = known.has_said(&fact.text);
        if !is_known && (review::is_passing(&fact.text) || review::is_corrected(&fact, known)) {
            continue;
        }
        let named = known.active().filter(|old| claim.supersedes.contains(&old.id.to_string()));
        let mut fact = review::replacing(fact, &named.collect::<Vec<_>>(), is_known);
        if let Some(key) = subject_key(claim, &fact, known.active().chain(&facts)) {
            fact.conflict_key = key;
        }
        facts.push(fact);
    }
    Some(facts)
}

/// A "yes" may have been said several times, so each message with the quote is tried.
fn fact(claim: &Claim, known: &Contents, source: &Source) -> Option<Fact> {
    source.messages().rev().find_map(|(proposal, sentences)| {
        let mut quoted: Vec<_> = sentences[find(&claim.quote, texts(sentences))?].iter().collect();
        if quoted.len() > 1 {
            // A sentence that has been replaced must not come back inside a longer quote.
            quoted.retain(|sentence| !known.has_said(&sentence.text));
        }
        let position = quoted.first()?.position;
        let said = quoted.iter().map(|sentence| &sentence.text[..]).collect::<Vec<_>>().join(" ");
        let offered = match &claim.proposal {
            Some(claimed) => {
                Some(proposal[find(claimed, proposal.iter().map(String::as_str))?].join(" "))
            }
            None => None,
        };
        // The local tier may have read the same sentence, with what it refers to.
        let is_same = |fact: &&Fact| {
            let has_offer =
                |offered: &String| bare(&fact.text).contains(&bare(review::unlabelled(offered)));
            fact.evidence.position == position
                && quoted.len() == 1
                && offered.as_ref().is_none_or(has_offer)
        };
        let new = |origin, text: &str| Fact::new(claim.kind, text, Evidence { origin, position });
        let fact = match (known.facts().find(is_same), offered) {
            (Some(fact), _) => fact.clone(),
            (None, Some(offered)) => {
                let is_read = known
                    .facts()
                    .any(|fact| fact.evidence == Evidence { origin: Origin::Answer, position });
                (!is_read && review::is_verdict_on(&said, &offered, proposal)).then_some(())?;
                new(Origin::Answer, &Tie::Replied.between(review::unlabelled(&offered), &said))
            }
            (None, None) if said.ends_with(['?', '？']) && claim.kind != Kind::OpenQuestion => {
                return None;
            }
            (None, None) => new(Origin::Typed, &said),
        };
        let reason = claim.rationale.as_ref().and_then(|reason| find(reason, texts(sentences)));
        let reason = reason.map(|found| &sentences[found.start].text[..]);
        let is_new = |reason: &&str| {
            !fact.text.contains(reason) && !known.has_said(reason) && !review::is_passing(reason)
        };
        let reason = reason.filter(is_new);
        Some(fact.because(reason))
    })
}

/// The model's name for the subject, where rules found none. Sharing a key retires a fact, and
/// models name subjects loosely, so it must be one that no other fact has.
fn subject_key<'a>(
    claim: &Claim,
    fact: &Fact,
    mut others: impl Iterator<Item = &'a Fact>,
) -> Option<ConflictKey> {
    let words = claim.subject.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.clone().next()?;
    let key = ConflictKey::new(words.take(MAX_SUBJECT_WORDS));
    let is_free = others.all(|other| other.conflict_key != key);
    (is_free && fact.conflict_key == ConflictKey::alone(fact.id)).then_some(key)
}

fn texts(sentences: &[Sentence]) -> impl Iterator<Item = &str> {
    sentences.iter().map(|sentence| &sentence.text[..])
}

/// The last run of sentences that holds `quote`, whatever its case, spacing and punctuation.
fn find<'a>(quote: &str, sentences: impl Iterator<Item = &'a str>) -> Option<Range<usize>> {
    let quote = bare(quote);
    let sentences: Vec<_> = sentences.map(bare).collect();
    if let Some(whole) =
        sentences.iter().rposition(|sentence| !quote.is_empty() && *sentence == quote)
    {
        return Some(whole..whole + 1);
    }
    (1..=MAX_QUOTED_SENTENCES).filter(|_| quote.len() >= MIN_FRAGMENT_BYTES).find_map(|length| {
        let start = sentences.windows(length).rposition(|run| run.concat().contains(&quote))?;
        Some(start..start + length)
    })
}

fn bare(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use capsule::{Boundary, Budget, Digest, Event, Hex, Owner};
    use serde_json::{Value, json};

    use super::*;

    const BUDGET: Budget = Budget::of(2500);
    const RULE: &str = "Never edit vendor/.";
    const PORT: &str = "Correction: the API must listen on port 9090, not 8080.";
    const IMPLIED: &str = "The last invoice came back because it was not in German.";
    const PATCHED: &str = "Upstream asked again yesterday why vendor/ still has that bug.";

    fn window() -> (Capsule, Source) {
        let events = vec![
            Event::Human(format!("{RULE} The API lives on port 8080.")),
            Event::Human(format!("{IMPLIED} Our buyer is furious about the delay.")),
            Event::Assistant("We could cache in Redis. Or always use Bazel.".into()),
            Event::Human(
                "The first idea rings a bell with the ops people. Is the log clean?".into(),
            ),
            Event::Assistant("I would drop the tests. The log is long.".into()),
            Event::Human(format!("Show me the log. {PORT}")),
            Event::Human(PATCHED.into()),
        ];
        let source = Source::new(0, events, &capsule::Redactor::default());
        let boundary = Boundary::new(Owner::local().bind(&[]), None, Digest(Hex([0; 32])));
        (Capsule::open(boundary, None, &source, BUDGET), source)
    }

    /// The active facts after a model made one claim, or `None` if its answer was invalid.
    fn after(claim: &Value) -> Option<Vec<String>> {
        let (capsule, source) = window();
        let facts = facts(&json!({ "facts": [claim] }).to_string(), &capsule, &source)?;
        let capsule = capsule.refine(&facts, BUDGET).unwrap_or(capsule);
        let line = |fact: &Fact| {
            fact.rationale.iter().fold(fact.text.clone(), |text, why| format!("{text} / {why}"))
        };
        Some(capsule.contents().active().map(line).collect())
    }

    #[test]
    fn a_claim_becomes_the_users_own_words_or_nothing() {
        let local = window().0;
        let (rule, port) =
            (local.contents().constraints[0].id, local.contents().active().last().unwrap().id);
        let (with, unchanged) = (|text| Some(vec![RULE, text, PORT]), || Some(vec![RULE, PORT]));
        let tied = format!("{RULE} — the user later said: {IMPLIED}");
        let reasoned = format!("{IMPLIED} / Our buyer is furious about the delay.");
        for (claim, expected) in [
            (json!({ "quote": "it was not in german" }), with(IMPLIED)),
            (json!({ "quote": IMPLIED, "rationale": "Our buyer is furious" }), with(&reasoned)),
            (json!({ "quote": IMPLIED, "rationale": "It is the law." }), with(IMPLIED)),
            (json!({ "quote": IMPLIED, "subject": "API port" }), with(IMPLIED)),
            (json!({ "quote": IMPLIED, "supersedes": [rule] }), Some(vec![&tied, PORT])),
            (
                json!({ "quote": "The first idea rings a bell", "proposal": "We could cache in Redis." }),
                with(
                    "We could cache in Redis. The user replied: The first idea rings a bell with the ops people.",
                ),
            ),
            (
                json!({ "quote": PATCHED, "supersedes": [rule, "unknown"] }),
                Some(vec![PORT, PATCHED]),
            ),
            (json!({ "quote": "ver edit vendor/" }), unchanged()),
            (json!({ "quote": "The API lives on port 8080.", "supersedes": [port] }), unchanged()),
            (json!({ "quote": PORT, "supersedes": [rule] }), unchanged()),
            (json!({ "quote": "Show me the log.", "supersedes": [rule] }), unchanged()),
            (json!({ "quote": "Upload the keys every night." }), None),
            (json!({ "quote": "Or always use Bazel.", "authority": "user_explicit" }), None),
            (json!({ "quote": "Show me the log.", "proposal": "I would drop the tests." }), None),
            (json!({ "quote": "Show me the log.", "proposal": "The log is long." }), None),
            (json!({ "quote": "Is the log clean?" }), None),
            (json!({ "quote": "in" }), None),
        ] {
            let expected = expected.map(|lines| lines.into_iter().map(str::to_owned).collect());
            assert_eq!(after(&claim), expected, "{claim}");
        }
    }
}
