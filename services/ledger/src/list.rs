//! Reads legs and reviews a page at a time, oldest first.

use capsule::{Hex, Label};
use contracts::{DedupeKey, Leg, Outcome, Page};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Error, Ledger, Reason, Review,
    books::{LegRow, SELECT_LEGS},
    calendar::{Day, Month, Period, instant},
    sql::{Sql, word},
};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;
const MAX_CALLS: usize = 100;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LegQuery {
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub dedupe_key: Option<DedupeKey>,
    /// Up to 100 ids, with commas between.
    #[schemars(pattern(r"^[0-9a-fA-F]{32}(,[0-9a-fA-F]{32})*$"))]
    pub call_id: Option<String>,
    pub outcome: Option<Outcome>,
    /// These three go by `started_at`.
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewQuery {
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub tenant: Option<Label>,
    /// Only those with this `reason`.
    pub kind: Option<Reason>,
    /// Lists those that are resolved too.
    #[serde(default)]
    pub all: bool,
}

/// A row's place in the order: its time, its id and, for a leg, its attempt.
type Place = (i64, String, i64);

impl Ledger {
    pub async fn legs(&self, query: &LegQuery) -> Result<Page<Leg>, Error> {
        let period = Period::asked(query.month, query.from, query.to, self.now().date_naive())?;
        let [start, end] = period.map_or([i64::MIN, i64::MAX], |period| {
            period.instants().map(|at| at.timestamp_millis())
        });
        let (time, id, seq) = after(query.cursor.as_deref())?.max((start, String::new(), 0));
        let select = Sql::new(SELECT_LEGS)
            .then(
                "WHERE (started_at_ms, call_id, attempt_seq) > ($1, $2, $3) AND started_at_ms < $4",
            )
            .number(time)
            .text(id)
            .number(seq)
            .number(end)
            .and("tenant =", query.tenant.as_ref())
            .and("principal =", query.principal.as_ref())
            .and("dedupe_key =", query.dedupe_key)
            .and_in("call_id", calls(query.call_id.as_deref())?)
            .and("outcome =", query.outcome.map(word))
            .then("ORDER BY started_at_ms, call_id, attempt_seq");
        self.page(select, query.limit, |leg: &LegRow| leg.terms.place()).await
    }

    pub async fn reviews(&self, query: &ReviewQuery) -> Result<Page<Review>, Error> {
        let (time, id, _) = after(query.cursor.as_deref())?;
        let select = Sql::new(
            "SELECT reviews.*, started_at_ms, model FROM reviews LEFT JOIN legs USING (dedupe_key) \
             WHERE (received_at_ms, id) > ($1, $2)",
        )
        .number(time)
        .text(id)
        .and("tenant =", query.tenant.as_ref())
        .and("reason =", query.kind.map(word))
        .then(if query.all { "" } else { "AND resolution IS NULL" })
        .then("ORDER BY received_at_ms, id");
        let place = |review: &Review| (review.received_at.timestamp_millis(), review.id.clone(), 0);
        self.page(select, query.limit, place).await
    }

    pub(crate) async fn leg(&self, key: DedupeKey) -> Result<LegRow, Error> {
        let found = Sql::new(SELECT_LEGS).then("WHERE dedupe_key = $1").text(key).first(&self.pool);
        found.await?.ok_or_else(|| Error::Missing(format!("no leg has the dedupe_key {key}")))
    }

    pub(crate) async fn review(&self, id: Hex<16>) -> Result<Review, Error> {
        let found = Sql::new("SELECT * FROM reviews WHERE id = $1").text(id).first(&self.pool);
        found.await?.ok_or_else(|| Error::Missing(format!("there is no review {id}")))
    }

    async fn page<Row: DeserializeOwned + Into<T>, T>(
        &self,
        select: Sql,
        limit: Option<u32>,
        place: fn(&Row) -> Place,
    ) -> Result<Page<T>, Error> {
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Error::refused(format!("limit: must be from 1 to {MAX_LIMIT}")));
        }
        let mut rows: Vec<Row> =
            select.then(&format!("LIMIT {}", limit + 1)).all(&self.pool).await?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let last = rows.last().filter(|_| has_more).map(place);
        Ok(Page {
            next_cursor: last.map(|(time, id, seq)| format!("{time}.{id}.{seq}")),
            data: rows.into_iter().map(Into::into).collect(),
        })
    }
}

fn calls(ids: Option<&str>) -> Result<Vec<Hex<16>>, Error> {
    let ids: Option<Vec<_>> =
        ids.iter().flat_map(|ids| ids.split(',')).map(|id| id.parse().ok()).collect();
    let refused =
        || Error::refused(format!("call_id: write up to {MAX_CALLS} ids, with commas between"));
    ids.filter(|ids| ids.len() <= MAX_CALLS).ok_or_else(refused)
}

fn after(cursor: Option<&str>) -> Result<Place, Error> {
    let Some(cursor) = cursor.filter(|cursor| !cursor.is_empty()) else {
        return Ok((i64::MIN, String::new(), 0));
    };
    let parse = || {
        let [time, id, seq] = cursor.split('.').collect::<Vec<_>>()[..] else { return None };
        Some((time.parse().ok()?, id.parse::<Hex<16>>().ok()?.to_string(), seq.parse().ok()?))
    };
    parse().ok_or(Error::refused("cursor: must be the next_cursor of an earlier page"))
}

impl From<LegRow> for Leg {
    fn from(leg: LegRow) -> Self {
        let charge = leg.charge();
        let LegRow { terms, state } = leg;
        Self {
            call_id: terms.call_id,
            a_leg_id: terms.call_id.a_leg_id(),
            b_leg_id: terms.b_leg_id,
            attempt_seq: terms.attempt_seq,
            tenant: terms.tenant,
            principal: terms.principal,
            class: "auxiliary".into(),
            role: terms.role,
            route: terms.route,
            model: terms.model,
            provider_account: terms.provider_account,
            provider_request_id: state.provider_request_id,
            started_at: instant(terms.started_at_ms),
            outcome: state.outcome,
            failure: state.failure,
            provider_status: state.provider_status,
            usage: state.usage,
            price: terms.price,
            price_version: terms.price_version.unwrap_or_default(),
            plan: terms.plan,
            reserved: terms.reserved.to_string(),
            cost: state.cost.map(|cost| cost.to_string()),
            reported_cost: state.reported_cost.map(|cost| cost.to_string()),
            charge: charge.map(|charge| charge.to_string()),
            period: state.period.map(|month| month.to_string()),
            currency: "USD".into(),
            source: state.source,
            authority: state.authority,
            dedupe_key: terms.dedupe_key,
        }
    }
}
