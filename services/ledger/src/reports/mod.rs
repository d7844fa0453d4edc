//! What is read from the journal. It is append-only, so a reader that stops at one entry's number
//! sees one state of the books without holding a transaction, or SQLite's one connection.

mod entries;
mod export;
mod focus;
mod report;
mod statement;
mod sums;

pub use entries::BookedEntry;
pub use export::Export;
pub use report::{Dimension, Grouping, Report};
pub(crate) use statement::CENTS;
pub use statement::Statements;
pub(crate) use sums::{MAX_LINES, Summed, Within};

use capsule::Label;
use chrono::NaiveDate;
use contracts::Sight;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Error, Ledger,
    calendar::{Day, Month, Period},
    sql::Sql,
};

/// Which entries to read, as a person asks for them. The default is this month, for everyone.
#[derive(Debug, Clone, Default, JsonSchema)]
pub struct Selection {
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub model: Option<Label>,
    pub only: Option<Part>,
    #[schemars(skip)]
    pub sight: Sight,
}

/// The entries behind one figure of a report.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "EntryKind")]
pub enum Part {
    Unknown,
    Estimated,
    /// Failed, invalid or stale.
    Wasted,
    Late,
    /// Credits and debits.
    Adjustments,
}

/// A selection at one state of the books.
#[derive(Debug, Clone)]
pub(crate) struct View {
    pub period: Period,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub model: Option<Label>,
    pub only: Option<Part>,
    pub last_entry: i64,
    pub closed_through: Option<Month>,
    pub today: NaiveDate,
}

impl Ledger {
    pub(crate) async fn view(&self, selection: &Selection) -> Result<View, Error> {
        let Selection { month, from, to, tenant, principal, model, only, .. } = selection.clone();
        let today = self.now().date_naive();
        let period = Period::asked(month, from, to, today)?.unwrap_or(Month::of(today).days());
        if let Some(tenant) = &tenant {
            self.check_exists(tenant).await?;
        }
        let head = self.head().await?;
        let (last_entry, closed_through) = (head.last_entry, head.closed_through);
        Ok(View { period, tenant, principal, model, only, last_entry, closed_through, today })
    }
}

impl View {
    /// Narrows a statement on legs or entries, which ends in a condition, to the view's names.
    pub fn of_names(&self, select: Sql) -> Sql {
        let select = select.and("tenant =", self.tenant.as_ref());
        select.and("principal =", self.principal.as_ref()).and("model =", self.model.as_ref())
    }

    /// Narrows a statement on the journal to all that the view asks but its period.
    pub fn of_entries(&self, select: Sql) -> Sql {
        let unknown = format!("AND basis = 'unknown' AND NOT ({})", self.lifts_earlier_doubt());
        self.of_names(select).then(match self.only {
            None => "",
            Some(Part::Unknown) => &unknown,
            Some(Part::Estimated) => "AND basis = 'estimated'",
            Some(Part::Wasted) => "AND waste IS NOT NULL",
            Some(Part::Late) => "AND late_for IS NOT NULL",
            Some(Part::Adjustments) => "AND basis = 'adjustment'",
        })
    }

    /// A condition for the reversal of a leg that was booked as unknown before the period. It says
    /// nothing of how many of the period's own legs are unknown, so it must not be set against them.
    pub fn lifts_earlier_doubt(&self) -> String {
        format!(
            "late_for IS NOT NULL AND basis = 'unknown' AND reverses IS NOT NULL \
             AND (SELECT day FROM journal AS earlier WHERE earlier.entry = journal.reverses) < '{}'",
            self.period.from
        )
    }

    pub fn is_closed(&self) -> bool {
        self.closed_through >= Some(Month::of(self.period.to))
    }
}
