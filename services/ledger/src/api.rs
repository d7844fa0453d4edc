//! The ledger's part of the `/v1` API.

use axum::{
    Json, Router,
    extract::{
        DefaultBodyLimit, Query, State,
        rejection::{JsonRejection, QueryRejection},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use contracts::Admit;
use runtime::{
    admin::{self, guard},
    config::{AdminRole, Config},
};
use serde::Serialize;

use crate::{Error, Ledger, Paging};

const MAX_BODY_BYTES: usize = 256 * 1024;

pub fn router(ledger: &Ledger, config: &Config) -> Router {
    let reads = Router::new().route("/v1/legs", get(legs)).route("/v1/reviews", get(reviews));
    let admits = Router::new().route("/v1/admissions", post(admit));
    guard(reads.with_state(ledger.clone()), config, AdminRole::Finance)
        .merge(guard(admits.with_state(ledger.clone()), config, AdminRole::Worker))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn legs(
    State(ledger): State<Ledger>,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Response {
    match paging {
        Ok(paging) => respond(ledger.legs(&paging).await),
        Err(rejection) => admin::error(rejection.status(), &rejection.body_text()),
    }
}

async fn reviews(
    State(ledger): State<Ledger>,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Response {
    match paging {
        Ok(paging) => respond(ledger.reviews(&paging).await),
        Err(rejection) => admin::error(rejection.status(), &rejection.body_text()),
    }
}

async fn admit(
    State(ledger): State<Ledger>,
    request: Result<Json<Admit>, JsonRejection>,
) -> Response {
    match request {
        Ok(request) => respond(ledger.admit(&request).await),
        Err(rejection) => admin::error(rejection.status(), &rejection.body_text()),
    }
}

fn respond(result: Result<impl Serialize, Error>) -> Response {
    match result {
        Ok(answer) => Json(answer).into_response(),
        Err(Error::Refused(why)) => admin::error(StatusCode::BAD_REQUEST, why),
        Err(error) => {
            tracing::error!(%error, "could not answer");
            admin::error(StatusCode::SERVICE_UNAVAILABLE, "the ledger's database is not available")
        }
    }
}
