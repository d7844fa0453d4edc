//! `carryover reconcile`.

use std::path::PathBuf;

use capsule::Label;
use ledger::{
    reconcile::{Reconcile, Reconciliation},
    table::{Format, printable},
};

use super::{Client, Locale, Output, When, read_file};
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
    tolerance: String,
    /// A TOML file that names another CSV's columns, and its models
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    #[command(flatten)]
    locale: Locale,
    /// List the lines that match too; CSV and JSON always have them
    #[arg(long)]
    matches: bool,
    #[command(flatten)]
    output: Output,
}

impl Options {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (When { month, from, to }, Locale { date_order, decimal_mark }) =
            (self.when, self.locale);
        let asked = Reconcile {
            map: self.map.as_deref().map(read_file).transpose()?,
            files: self.files.iter().map(|path| read_file(path)).collect::<Result<_, _>>()?,
            month,
            from,
            to,
            keys: self.key,
            projects: self.project,
            accounts: self.account,
            tolerance: Some(self.tolerance),
            date_order,
            decimal_mark,
        };
        client.check_size(&asked.files)?;
        let mut found: Reconciliation = client.post("/v1/reconciliations", asked).await?;
        found.shows_matches = self.matches;
        self.output.print(&found)?;
        if self.output.format == Format::Csv {
            found.notes.iter().for_each(|note| eprintln!("{}", printable(note)));
        }
        anyhow::ensure!(found.within_tolerance, Finding("the gaps pass the tolerance"));
        Ok(())
    }
}
