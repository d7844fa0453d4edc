//! Recomputes every total from the legs' own records, and checks that the books balance. It does no I/O.

use std::hash::BuildHasher;

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, DedupeKey, Outcome, Price};
use foldhash::{HashMap, HashSet, quality::RandomState};

use super::{Verification, result::Balance};
use crate::{
    Change, Correction, Review,
    books::{Basis, Booking, Changes, Entry, Head, LegRow, Spend, State},
    calendar::Month,
    close::CloseRow,
    prices::PriceVersion,
};

/// It is given the entries in order, and then the legs.
pub(super) struct Audit {
    closes: Vec<CloseRow>,
    prices: HashMap<i64, Price>,
    found: Verification,
    /// In the order of [`Booking::ACCOUNTS`].
    accounts: [Balance; 4],
    /// Every entry in order, in eight bytes. With these, no entry is read twice.
    seen: Vec<Seen>,
    /// Where the numbering starts, and where it starts again after a gap: a number, and its place in `seen`.
    runs: Vec<(i64, usize)>,
    /// Keyed afresh for each audit, so no entry can be made to pass for another.
    hasher: RandomState,
    reversed: HashSet<i64>,
    adjustments: Vec<Booking>,
    ended_legs: i64,
    /// What the legs count for, by tenant, principal and day.
    exposure: HashMap<(Label, Label, NaiveDate), Amount>,
}

struct Seen {
    digest: u32,
    day: NaiveDate,
}

impl Audit {
    pub fn new(closes: Vec<CloseRow>, prices: Vec<PriceVersion>) -> Self {
        let prices = prices.into_iter().map(|found| (found.version, found.price)).collect();
        let (found, accounts, seen, runs, hasher, reversed, adjustments, ended_legs, exposure) =
            Default::default();
        Self {
            closes,
            prices,
            found,
            accounts,
            seen,
            runs,
            hasher,
            reversed,
            adjustments,
            ended_legs,
            exposure,
        }
    }

    /// `script` makes the triggers that must be `present`.
    pub fn guards(&mut self, script: &str, present: &[String]) {
        for name in
            script.split("CREATE TRIGGER ").skip(1).filter_map(|rest| rest.split(' ').next())
        {
            let is_present = present.iter().any(|trigger| trigger == name);
            self.found.require(is_present, || format!("the trigger {name} is missing or disabled"));
        }
    }

    fn last_entry(&self) -> i64 {
        self.runs.last().map_or(0, |(first, at)| first + (self.seen.len() - at) as i64 - 1)
    }

    /// The day of the entry with this number, if it holds exactly this booking.
    fn day_of(&self, entry: i64, booking: &Booking) -> Option<NaiveDate> {
        let run = self.runs.partition_point(|(first, _)| *first <= entry).checked_sub(1)?;
        let ((first, at), next) = (self.runs[run], self.runs.get(run + 1));
        let run = &self.seen[at..next.map_or(self.seen.len(), |(_, at)| *at)];
        let seen = run.get(usize::try_from(entry - first).ok()?)?;
        (seen.digest == self.hasher.hash_one(booking) as u32).then_some(seen.day)
    }

    pub fn entry(&mut self, entry: Entry) {
        let (number, booking, next) = (entry.entry, &entry.booking, self.last_entry() + 1);
        self.found.entries += 1;
        self.found.require(number == next, || format!("entry {next} is missing"));
        for (balance, amount) in self.accounts.iter_mut().zip(booking.postings()) {
            balance.in_journal += amount.unwrap_or_default();
        }
        let sum: Amount = booking.postings().into_iter().flatten().sum();
        self.found
            .require(sum == Amount::ZERO, || format!("entry {number} is out of balance by {sum}"));
        if let Some(target) = entry.reverses {
            let mirrors = self.day_of(target, &booking.clone().reversed()).is_some();
            self.found
                .require(mirrors, || format!("entry {number} does not mirror entry {target}"));
            self.reversed.insert(target);
        }
        let closed = self.closes.iter().rev().find(|close| close.last_entry < number);
        let started = Month::of(booking.started_day);
        let is_in_place = match closed.map(|close| close.month).filter(|closed| started <= *closed)
        {
            Some(closed) => {
                entry.late_for == Some(started) && Month::of(entry.day) == closed.next()
            }
            None => entry.late_for.is_none() && entry.day == booking.started_day,
        };
        self.found
            .require(is_in_place, || format!("entry {number} does not belong on {}", entry.day));
        if number != next || self.runs.is_empty() {
            self.runs.push((number, self.seen.len()));
        }
        self.seen.push(Seen { digest: self.hasher.hash_one(booking) as u32, day: entry.day });
        if booking.basis == Basis::Adjustment {
            self.adjustments.push(entry.booking);
        }
    }

