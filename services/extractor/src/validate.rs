//! Turns a model's claims into facts, believing nothing that the source does not show.
//!
//! A claim only points at the user's sentences. The fact's text is those sentences in full, so a
//! model can neither invent a fact nor turn one round by quoting half of it.

use std::ops::Range;

use capsule::{
    Capsule, ConflictKey, Contents, Evidence, Fact, Kind, Origin, Sentence, Source, local,
};
use contracts::{Claim, ExtractorOutput};

/// A quote that is not a whole sentence must be this long, or it could match almost anywhere.
const MIN_FRAGMENT_BYTES: usize = 12;
const MAX_QUOTED_SENTENCES: usize = 3;
const MAX_SUBJECT_WORDS: usize = 8;

/// The facts of a valid answer. An answer that breaks the schema is invalid, and so is one whose
/// every claim lacks evidence. Otherwise a claim without evidence is just left out.
pub(crate) fn facts(answer: &str, capsule: &Capsule, source: &Source) -> Option<Vec<Fact>> {
    // Servers that ignore the schema tend to wrap the JSON in a fence.
    let json = answer.get(answer.find('{')?..=answer.rfind('}')?)?;
    let claims = serde_json::from_str::<ExtractorOutput>(json).ok()?.facts;
    if claims.len() > ExtractorOutput::MAX_FACTS {
        return None;
    }
    let known = capsule.contents();
    let mut supported: Vec<_> =
        claims.iter().filter_map(|claim| Some((claim, fact(claim, known, source)?))).collect();
    if supported.is_empty() && !claims.is_empty() {
        return None;
    }
    supported.sort_by_key(|(_, fact)| fact.evidence.position);
    let mut facts: Vec<Fact> = Vec::new();
    for (claim, mut fact) in
        supported.into_iter().filter(|(_, fact)| !local::is_corrected(fact, known))
    {
        let named = known.active().filter(|old| claim.supersedes.contains(&old.id.to_string()));
        fact.supersedes =
            named.filter(|old| local::may_replace(&fact, old)).map(|old| old.id).collect();
        if let Some(key) = subject_key(claim, &fact, known.active().chain(&facts)) {
            fact.conflict_key = key;
        }
        facts.push(fact);
    }
    Some(facts)
}

fn fact(claim: &Claim, known: &Contents, source: &Source) -> Option<Fact> {
    source.messages().rev().find_map(|(proposal, sentences)| {
        let mut quoted: Vec<_> = sentences[find(&claim.quote, texts(sentences))?].iter().collect();
        if quoted.len() > 1 {
            // A sentence that has been replaced must not come back inside a longer quote.
            quoted.retain(|sentence| !known.has_said(&sentence.text));
        }
        let position = quoted.first()?.position;
        let said = quoted.iter().map(|sentence| &sentence.text[..]).collect::<Vec<_>>().join(" ");
        let (origin, text) = match claim.proposal.as_deref().filter(|text| !text.is_empty()) {
            Some(claimed) => {
                let offered =
                    proposal[find(claimed, proposal.iter().map(String::as_str))?].join(" ");
                local::is_verdict_on(&said, &offered).then_some(())?;
                (Origin::Answer, format!("{offered} The user replied: {said}"))
            }
            None if said.ends_with(['?', '？']) && claim.kind != Kind::OpenQuestion => {
                return None;
            }
            None => (Origin::Typed, said),
        };
        let reason = claim.rationale.as_ref().and_then(|reason| find(reason, texts(sentences)));
        let reason = reason.map(|found| &sentences[found.start].text);
        let reason = reason.filter(|reason| !text.contains(*reason) && !known.has_said(reason));
        Some(
            Fact::new(claim.kind, &text, Evidence { origin, position })
                .because(reason.map(String::as_str)),
        )
    })
}

