//! The commands of `carryover ledger` that correct the books. Each shows its effect first.

use capsule::{Hex, Label};
use clap::{ArgGroup, Args, Subcommand};
use contracts::{Amount, DedupeKey, Usage};
use ledger::{
    Adjustment, Change, Correction, Effect, Month, Move, Progress, Reason, Recount, Reprice,
    Resolve, Verdict, table::Document,
};

use super::{
    Client, When,
    books::kinds,
    consent::{Consent, Unasked},
};
use crate::{failure::refused, terminal};

#[derive(Subcommand)]
pub enum Action {
    /// End reviews
    Resolve(Verdicts),
    /// Give a leg its true token counts; a count that is left out stays
    Correct(Figures),
    /// Give a model's legs the price that the price list has for their day
    #[command(group = ArgGroup::new("period").required(true).multiple(true).args(["month", "from"]))]
    Reprice {
        /// As the price list names it
        model: Label,
        #[command(flatten)]
        when: When,
        /// Only this tenant's legs
        #[arg(long, value_name = "ID")]
        tenant: Option<Label>,
        /// Only this route's
        #[arg(long, value_name = "NAME")]
        route: Option<Label>,
        /// Also the legs whose route or sender gave a price of its own
        #[arg(long)]
        own_prices: bool,
        #[command(flatten)]
        decision: Decision,
    },
    /// Lower what a tenant owes; its statement shows the reason
    Credit(Sum),
    /// Raise what a tenant owes; its statement shows the reason
    Debit(Sum),
    /// Give legs to another tenant or principal
    Move(Legs),
    /// Settle at zero the calls that a provider refused, if any is booked as unknown
    SettleRefusals(Consent),
}

#[derive(Args)]
pub struct Decision {
    /// Why, for the record
    #[arg(long, required_unless_present = "dry_run")]
    reason: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
#[command(group = ArgGroup::new("verdict").required(true).args(["accept", "dismiss"]))]
#[command(group = ArgGroup::new("which").required(true).multiple(true).args(["ids", "all", "kind", "tenant"]))]
pub struct Verdicts {
    /// Each review's id, or its first four or more digits
    #[arg(value_name = "ID", conflicts_with_all = ["all", "kind", "tenant"])]
    ids: Vec<String>,
    /// Every review that waits
    #[arg(long)]
    all: bool,
    /// Those that wait for this reason
    #[arg(long, ignore_case = true, value_parser = kinds())]
    kind: Option<Reason>,
    /// Those of this tenant that wait
    #[arg(long, value_name = "ID")]
    tenant: Option<Label>,
    /// Book a conflicting record in place of the first, or charge a tenant that was not configured
    #[arg(long)]
    accept: bool,
    /// Leave the books as they are
    #[arg(long)]
    dismiss: bool,
    #[command(flatten)]
    decision: Decision,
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
    #[command(flatten)]
    decision: Decision,
}

#[derive(Args)]
pub struct Sum {
    tenant: Label,
    /// As 12.50; no markup is added
    #[arg(value_name = "USD", value_parser = dollars, allow_negative_numbers = true)]
    amount: Amount,
    /// The month that it is for, as 2026-11; the default is this one
    #[arg(long)]
    month: Option<Month>,
    #[command(flatten)]
    decision: Decision,
}

fn dollars(text: &str) -> Result<Amount, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse();
    amount.map_err(|_| "write USD with a point for decimals and no other mark, as 1250.50")
}

#[derive(Args)]
#[command(group = ArgGroup::new("whose").required(true).multiple(true).args(["tenant", "leg"]))]
#[command(group = ArgGroup::new("period").required(true).multiple(true).args(["month", "from", "leg"]))]
#[command(group = ArgGroup::new("payer").required(true).multiple(true).args(["to_tenant", "to_principal"]))]
pub struct Legs {
    /// Whose legs they are now
    #[arg(long, value_name = "ID")]
    tenant: Option<Label>,
    /// Only this principal's
    #[arg(long, value_name = "NAME")]
    principal: Option<Label>,
    /// Only this model's
    #[arg(long, value_name = "NAME")]
    model: Option<Label>,
    /// Only the leg with this dedupe_key
    #[arg(long, value_name = "KEY")]
    leg: Option<Hex<16>>,
    #[command(flatten)]
    when: When,
    /// The tenant that pays for them, by its own plan
    #[arg(long, value_name = "ID")]
    to_tenant: Option<Label>,
    /// The principal that they count for
    #[arg(long, value_name = "NAME")]
    to_principal: Option<Label>,
    #[command(flatten)]
    decision: Decision,
}