    pub fn head(&mut self, head: Head) {
        let last = self.last_entry();
        self.found.require(head.last_entry == last, || {
            format!("the journal ends at {last}, not at {}", head.last_entry)
        });
        let is_agreed = head.closed_through == self.closes.last().map(|close| close.month);
        self.found.require(is_agreed, || {
            "the books and their closes disagree on the last closed month".into()
        });
    }

    pub fn leg(&mut self, LegRow { terms, state }: LegRow) {
        let key = terms.dedupe_key;
        self.found.legs += 1;
        let price = terms.price_version.and_then(|version| self.prices.get(&version));
        self.found.require(price == Some(&terms.price), || {
            format!("leg {key} has another price than its version")
        });
        let is_sound = match &state.evidence {
            Some(record) => {
                let names = (record.call_id, record.attempt_seq, record.dedupe_key);
                record.check().is_ok() && names == (terms.call_id, terms.attempt_seq, key)
            }
            None => key == DedupeKey::of(terms.call_id, terms.attempt_seq),
        };
        let was_overtaken = state.outcome != Some(Outcome::Winner);
        let made = match state.outcome {
            Some(_) => State {
                entry: state.entry,
                period: state.period,
                ..State::ended(state.evidence.clone(), &terms.price, was_overtaken)
            },
            None => State::default(),
        };
        self.found.require(is_sound && made == state, || {
            format!("leg {key} does not follow from its record")
        });
        let leg = LegRow { terms, state: made };
        let (tenant, principal, day) = leg.terms.spender();
        *self.exposure.entry((tenant.clone(), principal.clone(), day)).or_default() +=
            leg.exposure();
        let Some(booking) = Booking::of(&leg) else { return };
        self.ended_legs += 1;
        self.expect(&booking);
        let entry = state.entry.filter(|entry| !self.reversed.contains(entry));
        let day = entry.and_then(|entry| self.day_of(entry, &booking));
        self.found.require(day.is_some() && day.map(Month::of) == state.period, || {
            format!("leg {key} is not in the journal as its record has it")
        });
    }

    fn expect(&mut self, booking: &Booking) {
        for (balance, amount) in self.accounts.iter_mut().zip(booking.postings()) {
            balance.from_legs += amount.unwrap_or_default();
        }
    }

    /// The ids of the corrections that credits and debits name.
    pub fn adjustments(&self) -> Vec<DedupeKey> {
        self.adjustments.iter().map(|booking| booking.dedupe_key).collect()
    }

    /// Each credit and debit must be what its correction asked for, once.
    pub fn requests(&mut self, reviews: Vec<Review>) {
        let mut requests: HashMap<_, _> =
            reviews.into_iter().map(|it| (it.id, it.record)).collect();
        for booking in self.adjustments.clone() {
            let (id, day) = (booking.dedupe_key, booking.started_day);
            let request = requests.remove(&id.to_string());
            let request = request.and_then(|json| serde_json::from_str::<Correction>(&json).ok());
            let asked = match request.map(|request| request.change) {
                Some(Change::Credit(it)) => {
                    Some(Booking::adjustment(id, it.tenant, day, -it.amount))
                }
                Some(Change::Debit(it)) => Some(Booking::adjustment(id, it.tenant, day, it.amount)),
                _ => None,
            };
            asked.iter().for_each(|asked| self.expect(asked));
            self.found.require(asked == Some(booking), || {
                format!("the credit or debit {id} is not in the journal as it was asked for")
            });
        }
    }

    /// `held` are the totals that budgets are checked against.
    pub fn conclude(self, held: Vec<Spend>) -> Verification {
        let (mut found, mut spend) = (self.found, Changes::default());
        for ((tenant, principal, day), amount) in self.exposure {
            spend.add((&tenant, &principal, day), amount);
        }
        // What is held is taken off, so that every total must come to nothing.
        for Spend { tenant, principal, day, total } in held {
            spend.0.entry(((tenant, principal), day)).or_default().amount += -total.amount;
        }
        for (((tenant, principal), day), left) in spend.0 {
            found.require(left.amount == Amount::ZERO, || {
                let principal = principal.map(|name| format!(" {name}")).unwrap_or_default();
                format!(
                    "the budget total of {tenant}{principal} on {day} is off by {}",
                    -left.amount
                )
            });
        }
        let others = 2 * self.reversed.len() + self.adjustments.len();
        let (standing, ended) = (found.entries - others as i64, self.ended_legs);
        found.require(standing == ended, || {
            format!("{standing} entries stand for {ended} legs that have ended")
        });
        let is_used = found.entries + ended > 0;
        for (account, balance) in
            Booking::ACCOUNTS.into_iter().zip(self.accounts).filter(|_| is_used)
        {
            let off = balance.in_journal - balance.from_legs;
            found.require(off == Amount::ZERO, || {
                format!("{account} differs from the legs by {off}")
            });
            found.accounts.insert(account.into(), balance);
        }
        found
    }
}
