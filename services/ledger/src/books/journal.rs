//! The journal's entries. One entry books one ending of one leg, or one credit or debit, in four
//! accounts that sum to zero.

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, DedupeKey, Failure, Outcome, Plan, Role, Tokens, UsageAuthority};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LegRow;
use crate::{calendar::Month, sql::or_blank};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// From 1, with no gap.
    pub entry: i64,
    pub day: NaiveDate,
    /// The closed month that it points back to.
    pub late_for: Option<Month>,
    pub reverses: Option<i64>,
    pub cause: Cause,
    /// The review whose resolution made it.
    pub review: Option<String>,
    pub booked_at_ms: i64,
    /// The reason for a credit or a debit, which its tenant is shown.
    pub note: Option<String>,
    #[serde(flatten)]
    pub booking: Booking,
}

/// The part of an entry that follows from its leg alone. A credit or a debit has no leg: its
/// `dedupe_key` is its correction's id, and what only a leg has is `None` or zero.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Booking {
    pub dedupe_key: DedupeKey,
    pub started_day: NaiveDate,
    pub tenant: Label,
    #[serde(serialize_with = "or_blank")]
    pub principal: Option<Label>,
    #[serde(serialize_with = "or_blank")]
    pub role: Option<Role>,
    #[serde(serialize_with = "or_blank")]
    pub route: Option<Label>,
    #[serde(serialize_with = "or_blank")]
    pub model: Option<Label>,
    #[serde(serialize_with = "or_blank")]
    pub provider_account: Option<Label>,
    #[serde(serialize_with = "or_blank")]
    pub outcome: Option<Outcome>,
    pub basis: Basis,
    pub waste: Option<Waste>,
    pub price_version: i64,
    pub tier: u32,
    #[serde(flatten)]
    pub plan: Plan,
    pub legs: i64,
    #[serde(flatten)]
    pub tokens: Tokens,
    pub provider_cost: Option<Amount>,
    pub provider_payable: Option<Amount>,
    pub customer_receivable: Option<Amount>,
    pub revenue: Option<Amount>,
    pub reserved: Option<Amount>,
    pub reported_cost: Option<Amount>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "EntryCause")]
pub enum Cause {
    Record,
    Sweep,
    Review,
    Reprice,
    Move,
    Adjustment,
    /// The leg ended before there was a journal.
    Upgrade,
}

/// How well a cost is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CostBasis")]
pub enum Basis {
    Counted,
    Estimated,
    Unknown,
    /// A credit or a debit, which costs nothing at the provider.
    Adjustment,
}

/// Why a leg bought nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Waste {
    Failed,
    Invalid,
    Stale,
}

impl Entry {
    pub const COLUMNS: &str = "entry, day, late_for, reverses, cause, review, booked_at_ms, \
        dedupe_key, started_day, tenant, principal, role, route, model, provider_account, outcome, \
        basis, waste, price_version, tier, markup_percent, charges, legs, input_tokens, \
        cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, provider_cost, \
        provider_payable, customer_receivable, revenue, reserved, reported_cost, note";
}

impl Booking {
    pub const ACCOUNTS: [&str; 4] =
        ["provider_cost", "provider_payable", "customer_receivable", "revenue"];

    /// `None` while the leg is open.
    pub fn of(leg: &LegRow) -> Option<Self> {
        let LegRow { terms, state } = leg;
        let (outcome, tokens) = (state.outcome?, state.usage.billed().unwrap_or_default());
        let charge = leg.charge();
        Some(Self {
            dedupe_key: terms.dedupe_key,
            started_day: terms.day(),
            tenant: terms.tenant.clone(),
            principal: Some(terms.principal.clone()),
            role: Some(terms.role),
            route: Some(terms.route.clone()),
            model: Some(terms.model.clone()),
            provider_account: Some(terms.provider_account.clone()),
            outcome: Some(outcome),
            basis: match (state.cost, state.authority) {
                (None, _) => Basis::Unknown,
                (_, UsageAuthority::Estimated) => Basis::Estimated,
                _ => Basis::Counted,
            },
            waste: match (outcome, state.failure) {
                (Outcome::Winner, _) => None,
                (_, Some(Failure::InvalidAnswer)) => Some(Waste::Invalid),
                (_, Some(Failure::Overtaken | Failure::Stale)) => Some(Waste::Stale),
                _ => Some(Waste::Failed),
            },
            price_version: terms.price_version?,
            tier: terms.price.tier(tokens.prompt()),
            plan: terms.plan,
            legs: 1,
            tokens,
            provider_cost: state.cost,
            provider_payable: state.cost.map(|cost| -cost),
            customer_receivable: charge,
            revenue: charge.map(|charge| -charge),
            reserved: state.cost.is_none().then_some(terms.reserved),
            reported_cost: state.reported_cost,
        })
    }

    /// A debit is positive, and a credit negative.
    pub fn adjustment(id: DedupeKey, tenant: Label, day: NaiveDate, amount: Amount) -> Self {
        Self {
            dedupe_key: id,
            started_day: day,
            tenant,
            principal: None,
            role: None,
            route: None,
            model: None,
            provider_account: None,
            outcome: None,
            basis: Basis::Adjustment,
            waste: None,
            price_version: 0,
            tier: 0,
            plan: Plan::default(),
            legs: 0,
            tokens: Tokens::default(),
            provider_cost: Some(Amount::ZERO),
            provider_payable: Some(Amount::ZERO),
            customer_receivable: Some(amount),
            revenue: Some(-amount),
            reserved: None,
            reported_cost: None,
        }
    }

    #[must_use]
    pub fn reversed(self) -> Self {
        let negated = |amount: Option<Amount>| amount.map(|amount| -amount);
        Self {
            legs: -self.legs,
            tokens: -self.tokens,
            provider_cost: negated(self.provider_cost),
            provider_payable: negated(self.provider_payable),
            customer_receivable: negated(self.customer_receivable),
            revenue: negated(self.revenue),
            reserved: negated(self.reserved),
            reported_cost: negated(self.reported_cost),
            ..self
        }
    }

    /// The amount in each of the [`ACCOUNTS`](Self::ACCOUNTS). A debit is positive.
    pub fn postings(&self) -> [Option<Amount>; 4] {
        [self.provider_cost, self.provider_payable, self.customer_receivable, self.revenue]
    }
}
