//! What is read from the journal. It is append-only, so a reader that stops at one entry's number
//! sees one state of the books without holding a transaction, or SQLite's one connection.

mod export;
mod focus;
mod report;
mod statement;
mod sums;

pub use export::Export;
pub use report::{Dimension, Grouping, Report};
pub use statement::Statements;
pub(crate) use sums::{MAX_LINES, Summed, Within};

use capsule::Label;
use chrono::NaiveDate;
use contracts::Sight;
use schemars::JsonSchema;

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
    #[schemars(skip)]
    pub sight: Sight,
}

/// A selection at one state of the books.
#[derive(Debug, Clone)]
pub(crate) struct View {
    pub period: Period,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub last_entry: i64,
    pub closed_through: Option<Month>,
    pub today: NaiveDate,
}

impl Ledger {
    pub(crate) async fn view(&self, selection: &Selection) -> Result<View, Error> {
        let Selection { month, from, to, tenant, principal, .. } = selection.clone();
        let today = self.now().date_naive();
        let period = Period::asked(month, from, to, today)?.unwrap_or(Month::of(today).days());
        if let Some(tenant) = &tenant {
            self.check_exists(tenant).await?;
        }
        let head = self.head().await?;
        let (last_entry, closed_through) = (head.last_entry, head.closed_through);
        Ok(View { period, tenant, principal, last_entry, closed_through, today })
    }
}

impl View {
    /// Narrows a statement that ends in a condition to the view's owners.
    pub fn of_owners(&self, select: Sql) -> Sql {
        select.and("tenant =", self.tenant.as_ref()).and("principal =", self.principal.as_ref())
    }

    pub fn is_closed(&self) -> bool {
        self.closed_through >= Some(Month::of(self.period.to))
    }
}
