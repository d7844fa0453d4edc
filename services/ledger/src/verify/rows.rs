//! Entries and legs, as [`scan`](crate::sql::scan) gives them.

use contracts::{Plan, Price, Tokens, Usage};
use foldhash::HashMap;

use crate::{
    books::{Booking, Entry, LegRow, State, Terms},
    sql::Line,
};

/// Names the columns once, for both the statement and the reader. Each becomes a variable. One
/// that may be null is marked `: ?`.
macro_rules! reader {
    ($columns:ident, fn $name:ident($($argument:ident: $kind:ty)?) -> $row:ty, [$($column:ident $(: $null:tt)?),* $(,)?] $make:block) => {
        pub(super) const $columns: &str = stringify!($($column $($null)?),*);

        pub(super) fn $name(mut line: Line<'_> $(, $argument: $kind)?) -> serde_json::Result<$row> {
            $(let $column = line.next()?;)*
            Ok($make)
        }
    };
}

reader!(ENTRY, fn entry() -> Entry, [
    entry, day, late_for: ?, reverses: ?, cause, review: ?, booked_at_ms, dedupe_key, started_day,
    tenant, principal, role, route, model, provider_account, outcome, basis, waste: ?,
    price_version, tier, markup_percent, charges, legs, input_tokens, cache_read_tokens,
    cache_write_tokens, cache_write_1h_tokens, output_tokens, provider_cost: ?, provider_payable: ?,
    customer_receivable: ?, revenue: ?, reserved: ?, reported_cost: ?, note: ?,
] {
    let plan = Plan { markup_percent, charges };
    let tokens = Tokens {
        input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens,
    };
    let booking = Booking {
        dedupe_key, started_day, tenant, principal, role, route, model, provider_account, outcome,
        basis, waste, price_version, tier, plan, legs, tokens, provider_cost, provider_payable,
        customer_receivable, revenue, reserved, reported_cost,
    };
    Entry { entry, day, late_for, reverses, cause, review, booked_at_ms, note, booking }
});

reader!(LEG, fn leg(prices: &mut Prices) -> LegRow, [
    call_id, attempt_seq, b_leg_id, dedupe_key, tenant, principal, role, route, model,
    provider_account, price, price_version: ?, markup_percent, charges, reserved, started_at_ms,
    outcome: ?, failure: ?, provider_status: ?, provider_request_id: ?, input_tokens: ?,
    cache_read_tokens: ?, cache_write_tokens: ?, cache_write_1h_tokens: ?, output_tokens: ?,
    reasoning_tokens: ?, cost: ?, reported_cost: ?, source, authority, evidence: ?, entry: ?,
    period: ?,
] {
    let (price, plan) = (prices.read(price)?, Plan { markup_percent, charges });
    // No total follows from these, so they are not fetched.
    let (first_tenant, first_principal) = (Clone::clone(&tenant), Clone::clone(&principal));
    let (due_at_ms, max_input_tokens, max_output_tokens, first_price, amendments) = Default::default();
    let terms = Terms {
        call_id, attempt_seq, b_leg_id, dedupe_key, tenant, principal, role, route, model,
        provider_account, price, price_version, plan, reserved, started_at_ms, due_at_ms,
        max_input_tokens, max_output_tokens, first_tenant, first_principal, first_price, amendments,
    };
    let usage = Usage {
        input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens,
        reasoning_tokens,
    };
    let evidence = Option::map(evidence, serde_json::from_str).transpose()?;
    let state = State {
        outcome, failure, provider_status, provider_request_id, usage, cost, reported_cost, source,
        authority, evidence, entry, period,
    };
    LegRow { terms, state }
});

/// Each price by its JSON, which many legs share.
#[derive(Default)]
pub(super) struct Prices(HashMap<String, Price>);

impl Prices {
    fn read(&mut self, json: &str) -> serde_json::Result<Price> {
        if let Some(known) = self.0.get(json) {
            return Ok(known.clone());
        }
        Ok(self.0.entry(json.into()).or_insert(serde_json::from_str(json)?).clone())
    }
}
