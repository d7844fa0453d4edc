//! `carryover export`, which writes a branch or the books.

use clap::Args;
use config::Config;

use crate::{
    branches::{self, Pick, Whose},
    failure,
    finance::{self, Entries},
};

#[derive(Args)]
#[command(after_help = "The default period of the journal is this month.")]
pub struct Options {
    /// A session's id, or the start of that; the default is this project's latest. Or `journal`, with a row
    /// for each entry, or `focus`, with one for each entry and token type
    #[arg(value_name = "SESSION|journal|focus")]
    what: Option<String>,
    /// Of a session; the default is what it would carry now
    #[arg(long, short, value_name = "N")]
    revision: Option<u32>,
    /// A session is always written as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    entries: Entries,
}

pub async fn run(
    Options { what, revision, json, entries }: Options,
    config: &Config,
) -> anyhow::Result<()> {
    let refused = |why: &str| Err(failure::refused(why.into()).into());
    if let Some(Ok(form)) = what.as_deref().map(str::parse) {
        if json || revision.is_some() {
            return refused(
                "--json and --revision are for a session; the books are written as CSV",
            );
        }
        return finance::export(form, &entries, config).await;
    }
    if entries.has_period() {
        return refused("a period is for the books; write `export journal` or `export focus`");
    }
    let Entries { tenant, principal, .. } = entries;
    let pick = Pick { branch: what, whose: Whose { tenant, principal } };
    branches::export(&pick, revision, config).await
}
