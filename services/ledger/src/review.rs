//! What a person must look at: records that were refused, and legs whose cost is unknown.

use capsule::{Hasher, Label};
use chrono::{DateTime, Utc};
use contracts::{DedupeKey, LegRecord, Sight};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{
    Error,
    books::{LegRow, Terms},
    calendar::instant,
    metrics::SETTLEMENTS,
    sql::Dialect,
};

/// A true record is under 1 kB. This is as much as the queue carries.
const MAX_KEPT_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Not a leg record of a known version, which includes an `attempt_seq` of 0 or less.
    Malformed,
    InvalidEvidence,
    NotAdmitted,
    Conflict,
    /// A posted leg names another tenant, model or the like than the ledger has for it.
    Mismatch,
    Unreported,
    /// The leg's record has no counts. The review's id is the leg's `dedupe_key`.
    UnknownCost,
    /// It never waits. It holds the figures that an admin gave, or the record that those replaced.
    Correction,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Settlement {
    Settled,
    /// The same record has been settled before.
    Duplicate,
    /// Nothing changed, and the record is kept as this review.
    Refused {
        reason: Reason,
        detail: String,
        review: String,
    },
}

impl Settlement {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Settled => "settled",
            Self::Duplicate => "duplicate",
            Self::Refused { .. } => "refused",
        }
    }

    pub(crate) fn count(&self) {
        SETTLEMENTS.count(self.name());
    }
}

/// How a review ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The books stay as they are.
    Dismissed,
    /// Its record became the leg's.
    Accepted,
    /// Its record was the leg's until another was accepted.
    Replaced,
    /// The leg's cost has become known.
    Corrected,
    /// The unreported leg's record came after all.
    Reported,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = Sight::may_narrow)]
pub struct Review {
    pub id: String,
    pub received_at: DateTime<Utc>,
    pub reason: Reason,
    pub detail: String,
    /// The record as it arrived or, for an unreported leg, its `dedupe_key`.
    pub record: String,
    /// These two are set if it is about a leg that the ledger has.
    pub tenant: Option<Label>,
    pub dedupe_key: Option<DedupeKey>,
    /// These four are null while it waits.
    pub resolution: Option<Action>,
    pub resolution_reason: Option<String>,
    pub resolved_by: Option<String>,
    pub resolved_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    pub id: String,
    pub received_at_ms: i64,
    pub reason: Reason,
    pub detail: String,
    pub record: String,
    pub tenant: Option<Label>,
    pub dedupe_key: Option<DedupeKey>,
    pub resolution: Option<Action>,
    pub resolution_reason: Option<String>,
    pub resolved_by: Option<String>,
    pub resolved_at_ms: Option<i64>,
}

impl From<Row> for Review {
    fn from(row: Row) -> Self {
        Self {
            id: row.id,
            received_at: instant(row.received_at_ms),
            reason: row.reason,
            detail: row.detail,
            record: row.record,
            tenant: row.tenant,
            dedupe_key: row.dedupe_key,
            resolution: row.resolution,
            resolution_reason: row.resolution_reason,
            resolved_by: row.resolved_by,
            resolved_at: row.resolved_at_ms.map(instant),
        }
    }
}

/// What one transaction adds to the list, and resolves in it.
#[derive(Default)]
pub(crate) struct Notes {
    kept: Vec<Row>,
    resolved: Vec<serde_json::Value>,
}

impl Notes {
    /// The same payload is kept once, however often it is delivered.
    pub fn keep(
        &mut self,
        reason: Reason,
        detail: &str,
        payload: &[u8],
        leg: Option<&Terms>,
        now: DateTime<Utc>,
    ) -> Settlement {
        let review = id(reason, payload);
        self.keep_as(review.clone(), (reason, detail), payload, leg, now);
        tracing::warn!(?reason, id = review, "kept for review; see `carryover ledger reviews`");
        Settlement::Refused { reason, detail: detail.into(), review }
    }

