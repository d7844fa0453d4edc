//! The routes by which workers and proxy backends book their legs.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use contracts::{Admit, DedupeKey};
use runtime::{
    admin::{Refusal, finish},
    telemetry::{self, SPANS, TRACEPARENT},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{json, value::RawValue};
use tracing::Instrument;

use super::Answer;
use crate::{Ledger, Posted, Reason, Settlement, long_work};

#[derive(Serialize, JsonSchema)]
pub(super) struct Settled {
    data: Vec<SettledLeg>,
}

#[derive(Serialize, JsonSchema)]
struct SettledLeg {
    dedupe_key: DedupeKey,
    #[schemars(extend("enum" = ["settled", "duplicate"]))]
    result: &'static str,
}

pub(super) async fn admit(
    ledger: State<Ledger>,
    headers: HeaderMap,
    Json(request): Json<Admit>,
) -> Answer {
    let span = tracing::info_span!(target: SPANS, "admit", otel.kind = "server");
    telemetry::join_trace(&span, headers.get(TRACEPARENT).and_then(|value| value.to_str().ok()));
    let admit = async move { ledger.admit(&request).await };
    Ok(Json(finish(admit.instrument(span)).await?).into_response())
}

/// The body is one leg or a list of them.
pub(super) async fn post_legs(ledger: State<Ledger>, Json(body): Json<Box<RawValue>>) -> Answer {
    let json = body.get().as_bytes();
    let legs = match json.starts_with(b"[") {
        true => long_work::run(|| Json::<Vec<Posted>>::from_bytes(json)).map(|Json(legs)| legs),
        false => Json::from_bytes(json).map(|Json(leg)| vec![leg]),
    };
    let legs = legs.map_err(|why| Refusal(why.status(), why.body_text()))?;
    let keys: Vec<_> = legs.iter().map(Posted::dedupe_key).collect();
    let settlements = finish(async move { ledger.post(&legs).await }).await?;
    let (mut settled, mut refused, mut first) = (Vec::new(), Vec::new(), None);
    for (index, (dedupe_key, settlement)) in keys.iter().zip(&settlements).enumerate() {
        let Settlement::Refused { reason, detail, review } = settlement else {
            settled.push(SettledLeg { dedupe_key: *dedupe_key, result: settlement.into() });
            continue;
        };
        first.get_or_insert((reason, detail));
        refused
            .push(json!({ "index": index, "reason": reason, "detail": detail, "review": review }));
    }
    let Some((reason, detail)) = first else {
        return Ok(Json(Settled { data: settled }).into_response());
    };
    let status = match reason {
        Reason::Conflict | Reason::Mismatch => StatusCode::CONFLICT,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    let message = format!("{detail}; nothing was booked, and what was refused is kept for review");
    Ok((status, Json(json!({ "error": { "message": message, "refused": refused } })))
        .into_response())
}
