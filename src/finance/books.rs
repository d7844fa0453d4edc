//! `carryover ledger close`, `verify`, `reviews`, `resolve`, `correct` and `settle-refusals`.

use capsule::Hex;
use clap::{ArgGroup, Args, Subcommand};
use contracts::{Amount, DedupeKey, Page, Usage};
use ledger::{
    Correction, Grouping, Ledger, Month, Refusals, Resolution, ReviewQuery, Selection, Verdict,
    table::{Column, List},
};

use super::Output;
use crate::failure::Finding;
use crate::terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Freeze a month for good; what arrives for it later is booked in the open one
    Close {
        /// As 2026-11
        month: Month,
    },
    /// Recompute every total from the legs, and check that the books balance
    Verify(Output),
    /// List the records and legs that wait for a person
    Reviews {
        /// List those that are resolved too
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        output: Output,
    },
    /// End a review
    #[command(group = ArgGroup::new("verdict").required(true).args(["accept", "dismiss"]))]
    Resolve {
        /// The review's id
        id: Hex<16>,
        /// Let its conflicting record replace the one that settled the leg
        #[arg(long)]
        accept: bool,
        /// Leave the books as they are
        #[arg(long)]
        dismiss: bool,
        /// Why, for the record
        #[arg(long)]
        reason: String,
    },
    /// Give a leg its true token counts, by a reversal and a new entry; a count that is left out stays
    Correct(Figures),
    /// Settle at zero the calls that a provider refused, which an earlier release booked as unknown
    SettleRefusals,
}

#[derive(Args)]
#[command(group = ArgGroup::new("figures").required(true).multiple(true).args(
    ["input", "output", "cache_read", "cache_write", "cache_write_1h", "reported_cost"]
))]
pub struct Figures {
    /// The leg's dedupe_key
    leg: Hex<16>,
    /// Input that was neither read from a cache nor written to one
    #[arg(long, value_name = "TOKENS")]
    input: Option<u32>,
    #[arg(long, value_name = "TOKENS")]
    output: Option<u32>,
    #[arg(long, value_name = "TOKENS")]
    cache_read: Option<u32>,
    /// Of both durations
    #[arg(long, value_name = "TOKENS")]
    cache_write: Option<u32>,
    /// The part of --cache-write that is kept an hour
    #[arg(long, value_name = "TOKENS")]
    cache_write_1h: Option<u32>,
    /// The counts are your estimate, and not the provider's
    #[arg(long)]
    estimated: bool,
    /// What the provider says that it cost
    #[arg(long, value_name = "USD")]
    reported_cost: Option<Amount>,
    /// Why, for the record
    #[arg(long)]
    reason: String,
}

impl Action {
    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        let by = &std::env::var("USER").unwrap_or_else(|_| "the command line".into());
        match self {
            Self::Close { month } => terminal::print(&close(ledger, month, by).await?),
            Self::Verify(output) => {
                let found = ledger.verify().await?;
                output.print(&found)?;
                anyhow::ensure!(found.fault_count == 0, Finding("the books have faults"));
                Ok(())
            }
            Self::Reviews { all, output } => reviews(ledger, all, &output).await,
            Self::Resolve { id, accept, reason, .. } => {
                let action = if accept { Verdict::Accept } else { Verdict::Dismiss };
                ledger.resolve(id, &Resolution { action, reason }, by).await?;
                terminal::print(&format!(
                    "Review {id} is {}.\n",
                    if accept { "accepted" } else { "dismissed" }
                ))
            }
            Self::SettleRefusals => {
                let Refusals { legs, freed } = ledger.settle_refusals(by).await?;
                terminal::print(&format!(
                    "Refused calls now settled at zero: {legs}. They had held {freed} USD of budgets.\n"
                ))
            }
            Self::Correct(figures) => {
                let leg = ledger.correct(DedupeKey(figures.leg), &figures.into(), by).await?;
                let [cost, period] = [leg.cost, leg.period].map(Option::unwrap_or_default);
                terminal::print(&format!(
                    "Leg {} costs {cost} USD, booked in {period}.\n",
                    leg.dedupe_key
                ))
            }
        }
    }
}

impl From<Figures> for Correction {
    fn from(figures: Figures) -> Self {
        let Figures { estimated, reported_cost, reason, .. } = figures;
        let usage = Usage {
            input_tokens: figures.input,
            cache_read_tokens: figures.cache_read,
            cache_write_tokens: figures.cache_write,
            cache_write_1h_tokens: figures.cache_write_1h,
            output_tokens: figures.output,
            reasoning_tokens: None,
        };
        Self { usage, estimated, reported_cost, reason }
    }
}

async fn close(ledger: &Ledger, month: Month, by: &str) -> anyhow::Result<String> {
    let close = ledger.close(month, by).await?;
    let selection = Selection { month: Some(month), ..Selection::default() };
    let total = ledger.report(&selection, Grouping::default()).await?.total;
    let (at, cost) = (close.closed_at.format("%F %R UTC"), total.cost + total.estimated_cost);
    let mut lines = format!(
        "{month} is closed, by {} at {at}.\nLegs: {}. Provider cost: {cost} USD. Charged: {} USD.\n",
        close.closed_by, total.legs, total.charged
    );
    if total.unknown_legs > 0 {
        lines += &format!(
            "Legs of unknown cost: {}, of up to {} USD. What is learned of them is booked in the open month.\n",
            total.unknown_legs, total.unknown_reserved
        );
    }
    if !ledger.reviews(&ReviewQuery::default()).await?.data.is_empty() {
        lines += "Reviews still wait; see `carryover ledger reviews`. What they change in it is booked in the open month.\n";
    }
    Ok(lines)
}

async fn reviews(ledger: &Ledger, all: bool, output: &Output) -> anyhow::Result<()> {
    let query = |cursor| ReviewQuery { all, limit: Some(1000), cursor, tenant: None };
    let data = Page::all(async |cursor| ledger.reviews(&query(cursor)).await).await?;
    let texts = "id received_at reason tenant dedupe_key detail resolution resolution_reason resolved_by resolved_at";
    output.print(&List::new(data, Column::list(texts, ""), "Nothing waits for review."))
}
