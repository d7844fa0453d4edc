//! The entries that a report's figure is the sum of, a page at a time.

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, DedupeKey, Outcome, Page, Sight, Tokens};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Selection;
use crate::{
    Day, Error, Ledger, Month,
    books::{Basis, Cause},
    sql::Sql,
};

const PAGE: usize = 100;

/// In a reversal, the counts and the amounts are negative.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = Sight::may_narrow)]
pub struct BookedEntry {
    pub entry: i64,
    pub day: NaiveDate,
    pub late_for: Option<Month>,
    pub reverses: Option<i64>,
    pub cause: Cause,
    /// Its leg's or, for a credit or a debit, its correction's id.
    pub dedupe_key: DedupeKey,
    pub tenant: Label,
    /// These three are null for a credit or a debit.
    pub principal: Option<Label>,
    pub model: Option<Label>,
    pub outcome: Option<Outcome>,
    pub basis: Basis,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// These two are null where the cost is unknown.
    pub cost: Option<Amount>,
    pub charged: Option<Amount>,
    /// The reason for a credit or a debit.
    pub note: Option<String>,
}

impl Ledger {
    /// An entry and its reversal are left out if both are in the period, since they add up to nothing.
    pub async fn entries(
        &self,
        selection: &Selection,
        cursor: Option<&str>,
    ) -> Result<Page<BookedEntry>, Error> {
        let view = self.view(selection).await?;
        let place = |cursor: &str| {
            let (day, entry) = cursor.split_once('.')?;
            Some((day.parse::<Day>().ok()?.0, entry.parse().ok()?))
        };
        let first = (view.period.from, 0);
        let (day, entry) = cursor
            .map_or(Some(first), place)
            .map(|place| place.max(first))
            .ok_or(Error::refused("cursor: must be the next_cursor of an earlier page"))?;
        let select = Sql::new(
            "SELECT *, provider_cost AS cost, customer_receivable AS charged FROM journal \
             WHERE (day, entry) > ($1, $2) AND day <= $3 \
             AND coalesce((SELECT day FROM journal AS other WHERE other.reverses = journal.entry), \
                 (SELECT day FROM journal AS other WHERE other.entry = journal.reverses), '') \
                 NOT BETWEEN $4 AND $3",
        );
        let select = select.text(day).number(entry).text(view.period.to).text(view.period.from);
        let select =
            view.of_entries(select).then(&format!("ORDER BY day, entry LIMIT {}", PAGE + 1));
        let _turn = self.turns.at_sums().await?;
        let mut data: Vec<BookedEntry> = select.all(&self.pool).await?;
        let has_more = data.len() > PAGE;
        data.truncate(PAGE);
        let last = data.last().filter(|_| has_more);
        Ok(Page { next_cursor: last.map(|last| format!("{}.{}", last.day, last.entry)), data })
    }
}
