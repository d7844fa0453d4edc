//! A leg as the database holds it: the terms that it opened on, and how it ended.

use capsule::Label;
use chrono::NaiveDate;
use contracts::{
    Amount, AttemptSeq, BLegId, CallId, Charges, DedupeKey, Failure, LegRecord, Markup, Outcome,
    Plan, Price, Role, Usage, UsageAuthority, UsageSource,
};
use serde::{Deserialize, Serialize};

use crate::{
    calendar::{Month, instant},
    sql::Json,
};

pub(crate) const SELECT: &str =
    "SELECT legs.*, tenant, principal, role FROM legs JOIN calls USING (call_id)";

pub(crate) type LegKey = (CallId, AttemptSeq);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LegRow {
    #[serde(flatten)]
    pub terms: Terms,
    #[serde(flatten)]
    pub state: State,
}

/// What never changes once a leg has opened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub call_id: CallId,
    pub attempt_seq: AttemptSeq,
    pub b_leg_id: BLegId,
    pub dedupe_key: DedupeKey,
    pub tenant: Label,
    pub principal: Label,
    pub role: Role,
    pub route: Label,
    pub model: Label,
    pub provider_account: Label,
    pub price: Json<Price>,
    pub price_version: Option<i64>,
    pub markup_percent: Markup,
    pub charges: Charges,
    pub reserved: Amount,
    pub started_at_ms: i64,
    /// When the sweeper may close it. It is 0 for a leg that was posted whole, with no admission.
    pub due_at_ms: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct State {
    /// `None` while the leg is open.
    pub outcome: Option<Outcome>,
    pub failure: Option<Failure>,
    pub provider_status: Option<u16>,
    pub provider_request_id: Option<Label>,
    #[serde(flatten)]
    pub usage: Usage,
    pub cost: Option<Amount>,
    pub reported_cost: Option<Amount>,
    pub source: UsageSource,
    pub authority: UsageAuthority,
    /// The record that ended it. A leg that the sweeper closed has none.
    pub evidence: Option<Json<LegRecord>>,
    pub entry: Option<i64>,
    pub period: Option<Month>,
}

impl Terms {
    /// Those that are in `legs`, and not in `calls`.
    pub const COLUMNS: &str = "call_id, attempt_seq, b_leg_id, dedupe_key, route, model, \
        provider_account, price, price_version, markup_percent, charges, reserved, started_at_ms, due_at_ms";

    pub fn key(&self) -> LegKey {
        (self.call_id, self.attempt_seq)
    }

    /// Its place in the order of all legs.
    pub fn place(&self) -> (i64, String, i64) {
        (self.started_at_ms, self.call_id.to_string(), self.attempt_seq.0.get().into())
    }

    pub fn day(&self) -> NaiveDate {
        instant(self.started_at_ms).date_naive()
    }

    pub fn plan(&self) -> Plan {
        Plan { markup_percent: self.markup_percent, charges: self.charges }
    }
}

impl State {
    pub const COLUMNS: &str = "outcome, failure, provider_status, provider_request_id, input_tokens, \
        cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, reasoning_tokens, \
        cost, reported_cost, source, authority, evidence, entry, period";

    pub fn open() -> Self {
        Self {
            outcome: None,
            failure: None,
            provider_status: None,
            provider_request_id: None,
            usage: Usage::default(),
            cost: None,
            reported_cost: None,
            source: UsageSource::Unavailable,
            authority: UsageAuthority::Unavailable,
            evidence: None,
            entry: None,
            period: None,
        }
    }

    /// A leg with no evidence is unknown, which is not zero. A worker that was only slow can make
    /// two legs of a call with a good answer: both are billed, and the first one reported wins.
    pub fn ended(evidence: Option<LegRecord>, price: &Price, another_has_won: bool) -> Self {
        let Some(record) = evidence else {
            return Self { outcome: Some(Outcome::Unknown), ..Self::open() };
        };
        let (outcome, failure) = match record.outcome {
            Outcome::Winner if another_has_won => (Outcome::Canceled, Some(Failure::Overtaken)),
            outcome => (outcome, record.failure),
        };
        Self {
            outcome: Some(outcome),
            failure,
            provider_status: record.provider_status,
            provider_request_id: record.provider_request_id.clone(),
            usage: record.usage,
            cost: price.cost(&record.usage),
            reported_cost: record.reported_cost,
            source: record.source,
            authority: record.authority,
            evidence: Some(Json(record)),
            ..Self::open()
        }
    }
}

impl LegRow {
    /// What it counts for against a budget.
    pub fn exposure(&self) -> Amount {
        self.state.cost.unwrap_or(self.terms.reserved)
    }

    pub fn charge(&self) -> Option<Amount> {
        Some(self.terms.plan().charge(self.state.outcome?, self.state.cost?))
    }
}
