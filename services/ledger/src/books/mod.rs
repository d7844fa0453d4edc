//! The books under their one lock. Every change to the ledger loads its calls, decides in memory,
//! and writes legs, entries, totals and reviews in one transaction.
//!
//! One lock numbers the entries without a gap, makes a budget's check and a month's close exact,
//! and cannot deadlock. Settlement pays for it by working in batches.

mod journal;
mod leg;
mod load;
mod spend;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use capsule::Label;
use chrono::{DateTime, Utc};
use contracts::{AttemptSeq, CallId, LegRecord, Outcome};
pub(crate) use journal::{Basis, Booking, Cause, Entry, Waste};
pub(crate) use leg::{LegKey, LegRow, SELECT as SELECT_LEGS, State, Terms};
use serde::Deserialize;
pub(crate) use spend::{Changes, Spend};
use sqlx::{Any, Transaction};

use crate::{
    Error, Ledger,
    calendar::{Month, booking_day},
    prices::PriceVersion,
    review::ReviewChanges,
    sql::{Dialect, Sql},
};

/// The row that is the lock.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) struct LockRow {
    pub last_entry: i64,
    pub closed_through: Option<Month>,
}

pub(crate) struct Books {
    pub database: Transaction<'static, Any>,
    pub dialect: Dialect,
    pub now: DateTime<Utc>,
    pub head: LockRow,
    pub spend: Changes,
    pub reviews: ReviewChanges,
    /// The versions that it has read, by model.
    pub prices: BTreeMap<Label, Vec<PriceVersion>>,
    legs: BTreeMap<LegKey, LegRow>,
    opened: BTreeSet<LegKey>,
    changed: BTreeSet<LegKey>,
    entries: Vec<Entry>,
}

impl Ledger {
    pub(crate) async fn lock(&self) -> Result<Books, Error> {
        let mut database = self.pool.begin().await?;
        // A write locks the row on PostgreSQL, and the file on SQLite.
        let lock = Sql::new("UPDATE books SET last_entry = last_entry RETURNING *");
        let head = lock.first(&mut *database).await?.ok_or(sqlx::Error::RowNotFound)?;
        let now = self.now();
        Ok(Books {
            database,
            dialect: self.dialect,
            now,
            head,
            spend: Changes::default(),
            reviews: ReviewChanges::at(now),
            prices: BTreeMap::new(),
            legs: BTreeMap::new(),
            opened: BTreeSet::new(),
            changed: BTreeSet::new(),
            entries: Vec::new(),
        })
    }

    pub(crate) async fn head(&self) -> Result<LockRow, Error> {
        let head = Sql::new("SELECT * FROM books").first(&self.pool).await?;
        Ok(head.ok_or(sqlx::Error::RowNotFound)?)
    }
}

impl Books {
    pub fn leg(&self, key: LegKey) -> Option<&LegRow> {
        self.legs.get(&key)
    }

    /// The legs of a call that has been loaded, in order.
    pub fn legs_of(&self, call: CallId) -> impl DoubleEndedIterator<Item = &LegRow> + Clone {
        let all = (call, AttemptSeq(NonZeroU32::MIN))..=(call, AttemptSeq(NonZeroU32::MAX));
        self.legs.range(all).map(|(_, leg)| leg)
    }

    /// Its reservation counts against budgets from now on.
    pub fn open(&mut self, terms: Terms) {
        self.spend.add(terms.spender(), terms.reserved, 0);
        self.opened.insert(terms.key());
        self.legs.insert(terms.key(), LegRow { terms, state: State::default() });
    }

    /// The one way for a leg to end, by a record or, with none, by the sweeper. An ending that it
    /// had before is reversed.
    pub fn end(&mut self, key: LegKey, evidence: Option<LegRecord>, review: Option<&str>) {
        let has_won = |leg: &LegRow| leg.state.outcome == Some(Outcome::Winner);
        let another_has_won = self.legs_of(key.0).any(|leg| leg.terms.key() != key && has_won(leg));
        let mut leg = self.legs.remove(&key).expect("only a leg that is loaded ends");
        let cause = match (&evidence, review) {
            (None, _) => Cause::Sweep,
            (_, None) => Cause::Record,
            (_, Some(_)) => Cause::Review,
        };
        if let Some(earlier) = Booking::of(&leg) {
            self.post(earlier.reversed(), leg.state.entry, cause, review);
        }
        let exposure = leg.exposure();
        leg.state = State::ended(evidence, &leg.terms.price, another_has_won);
        self.spend.add(leg.terms.spender(), leg.exposure() - exposure, 0);
        self.book(leg, cause, review);
    }

    /// Brings a leg of the first format into the totals and, if it has ended, into the journal.
    pub fn adopt(&mut self, leg: LegRow) {
        self.spend.add(leg.terms.spender(), leg.exposure(), 0);
        self.book(leg, Cause::Upgrade, None);
    }

    fn book(&mut self, mut leg: LegRow, cause: Cause, review: Option<&str>) {
        if let Some(booking) = Booking::of(&leg) {
            let entry = self.post(booking, None, cause, review);
            (leg.state.entry, leg.state.period) = (Some(entry.entry), Some(Month::of(entry.day)));
        }
        self.reviews.keep_if_unknown(&leg);
        self.changed.insert(leg.terms.key());
        self.legs.insert(leg.terms.key(), leg);
    }

    fn post(
        &mut self,
        booking: Booking,
        reverses: Option<i64>,
        cause: Cause,
        review: Option<&str>,
    ) -> &Entry {
        let started = booking.started_day;
        let day = booking_day(started, self.head.closed_through, self.now.date_naive());
        self.head.last_entry += 1;
        self.entries.push_mut(Entry {
            entry: self.head.last_entry,
            day,
            late_for: (day != started).then(|| Month::of(started)),
            reverses,
            cause,
            review: review.map(str::to_owned),
            booked_at_ms: self.now.timestamp_millis(),
            booking,
        })
    }
}
