//! Reads legs and reviews a page at a time, oldest first.

use capsule::Hex;
use chrono::{DateTime, Utc};
use contracts::{Leg, Page, Usage};
use serde::{Deserialize, de::DeserializeOwned};
use sqlx::{Row, any::AnyRow};

use crate::{Error, Ledger, Review, from_column};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

/// A row's place in the order: its time, its id and, for a leg, its attempt.
type Place = (i64, String, i64);

impl Paging {
    fn limit(&self) -> Result<u32, Error> {
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT))
            .filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or(Error::Refused("limit: must be from 1 to 1000"))
    }

    fn after(&self) -> Result<Place, Error> {
        let Some(cursor) = self.cursor.as_deref().filter(|cursor| !cursor.is_empty()) else {
            return Ok((i64::MIN, String::new(), 0));
        };
        let parse = || {
            let [time, id, seq] = cursor.split('.').collect::<Vec<_>>()[..] else { return None };
            Some((time.parse().ok()?, id.parse::<Hex<16>>().ok()?.to_string(), seq.parse().ok()?))
        };
        parse().ok_or(Error::Refused("cursor: must be the next_cursor of an earlier page"))
    }
}

impl Ledger {
    pub async fn legs(&self, paging: &Paging) -> Result<Page<Leg>, Error> {
        let query = "SELECT * FROM legs JOIN calls USING (call_id)
                     WHERE (started_at_ms, call_id, attempt_seq) > ($1, $2, $3)
                     ORDER BY started_at_ms, call_id, attempt_seq LIMIT $4";
        let place = |leg: &Leg| {
            (
                leg.started_at.timestamp_millis(),
                leg.call_id.to_string(),
                leg.attempt_seq.0.get().into(),
            )
        };
        self.page(query, paging, leg, place).await
    }

    pub async fn reviews(&self, paging: &Paging) -> Result<Page<Review>, Error> {
        let query = "SELECT * FROM reviews WHERE (received_at_ms, id, 0) > ($1, $2, $3)
                     ORDER BY received_at_ms, id LIMIT $4";
        self.page(query, paging, review, |review| {
            (review.received_at.timestamp_millis(), review.id.clone(), 0)
        })
        .await
    }

    async fn page<T>(
        &self,
        query: &'static str,
        paging: &Paging,
        read: fn(&AnyRow) -> Result<T, Error>,
        place: fn(&T) -> Place,
    ) -> Result<Page<T>, Error> {
        let (limit, (time, id, seq)) = (paging.limit()?, paging.after()?);
        let rows = sqlx::query(query)
            .bind(time)
            .bind(id)
            .bind(seq)
            .bind(i64::from(limit) + 1)
            .fetch_all(&self.pool)
            .await?;
        let data = rows.iter().take(limit as usize).map(read).collect::<Result<Vec<_>, _>>()?;
        let last = data.last().filter(|_| rows.len() > data.len()).map(place);
        Ok(Page { next_cursor: last.map(|(time, id, seq)| format!("{time}.{id}.{seq}")), data })
    }
}

fn leg(row: &AnyRow) -> Result<Leg, Error> {
    Ok(Leg {
        call_id: text(row, "call_id")?,
        a_leg_id: text(row, "a_leg_id")?,
        b_leg_id: text(row, "b_leg_id")?,
        attempt_seq: number(row, "attempt_seq")?,
        tenant: text(row, "tenant")?,
        principal: text(row, "principal")?,
        class: text(row, "class")?,
        role: text(row, "role")?,
        route: text(row, "route")?,
        model: text(row, "model")?,
        provider_account: text(row, "provider_account")?,
        provider_request_id: text(row, "provider_request_id")?,
        started_at: time(row, "started_at_ms")?,
        outcome: text(row, "outcome")?,
        failure: text(row, "failure")?,
        provider_status: number(row, "provider_status")?,
        usage: Usage {
            input_tokens: number(row, "input_tokens")?,
            cache_read_tokens: number(row, "cache_read_tokens")?,
            cache_write_tokens: number(row, "cache_write_tokens")?,
            output_tokens: number(row, "output_tokens")?,
            reasoning_tokens: number(row, "reasoning_tokens")?,
        },
        price: serde_json::from_str(&text::<String>(row, "price")?)?,
        reserved: text(row, "reserved")?,
        cost: text(row, "cost")?,
        currency: text(row, "currency")?,
        source: text(row, "source")?,
        authority: text(row, "authority")?,
        dedupe_key: text(row, "dedupe_key")?,
    })
}

fn review(row: &AnyRow) -> Result<Review, Error> {
    Ok(Review {
        id: text(row, "id")?,
        received_at: time(row, "received_at_ms")?,
        reason: text(row, "reason")?,
        detail: text(row, "detail")?,
        record: text(row, "record")?,
    })
}

fn text<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T, Error> {
    from_column(row.try_get::<Option<String>, _>(column)?)
}

fn number<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T, Error> {
    from_column(row.try_get::<Option<i64>, _>(column)?)
}

fn time(row: &AnyRow, column: &str) -> Result<DateTime<Utc>, Error> {
    Ok(DateTime::from_timestamp_millis(number(row, column)?).unwrap_or_default())
}
