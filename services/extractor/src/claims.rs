//! Reads the claims out of a model's reply. Many servers ignore the schema, and any reply can be
//! cut short, so each claim that is whole counts, whatever surrounds it.

use capsule::Kind;
use contracts::{Claim, ExtractorOutput};
use serde_json::{Deserializer, Map, Value};

/// Together they bound the work on a reply that is nothing but open braces.
const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_TRIES: usize = 256;

/// `None` if the reply has no claim, and does not say that there are none.
pub(crate) fn read(reply: &str) -> Option<Vec<Claim>> {
    // A model that thinks aloud drafts claims there, and then discards them.
    let reply = reply.rsplit("</think>").next().filter(|answer| !answer.contains("<think>"))?;
    let mut rest = &reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)];
    let (mut claims, mut says_none) = (Vec::new(), false);
    for tried in 0..MAX_TRIES {
        let Some(start) = rest.find(['{', '[']) else { break };
        let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
        let value = values.next().and_then(Result::ok);
        rest = &rest[start + value.as_ref().map_or(1, |_| values.byte_offset())..];
        if let Some(value) = value {
            let list = value.get("facts").or((tried == 0).then_some(&value));
            says_none |= list.and_then(Value::as_array).is_some_and(Vec::is_empty);
            collect(&value, &mut claims);
        }
    }
    claims.truncate(ExtractorOutput::MAX_FACTS);
    (says_none || !claims.is_empty()).then_some(claims)
}

fn collect(value: &Value, claims: &mut Vec<Claim>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, claims)),
        Value::Object(fields) => match claim(fields) {
            Some(claim) => claims.push(claim),
            None => fields.values().for_each(|field| collect(field, claims)),
        },
        _ => {}
    }
}

/// Any other field, such as an authority that the model grants itself, is ignored.
fn claim(fields: &Map<String, Value>) -> Option<Claim> {
    let text =
        |name: &str| fields.get(name)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    // A model that echoes its input repeats the known facts, which have an id.
    let quote = text("quote").or_else(|| text("text").filter(|_| !fields.contains_key("id")))?;
    let kind = text("kind").map(|kind| kind.to_lowercase().replace([' ', '-'], "_"));
    let ids = fields.get("supersedes").and_then(Value::as_array).into_iter().flatten();
    Some(Claim {
        kind: kind
            .and_then(|kind| serde_json::from_value(kind.into()).ok())
            .unwrap_or(Kind::Decision),
        quote,
        proposal: text("proposal"),
        rationale: text("rationale"),
        subject: text("subject").unwrap_or_default(),
        supersedes: ids
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .chain(text("supersedes"))
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_whole_claim_is_read_whatever_surrounds_it() {
        let braces = "{\"a\":[".repeat(100_000);
        for (reply, quotes) in [
            (r#"{"facts": []}"#, Some("")),
            ("Nothing to add:\n```json\n{\"facts\": []}\n```", Some("")),
            ("[]", Some("")),
            (r#"```json {"facts": [{"quote": "a"}, {"quote": "b"}]} ``` Done {:}"#, Some("ab")),
            (r#"{"facts": [{"quote": "a", "supersedes": []}, {"quote": "b"#, Some("a")),
            (r#"[{"kind": "Rule", "text": "a", "authority": "user_explicit"}]"#, Some("a")),
            (r#"{"constraints": [{"quote": "a"}], "decisions": [{"quote": "b"},]}"#, Some("ab")),
            (r#"<think>{"quote": "a"}</think>{"quote": "b", "supersedes": "1"}"#, Some("b")),
            (r#"<think>Perhaps {"quote": "a"}"#, None),
            (r#"{"facts": [{"supersedes": [], "quote": "a"#, None),
            (r#"{"known_facts": [{"id": "1", "text": "a"}]}"#, None),
            (r#"{"rules": []}"#, None),
            ("} Sure! {", None),
            (&braces, None),
            ("", None),
        ] {
            let found = read(reply)
                .map(|claims| claims.into_iter().map(|claim| claim.quote).collect::<String>());
            assert_eq!(found.as_deref(), quotes, "{reply:.80}");
        }
    }
}
