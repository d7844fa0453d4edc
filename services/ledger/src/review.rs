//! What a person must look at: records that were refused, and legs that were never reported.

use capsule::Hasher;
use chrono::{DateTime, Utc};
use contracts::DedupeKey;
use runtime::sql::now_ms;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{Error, to_column};

/// A true record is under 1 kB. This is as much as the queue carries.
const MAX_KEPT_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Not a leg record of a known version, which includes an `attempt_seq` of 0 or less.
    Malformed,
    InvalidEvidence,
    NotAdmitted,
    Conflict,
    Unreported,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Review {
    pub id: String,
    pub received_at: DateTime<Utc>,
    pub reason: Reason,
    pub detail: String,
    /// The record as it arrived or, for an unreported leg, its `dedupe_key`.
    pub record: String,
}

/// The same payload is kept once, however often it is delivered.
pub(crate) async fn keep(
    database: &mut AnyConnection,
    reason: Reason,
    detail: &str,
    payload: &[u8],
) -> Result<(), Error> {
    let id = id(payload);
    tracing::warn!(?reason, id, "kept for review; see GET /v1/reviews");
    sqlx::query("INSERT INTO reviews VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
        .bind(id)
        .bind(now_ms())
        .bind(to_column(reason))
        .bind(storable(detail.as_bytes()))
        .bind(storable(payload))
        .execute(database)
        .await?;
    Ok(())
}

pub(crate) async fn keep_unreported(
    database: &mut AnyConnection,
    leg: DedupeKey,
) -> Result<(), Error> {
    let detail = "no record came in time, so the leg's cost is unknown";
    keep(database, Reason::Unreported, detail, leg.to_string().as_bytes()).await
}

pub(crate) async fn withdraw_unreported(
    database: &mut AnyConnection,
    leg: DedupeKey,
) -> Result<(), Error> {
    let id = id(leg.to_string().as_bytes());
    sqlx::query("DELETE FROM reviews WHERE id = $1").bind(id).execute(database).await?;
    Ok(())
}

fn id(payload: &[u8]) -> String {
    Hasher::new("carryover/review/1").part(payload).finish::<16>().to_string()
}

/// PostgreSQL refuses a NUL in text.
fn storable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_KEPT_BYTES)]).replace('\0', "\u{fffd}")
}
