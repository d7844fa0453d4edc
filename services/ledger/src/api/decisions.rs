//! The routes by which finance changes the books, or brings files. Each change runs to its end, so
//! that none is dropped with a lock held.

use std::time::Duration;

use axum::{
    Json,
    body::to_bytes,
    extract::{Path, Query, Request},
    http::StatusCode,
    response::IntoResponse,
};
use capsule::{Hex, Label};
use contracts::{Amount, DedupeKey, Leg, Usage};
use runtime::admin::{Credential, Refusal, finish};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::sync::OwnedSemaphorePermit;

use super::{Answer, Desk};
use crate::{
    Agreed, Change, Correction, Effect, Month, Recount, Resolve, Upload, Verdict,
    corrections::signature,
    post,
    prices::{Import, SetPrice},
    reconcile::Reconcile,
};

const LONGEST_UPLOAD: Duration = Duration::from_mins(2);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Resolution {
    action: Verdict,
    reason: String,
    actor: Option<Label>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "LegCorrection")]
pub(super) struct Figures {
    /// A count that is left out stays as the leg has it.
    #[serde(deserialize_with = "post::strict_usage")]
    usage: Usage,
    /// The counts are an estimate, and not the provider's.
    #[serde(default)]
    estimated: bool,
    /// The default is the one that the leg has.
    reported_cost: Option<Amount>,
    reason: String,
    actor: Option<Label>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CloseQuery {
    /// Closes the month although up to this many reviews and legs wait.
    #[serde(default)]
    accept_waiting: u32,
    /// From the preview. The close is refused if more has been booked in the month since.
    as_of: Option<i64>,
    /// The person who closes it, who is recorded beside the caller's key.
    actor: Option<Label>,
}

impl Desk {
    async fn make(&self, correction: Correction) -> Result<Effect, Refusal> {
        let (ledger, key) = (self.ledger.clone(), self.caller.key.clone());
        finish(async move { ledger.correct(&correction, key.as_deref()).await }).await
    }

    /// A body that holds files, which are `within` it, and the turn in which to read them.
    async fn files<T: DeserializeOwned>(
        &self,
        request: Request,
        within: fn(&T) -> &[Upload],
    ) -> Result<(T, OwnedSemaphorePermit), Refusal> {
        // JSON's escapes make a file longer. A command with the database at hand has its own limit.
        let limit = match self.caller.credential {
            Credential::SameProcess => usize::MAX,
            Credential::Sent(_) => (Upload::MAX_MIB << 20) / 4 * 5,
        };
        let turn = self.ledger.turns.at_files().await?;
        let too_large = |_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, String::new());
        let body = tokio::time::timeout(LONGEST_UPLOAD, to_bytes(request.into_body(), limit)).await;
        let too_slow = |_| {
            Refusal(StatusCode::BAD_REQUEST, "the files did not all come within two minutes".into())
        };
        let body = body.map_err(too_slow)?.map_err(too_large)?;
        let Json(read) =
            Json::from_bytes(&body).map_err(|why| Refusal(why.status(), why.body_text()))?;
        if limit != usize::MAX {
            Upload::check_size(within(&read))?;
        }
        Ok((read, turn))
    }
}

pub(super) async fn correct(desk: Desk, Json(correction): Json<Correction>) -> Answer {
    Ok(Json(desk.make(correction).await?).into_response())
}

pub(super) async fn resolve(
    desk: Desk,
    Path(id): Path<Hex<16>>,
    Json(body): Json<Resolution>,
) -> Answer {
    let Resolution { action, reason, actor } = body;
    let resolve = Resolve {
        action,
        ids: vec![id.to_string()],
        all: false,
        kind: None,
        tenant: None,
        at_most: None,
    };
    desk.make(Correction { change: Change::Resolve(resolve), reason, actor, preview: false })
        .await?;
    Ok(Json(desk.ledger.review(id).await?).into_response())
}

pub(super) async fn recount(
    desk: Desk,
    Path(dedupe_key): Path<DedupeKey>,
    Json(body): Json<Figures>,
) -> Answer {
    let Figures { usage, estimated, reported_cost, reason, actor } = body;
    let change = Change::Recount(Recount { dedupe_key, usage, estimated, reported_cost });
    desk.make(Correction { change, reason, actor, preview: false }).await?;
    Ok(Json(Leg::from(desk.ledger.leg(dedupe_key).await?)).into_response())
}

pub(super) async fn close(
    desk: Desk,
    Path(month): Path<Month>,
    Query(query): Query<CloseQuery>,
) -> Answer {
    let by = signature(query.actor.as_ref(), desk.caller.key.as_deref());
    let agreed = Agreed { waiting: query.accept_waiting.into(), as_of: query.as_of };
    let change = async move { desk.ledger.close(month, agreed, &by).await };
    Ok(Json(finish(change).await?).into_response())
}

pub(super) async fn set_price(desk: Desk, Json(price): Json<SetPrice>) -> Answer {
    Ok(Json(finish(async move { desk.ledger.set_price(price).await }).await?).into_response())
}

pub(super) async fn import_prices(desk: Desk, request: Request) -> Answer {
    let (import, turn) = desk.files(request, |it: &Import| std::slice::from_ref(&it.file)).await?;
    let work = async move { (desk.ledger.import_prices(import).await, turn).0 };
    Ok(Json(finish(work).await?).into_response())
}

pub(super) async fn reconcile(desk: Desk, request: Request) -> Answer {
    let (asked, turn) = desk.files(request, |it: &Reconcile| &it.files).await?;
    let work = async move { (desk.ledger.reconcile(asked).await, turn).0 };
    Ok(Json(finish(work).await?).into_response())
}
