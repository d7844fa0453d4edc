//! Writes a month of usage as each provider reports it.

use std::ops::RangeInclusive;

use chrono::{DateTime, Days, Utc};
use contracts::Amount;
use serde_json::{Map, Value, json};

/// Input, cache reads, five-minute writes, one-hour writes and output.
pub type Counts = [i64; 5];
/// In billionths of a dollar.
const RATES: Counts = [3000, 300, 3750, 6000, 15_000];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Model {
    pub in_ledger: &'static str,
    pub in_api: &'static str,
    pub in_console: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub day: u64,
    pub model: Model,
    /// Its key is `key_NAME`, and its project `proj_NAME`.
    pub owner: &'static str,
    pub counts: Counts,
}

pub type Writer = fn(&[Row]) -> Vec<String>;

pub const MAP: &str = r#"
provider = "reseller"
[columns]
day = "Billing Date"
model = "Product"
project = "Cost Centre"
token_type = "Meter"
tokens = "Quantity"
cost = "Net"
[models]
"Product claude-sonnet-4-5" = "claude-sonnet-4-5"
"Product claude-3-5-haiku-latest" = "claude-3-5-haiku-latest"
[token_types]
A = "input"
B = "cache_read"
C = "cache_write"
D = "cache_write_1h"
E = "output"
"#;

pub fn start(day: u64) -> DateTime<Utc> {
    "2025-10-31T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + Days::new(day)
}