impl Action {
    fn into_change(self) -> (Change, Decision) {
        let adjustment = |Sum { tenant, amount, month, decision }, kind: fn(_) -> Change| {
            (kind(Adjustment { tenant, amount, month }), decision)
        };
        match self {
            Self::Resolve(Verdicts { ids, kind, tenant, accept, decision, .. }) => {
                let (action, all) =
                    (if accept { Verdict::Accept } else { Verdict::Dismiss }, ids.is_empty());
                (
                    Change::Resolve(Resolve { action, ids, all, kind, tenant, at_most: None }),
                    decision,
                )
            }
            Self::Correct(figures) => (Change::Recount(figures.recount()), figures.decision),
            Self::Reprice {
                model,
                when: When { month, from, to },
                tenant,
                route,
                own_prices,
                decision,
            } => (
                Change::Reprice(Reprice {
                    model,
                    month,
                    from,
                    to,
                    tenant,
                    route,
                    own_prices,
                    last_version: None,
                }),
                decision,
            ),
            Self::Credit(sum) => adjustment(sum, Change::Credit),
            Self::Debit(sum) => adjustment(sum, Change::Debit),
            Self::Move(Legs {
                tenant,
                principal,
                model,
                leg,
                when,
                to_tenant,
                to_principal,
                decision,
            }) => {
                let (When { month, from, to }, dedupe_key) = (when, leg.map(DedupeKey));
                let wanted = Move {
                    tenant,
                    principal,
                    model,
                    dedupe_key,
                    month,
                    from,
                    to,
                    to_tenant,
                    to_principal,
                };
                (Change::Move(wanted), decision)
            }
            Self::SettleRefusals(consent) => {
                let reason = Some("the provider refused the call, so it cost nothing".into());
                (Change::SettleRefusals {}, Decision { reason, consent })
            }
        }
    }

    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (change, Decision { reason, consent }) = self.into_change();
        let unasked = match &change {
            Change::Recount(_) | Change::SettleRefusals {} => Unasked::GoesAhead,
            Change::Resolve(resolve) if !resolve.all => Unasked::GoesAhead,
            _ => Unasked::Stops,
        };
        let (reason, actor) = (reason.unwrap_or_default(), consent.actor());
        anyhow::ensure!(
            consent.dry_run || reason.contains(char::is_alphanumeric),
            refused("reason: say why, for the record".into())
        );
        let mut correction = Correction { change, reason, actor, preview: true };
        let shown: Effect = client.post("/v1/corrections", &correction).await?;
        terminal::print(&shown.text())?;
        if shown.state == Progress::Unchanged {
            return terminal::print("There is nothing to change.\n");
        }
        if !consent.is_given("Make this correction?", unasked)? {
            return Ok(());
        }
        correction.preview = false;
        // Only what was shown is agreed to.
        match &mut correction.change {
            Change::Resolve(resolve) => resolve.at_most = shown.reviews.try_into().ok(),
            Change::Reprice(reprice) => reprice.last_version = shown.last_version,
            _ => {}
        }
        let made: Effect = client.post("/v1/corrections", &correction).await?;
        if made.text() != shown.text() {
            terminal::print(&format!(
                "The books changed meanwhile, so the effect was this.\n{}",
                made.text()
            ))?;
        }
        terminal::print("The correction is made.\n")
    }
}

impl Figures {
    fn recount(&self) -> Recount {
        let usage = Usage {
            input_tokens: self.input,
            cache_read_tokens: self.cache_read,
            cache_write_tokens: self.cache_write,
            cache_write_1h_tokens: self.cache_write_1h,
            output_tokens: self.output,
            reasoning_tokens: None,
        };
        let Self { leg, estimated, reported_cost, .. } = *self;
        Recount { dedupe_key: DedupeKey(leg), usage, estimated, reported_cost }
    }
}
