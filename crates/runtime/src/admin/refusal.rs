//! The one shape of the API's errors.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::map_response_with_state,
    response::{IntoResponse, Response},
};
use serde_json::json;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{1}")]
pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": { "message": self.1 } }))).into_response()
    }
}

/// Gives axum's refusals of a query, a path or a body the shape of ours. A body past `bytes`, or past
/// its route's own limit, is refused with `limits` as the message.
pub fn refuse_in_json(routes: Router, bytes: usize, limits: String) -> Router {
    let reword = async |State(limits): State<Arc<str>>, reply: Response| {
        let status = reply.status();
        let is_text = reply.headers().get(CONTENT_TYPE).is_some_and(|it| it != "application/json");
        let why = match status {
            StatusCode::PAYLOAD_TOO_LARGE => limits.as_bytes().to_vec().into(),
            _ if !is_text || !status.is_client_error() => return reply,
            _ => to_bytes(reply.into_body(), usize::MAX).await.unwrap_or_default(),
        };
        Refusal(status, String::from_utf8_lossy(&why).into()).into_response()
    };
    routes.layer(DefaultBodyLimit::max(bytes)).layer(map_response_with_state(limits.into(), reword))
}

/// Runs a change to its end even if its caller hangs up.
pub async fn finish<T: Send + 'static, E: Into<Refusal> + Send + 'static>(
    change: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, Refusal> {
    let panicked = |_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "the change failed".into());
    tokio::spawn(change).await.map_err(panicked)?.map_err(Into::into)
}
