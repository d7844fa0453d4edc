//! The route at which a fleet takes its hooks' reports.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};
use contracts::Report;
use runtime::server::compute;

use crate::{Continuity, body, metrics::HOOK_REPORTS, refusal::Refusal, tenants::Caller};

/// A hook has given up long before.
const MAX_UPLOAD: Duration = Duration::from_secs(15);
const MAX_IDS: usize = 3;

pub(crate) async fn answer(
    continuity: &Continuity,
    caller: &Caller,
    body: Body,
) -> Result<Response, Refusal> {
    let quota = caller.quota(&continuity.room);
    let body = body::hold(body, &quota, MAX_UPLOAD).await.map_err(|_| Refusal::BadReport)?;
    // The clone keeps its share of the room for as long as the report is held.
    let json = body.clone();
    let report = compute(move || serde_json::from_slice(&json).ok().filter(is_within_limits)).await;
    let taken = continuity.take_report(caller, &report.ok_or(Refusal::BadReport)?).await;
    let receipt = taken.ok_or(Refusal::ReportNotTaken)?;
    HOOK_REPORTS.count(if receipt.block.is_some() { "block" } else { "none" });
    Ok(Json(receipt).into_response())
}

fn is_within_limits(Report { branch, happenings, memo, .. }: &Report) -> bool {
    let parent = memo.iter().flat_map(|memo| &memo.parent);
    parent.chain([branch]).all(|ids| (2..=MAX_IDS).contains(&ids.len()))
        && Report::has_room_for(happenings)
}
