//! Recomputes every total from the legs' own records, and checks that the books balance.

use std::collections::{BTreeMap, HashMap, HashSet};

use contracts::{Amount, DedupeKey, Outcome};
use serde::Serialize;
use serde_json::json;
use sqlx::{Any, Transaction};

use crate::{
    Error, Ledger,
    books::{Booking, Changes, Entry, LegRow, LockRow, SELECT_LEGS, Spend, State},
    calendar::Month,
    close::Close,
    prices::PriceVersion,
    sql::{Dialect, Sql},
    table::{Column, Document, Table},
};

const ROWS_AT_ONCE: usize = 1000;
const MAX_FAULTS_SHOWN: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub legs: i64,
    pub entries: i64,
    /// The trial balance, by account. A debit is positive.
    pub accounts: BTreeMap<&'static str, Balance>,
    pub fault_count: usize,
    /// The first of them.
    pub faults: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Balance {
    pub in_journal: Amount,
    pub from_legs: Amount,
}

struct Audit {
    database: Transaction<'static, Any>,
    dialect: Dialect,
    found: Verification,
    reversed: HashSet<i64>,
    ended_legs: i64,
}

impl Ledger {
    /// It reads one snapshot, so the ledger may be at work meanwhile.
    pub async fn verify(&self) -> Result<Verification, Error> {
        let database = self.pool.begin_with(self.dialect.begin_snapshot()).await?;
        let (found, reversed) = Default::default();
        let mut audit = Audit { database, dialect: self.dialect, found, reversed, ended_legs: 0 };
        audit.guards().await?;
        audit.journal().await?;
        audit.legs().await?;
        Ok(audit.conclude())
    }
}

