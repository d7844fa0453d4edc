//! A leg as the database holds it: the terms that it opened on, and how it ended.

use capsule::Label;
use chrono::NaiveDate;
use contracts::{
    Amount, AttemptSeq, BLegId, CallId, DedupeKey, Failure, LegRecord, Outcome, Plan, Price, Role,
    Usage, UsageAuthority, UsageSource,
};
use serde::{Deserialize, Serialize};
use serde_with::{As, json::JsonString};

use crate::calendar::{Month, instant};

/// Each leg with its owner, as a table to select from.
macro_rules! owned_legs {
    () => {
        "(SELECT legs.*, role, tenant AS first_tenant, principal AS first_principal, \
          coalesce(moved_tenant, tenant) AS tenant, coalesce(moved_principal, principal) AS principal \
          FROM legs JOIN calls USING (call_id)) AS legs"
    };
}
pub(crate) const OWNED_LEGS: &str = owned_legs!();
pub(crate) const SELECT: &str = concat!("SELECT * FROM ", owned_legs!());

pub(crate) type LegKey = (CallId, AttemptSeq);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LegRow {
    #[serde(flatten)]
    pub terms: Terms,
    #[serde(flatten)]
    pub state: State,
}

/// What a leg opens on. Only a correction changes its owner, its price or its plan.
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
    #[serde(with = "As::<JsonString>")]
    pub price: Price,
    pub price_version: Option<i64>,
    #[serde(flatten)]
    pub plan: Plan,
    pub reserved: Amount,
    pub started_at_ms: i64,
    /// When the sweeper may close it. It is 0 for a leg that was posted whole, with no admission.
    pub due_at_ms: i64,
    /// What `reserved` was worked out from, where that is known.
    pub max_input_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    /// These three are what its sender said, and may say again. The price is `None` until it changes.
    pub first_tenant: Label,
    pub first_principal: Label,
    #[serde(with = "As::<Option<JsonString>>")]
    pub first_price: Option<Price>,
    /// How many corrections have changed these terms.
    pub amendments: i64,
}

/// The default is an open leg's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    #[serde(with = "As::<Option<JsonString>>")]
    pub evidence: Option<LegRecord>,
    pub entry: Option<i64>,
    pub period: Option<Month>,
}

impl Terms {
    /// The columns of `legs` that never change.
    pub const COLUMNS: &str = "call_id, attempt_seq, b_leg_id, dedupe_key, route, model, \
        provider_account, started_at_ms, due_at_ms, max_input_tokens, max_output_tokens";
    /// The rest of those, which a correction may change.
    pub const AMENDABLE: &str =
        "price, price_version, markup_percent, charges, reserved, first_price, amendments";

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

    /// The most that it can cost at its price, if its bounds are known.
    pub fn worst_case(&self) -> Option<Amount> {
        Some(self.price.worst_case(self.max_input_tokens?, self.max_output_tokens?))
    }

    /// Whose budgets it counts against, and on which day.
    pub fn spender(&self) -> (&Label, &Label, NaiveDate) {
        (&self.tenant, &self.principal, self.day())
    }
}

impl State {
    pub const COLUMNS: &str = "outcome, failure, provider_status, provider_request_id, input_tokens, \
        cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, reasoning_tokens, \
        cost, reported_cost, source, authority, evidence, entry, period";

    /// A leg with no evidence is unknown, which is not zero. A worker that was only slow can make
    /// two legs of a call with a good answer: both are billed, and the first one reported wins.
    pub fn ended(evidence: Option<LegRecord>, price: &Price, another_has_won: bool) -> Self {
        let Some(record) = evidence else {
            return Self { outcome: Some(Outcome::Unknown), ..Self::default() };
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
            evidence: Some(record),
            ..Self::default()
        }
    }
}

impl LegRow {
    /// What it counts for against a budget.
    pub fn exposure(&self) -> Amount {
        self.state.cost.unwrap_or(self.terms.reserved)
    }

    pub fn charge(&self) -> Option<Amount> {
        Some(self.terms.plan.charge(self.state.outcome?, self.state.cost?))
    }
}
