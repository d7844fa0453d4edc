//! The one shape of the API's errors.

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit, Path, Query,
        rejection::{JsonRejection, PathRejection, QueryRejection},
    },
    http::StatusCode,
    middleware::map_response,
    response::{IntoResponse, Response},
};
use serde_json::json;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{1}")]
pub struct Refusal(pub StatusCode, pub String);

/// A request's query, path and body, each of which a handler turns into a [`Refusal`] with `?`.
pub type QueryParameters<T> = Result<Query<T>, QueryRejection>;
pub type PathParameters<T> = Result<Path<T>, PathRejection>;
pub type JsonBody<T> = Result<Json<T>, JsonRejection>;

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": { "message": self.1 } }))).into_response()
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Refusal {
            fn from(rejection: $rejection) -> Self {
                Self(rejection.status(), rejection.body_text())
            }
        }
    )*};
}
from_rejections!(JsonRejection, PathRejection, QueryRejection);

/// Refuses a body past `bytes`, or past its route's own limit, with `limits` as the message.
pub fn limit_bodies(routes: Router, bytes: usize, limits: String) -> Router {
    routes.layer(DefaultBodyLimit::max(bytes)).layer(map_response(move |reply: Response| {
        let is_too_large = reply.status() == StatusCode::PAYLOAD_TOO_LARGE;
        let refusal = is_too_large.then(|| Refusal(reply.status(), limits.clone()));
        std::future::ready(refusal.map_or(reply, IntoResponse::into_response))
    }))
}

/// Runs a change to its end even if its caller hangs up.
pub async fn finish<T: Send + 'static, E: Into<Refusal> + Send + 'static>(
    change: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, Refusal> {
    let panicked = |_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "the change failed".into());
    tokio::spawn(change).await.map_err(panicked)?.map_err(Into::into)
}