impl Audit {
    fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        self.found.fault_count += usize::from(!holds);
        if !holds && self.found.faults.len() < MAX_FAULTS_SHOWN {
            self.found.faults.push(fault());
        }
    }

    async fn guards(&mut self) -> Result<(), Error> {
        let present =
            Sql::new(self.dialect.triggers()).values::<String>(&mut *self.database).await?;
        let made = self.dialect.guards().split("CREATE TRIGGER ").skip(1);
        for name in made.filter_map(|rest| rest.split(' ').next()) {
            let is_present = present.iter().any(|trigger| trigger == name);
            self.require(is_present, || format!("the trigger {name} is missing or disabled"));
        }
        Ok(())
    }

    async fn journal(&mut self) -> Result<(), Error> {
        let closes = Sql::new("SELECT * FROM closes ORDER BY month");
        let closes = closes.all::<Close>(&mut *self.database).await?;
        let mut last = 0;
        loop {
            let select = Sql::new(format!(
                "SELECT * FROM journal WHERE entry > $1 ORDER BY entry LIMIT {ROWS_AT_ONCE}"
            ));
            let entries = select.number(last).all::<Entry>(&mut *self.database).await?;
            let targets = self.entries(entries.iter().filter_map(|entry| entry.reverses)).await?;
            for entry in &entries {
                let first_missing = last + 1;
                self.require(entry.entry == first_missing, || {
                    format!("entry {first_missing} is missing")
                });
                last = entry.entry;
                self.entry(entry, &targets, &closes);
            }
            if entries.len() < ROWS_AT_ONCE {
                break;
            }
        }
        let head: Option<LockRow> =
            Sql::new("SELECT * FROM books").first(&mut *self.database).await?;
        let head = head.ok_or(sqlx::Error::RowNotFound)?;
        self.require(head.last_entry == last, || {
            format!("the journal ends at {last}, not at {}", head.last_entry)
        });
        let is_agreed = head.closed_through == closes.last().map(|close| close.month);
        self.require(is_agreed, || {
            "the books and their closes disagree on the last closed month".into()
        });
        Ok(())
    }

    fn entry(&mut self, entry: &Entry, targets: &HashMap<i64, Entry>, closes: &[Close]) {
        let (number, booking) = (entry.entry, &entry.booking);
        self.found.entries += 1;
        for (account, amount) in booking.postings() {
            self.found.accounts.entry(account).or_default().in_journal +=
                amount.unwrap_or_default();
        }
        let sum: Amount = booking.postings().into_iter().filter_map(|(_, amount)| amount).sum();
        self.require(sum == Amount::ZERO, || format!("entry {number} is out of balance by {sum}"));
        if let Some(target) = entry.reverses {
            let mirrors = targets
                .get(&target)
                .is_some_and(|target| target.booking.clone().reversed() == *booking);
            self.require(mirrors, || format!("entry {number} does not mirror entry {target}"));
            self.reversed.insert(target);
        }
        let closed =
            closes.iter().rev().find(|close| close.last_entry < number).map(|close| close.month);
        let started = Month::of(booking.started_day);
        let is_in_place = match closed.filter(|closed| started <= *closed) {
            Some(closed) => {
                entry.late_for == Some(started) && Month::of(entry.day) == closed.next()
            }
            None => entry.late_for.is_none() && entry.day == booking.started_day,
        };
        self.require(is_in_place, || format!("entry {number} does not belong on {}", entry.day));
    }

    async fn entries(
        &mut self,
        numbers: impl Iterator<Item = i64>,
    ) -> Result<HashMap<i64, Entry>, Error> {
        let select =
            self.dialect.where_in("SELECT * FROM journal", ("journal", "entry"), numbers)?;
        let entries = select.all::<Entry>(&mut *self.database).await?;
        Ok(entries.into_iter().map(|entry| (entry.entry, entry)).collect())
    }

    async fn legs(&mut self) -> Result<(), Error> {
        let versions =
            Sql::new("SELECT * FROM prices").all::<PriceVersion>(&mut *self.database).await?;
        let prices: HashMap<_, _> =
            versions.into_iter().map(|found| (Some(found.version), found.price)).collect();
        let (mut spend, mut after) = (Changes::default(), Some((i64::MIN, String::new(), 0)));
        while let Some((time, call, seq)) = after {
            let select = Sql::new(format!(
                "{SELECT_LEGS} WHERE (started_at_ms, call_id, attempt_seq) > ($1, $2, $3)
                 ORDER BY started_at_ms, call_id, attempt_seq LIMIT {ROWS_AT_ONCE}"
            ));
            let legs = select
                .number(time)
                .text(call)
                .number(seq)
                .all::<LegRow>(&mut *self.database)
                .await?;
            after = legs.get(ROWS_AT_ONCE - 1).map(|last| last.terms.place());
            let entries = self.entries(legs.iter().filter_map(|leg| leg.state.entry)).await?;
            for leg in legs {
                let (terms, key) = (&leg.terms, leg.terms.dedupe_key);
                let has_its_price = prices.get(&terms.price_version) == Some(&terms.price);
                self.require(has_its_price, || {
                    format!("leg {key} has another price than its version")
                });
                let leg = self.leg(leg, &entries);
                spend.add(leg.terms.spender(), leg.exposure(), 0);
            }
        }
        self.spend(spend).await
    }

    /// Returns the leg as its record makes it.
    fn leg(&mut self, held: LegRow, entries: &HashMap<i64, Entry>) -> LegRow {
        let (key, LegRow { terms, state }) = (held.terms.dedupe_key, held);
        self.found.legs += 1;
        let evidence = state.evidence.clone();
        let is_sound = evidence
            .as_ref()
            .is_none_or(|record| record.check().is_ok() && record.dedupe_key == key);
        let was_overtaken = state.outcome != Some(Outcome::Winner);
        let made = match state.outcome {
            Some(_) => State {
                entry: state.entry,
                period: state.period,
                ..State::ended(evidence, &terms.price, was_overtaken)
            },
            None => State::default(),
        };
        let is_sound = is_sound && key == DedupeKey::of(terms.call_id, terms.attempt_seq);
        self.require(is_sound && made == state, || {
            format!("leg {key} does not follow from its record")
        });
        let leg = LegRow { terms, state: made };
        if let Some(booking) = Booking::of(&leg) {
            self.ended_legs += 1;
            for (account, amount) in booking.postings() {
                self.found.accounts.entry(account).or_default().from_legs +=
                    amount.unwrap_or_default();
            }
            let entry = state
                .entry
                .filter(|entry| !self.reversed.contains(entry))
                .and_then(|entry| entries.get(&entry));
            let is_booked = entry.is_some_and(|entry| {
                entry.booking == booking && state.period == Some(Month::of(entry.day))
            });
            self.require(is_booked, || {
                format!("leg {key} is not in the journal as its record has it")
            });
        }
        leg
    }

    async fn spend(&mut self, mut expected: Changes) -> Result<(), Error> {
        // What is held is taken off, so that every total must come to nothing.
        let take_off = |held: Spend| {
            let total = expected.0.entry((held.tenant, held.principal, held.day)).or_default();
            total.0 = total.0 - held.amount;
            true
        };
        Sql::new("SELECT * FROM spend").each(&mut *self.database, take_off).await?;
        for ((tenant, principal, day), (left, _)) in expected.0 {
            let holder = format!("{tenant} {principal}");
            let fault = || {
                format!("the budget total of {} on {day} is off by {}", holder.trim_end(), -left)
            };
            self.require(left == Amount::ZERO, fault);
        }
        Ok(())
    }

    fn conclude(mut self) -> Verification {
        let (standing, ended) =
            (self.found.entries - 2 * self.reversed.len() as i64, self.ended_legs);
        self.require(standing == ended, || {
            format!("{standing} entries stand for {ended} legs that have ended")
        });
        let accounts = self.found.accounts.iter();
        let off: Vec<_> = accounts
            .map(|(name, balance)| (*name, balance.in_journal - balance.from_legs))
            .collect();
        for (account, off) in off {
            self.require(off == Amount::ZERO, || {
                format!("{account} differs from the legs by {off}")
            });
        }
        self.found
    }
}

impl Verification {
    fn table(&self) -> Table {
        let row = |(account, balance): (_, &Balance)| json!({ "account": account, "in_journal": balance.in_journal, "from_legs": balance.from_legs });
        Table::new(Column::list("account", "in_journal from_legs"), self.accounts.iter().map(row))
    }
}

impl Document for Verification {
    fn csv(&self) -> String {
        self.table().csv()
    }

    fn text(&self) -> String {
        let Self { legs, entries, fault_count, .. } = self;
        let faults: String = self.faults.iter().map(|fault| format!("- {fault}\n")).collect();
        let verdict = match fault_count {
            0 => "The books balance, and every total follows from the legs.\n".into(),
            _ => format!("Faults: {fault_count}\n{faults}"),
        };
        let table =
            if self.accounts.is_empty() { String::new() } else { self.table().text() + "\n" };
        format!("Legs: {legs}. Entries: {entries}.\n\n{table}{verdict}")
    }
}
