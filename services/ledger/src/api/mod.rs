//! The ledger's part of the `/v1` API: who may call what, and how an error becomes a status.

mod openapi;
mod reads;
mod writes;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    response::Response,
    routing::{get, post},
};
pub use openapi::describe;
use runtime::{
    admin::{Refusal, guard, limit_bodies},
    config::AdminRole::{self, Finance, Tenant, Worker},
};

use crate::{Error, Ledger, post::MAX_POSTED};

const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_POSTED_BYTES: usize = 2 * 1024 * 1024;

const OWN: &[AdminRole] = &[Finance, Tenant];
const CLOSES: &[AdminRole] = &[Finance];
const PRICES: &[AdminRole] = &[Finance, Worker];
const WORK: &[AdminRole] = &[Worker];
const DECISIONS: &[AdminRole] = &[];

pub fn router(ledger: &Ledger) -> Router {
    let own = Router::new()
        .route("/v1/legs", get(reads::legs))
        .route("/v1/reviews", get(reads::reviews))
        .route("/v1/report", get(reads::report))
        .route("/v1/statements", get(reads::statements))
        .route("/v1/exports/{export}", get(reads::export))
        .route("/v1/budgets", get(reads::budgets));
    let closes = Router::new().route("/v1/closes", get(reads::closes));
    let prices = Router::new()
        .route("/v1/prices", get(reads::prices))
        .route("/v1/context-windows", get(reads::windows));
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
    let routes = open_to(own, OWN)
        .merge(open_to(closes, CLOSES))
        .merge(open_to(prices, PRICES))
        .merge(open_to(work, WORK))
        .merge(open_to(decisions, DECISIONS));
    let (mib, kib) = (MAX_POSTED_BYTES >> 20, MAX_BODY_BYTES >> 10);
    let limits = format!(
        "send at most {MAX_POSTED} legs and {mib} MiB to /v1/legs, and {kib} KiB elsewhere"
    );
    limit_bodies(routes, MAX_BODY_BYTES, limits)
}

type Answer = Result<Response, Refusal>;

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
