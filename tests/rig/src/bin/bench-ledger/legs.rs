//! The legs that the benchmark books: 100 tenants of 10 principals, on 4 models.

use chrono::{DateTime, TimeDelta, Utc};
use contracts::{Amount, DedupeKey, LegRecord};
use serde_json::{Value, from_value, json};

/// A budget, so that admissions do their whole work.
pub const CONFIG: &str = "billing.markup_percent = '12.5'\nbudget.monthly = '1000000'\nbudget.each_principal.daily = '100000'\n";
const TENANTS: u64 = 100;
const SECONDS_IN_A_MONTH: u64 = 28 * 86_400;

/// Scattered as real ids are, which is the hard case for an index.
fn id(number: u64, kind: u128) -> String {
    let spread =
        (u128::from(number) * 2 + kind + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    format!("{spread:032x}")
}

fn model(number: u64) -> u64 {
    number % 7 % 4
}

fn tokens(number: u64) -> [u64; 3] {
    [500 + number % 9973, number % 1031, 40 + number % 613]
}

/// A whole leg, but for its start.
pub fn leg(number: u64) -> Value {
    let (tenant, model) = (number % TENANTS, model(number));
    let [input, cache_read, output] = tokens(number);
    let has_failed = number.is_multiple_of(23);
    json!({
        "schema_version": 1, "call_id": id(number, 0), "b_leg_id": id(number, 1), "attempt_seq": 1,
        "tenant": format!("tenant-{tenant}"), "principal": format!("user-{tenant}-{}", number / TENANTS % 10),
        "role": "compaction_continuity_extractor", "route": format!("route-{model}"), "model": format!("model-{model}"),
        "provider_account": "api.example.com", "provider_request_id": format!("req_{number}"), "provider_status": 200,
        "price": { "input": format!("0.{}5", model + 1), "cache_read": "0.025", "output": "1.25" },
        "max_input_tokens": 50_000, "max_output_tokens": 2000,
        "outcome": if has_failed { "failed" } else { "winner" }, "failure": has_failed.then_some("invalid_answer"),
        "usage": { "input_tokens": input, "cache_read_tokens": cache_read, "output_tokens": output },
        "source": "provider_reported", "authority": "authoritative",
    })
}

/// The leg with this `number` of `count`, which are spread over the month that begins at `start`.
pub fn posted(number: u64, count: u64, start: DateTime<Utc>) -> Value {
    let mut leg = leg(number);
    leg["started_at"] =
        json!(start + TimeDelta::seconds((number * SECONDS_IN_A_MONTH / count) as i64));
    leg
}

/// Written out, because its client shares the machine with what it measures.
pub fn admission(number: u64, tenant: Option<&str>) -> String {
    let (own, model) = (number % TENANTS, model(number));
    let tenant = tenant.map_or_else(|| format!("tenant-{own}"), str::to_owned);
    let ([call, leg], user, rate) =
        ([0, 1].map(|kind| id(number, kind)), number / TENANTS % 10, model + 1);
    format!(
        r#"{{"schema_version": 1, "call_id": "{call}", "b_leg_id": "{leg}", "tenant": "{tenant}",
        "principal": "user-{own}-{user}", "role": "compaction_continuity_extractor", "route": "route-{model}",
        "model": "model-{model}", "provider_account": "api.example.com", "expires_in_ms": 3600000,
        "price": {{"input": "0.{rate}5", "cache_read": "0.025", "output": "1.25"}},
        "max_input_tokens": 50000, "max_output_tokens": 2000}}"#
    )
}

pub fn record(number: u64) -> serde_json::Result<LegRecord> {
    let mut leg = leg(number);
    leg["dedupe_key"] =
        json!(DedupeKey::of(from_value(leg["call_id"].clone())?, from_value(json!(1))?));
    from_value(leg)
}

/// What the first `count` legs cost, added up in whole billionths of a dollar.
pub fn cost(count: u64) -> Amount {
    let billionths = |number: u64| {
        let [input, cache_read, output] = tokens(number);
        input * (150 + 100 * model(number)) + cache_read * 25 + output * 1250
    };
    Amount::new((0..count).map(billionths).sum::<u64>() as i64, 9)
}
