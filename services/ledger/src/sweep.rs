//! The sweeper: a leg that nobody reports is closed as unknown, which is not zero.

use contracts::CallId;

use crate::{
    Error, Ledger, Reason,
    books::{Books, Terms},
    sql::Sql,
};

const CALLS_AT_ONCE: i64 = 500;
const UNREPORTED: &str = "no record came in time, so the leg's cost is unknown";

impl Ledger {
    pub async fn sweep(&self) -> Result<(), Error> {
        loop {
            let due = Sql::new(
                "SELECT call_id FROM legs WHERE outcome IS NULL AND due_at_ms <= $1 LIMIT $2",
            );
            let due = due.number(self.now().timestamp_millis()).number(CALLS_AT_ONCE);
            let due = due.values(&self.pool).await?;
            if due.is_empty() {
                return Ok(());
            }
            self.sweep_calls(&due).await?;
        }
    }

    pub(crate) async fn sweep_calls(&self, calls: &[CallId]) -> Result<(), Error> {
        let mut books = self.lock_calls(calls).await?;
        calls.iter().for_each(|call| books.sweep(*call));
        books.commit().await
    }
}

impl Books {
    /// The open legs of a call that has been loaded, whose time is up.
    pub(crate) fn overdue(&self, call: CallId) -> impl Iterator<Item = &Terms> {
        let open = self.legs_of(call).filter(|leg| leg.state.outcome.is_none());
        open.map(|leg| &leg.terms).filter(|terms| terms.due_at_ms <= self.now.timestamp_millis())
    }

    fn sweep(&mut self, call: CallId) {
        for terms in self.overdue(call).cloned().collect::<Vec<_>>() {
            self.end(terms.key(), None, None);
            let key = terms.dedupe_key.to_string();
            self.reviews.keep(Reason::Unreported, UNREPORTED, key.as_bytes(), Some(&terms));
        }
    }
}
