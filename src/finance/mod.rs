//! The commands that read and keep the books. Each opens the ledger's database itself.

mod books;
mod prices;
mod reconcile;
mod reports;

use std::{fs::File, path::Path};

use anyhow::Context;
use capsule::Label;
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use config::Config;
use ledger::{
    Day, Error, Grouping, Ledger, Month,
    table::{Column, Document, Format, List},
};
use runtime::sql;
use strum::VariantNames;

use crate::{connections, data_dir::DataDir, terminal};

pub use books::Action as BooksAction;
pub use reports::{Entries, export};

const MAX_FILE_MIB: u64 = 64;

#[derive(Subcommand)]
pub enum Action {
    /// Show what was spent and charged in a period
    #[command(after_help = "The default period is this month.")]
    Report {
        #[command(flatten)]
        entries: Entries,
        /// One or more of tenant, principal, model, route, role, outcome, day, provider_account and
        /// late_for, with commas between
        #[arg(long, value_name = "NAMES", default_value = "tenant")]
        by: Grouping,
        #[command(flatten)]
        output: Output,
    },
    /// Show each tenant's statement for a month
    Statement {
        /// As 2026-11; the default is this month
        #[arg(long)]
        month: Option<Month>,
        /// Only this tenant's
        #[arg(long, value_name = "ID")]
        tenant: Option<Label>,
        #[command(flatten)]
        output: Output,
    },
    /// Show what is spent against each budget, and what was denied
    Budgets {
        /// Only this tenant's
        #[arg(long, value_name = "ID")]
        tenant: Option<Label>,
        #[command(flatten)]
        output: Output,
    },
    /// Keep the price list
    #[command(subcommand)]
    Prices(prices::Action),
    /// Compare the providers' usage and cost reports with the ledger
    Reconcile(reconcile::Options),
    #[command(skip)]
    Books(BooksAction),
}

pub async fn run(action: Action, config: &Config) -> anyhow::Result<()> {
    let creates = matches!(&action, Action::Prices(action) if action.adds());
    let ledger = &open(config, creates).await?;
    match action {
        Action::Report { entries, by, output } => {
            output.print(&ledger.report(&entries.into(), by).await?)
        }
        Action::Statement { month, tenant, output } => {
            output.print(&ledger.statements(month, tenant).await?)
        }
        Action::Budgets { tenant, output } => {
            let sums = "daily spent_today denied_today monthly spent_this_month denied_this_month";
            let (data, columns) =
                (ledger.budgets(tenant.as_ref()).await?, Column::list("tenant principal", sums));
            output.print(&List::new(data, columns, "There is no such tenant."))
        }
        Action::Prices(action) => action.run(ledger).await,
        Action::Reconcile(options) => options.run(ledger).await,
        Action::Books(action) => action.run(ledger).await,
    }
}

pub async fn open(config: &Config, creates: bool) -> anyhow::Result<Ledger> {
    if let Some(url) = &config.ledger.database_url {
        return connections::open_ledger(connections::connect(url).await?, config).await;
    }
    let data_dir = if creates { DataDir::open(config)? } else { DataDir::locate(config)? };
    let file = data_dir.database();
    if !creates && !file.exists() {
        let fix = "run `carryover up` first, or give the --config that has its data_dir or a fleet's ledger.database_url";
        return Err(
            Error::Missing(format!("there is no ledger at {}; {fix}", file.display())).into()
        );
    }
    let cannot = || format!("cannot open {}", file.display());
    let pool = sql::sqlite(&file).await.with_context(cannot)?;
    Ledger::open(pool, config).await.with_context(cannot)
}

/// A byte that is not UTF-8 can only be in a name, where it does no harm to a figure.
pub fn read_file(path: &Path) -> Result<String, Error> {
    let bytes = match path == Path::new("-") {
        true => terminal::read_at_most(std::io::stdin(), MAX_FILE_MIB),
        false => File::open(path)
            .map_err(Into::into)
            .and_then(|file| terminal::read_at_most(file, MAX_FILE_MIB)),
    };
    let bytes = bytes.map_err(|error| in_file(path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn in_file(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Refused(format!("{}: {why}", path.display()))
}

#[derive(Args)]
struct When {
    /// As 2026-11
    #[arg(long, conflicts_with_all = ["from", "to"])]
    month: Option<Month>,
    /// The first day, in UTC, as 2026-11-01
    #[arg(long, value_name = "DAY")]
    from: Option<Day>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    to: Option<Day>,
}

#[derive(Args)]
pub struct Output {
    #[arg(long, default_value = "table", ignore_case = true, value_parser = formats())]
    format: Format,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::VARIANTS).try_map(|name| name.parse())
}

impl Output {
    fn print(&self, document: &impl Document) -> anyhow::Result<()> {
        terminal::print(&document.show(self.format))
    }
}
