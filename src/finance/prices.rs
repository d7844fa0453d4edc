//! `carryover prices`.

use std::path::PathBuf;

use capsule::Label;
use clap::{Args, Subcommand};
use contracts::{Price, Rate, Tier};
use ledger::{
    Day, Error, Ledger,
    prices::{self, PriceQuery, PriceVersion, Source, litellm},
};
use serde_json::{Value, json};

use super::{Output, in_file, read_file};
use crate::terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Add the prices and context windows that have changed in LiteLLM's model_prices_and_context_window.json
    Import {
        /// Or - for standard input
        file: PathBuf,
        /// Only this model, even if `prices set` gave its price; it may be given several times
        #[arg(long, value_name = "NAME")]
        model: Vec<Label>,
        #[command(flatten)]
        effective: Effective,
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
    let rate = text.trim().parse().ok().and_then(Rate::new);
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

    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        let day =
            |effective: Effective| effective.from.map_or(ledger.now().date_naive(), |day| day.0);
        match self {
            Self::List { model, in_effect, output } => {
                output.print(&prices::list(ledger.prices(&PriceQuery { model, in_effect }).await?))
            }
            Self::Set { model, rates, effective } => {
                let Rates { input, output, cache_read, cache_write, cache_write_1h, tier } = *rates;
                let price =
                    Price { input, cache_read, cache_write, cache_write_1h, output, tiers: tier };
                let price =
                    price.checked().map_err(|why| Error::Refused(format!("tier: {why}")))?;
                let day = day(effective);
                let added =
                    ledger.add_prices([(model.clone(), price)].into(), day, Source::Set).await?;
                let said = match added.first() {
                    Some(added) => {
                        format!(
                            "{model} has price version {} from {day}: {} USD in and {} USD out, per million tokens.\n",
                            added.version,
                            input.per_million(),
                            output.per_million()
                        )
                    }
                    None => format!("{model} has that price on {day} already.\n"),
                };
                let all =
                    ledger.prices(&PriceQuery { model: Some(model), in_effect: false }).await?;
                let later =
                    all.iter().filter(|it| it.source == Source::Set && it.effective_from > day);
                terminal::print(&match later.min_by_key(|it| it.effective_from) {
                    Some(PriceVersion { version, effective_from, .. }) => format!(
                        "{said}It ends on {effective_from}, where version {version} that was also set begins. To go on, set it again with --from {effective_from}.\n"
                    ),
                    None => said,
                })
            }
            Self::Import { file, model, effective } => {
                let mut read = litellm::read(&read_file(&file)?, &model)
                    .map_err(|error| in_file(&file, error))?;
                let day = day(effective);
                let mut kept = ledger.models_with_set_prices(day).await?;
                kept.retain(|name| !model.contains(name) && read.prices.remove(name).is_some());
                let (priced, rounded) = (read.prices.len(), read.rounded.len());
                let added = ledger.add_prices(read.prices, day, Source::Litellm).await?.len();
                let mut lines =
                    format!("New prices from {day}: {added}. Unchanged: {}.\n", priced - added);
                let windows = ledger.set_windows(read.windows).await?;
                if windows > 0 {
                    lines += &format!("New or changed context windows: {windows}.\n");
                }
                if let Some(example) = kept.first() {
                    lines += &format!(
                        "Kept as `prices set` gave them: {}, such as {example}. --model replaces one.\n",
                        kept.len()
                    );
                }
                if read.unpriced > 0 {
                    lines += &format!(
                        "Left out, since they have no price per token: {}.\n",
                        read.unpriced
                    );
                }
                for (model, why) in &read.doubtful {
                    lines += &format!(
                        "Left out: {}: {}.\n",
                        terminal::inert(model),
                        terminal::inert(why)
                    );
                }
                if let Some(example) = read.rounded.first() {
                    lines += &format!(
                        "Rounded to 12 places per million tokens, from a float's noise: {rounded}, such as {example}.\n"
                    );
                }
                terminal::print(&lines)
            }
        }
    }
}
