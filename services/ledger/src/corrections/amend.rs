//! Changes the terms of many legs, some at a time. A reprice and a move say which legs, and how.

use capsule::Label;
use itertools::Itertools;

use super::making::{CALLS_AT_ONCE, Making};
use crate::{
    Error,
    books::{Books, LegRow, SELECT_LEGS, Terms},
    calendar::{Day, Month, Period},
    long_work, review,
    sql::Sql,
};

/// Whether `found` passes a filter that may be absent.
pub(super) fn is<T: PartialEq>(wanted: &Option<T>, found: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == found)
}

/// As ", tenant acme", for each that is given.
pub(super) fn named<const N: usize>(parts: [(&str, &Option<Label>); N]) -> String {
    parts.iter().filter_map(|(what, name)| Some(format!(", {what} {}", name.as_ref()?))).collect()
}

impl Making<'_> {
    pub fn period(
        &self,
        month: Option<Month>,
        from: Option<Day>,
        to: Option<Day>,
    ) -> Result<Period, Error> {
        let period = Period::asked(month, from, to, self.ledger.now().date_naive())?;
        period.ok_or(Error::refused("month: give it, or the first day as from"))
    }

    /// Gives `amend` each leg of `period` that has `changed` terms, with the correction's id. Returns
    /// how many legs `narrow` selected.
    pub async fn amend_all(
        &mut self,
        period: Period,
        narrow: impl Fn(Sql) -> Sql,
        changed: impl Fn(&Terms) -> Option<Terms>,
        mut amend: impl FnMut(&mut Books, &Terms, Terms, &str),
    ) -> Result<usize, Error> {
        let (head, now) = (self.ledger.head().await?, self.ledger.now());
        let id = format!("{} after entry {} at {now}", self.tally.summary, head.last_entry);
        let id = review::hash(id.as_bytes());
        let [start, end] = period.instants().map(|at| at.timestamp_millis());
        let (mut after, mut seen) = (Some((start, String::new(), 0)), 0);
        while let Some((time, call, seq)) = after {
            let select = Sql::new(SELECT_LEGS).then(
                "WHERE (started_at_ms, call_id, attempt_seq) > ($1, $2, $3) AND started_at_ms < $4",
            );
            let select = narrow(select.number(time).text(call).number(seq).number(end)).then(
                &format!("ORDER BY started_at_ms, call_id, attempt_seq LIMIT {CALLS_AT_ONCE}"),
            );
            let page = select.all::<LegRow>(&self.ledger.pool).await?;
            after = page.get(CALLS_AT_ONCE - 1).map(|last| last.terms.place());
            seen += page.len();
            let wrong = page.iter().filter(|leg| changed(&leg.terms).is_some());
            let keys = wrong.map(|leg| leg.terms.key()).collect_vec();
            if keys.is_empty() {
                continue;
            }
            let mut books = self.open(&keys.iter().map(|key| key.0).collect_vec()).await?;
            // Another correction may have come first, so each is judged again under the lock.
            long_work::for_rows(keys.len(), || {
                for key in keys {
                    let Some(old) = books.leg(key).map(|leg| leg.terms.clone()) else { continue };
                    changed(&old).into_iter().for_each(|new| amend(&mut books, &old, new, &id));
                }
            });
            if books.changed_legs() > 0 {
                self.record(&mut books, &id);
            }
            self.book(books).await?;
        }
        self.finish().await.map(|()| seen)
    }
}
