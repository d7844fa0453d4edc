//! The ledger's part of the `/v1` API: who may call what, and how an error becomes a status.

mod reads;
mod writes;

use axum::{
    Router,
    extract::{
        DefaultBodyLimit,
        rejection::{JsonRejection, PathRejection, QueryRejection},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use runtime::{
    admin::{self, guard},
    config::AdminRole::{Finance, Tenant, Worker},
};

use crate::{Error, Ledger, post::MAX_POSTED};

const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_POSTED_BYTES: usize = 2 * 1024 * 1024;

pub fn router(ledger: &Ledger) -> Router {
    let own = Router::new()
        .route("/v1/legs", get(reads::legs))
        .route("/v1/reviews", get(reads::reviews))
        .route("/v1/report", get(reads::report))
        .route("/v1/statements", get(reads::statements))
        .route("/v1/exports/{export}", get(reads::export))
        .route("/v1/budgets", get(reads::budgets));
    let closes = Router::new().route("/v1/closes", get(reads::closes));
    let prices = Router::new().route("/v1/prices", get(reads::prices));
    let work = Router::new()
        .route("/v1/admissions", post(writes::admit))
        .route("/v1/legs", post(writes::post_legs).layer(DefaultBodyLimit::max(MAX_POSTED_BYTES)));
    let decisions = Router::new()
        .route("/v1/reviews/{id}/resolve", post(writes::resolve))
        .route("/v1/legs/{dedupe_key}/correct", post(writes::correct))
        .route("/v1/closes/{month}", post(writes::close));
    let open_to = |routes: Router<Ledger>, roles| {
        guard(routes.with_state(ledger.clone()), &ledger.config, roles)
    };
    open_to(own, &[Finance, Tenant])
        .merge(open_to(closes, &[Finance]))
        .merge(open_to(prices, &[Finance, Worker]))
        .merge(open_to(work, &[Worker]))
        .merge(open_to(decisions, &[]))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

struct Refusal(StatusCode, String);

type Answer = Result<Response, Refusal>;

impl Refusal {
    fn rejected(status: StatusCode, why: String) -> Self {
        if status != StatusCode::PAYLOAD_TOO_LARGE {
            return Self(status, why);
        }
        let (mib, kib) = (MAX_POSTED_BYTES >> 20, MAX_BODY_BYTES >> 10);
        Self(
            status,
            format!(
                "send at most {MAX_POSTED} legs and {mib} MiB to /v1/legs, and {kib} KiB elsewhere"
            ),
        )
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        admin::error(self.0, &self.1)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self(StatusCode::BAD_REQUEST, why),
            Error::Missing(what) => Self(StatusCode::NOT_FOUND, what),
            Error::Conflict(why) => Self(StatusCode::CONFLICT, why),
            Error::Database(_) | Error::Row(_) => {
                tracing::error!(%error, "could not answer");
                Self(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the ledger's database is not available".into(),
                )
            }
        }
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Refusal {
            fn from(rejection: $rejection) -> Self {
                Self::rejected(rejection.status(), rejection.body_text())
            }
        }
    )*};
}
from_rejections!(JsonRejection, PathRejection, QueryRejection);
