//! What a provider answers an agent that asks about its account, and not for a model.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use scripted::Seen;
use serde_json::json;

const INFERENCE: [&str; 5] =
    ["/messages", "/responses", "/chat/completions", "enerateContent", "countTokens"];

/// `None` for a call to a model.
pub fn answer(request: &Seen) -> Option<Response> {
    let path = request.target.split('?').next().unwrap_or_default();
    let account = |id, origin, routing| json!({ "id": id, "workspace_backend_origin": origin, "account_routing_override": routing });
    let answer = match path {
        _ if is_inference(request) => return None,
        "/backend-api/wham/accounts/check" => json!({
            "accounts": [account("own", "NO_CONSTRAINT", "NO_CONSTRAINT"), account("resident", "https://us.chatgpt.com", "us_cr")],
        }),
        "/backend-api/wham/config/bundle" | "/tokeninfo" => {
            json!({ "expires_in": 3600, "scope": "all" })
        }
        "/v1internal:loadCodeAssist" => {
            json!({ "currentTier": { "id": "standard-tier" }, "cloudaicompanionProject": "orders" })
        }
        _ => return Some((StatusCode::NOT_FOUND, Json(json!({}))).into_response()),
    };
    Some(Json(answer).into_response())
}

pub fn is_inference(request: &Seen) -> bool {
    INFERENCE.iter().any(|part| request.target.contains(part))
}
