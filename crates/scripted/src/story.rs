//! The session that the demo and the tests play, and the provider's side of it.

use axum::response::Response;
use serde_json::{Value, json};

use crate::{Reply, Seen};

pub const RULE: &str = "Never edit anything under vendor/.";
pub const OLD_PORT: &str = "Keep the API on port 8080.";
pub const NEW_PORT: &str = "Correction: the API must listen on port 9090, not 8080.";
/// It implies a decision, which only a model can see.
pub const UNDERSTOOD: &str = "Our buyers sent back the last invoice because it was not in German.";
pub const QUESTION: &str = "Which database library?";
pub const ANSWER: &str = "sqlx";
pub const STEPS: [&str; 2] = ["Design the schema", "Write the endpoints"];
pub const SUMMARY: &str =
    "<summary>The user is building an orders service. Work is under way.</summary>";

/// A summary that forgets, an extractor that finds [`UNDERSTOOD`], and otherwise a nod.
pub fn reply(request: &Seen) -> Reply {
    if request.is_extraction() {
        let is_new =
            request.mentions(UNDERSTOOD) && !request.mentions(&format!(r#"text\":\"{UNDERSTOOD}"#));
        return answer(is_new.then(|| claim(UNDERSTOOD)));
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

pub fn claim(quote: &str) -> Value {
    json!({ "kind": "decision", "quote": quote, "proposal": null, "rationale": null, "subject": "", "supersedes": [] })
}

pub fn answer(claims: impl IntoIterator<Item = Value>) -> Reply {
    Reply::text(json!({ "facts": claims.into_iter().collect::<Vec<_>>() }).to_string())
}
