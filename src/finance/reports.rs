//! Which entries `carryover report` and `export` read, and the export itself.

use std::pin::pin;

use capsule::Label;
use clap::Args;
use config::Config;
use futures_util::TryStreamExt;
use ledger::{Export, Selection};

use super::When;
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

pub async fn export(form: Export, entries: Entries, config: &Config) -> anyhow::Result<()> {
    let ledger = super::open(config, false).await?;
    let mut pages = pin!(ledger.export(form, &entries.into()).await?);
    while let Some(page) = pages.try_next().await?
        && terminal::offer(&page)?
    {}
    Ok(())
}