    pub fn keep_as(
        &mut self,
        id: String,
        (reason, detail): (Reason, &str),
        payload: &[u8],
        leg: Option<&Terms>,
        now: DateTime<Utc>,
    ) {
        self.kept.push(Row {
            id,
            received_at_ms: now.timestamp_millis(),
            reason,
            detail: storable(detail.as_bytes()),
            record: storable(payload),
            tenant: leg.map(|terms| terms.tenant.clone()),
            dedupe_key: leg.map(|terms| terms.dedupe_key),
            resolution: None,
            resolution_reason: None,
            resolved_by: None,
            resolved_at_ms: None,
        });
    }

    pub fn keep_unreported(&mut self, leg: &Terms, now: DateTime<Utc>) {
        let detail = "no record came in time, so the leg's cost is unknown";
        self.keep(
            Reason::Unreported,
            detail,
            leg.dedupe_key.to_string().as_bytes(),
            Some(leg),
            now,
        );
    }

    pub fn keep_if_unknown(&mut self, LegRow { terms, state }: &LegRow, now: DateTime<Utc>) {
        let Some(record) = state.evidence.as_ref().filter(|_| state.cost.is_none()) else { return };
        let detail = match record.0.as_refusal() {
            Some(_) => {
                "the provider refused this call; `carryover ledger settle-refusals` settles it at zero"
            }
            None => "the provider gave no counts, so the leg's cost is unknown",
        };
        let payload = serde_json::to_vec(&record.0).expect("every key is a string");
        self.keep_as(
            terms.dedupe_key.to_string(),
            (Reason::UnknownCost, detail),
            &payload,
            Some(terms),
            now,
        );
    }

    /// A review that is resolved already keeps its first resolution.
    pub fn resolve(
        &mut self,
        id: String,
        action: Action,
        reason: &str,
        by: &str,
        now: DateTime<Utc>,
    ) {
        self.resolved.push(serde_json::json!({
            "id": id, "resolution": action, "resolution_reason": reason, "resolved_by": by,
            "resolved_at_ms": now.timestamp_millis(),
        }));
    }

    /// Only what was refused, for a transaction that replaces this one and books nothing.
    pub fn into_kept(mut self) -> Self {
        self.kept.retain(|row| row.reason != Reason::UnknownCost);
        Self { kept: self.kept, resolved: Vec::new() }
    }

    pub async fn write(self, database: &mut AnyConnection, dialect: Dialect) -> Result<(), Error> {
        if !self.kept.is_empty() {
            let columns = "id, received_at_ms, reason, detail, record, tenant, dedupe_key";
            let insert = dialect.insert("reviews", columns, &self.kept)?;
            insert.then("ON CONFLICT DO NOTHING").run(&mut *database).await?;
        }
        if !self.resolved.is_empty() {
            let columns = "resolution, resolution_reason, resolved_by, resolved_at_ms";
            let update = dialect.update("reviews", ("id", columns), &self.resolved)?;
            update.then("AND reviews.resolution IS NULL").run(database).await?;
        }
        Ok(())
    }
}

/// A conflict is named by what its record says, however that was spelled.
fn id(reason: Reason, payload: &[u8]) -> String {
    let record = (reason == Reason::Conflict).then(|| serde_json::from_slice(payload).ok());
    record.flatten().map_or_else(|| hash(payload), |record| record_id(&record))
}

/// It differs from the id of the same record when that was refused for another reason.
pub(crate) fn record_id(record: &LegRecord) -> String {
    hash(&serde_json::to_vec(&("conflict", record)).expect("every key is a string"))
}

pub(crate) fn unreported_id(leg: DedupeKey) -> String {
    hash(leg.to_string().as_bytes())
}

pub(crate) fn hash(payload: &[u8]) -> String {
    Hasher::new("carryover/review/1").part(payload).finish::<16>().to_string()
}

/// PostgreSQL refuses a NUL in text.
fn storable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_KEPT_BYTES)]).replace('\0', "\u{fffd}")
}