impl Row {
    /// The count and cost of each type that was used, under these names.
    fn items(&self, names: [&'static str; 5]) -> impl Iterator<Item = (&'static str, i64, Amount)> {
        let used = (0..5).filter(|index| self.counts[*index] != 0);
        used.map(move |index| {
            (names[index], self.counts[index], Amount::new(self.counts[index] * RATES[index], 9))
        })
    }
}

fn pages(rows: &[Row], times: fn(u64) -> Value, results: fn(&Row) -> Vec<Value>) -> Vec<String> {
    let bucket = |day: u64| {
        let mut bucket = times(day);
        bucket["results"] = rows.iter().filter(|row| row.day == day).flat_map(results).collect();
        bucket
    };
    let page = |days: RangeInclusive<u64>| {
        let has_more = *days.end() < 30;
        json!({ "data": days.map(bucket).collect::<Vec<_>>(), "has_more": has_more, "next_page": has_more.then_some("page") }).to_string()
    };
    vec![page(1..=7), page(8..=14), page(15..=21) + "\n" + &page(22..=30)]
}

fn in_seconds(day: u64) -> Value {
    json!({ "object": "bucket", "start_time": start(day).timestamp(), "end_time": start(day + 1).timestamp() })
}

fn in_words(day: u64) -> Value {
    json!({ "starting_at": start(day), "ending_at": start(day + 1) })
}

const LINE_ITEMS: [&str; 5] = ["input", "cached input", "", "", "output"];

pub fn openai_usage_json(rows: &[Row]) -> Vec<String> {
    pages(rows, in_seconds, |&Row { model, owner, counts: [input, cached, .., output], .. }| {
        vec![json!({
            "object": "organization.usage.completions.result", "input_tokens": input + cached, "input_cached_tokens": cached,
            "output_tokens": output, "num_model_requests": 1, "model": model.in_api, "batch": null,
            "project_id": format!("proj_{owner}"), "api_key_id": format!("key_{owner}"),
        })]
    })
}

pub fn openai_cost_json(rows: &[Row]) -> Vec<String> {
    pages(rows, in_seconds, |row| {
        let result = |(kind, count, cost): (_, i64, Amount)| {
            // As a float's sum would come, or as a string.
            let value = if row.day % 2 == 0 {
                json!(cost)
            } else {
                json!(cost.to_string().parse::<f64>().unwrap() / count as f64 * count as f64)
            };
            json!({ "amount": { "value": value, "currency": "usd" }, "line_item": format!("{}, {kind}", row.model.in_api), "project_id": format!("proj_{}", row.owner) })
        };
        row.items(LINE_ITEMS).map(result).collect()
    })
}

pub fn anthropic_usage_json(rows: &[Row]) -> Vec<String> {
    pages(
        rows,
        in_words,
        |&Row { model, owner, counts: [input, read, short, long, output], .. }| {
            vec![json!({
                "uncached_input_tokens": input, "cache_read_input_tokens": read, "output_tokens": output,
                "cache_creation": { "ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long },
                "server_tool_use": { "web_search_requests": 0 }, "model": model.in_api,
                "workspace_id": format!("proj_{owner}"), "api_key_id": format!("key_{owner}"),
            })]
        },
    )
}

pub fn anthropic_cost_json(rows: &[Row]) -> Vec<String> {
    let kinds = |row: &Row| {
        let names = [
            "uncached_input_tokens",
            "cache_read_input_tokens",
            "cache_creation.ephemeral_5m_input_tokens",
            "cache_creation.ephemeral_1h_input_tokens",
            "output_tokens",
        ];
        let result = |(kind, _, cost): (_, _, Amount)| {
            json!({
                "amount": cost.times_millionths(100_000_000), "currency": "USD", "cost_type": "tokens", "token_type": kind,
                "model": row.model.in_api, "workspace_id": format!("proj_{}", row.owner),
            })
        };
        row.items(names).map(result).collect()
    };
    pages(rows, in_words, kinds)
}

fn buckets(pages: &[String]) -> Vec<Value> {
    let pages =
        pages.iter().flat_map(|file| file.lines()).map(|page| page.parse::<Value>().unwrap());
    pages.flat_map(|page| page["data"].as_array().unwrap().clone()).collect()
}

/// The buckets of `pages` in one list, as a script that fetched them all would save them.
pub fn bare(pages: &[String]) -> Vec<String> {
    vec![json!(buckets(pages)).to_string()]
}

/// The results of `pages` as the Analytics API gives them: in no order of time, and with each day on
/// several pages. Each also has a twin with nothing in it, for the other size of context.
pub fn ranked(pages: &[String], measure: &str) -> Vec<String> {
    let mut rows = Vec::new();
    for bucket in buckets(pages) {
        for result in bucket["results"].as_array().unwrap() {
            let names = ["model", "workspace_id", "api_key_id", "token_type", "cost_type"];
            let members = result.as_object().unwrap().clone().into_iter();
            let (group, figures): (Map<_, _>, Map<_, _>) =
                members.partition(|(name, _)| names.contains(&&name[..]));
            let nothing = json!({ "amount": "0", "uncached_input_tokens": 0, "output_tokens": 0 });
            let nothing = nothing.as_object().unwrap().clone().into_iter();
            let nothing = nothing.filter(|(name, _)| figures.contains_key(name)).collect();
            for (context, figures) in [("0-200k", figures), ("200k-1M", nothing)] {
                let mut row = json!({ "starting_at": bucket["starting_at"], "ending_at": bucket["ending_at"], "group": group });
                (row["group"]["context_window"], row[measure]) = (json!(context), json!(figures));
                rows.push(row);
            }
        }
    }
    let page = |at: usize| json!({ "data": rows.iter().skip(at).step_by(3).rev().collect::<Vec<_>>(), "has_more": at < 2 });
    (0..3).map(|at| page(at).to_string()).collect()
}

pub fn openai_empty_csv() -> String {
    let times = |line: &str| line.splitn(5, ',').take(4).collect::<Vec<_>>().join(",") + "\n";
    openai_usage_csv(&[])[0].lines().map(times).collect()
}

/// A day with no usage has a row of blanks.
fn openai_csv(rows: &[Row], columns: &str, lines: fn(&Row) -> Vec<String>) -> Vec<String> {
    let mut text = format!("start_time,end_time,start_time_iso,end_time_iso,{columns}\n");
    for day in 1..=30 {
        let [from, to] = [start(day), start(day + 1)];
        let mut lines: Vec<_> = rows.iter().filter(|row| row.day == day).flat_map(lines).collect();
        lines.extend(lines.is_empty().then(|| ",".repeat(columns.matches(',').count())));
        for line in lines {
            text += &format!(
                "{},{},{},{},{line}\n",
                from.timestamp(),
                to.timestamp(),
                from.format("%FT%T"),
                to.format("%FT%T")
            );
        }
    }
    vec![text]
}

pub fn openai_usage_csv(rows: &[Row]) -> Vec<String> {
    let columns = "project_id,num_model_requests,user_id,api_key_id,model,batch,input_tokens,output_tokens,input_cached_tokens";
    openai_csv(
        rows,
        columns,
        |&Row { model, owner, counts: [input, cached, .., output], .. }| {
            vec![format!(
                "proj_{owner},1.0,,key_{owner},{},False,{}.0,{output}.0,{cached}.0",
                model.in_api,
                input + cached
            )]
        },
    )
}

pub fn openai_cost_csv(rows: &[Row]) -> Vec<String> {
    openai_csv(
        rows,
        "amount_value,amount_currency,line_item,api_key_id,project_id",
        |row @ &Row { model, owner, .. }| {
            let items =
                row.items(LINE_ITEMS).map(|(kind, _, cost)| (kind, format!("{cost:.24}000000")));
            let items = items.chain([("cached input", "0E-6176".into())]);
            items
                .map(|(kind, cost)| {
                    format!("{cost},usd,\"{}, {kind}\",key_{owner},proj_{owner}", model.in_api)
                })
                .collect()
        },
    )
}

fn plain_csv(rows: &[Row], header: &str, lines: fn(&Row) -> Vec<String>) -> Vec<String> {
    let dated = |row: &Row| {
        lines(row)
            .iter()
            .map(|line| format!("{},{line}\n", start(row.day).date_naive()))
            .collect::<String>()
    };
    vec![format!("{header}\n{}", rows.iter().map(dated).collect::<String>())]
}

pub fn anthropic_usage_csv(rows: &[Row]) -> Vec<String> {
    let header = "usage_date_utc,model_version,api_key,workspace,usage_type,context_window,usage_input_tokens_no_cache,\
                  usage_input_tokens_cache_write_5m,usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,usage_output_tokens";
    plain_csv(
        rows,
        header,
        |&Row { model, owner, counts: [input, read, short, long, output], .. }| {
            vec![format!(
                "{},key_{owner},proj_{owner},standard,≤ 200k,{input},{short},{long},{read},{output}",
                model.in_api
            )]
        },
    )
}

pub fn anthropic_cost_csv(rows: &[Row]) -> Vec<String> {
    let header = "usage_date_utc,model,workspace,api_key,usage_type,context_window,token_type,cost_usd,list_price_usd,cost_type";
    plain_csv(rows, header, |row @ &Row { model, owner, .. }| {
        let items = row.items([
            "input_no_cache",
            "input_cache_read",
            "input_cache_write_5m",
            "input_cache_write_1h",
            "output",
        ]);
        let line = |(kind, _, cost): (_, _, Amount)| {
            format!(
                "{},proj_{owner},key_{owner},message,--,{kind},{:.2},--,token",
                model.in_console,
                cost.round(2)
            )
        };
        items.map(line).collect()
    })
}

pub fn reseller_csv(rows: &[Row]) -> Vec<String> {
    plain_csv(rows, "Billing Date,Product,Cost Centre,Meter,Quantity,Net", |row| {
        let line = |(kind, count, cost)| {
            format!("Product {},proj_{},{kind},{count},{cost}", row.model.in_ledger, row.owner)
        };
        row.items(["A", "B", "C", "D", "E"]).map(line).collect()
    })
}