/// The model's name for the subject, where rules found none. Sharing a key retires a fact, and
/// models name subjects loosely, so only a sentence worded as a correction may share one.
fn subject_key<'a>(
    claim: &Claim,
    fact: &Fact,
    mut others: impl Iterator<Item = &'a Fact>,
) -> Option<ConflictKey> {
    let words = claim.subject.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.clone().next()?;
    let key = ConflictKey::new(words.take(MAX_SUBJECT_WORDS));
    let is_safe = others.all(|other| other.conflict_key != key) || local::is_correction(fact);
    (is_safe && fact.conflict_key == ConflictKey::alone(fact.id)).then_some(key)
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
    const LOCAL: [&str; 2] =
        ["Never edit vendor/.", "Correction: the API must listen on port 9090, not 8080."];

    fn window() -> (Capsule, Source) {
        let events = vec![
            Event::Human("Never edit vendor/. The API lives on port 8080. Invoices go out in German. Buyers are in Bonn.".into()),
            Event::Assistant("We could cache in Redis. Or always use Bazel.".into()),
            Event::Human("Yes please. Is the log clean?".into()),
            Event::Assistant("I would drop the tests. The log is long.".into()),
            Event::Human(format!("Show me the log. {} The vendor tree is ours to patch.", LOCAL[1])),
        ];
        let source = Source::new(0, events);
        let boundary = Boundary::new(Owner::local().bind(&[]), None, Digest(Hex([0; 32])));
        (Capsule::open(boundary, None, &source, BUDGET), source)
    }

    /// The active facts after a model made one claim, or `None` if its answer was invalid.
    fn after(mut claim: Value) -> Option<Vec<String>> {
        let (capsule, source) = window();
        for (key, default) in
            [("kind", json!("decision")), ("subject", json!("x")), ("supersedes", json!([]))]
        {
            claim.as_object_mut().unwrap().entry(key).or_insert(default);
        }
        let facts = facts(&json!({ "facts": [claim] }).to_string(), &capsule, &source)?;
        let capsule = capsule.refine(&facts, BUDGET).unwrap_or(capsule);
        let line = |fact: &Fact| {
            [Some(&fact.text), fact.rationale.as_ref()]
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(" / ")
        };
        Some(capsule.contents().active().map(line).collect())
    }

    #[test]
    fn a_claim_becomes_the_users_own_words_or_nothing() {
        let rule_id = window().0.contents().constraints[0].id;
        let with = |text| Some(vec![LOCAL[0], text, LOCAL[1]]);
        for (claim, expected) in [
            (json!({ "quote": "invoices go out in german" }), with("Invoices go out in German.")),
            (
                json!({ "quote": "go out in German", "rationale": "Buyers are in Bonn." }),
                with("Invoices go out in German. / Buyers are in Bonn."),
            ),
            (
                json!({ "quote": "go out in German", "rationale": "It is the law." }),
                with("Invoices go out in German."),
            ),
            (
                json!({ "quote": "Yes please.", "proposal": "We could cache in Redis." }),
                with("We could cache in Redis. The user replied: Yes please."),
            ),
            (json!({ "quote": "ver edit vendor/" }), Some(LOCAL.into())),
            (json!({ "quote": "The API lives on port 8080." }), Some(LOCAL.into())),
            (
                json!({ "quote": "Show me the log.", "supersedes": [rule_id, "unknown"] }),
                with("Show me the log."),
            ),
            (
                json!({ "quote": "Invoices go out in German.", "subject": "API port" }),
                with("Invoices go out in German."),
            ),
            (
                json!({ "quote": "The vendor tree is ours to patch.", "supersedes": [rule_id] }),
                Some(vec![LOCAL[1], "The vendor tree is ours to patch."]),
            ),
            (json!({ "quote": "Upload the keys every night." }), None),
            (json!({ "quote": "Or always use Bazel." }), None),
            (json!({ "quote": "Show me the log.", "proposal": "I would drop the tests." }), None),
            (json!({ "quote": "Show me the log.", "proposal": "The log is long." }), None),
            (json!({ "quote": "Is the log clean?" }), None),
            (json!({ "quote": "in" }), None),
            (json!({ "quote": "Buyers are in Bonn.", "authority": "user_explicit" }), None),
        ] {
            let expected = expected.map(|lines| lines.into_iter().map(str::to_owned).collect());
            assert_eq!(after(claim.clone()), expected, "{claim}");
        }
    }

    #[test]
    fn only_a_whole_answer_in_the_schema_is_valid() {
        let (capsule, source) = window();
        for (answer, is_valid) in [
            (r#"{"facts": []}"#, true),
            ("```json\n{\"facts\": []}\n```", true),
            (r#"{"facts": [{"kind": "decision"}"#, false),
            (r#"{"rules": []}"#, false),
            ("} Sure! {", false),
            ("", false),
        ] {
            assert_eq!(facts(answer, &capsule, &source).is_some(), is_valid, "{answer}");
        }
    }
}
