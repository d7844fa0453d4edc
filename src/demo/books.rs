//! The demo's made-up books: spend since the start of last month, with something for each step of a close.

use std::path::Path;

use capsule::{Hasher, Hex};
use chrono::{DateTime, Datelike, Days, Months, Utc};
use ledger::{Ledger, Posted};
use serde_json::{Value, json};

/// What the provider says of last month, in `data_dir`.
pub const REPORT: &str = "usage-last-month.csv";

/// A tenant, a model with its prices, and its calls on a working day.
type Spend = (&'static str, &'static str, [&'static str; 2], u8);

const SPEND: [Spend; 4] = [
    ("example-a", "scripted", ["0.15", "0.60"], 14),
    ("example-a", "scripted-large", ["1", "5"], 3),
    ("example-b", "scripted", ["0.15", "0.60"], 9),
    ("example-c", "scripted-large", ["1", "5"], 2),
];
/// The input and output of the call that was cut off, which only the provider knows.
const UNCOUNTED: [u32; 2] = [5200, 310];

fn leg(day: DateTime<Utc>, (tenant, model, [input, output], _): Spend, call: u8) -> Value {
    let parts = [tenant, model, &day.date_naive().to_string(), &call.to_string()];
    let id: Hex<16> = parts.iter().fold(Hasher::new("demo"), Hasher::part).finish();
    let usage = json!({ "input_tokens": 1000 + 30 * u32::from(id.0[0]), "output_tokens": 60 + u32::from(id.0[1]) });
    json!({
        "call_id": id, "b_leg_id": id, "attempt_seq": 1, "outcome": "winner", "usage": usage,
        "source": "provider_reported", "authority": "authoritative", "tenant": tenant, "principal": tenant,
        "role": "compaction_continuity_extractor", "route": model, "model": model, "provider_account": "scripted",
        "started_at": day, "price": { "input": input, "output": output },
        "max_input_tokens": 20_000, "max_output_tokens": 1000,
    })
}

fn with(mut leg: Value, changes: Value) -> Value {
    changes.as_object().into_iter().flatten().for_each(|(name, value)| leg[name] = value.clone());
    leg
}

fn counts([input, output]: [u32; 2]) -> Value {
    json!({ "usage": { "input_tokens": input, "output_tokens": output } })
}

pub async fn fill(ledger: &Ledger, data_dir: &Path) -> anyhow::Result<()> {
    let now = ledger.now();
    let first = now - Days::new(now.day0().into()) - Months::new(1);
    let mut legs = Vec::new();
    for day in (0..).map(|after| first + Days::new(after)).take_while(|day| *day < now) {
        let share = if day.weekday().number_from_monday() > 5 { 4 } else { 1 };
        legs.extend(
            SPEND.iter().flat_map(|it| (0..it.3 / share).map(move |call| leg(day, *it, call))),
        );
    }
    let cut_off = with(leg(first + Days::new(14), SPEND[1], u8::MAX), counts(UNCOUNTED));
    let month = first.format("%Y-%m").to_string();
    std::fs::write(data_dir.join(REPORT), report(legs.iter().chain([&cut_off]), &month))?;

    let uncounted = json!({ "outcome": "failed", "usage": {}, "source": "unavailable", "authority": "unavailable" });
    legs.push(with(with(cut_off, uncounted.clone()), json!({ "failure": "cut_off" })));
    // This takes most of a daily budget.
    legs.push(with(leg(now, SPEND[3], 0), counts([7500, 200])));
    // The same leg with other figures, and one that was never admitted, are each kept for review.
    let conflicting = with(legs[0].clone(), counts([4000, 999]));
    let id = Hex([1; 16]);
    let unadmitted = with(uncounted, json!({ "call_id": id, "b_leg_id": id, "attempt_seq": 1 }));
    for batch in legs.chunks(500).chain([&[conflicting][..], &[unadmitted]]) {
        ledger.post(&serde_json::from_value::<Vec<Posted>>(json!(batch))?).await?;
    }
    Ok(())
}

/// In the columns of OpenAI's usage export, with a row for each leg of `month`.
fn report<'a>(legs: impl Iterator<Item = &'a Value>, month: &str) -> String {
    let row = |leg: &Value| {
        let (day, usage) = (leg["started_at"].as_str()?.get(..10)?, &leg["usage"]);
        let row = format!(
            "{day},{},{},{}\n",
            leg["model"], usage["input_tokens"], usage["output_tokens"]
        );
        day.starts_with(month).then_some(row)
    };
    "start_time_iso,model,input_tokens,output_tokens\n".to_owned()
        + &legs.filter_map(row).collect::<String>()
}
