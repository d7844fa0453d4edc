//! Settlement: a record ends its leg once, and anything doubtful is kept for review.

use contracts::{Failure, LegRecord, Outcome, Price};
use runtime::metrics::Counter;
use sqlx::AnyConnection;

use crate::{Error, Ledger, Reason, review, to_column};

const SETTLEMENTS: Counter = Counter {
    name: "carryover_settlements_total",
    label: "result",
    help: "Leg records that reached the ledger.",
};

#[derive(Debug, PartialEq, Eq)]
pub enum Settlement {
    Settled,
    /// The same record has been settled before.
    Duplicate,
    /// Nothing changed, and the record is kept for review.
    Refused(Reason, String),
}

impl Ledger {
    pub async fn settle(&self, payload: &[u8]) -> Result<Settlement, Error> {
        let mut transaction = self.pool.begin().await?;
        let settlement = match serde_json::from_slice::<LegRecord>(payload) {
            Ok(record) => settle(&mut transaction, &record).await?,
            Err(error) => Settlement::Refused(Reason::Malformed, error.to_string()),
        };
        if let Settlement::Refused(reason, detail) = &settlement {
            review::keep(&mut transaction, *reason, detail, payload).await?;
        }
        transaction.commit().await?;
        SETTLEMENTS.count(match settlement {
            Settlement::Settled => "settled",
            Settlement::Duplicate => "duplicate",
            Settlement::Refused(..) => "refused",
        });
        Ok(settlement)
    }
}

async fn settle(database: &mut AnyConnection, record: &LegRecord) -> Result<Settlement, Error> {
    if let Err(fault) = record.check() {
        return Ok(Settlement::Refused(Reason::InvalidEvidence, fault.to_string()));
    }
    let call_id = record.call_id.to_string();
    sqlx::query("UPDATE calls SET role = role WHERE call_id = $1")
        .bind(&call_id)
        .execute(&mut *database)
        .await?;
    let leg: Option<(String, Option<String>, i64)> = sqlx::query_as(
        "SELECT price, record, (SELECT count(*) FROM legs WHERE call_id = $1 AND outcome = 'winner')
         FROM legs WHERE dedupe_key = $2 AND b_leg_id = $3",
    )
    .bind(&call_id)
    .bind(record.dedupe_key.to_string())
    .bind(record.b_leg_id.to_string())
    .fetch_optional(&mut *database)
    .await?;
    let refused = |reason, detail: &str| Settlement::Refused(reason, detail.into());
    Ok(match leg {
        None => {
            refused(Reason::NotAdmitted, "no leg was admitted with this dedupe_key and b_leg_id")
        }
        Some((_, Some(first), _)) if serde_json::from_str::<LegRecord>(&first)? == *record => {
            Settlement::Duplicate
        }
        Some((_, Some(_), _)) => {
            refused(Reason::Conflict, "a different record has settled this leg")
        }
        Some((price, None, winners)) => {
            end_leg(database, record, &serde_json::from_str(&price)?, winners > 0).await?;
            review::withdraw_unreported(database, record.dedupe_key).await?;
            Settlement::Settled
        }
    })
}

/// Also corrects a leg that the sweeper closed. Its worker may only have been slow, and then two
/// legs of one call have a good answer: both are billed, and the first one reported wins.
async fn end_leg(
    database: &mut AnyConnection,
    record: &LegRecord,
    price: &Price,
    has_winner: bool,
) -> Result<(), Error> {
    let (outcome, failure) = match record.outcome {
        Outcome::Winner if has_winner => (Outcome::Canceled, Some(Failure::Overtaken)),
        outcome => (outcome, record.failure),
    };
    let usage = &record.usage;
    sqlx::query(
        "UPDATE legs SET outcome = $1, failure = $2, provider_request_id = $3, input_tokens = $4,
                cache_read_tokens = $5, cache_write_tokens = $6, output_tokens = $7, reasoning_tokens = $8,
                cost = $9, source = $10, authority = $11, record = $12, provider_status = $13
         WHERE dedupe_key = $14",
    )
    .bind(to_column(outcome))
    .bind(to_column(failure))
    .bind(to_column(&record.provider_request_id))
    .bind(usage.input_tokens.map(i64::from))
    .bind(usage.cache_read_tokens.map(i64::from))
    .bind(usage.cache_write_tokens.map(i64::from))
    .bind(usage.output_tokens.map(i64::from))
    .bind(usage.reasoning_tokens.map(i64::from))
    .bind(price.cost(usage).map(|cost| cost.to_string()))
    .bind(to_column(record.source))
    .bind(to_column(record.authority))
    .bind(serde_json::to_string(record)?)
    .bind(record.provider_status.map(i64::from))
    .bind(record.dedupe_key.to_string())
    .execute(database)
    .await?;
    Ok(())
}
