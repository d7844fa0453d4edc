//! The session that the demo and the tests play, and the provider's side of it.

use axum::response::Response;
use serde_json::{Value, json};

use crate::{Reply, Seen};

pub const RULE: &str = "Never edit anything under vendor/.";
pub const OLD_PORT: &str = "Keep the API on port 8080.";
pub const NEW_PORT: &str = "Correction: the API must listen on port 9090, not 8080.";
/// The local tier leaves it out as a complaint. Only a model sees the decision in it.
pub const UNDERSTOOD: &str = "Wrong again, didn't I say German?";
pub const QUESTION: &str = "Which database library?";
pub const ANSWER: &str = "sqlx";
pub const STEPS: [&str; 2] = ["Design the schema", "Write the endpoints"];
pub const SUMMARY: &str =
    "<summary>The user is building an orders service. Work is under way.</summary>";

/// A summary that forgets, an extractor that finds any talk of German, as in [`UNDERSTOOD`], and otherwise a nod.
pub fn reply(request: &Seen) -> Reply {
    if request.is_extraction() {
        return deciding(request, |text| text.contains("German"));
    }
    let compacts = ["CRITICAL: Respond with TEXT ONLY", "CONTEXT CHECKPOINT COMPACTION"];
    Reply::text(if compacts.iter().any(|marker| request.mentions(marker)) {
        SUMMARY
    } else {
        "Done."
    })
}

pub async fn provide(request: Seen) -> Response {
    reply(&request).to(&request)
}

/// The sentences that an extraction shows, each as its number, its place and its text.
pub fn rows(request: &Seen) -> Vec<(u64, String, String)> {
    fn find(value: &Value, rows: &mut Vec<(u64, String, String)>) {
        match value {
            Value::String(text) if text.starts_with("{\"known_facts\"") => {
                find(&serde_json::from_str(text).unwrap_or_default(), rows);
            }
            Value::Array(items) => match serde_json::from_value(value.clone()) {
                Ok(row) => rows.push(row),
                Err(_) => items.iter().for_each(|item| find(item, rows)),
            },
            Value::Object(fields) => fields.values().for_each(|field| find(field, rows)),
            _ => {}
        }
    }
    let mut rows = Vec::new();
    find(&request.json(), &mut rows);
    rows
}

/// Makes a decision of each sentence that `is_wanted`, unless it is firm already.
pub fn deciding(request: &Seen, is_wanted: impl Fn(&str) -> bool) -> Reply {
    let mut rows = rows(request);
    rows.retain(|(_, place, text)| {
        is_wanted(text) && ["said_earlier", "left_out"].contains(&&place[..])
    });
    answer(rows.iter().map(|(number, ..)| moving(*number, "decision")))
}

pub fn moving(number: u64, place: &str) -> Value {
    json!({ "sentences": number.to_string(), "place": place, "answers": null, "replaced_by": null })
}

pub fn answer(moves: impl IntoIterator<Item = Value>) -> Reply {
    Reply::text(json!({ "moves": moves.into_iter().collect::<Vec<_>>() }).to_string())
}
