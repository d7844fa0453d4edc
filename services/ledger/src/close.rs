//! Closing a month, after which nothing is booked in it.

use chrono::{DateTime, NaiveDate, Utc, serde::ts_milliseconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Ledger, calendar::Month, sql::Sql};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Close {
    pub month: Month,
    /// No entry after this one is booked in the month.
    pub last_entry: i64,
    pub closed_by: String,
    #[serde(alias = "closed_at_ms", deserialize_with = "ts_milliseconds::deserialize")]
    pub closed_at: DateTime<Utc>,
}

impl Ledger {
    /// Closes `month`, and the empty months before it. For a month that is closed, nothing changes,
    /// and the close that covers it is returned.
    pub async fn close(&self, month: Month, by: &str) -> Result<Close, Error> {
        if month >= Month::of(self.now().date_naive()) {
            return Err(Error::refused(format!("month: {month} has not ended yet, in UTC")));
        }
        self.sweep().await?;
        let mut books = self.lock().await?;
        let head = books.head;
        if head.closed_through < Some(month) {
            let first = Sql::new("SELECT min(day) FROM journal WHERE true")
                .and("day >", head.closed_through.map(|closed| closed.days().to));
            let first = first.value::<NaiveDate>(&mut *books.database).await?.map(Month::of);
            if let Some(earlier) = first.filter(|first| *first < month) {
                return Err(Error::Conflict(format!(
                    "month: {earlier} has entries, so close it first"
                )));
            }
            let insert = Sql::new("INSERT INTO closes VALUES ($1, $2, $3, $4)").text(month);
            let insert =
                insert.number(head.last_entry).text(by).number(books.now.timestamp_millis());
            insert.run(&mut *books.database).await?;
            Sql::new("UPDATE books SET closed_through = $1")
                .text(month)
                .run(&mut *books.database)
                .await?;
        }
        books.commit().await?;
        let covering = self.closes().await?.into_iter().find(|close| close.month >= month);
        Ok(covering.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Oldest first.
    pub async fn closes(&self) -> Result<Vec<Close>, Error> {
        Sql::new("SELECT * FROM closes ORDER BY month").all(&self.pool).await
    }
}
