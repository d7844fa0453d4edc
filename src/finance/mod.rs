//! The commands that read and keep the books. Each is a client of the ledger's API.

mod books;
mod client;
mod close;
mod consent;
mod corrections;
mod prices;
mod reconcile;
mod reports;

use std::{fs::File, path::Path};

use capsule::Label;
use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use config::Config;
use ledger::{
    DateOrder, Day, DecimalMark, Grouping, Month, Upload,
    table::{Document, Format},
};
use runtime::admin::Refusal;
use strum::VariantNames;

use self::client::Client;
use crate::{failure::refused, terminal};

pub use books::Action as BooksAction;
pub use client::open_database;
pub use reports::{Entries, export};

const MAX_FILE_MIB: u64 = 64;

#[derive(Subcommand)]
pub enum Action {
    /// Show what was spent and charged in a period
    #[command(after_help = "The default period is this month.")]
    Report {
        #[command(flatten)]
        entries: Entries,
        /// One or more of tenant, principal, model, route, role, outcome, day, month,
        /// provider_account and late_for, with commas between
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
    // The API says only that the database failed, and this shows how.
    runtime::telemetry::init(tracing::Level::ERROR);
    let creates = matches!(&action, Action::Prices(action) if action.adds());
    let client = &Client::open(config, creates).await?;
    match action {
        Action::Report { entries, by, output } => {
            reports::report(client, &entries, &by, &output).await
        }
        Action::Statement { month, tenant, output } => {
            reports::statements(client, month, tenant, &output).await
        }
        Action::Budgets { tenant, output } => reports::budgets(client, tenant, &output).await,
        Action::Prices(action) => action.run(client).await,
        Action::Reconcile(options) => options.run(client).await,
        Action::Books(action) => action.run(client).await,
    }
}

/// A byte that is not UTF-8 can only be in a name, where it does no harm to a figure.
pub fn read_file(path: &Path) -> Result<Upload, Refusal> {
    let bytes = match path == Path::new("-") {
        true => terminal::read_at_most(std::io::stdin(), MAX_FILE_MIB),
        false => File::open(path)
            .map_err(Into::into)
            .and_then(|file| terminal::read_at_most(file, MAX_FILE_MIB)),
    };
    let name = path.display().to_string();
    let bytes = bytes.map_err(|error| refused(format!("{name}: {error}")))?;
    Ok(Upload { name, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
}

/// A value for [`runtime::admin::with_query`].
fn given(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

#[derive(Args)]
pub struct Locale {
    /// How to read 01/11/2026, if the file leaves it open: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// How to read 1,234, if the file leaves it open: point or comma
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
}

#[derive(Args)]
pub struct When {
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
    /// For the API to lay it out.
    fn parameter(&self) -> (&'static str, Option<String>) {
        ("format", Some(self.format.to_string()))
    }

    fn print(&self, document: &impl Document) -> anyhow::Result<()> {
        terminal::print(&document.show(self.format))
    }
}
