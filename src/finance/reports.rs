//! `carryover report`, `statement` and `budgets`, and `export` of the books.

use capsule::Label;
use clap::Args;
use config::Config;
use contracts::Page;
use itertools::Itertools;
use ledger::{
    Export, Grouping, Month,
    table::{Column, List},
};
use runtime::admin::with_query;
use serde_json::Value;

use super::{Client, Output, When, given};

#[derive(Args)]
pub struct Entries {
    #[command(flatten)]
    when: When,
    /// Only this tenant's
    #[arg(long, value_name = "ID")]
    pub tenant: Option<Label>,
    /// Only this principal's
    #[arg(long, value_name = "NAME")]
    pub principal: Option<Label>,
}

impl Entries {
    pub fn has_period(&self) -> bool {
        self.when.month.is_some() || self.when.from.or(self.when.to).is_some()
    }

    fn parameters(&self) -> Vec<(&'static str, Option<String>)> {
        let Self { when: When { month, from, to }, tenant, principal } = self;
        let period = [("month", given(*month)), ("from", given(*from)), ("to", given(*to))];
        let names = [("tenant", given(tenant.as_ref())), ("principal", given(principal.as_ref()))];
        period.into_iter().chain(names).collect()
    }
}

pub async fn report(
    client: &Client,
    entries: &Entries,
    by: &Grouping,
    output: &Output,
) -> anyhow::Result<()> {
    let mut parameters = entries.parameters();
    parameters.extend([("by", Some(by.0.iter().map(<&str>::from).join(","))), output.parameter()]);
    client.print(&with_query("/v1/report", &parameters)).await
}

pub async fn statements(
    client: &Client,
    month: Option<Month>,
    tenant: Option<Label>,
    output: &Output,
) -> anyhow::Result<()> {
    let parameters = [("month", given(month)), ("tenant", given(tenant)), output.parameter()];
    client.print(&with_query("/v1/statements", &parameters)).await
}

pub async fn budgets(
    client: &Client,
    tenant: Option<Label>,
    output: &Output,
) -> anyhow::Result<()> {
    let budgets: Page<Value> =
        client.get(&with_query("/v1/budgets", &[("tenant", given(tenant))])).await?;
    let sums = "daily spent_today denied_today monthly spent_this_month denied_this_month";
    let mut columns = Column::list("tenant principal", sums);
    columns.extend(Column::list("daily_state monthly_state", ""));
    output.print(&List::new(budgets.data, columns, "There is no such tenant."))
}

pub async fn export(form: Export, entries: &Entries, config: &Config) -> anyhow::Result<()> {
    let path = with_query(&format!("/v1/exports/{form}"), &entries.parameters());
    Client::open(config, false).await?.print(&path).await
}
