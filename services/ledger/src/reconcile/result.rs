//! What a reconciliation found, and how it is shown.

use std::collections::BTreeSet;

use capsule::Label;
use contracts::Amount;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ComparedLine, Measure, Status, Tolerance, bill::Bill, ours::UnknownLeg};
use crate::{
    Period,
    table::{Column, Document, Table, printable},
};

const FIGURES: &str = "in_ledger at_provider difference";

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Reconciliation {
    pub within_tolerance: bool,
    pub summaries: Vec<Summary>,
    /// The gaps come first.
    pub data: Vec<ComparedLine>,
    /// Those that a line names.
    pub unknown_legs: Vec<UnknownLeg>,
    pub notes: Vec<String>,
    /// Whether its table lists the lines that match too.
    #[serde(skip)]
    pub shows_matches: bool,
}

/// The totals of one provider and measure.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReconciledTotals")]
pub struct Summary {
    pub provider: String,
    pub measure: Measure,
    pub accounts: BTreeSet<Label>,
    #[serde(flatten)]
    pub period: Period,
    pub in_ledger: Amount,
    pub at_provider: Amount,
    pub matches: usize,
    pub gaps: usize,
    /// With no gap offsetting another. It is null if some tokens have no price in the ledger.
    pub gaps_usd: Option<Amount>,
    pub within_tolerance: bool,
    /// The report, in words.
    pub name: String,
}

impl Summary {
    pub(super) fn of(
        bill: &Bill<'_>,
        accounts: BTreeSet<Label>,
        period: Period,
        lines: &[ComparedLine],
        tolerance: Tolerance,
    ) -> Self {
        let gaps: Vec<_> = lines.iter().filter(|line| line.status != Status::Match).collect();
        let gaps_usd: Option<Amount> = gaps.iter().map(|line| line.worth).sum();
        let at_provider: Amount = lines.iter().map(|line| line.at_provider).sum();
        let is_tolerated = match tolerance {
            Tolerance::Usd(most) => {
                most > Amount::ZERO && gaps_usd.is_some_and(|worth| worth <= most)
            }
            Tolerance::Millionths(share) => {
                gaps.iter().map(|line| line.difference.abs()).sum::<Amount>()
                    <= at_provider.times_millionths(share)
            }
        };
        Self {
            provider: bill.provider.into(),
            measure: bill.measure,
            accounts,
            period,
            in_ledger: lines.iter().map(|line| line.in_ledger).sum(),
            at_provider,
            matches: lines.len() - gaps.len(),
            gaps: gaps.len(),
            gaps_usd,
            within_tolerance: gaps.is_empty() || is_tolerated,
            name: bill.name(),
        }
    }

    fn text(&self) -> String {
        let Self { name, period, in_ledger, at_provider, matches, gaps, .. } = self;
        let accounts: Vec<_> = self.accounts.iter().map(Label::as_str).collect();
        let accounts = if accounts.is_empty() { "no legs".into() } else { accounts.join(", ") };
        let unit = if self.measure == Measure::Cost { "USD" } else { "tokens" };
        let worth = self.gaps_usd.map_or_else(
            || ", some of a model that the ledger has no price for".into(),
            |worth| format!(", worth {worth} USD"),
        );
        let verdict = match (gaps, self.within_tolerance) {
            (0, _) => String::new(),
            (_, true) => format!("{worth}, within the tolerance"),
            (_, false) => format!("{worth}, past the tolerance"),
        };
        format!(
            "{name} against {accounts}, {period}\n  The ledger has {in_ledger} {unit}, and the provider {at_provider}.\n  \
             Lines that match: {matches}. Gaps: {gaps}{verdict}.\n"
        )
    }
}

impl Reconciliation {
    pub(super) fn add(&mut self, summary: Summary, lines: Vec<ComparedLine>) {
        self.summaries.push(summary);
        self.data.extend(lines);
        self.within_tolerance = self.summaries.iter().all(|summary| summary.within_tolerance);
    }
}

impl Document for Reconciliation {
    fn csv(&self) -> String {
        let mut columns = Column::list("provider measure day model token_type status", FIGURES);
        columns.extend(Column::list("explanation unknown_legs", ""));
        Table::new(columns, &self.data).csv()
    }

    /// The verdict comes last, where a terminal leaves it in view.
    fn text(&self) -> String {
        let (matches, gaps): (Vec<_>, Vec<_>) =
            self.data.iter().partition(|line| line.status == Status::Match);
        let mut parts = Vec::new();
        if !gaps.is_empty() {
            let mut columns = Column::list("day model token_type measure status", FIGURES);
            columns.push(Column::Text("explanation"));
            let table =
                Table::new(columns, gaps).without_zeros(&["model", "in_ledger", "at_provider"]);
            parts.push(format!("Gaps\n{}", table.text()));
        }
        if !self.unknown_legs.is_empty() {
            let columns =
                Column::list("started_at model dedupe_key provider_request_id", "reserved");
            let table = Table::new(columns, &self.unknown_legs).without_zeros(&[]);
            parts.push(format!("Unknown legs that could explain a gap\n{}", table.text()));
        }
        if self.shows_matches && !matches.is_empty() {
            let columns = Column::list("day model token_type measure", "in_ledger at_provider");
            parts.push(format!("Matches\n{}", Table::new(columns, matches).text()));
        }
        parts.extend(self.summaries.iter().map(Summary::text));
        parts.extend(self.notes.iter().map(|note| printable(note) + "\n"));
        parts.join("\n")
    }
}
