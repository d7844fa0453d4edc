//! `carryover export`, which writes a branch or the books.

use std::convert::Infallible;

use clap::Args;
use config::Config;
use ledger::Selection;

use crate::{
    branches::{self, Pick},
    finance::{self, Entries},
};

#[derive(Args)]
#[command(after_help = "The default period of the journal is this month.")]
pub struct Options {
    /// A branch's id, or the start of that; the default is your latest. Or `journal`, with a row
    /// for each entry, or `focus`, with one for each entry and token type
    #[arg(value_name = "BRANCH|journal|focus", value_parser = what)]
    what: Option<What>,
    /// Of a branch; the default is the current one
    #[arg(long, short, value_name = "N")]
    revision: Option<u32>,
    /// A branch is always written as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    entries: Entries,
}

#[derive(Clone)]
enum What {
    Branch(String),
    Books(ledger::Export),
}

fn what(text: &str) -> Result<What, Infallible> {
    Ok(match &text.to_lowercase()[..] {
        "journal" => What::Books(ledger::Export::Journal),
        "focus" => What::Books(ledger::Export::Focus),
        _ => What::Branch(text.into()),
    })
}

pub async fn run(
    Options { what, revision, json, entries }: Options,
    config: &Config,
) -> anyhow::Result<()> {
    let refused = |why: &str| Err(ledger::Error::Refused(why.into()).into());
    let branch = match what {
        Some(What::Books(_)) if json || revision.is_some() => {
            return refused("--json and --revision are for a branch; the books are written as CSV");
        }
        Some(What::Books(form)) => {
            return finance::run(finance::Action::Export(form, entries), config).await;
        }
        Some(What::Branch(name)) => Some(name),
        None => None,
    };
    let Selection { month: None, from: None, to: None, tenant, principal, .. } = entries.into()
    else {
        return refused("a period is for the books; write `export journal` or `export focus`");
    };
    branches::run(
        branches::Action::Export { pick: Pick::new(branch, tenant, principal), revision },
        config,
    )
    .await
}
