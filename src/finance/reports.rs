//! `carryover report`, `statement`, `export` and `budgets`.

use std::pin::pin;

use capsule::Label;
use clap::Args;
use futures_util::TryStreamExt;
use ledger::{
    Grouping, Ledger, Month, Selection,
    table::{Column, List},
};

use super::{Output, When};
use crate::terminal;

#[derive(Args)]
pub struct Entries {
    #[command(flatten)]
    when: When,
    /// Only this tenant's
    #[arg(long, value_name = "ID")]
    tenant: Option<Label>,
    /// Only this principal's
    #[arg(long, value_name = "NAME")]
    principal: Option<Label>,
}

impl From<Entries> for Selection {
    fn from(Entries { when: When { month, from, to }, tenant, principal }: Entries) -> Self {
        Self { month, from, to, tenant, principal, ..Self::default() }
    }
}

#[derive(Args)]
#[command(after_help = "The default period is this month.")]
pub struct Report {
    #[command(flatten)]
    entries: Entries,
    /// One or more of tenant, principal, model, route, role, outcome, day, provider_account and
    /// late_for, with commas between
    #[arg(long, value_name = "NAMES", default_value = "tenant")]
    by: Grouping,
    #[command(flatten)]
    output: Output,
}

impl Report {
    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        self.output.print(&ledger.report(&self.entries.into(), self.by).await?)
    }
}

#[derive(Args)]
pub struct Statement {
    /// As 2026-11; the default is this month
    #[arg(long)]
    month: Option<Month>,
    /// Only this tenant's
    #[arg(long, value_name = "ID")]
    tenant: Option<Label>,
    #[command(flatten)]
    output: Output,
}

impl Statement {
    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        self.output.print(&ledger.statements(self.month, self.tenant).await?)
    }
}

pub async fn export(ledger: &Ledger, form: ledger::Export, entries: Entries) -> anyhow::Result<()> {
    let mut pages = pin!(ledger.export(form, &entries.into()).await?);
    while let Some(page) = pages.try_next().await?
        && terminal::offer(&page)?
    {}
    Ok(())
}

#[derive(Args)]
pub struct Budgets {
    /// Only this tenant's
    #[arg(long, value_name = "ID")]
    tenant: Option<Label>,
    #[command(flatten)]
    output: Output,
}

impl Budgets {
    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        let figures = "daily spent_today denied_today monthly spent_this_month denied_this_month";
        self.output.print(&List {
            data: ledger.budgets(self.tenant.as_ref()).await?,
            columns: Column::list("tenant principal", figures),
            when_empty: "There is no such tenant.",
        })
    }
}
