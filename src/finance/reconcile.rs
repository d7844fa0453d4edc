//! `carryover reconcile`.

use std::path::PathBuf;

use capsule::Label;
use ledger::{
    Ledger,
    reconcile::{DateOrder, DecimalMark, Map, ReadOptions, Scope, Tolerance},
    table::{Format, printable},
};

use super::{Output, When, in_file, read_file};
use crate::failure::Finding;

#[derive(clap::Args)]
#[command(after_help = "The default period is the days that the files cover. \
                        It exits with 3 if the gaps pass the tolerance, and changes nothing.")]
pub struct Options {
    /// OpenAI's or Anthropic's usage or cost reports, as JSON or CSV, or any CSV with --map
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    when: When,
    /// Only the rows of this API key, by its id or name; it may be given several times
    #[arg(long, value_name = "ID")]
    key: Vec<String>,
    /// Only the rows of this project or workspace; it may be given several times
    #[arg(long, visible_alias = "workspace", value_name = "ID")]
    project: Vec<String>,
    /// The provider_account of the legs that the files are about; the default is the only one, or
    /// those that have the provider's name in theirs
    #[arg(long, value_name = "NAME")]
    account: Vec<Label>,
    /// What the gaps may come to: USD, as 0.05, or a share of the provider's total, as 0.5%
    #[arg(long, default_value = "0")]
    tolerance: Tolerance,
    /// A TOML file that names another CSV's columns, and its models
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// How to read 01/11/2026, if the file leaves it open: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// How to read 1,234, if the file leaves it open: point or comma
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    #[command(flatten)]
    output: Output,
}

impl Options {
    pub async fn run(self, ledger: &Ledger) -> anyhow::Result<()> {
        let Self { when: When { month, from, to }, date_order, decimal_mark, tolerance, .. } = self;
        let map = self
            .map
            .map(|path| Map::parse(&read_file(&path)?).map_err(|error| in_file(&path, error)));
        let map = map.transpose()?.unwrap_or_default();
        let reading =
            ReadOptions { map, keys: self.key, projects: self.project, date_order, decimal_mark };
        let mut parts = Vec::new();
        for path in &self.files {
            parts.extend(reading.read(&path.display().to_string(), &read_file(path)?)?);
        }
        let scope = Scope { month, from, to, accounts: self.account, tolerance };
        let found = ledger.reconcile(&parts, &reading, &scope).await?;
        self.output.print(&found)?;
        if self.output.format == Format::Csv {
            found.notes.iter().for_each(|note| eprintln!("{}", printable(note)));
        }
        anyhow::ensure!(found.within_tolerance, Finding("the gaps pass the tolerance"));
        Ok(())
    }
}
