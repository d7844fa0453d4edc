//! `carryover prices`.

use std::path::PathBuf;

use capsule::Label;
use clap::{Args, Subcommand};
use contracts::{Price, Rate, Tier};
use ledger::{
    Day,
    prices::{Import, Outdated, PricesAdded, SetPrice},
};
use runtime::admin::with_query;
use serde_json::{Value, json};

use super::{Client, Locale, Output, given, read_file};
use crate::{failure::refused, terminal};

const MAX_MODELS_NAMED: usize = 20;

#[derive(Subcommand)]
pub enum Action {
    /// Add what has changed in LiteLLM's price file, OpenRouter's list of models or a price sheet in CSV
    Import {
        /// Or - for standard input
        file: PathBuf,
        /// Only this model, even if `prices set` gave its price; it may be given several times
        #[arg(long, value_name = "NAME")]
        model: Vec<Label>,
        #[command(flatten)]
        effective: Effective,
        #[command(flatten)]
        locale: Locale,
    },
    /// Add one model's price, in USD per million tokens
    Set {
        model: Label,
        #[command(flatten)]
        rates: Box<Rates>,
        #[command(flatten)]
        effective: Effective,
    },
    /// Show every version of every price
    List {
        /// Only this model's
        #[arg(long, value_name = "NAME")]
        model: Option<Label>,
        /// Only what the price list has in effect today
        #[arg(long)]
        in_effect: bool,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Args)]
pub struct Effective {
    /// The first day on which it holds, in UTC; the default is today
    #[arg(long, value_name = "DAY")]
    from: Option<Day>,
}

#[derive(Args)]
pub struct Rates {
    #[arg(long, value_name = "USD", value_parser = rate)]
    input: Rate,
    #[arg(long, value_name = "USD", value_parser = rate)]
    output: Rate,
    /// The default is --input
    #[arg(long, value_name = "USD", value_parser = rate)]
    cache_read: Option<Rate>,
    /// The default is --input
    #[arg(long, value_name = "USD", value_parser = rate)]
    cache_write: Option<Rate>,
    /// The default is --cache-write
    #[arg(long, value_name = "USD", value_parser = rate)]
    cache_write_1h: Option<Rate>,
    /// The rates for long prompts, as above_tokens=200000,input=6,output=22.5
    #[arg(long, value_name = "RATES", value_parser = tier)]
    tier: Vec<Tier>,
}

fn rate(text: &str) -> Result<Rate, &'static str> {
    let rate = text.trim().trim_start_matches('$').parse().ok().and_then(Rate::new);
    rate.ok_or("write USD per million tokens, as 0.15 (0 to 1000000, at most 12 places)")
}

fn tier(text: &str) -> Result<Tier, String> {
    let member = |pair: &str| {
        let (name, value) = pair.split_once('=').ok_or("write NAME=VALUE, with commas between")?;
        let value = match name.trim() {
            "above_tokens" => {
                json!(value.trim().parse::<u32>().map_err(|_| "above_tokens is a whole number")?)
            }
            _ => json!(rate(value)?),
        };
        Ok((name.trim().to_owned(), value))
    };
    let members = text.split(',').map(member).collect::<Result<Value, &str>>()?;
    serde_json::from_value(members).map_err(|error| error.to_string())
}

impl Action {
    pub fn adds(&self) -> bool {
        !matches!(self, Self::List { .. })
    }

    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let PricesAdded { notes, outdated, .. } = match self {
            Self::List { model, in_effect, output } => {
                let parameters = [
                    ("model", given(model)),
                    ("in_effect", given(Some(in_effect))),
                    output.parameter(),
                ];
                return client.print(&with_query("/v1/prices", &parameters)).await;
            }
            Self::Set { model, rates, effective: Effective { from } } => {
                let Rates { input, output, cache_read, cache_write, cache_write_1h, tier } = *rates;
                let price =
                    Price { input, cache_read, cache_write, cache_write_1h, output, tiers: tier };
                let price = price.checked().map_err(|why| refused(format!("tier: {why}")))?;
                client.post("/v1/prices", SetPrice { model, price, from }).await?
            }
            Self::Import { file, model, effective: Effective { from }, locale } => {
                let (file, Locale { date_order, decimal_mark }) = (read_file(&file)?, locale);
                client.check_size(std::slice::from_ref(&file))?;
                let import = Import { file, models: model, from, date_order, decimal_mark };
                client.post("/v1/prices/import", import).await?
            }
        };
        let notes: String = notes.iter().map(|note| terminal::inert(note) + "\n").collect();
        terminal::print(&(notes + &how_to_reprice(&outdated)))
    }
}

pub fn how_to_reprice(outdated: &[Outdated]) -> String {
    let advice = |Outdated { model, legs, own_prices, period }: &Outdated| {
        let name = terminal::inert(model.as_str());
        let word = shlex::try_quote(&name).unwrap_or_default();
        let (which, option) = match own_prices {
            true => ("whose route or sender gave", "--own-prices "),
            false => ("that keep", ""),
        };
        format!(
            "Legs of {name} {which} another price than the list's: {legs}, from {period}. To change them:\n  \
             carryover ledger reprice --from {} --to {} {option}--reason \"…\" {}{word}\n",
            period.from,
            period.to,
            if name.starts_with('-') { "-- " } else { "" },
        )
    };
    let rest = outdated.len().checked_sub(MAX_MODELS_NAMED).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| format!("Other models with such legs: {rest}.\n"));
    outdated.iter().take(MAX_MODELS_NAMED).map(advice).chain(rest).collect()
}
