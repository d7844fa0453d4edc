//! Puts right what an earlier release booked as unknown: calls that a provider refused, and legs
//! that were under no review.

use contracts::Amount;

use crate::{
    Error, Ledger,
    books::{LegRow, SELECT_LEGS},
    review,
    sql::Sql,
};

const LEGS_AT_ONCE: usize = 500;
const WHY: &str = "the provider refused the call, so it cost nothing";

/// Refused calls that were settled at zero.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Refusals {
    pub legs: usize,
    /// What they had counted for against budgets.
    pub freed: Amount,
}

impl Ledger {
    /// Each gets a reversal and a new entry, as a correction does.
    pub async fn settle_refusals(&self, by: &str) -> Result<Refusals, Error> {
        let mut settled = Refusals::default();
        for some in
            self.uncounted_legs("AND provider_status IS NOT NULL").await?.chunks(LEGS_AT_ONCE)
        {
            let calls: Vec<_> = some.iter().map(|leg| leg.terms.call_id).collect();
            let mut books = self.lock_calls(&calls).await?;
            for key in some.iter().map(|leg| leg.terms.key()) {
                let Some(LegRow { terms, state }) = books.leg(key).cloned() else { continue };
                let Some(record) = state.evidence.and_then(|it| it.as_refusal()) else {
                    continue;
                };
                let id = review::hash(format!("{} was refused", terms.dedupe_key).as_bytes());
                books.correct(&terms, record, (&id, WHY), WHY, by)?;
                settled.legs += 1;
                settled.freed += terms.reserved;
            }
            books.commit().await?;
        }
        Ok(settled)
    }

    pub(crate) async fn review_unknown_legs(&self) -> Result<(), Error> {
        let unreviewed =
            "AND NOT EXISTS (SELECT 1 FROM reviews WHERE reviews.id = legs.dedupe_key)";
        for some in self.uncounted_legs(unreviewed).await?.chunks(LEGS_AT_ONCE) {
            let calls: Vec<_> = some.iter().map(|leg| leg.terms.call_id).collect();
            let mut books = self.lock_calls(&calls).await?;
            let legs: Vec<_> =
                some.iter().filter_map(|leg| books.leg(leg.terms.key())).cloned().collect();
            legs.iter().for_each(|leg| books.reviews.keep_if_unknown(leg));
            books.commit().await?;
        }
        Ok(())
    }

    /// Those that were reported with no counts.
    async fn uncounted_legs(&self, and: &str) -> Result<Vec<LegRow>, Error> {
        let select = Sql::new(SELECT_LEGS).then("WHERE cost IS NULL AND evidence IS NOT NULL");
        select.then(and).all(&self.pool).await
    }
}
