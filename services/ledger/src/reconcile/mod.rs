//! Reconciliation: the providers' reports against the ledger. It stores nothing, so it can be run
//! on the same files any number of times.

mod bill;
mod compare;
mod models;
mod ours;
mod paging;
mod read;
mod result;

use std::{collections::BTreeSet, str::FromStr};

use capsule::Label;
pub use compare::{ComparedLine, Status};
use contracts::Amount;
pub use read::Measure;
pub use result::{Reconciliation, Summary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    compare::Comparison,
    ours::Ours,
    read::{Map, Part, ReadOptions},
};
use crate::{DateOrder, Day, DecimalMark, Error, Ledger, Month, Period, Upload, long_work};

/// What to compare. With no period, it is the days that the files cover.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reconcile {
    /// The providers' usage or cost reports, as JSON or CSV.
    pub files: Vec<Upload>,
    /// TOML that names another CSV's columns, and its models.
    pub map: Option<Upload>,
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    /// Only the rows of these API keys and projects, by id or name.
    pub keys: Vec<String>,
    pub projects: Vec<String>,
    /// The `provider_account` of the legs that the files are about.
    pub accounts: Vec<Label>,
    /// USD, as "0.05", or a share of the provider's total, as "0.5%". The default is 0.
    pub tolerance: Option<String>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

impl Reconcile {
    fn read(&mut self) -> Result<(ReadOptions, Vec<Part>), Error> {
        let map =
            self.map.as_ref().map(|file| Map::parse(&file.text).map_err(|why| file.fault(why)));
        let reading = ReadOptions {
            map: map.transpose()?.unwrap_or_default(),
            keys: self.keys.clone(),
            projects: self.projects.clone(),
            date_order: self.date_order,
            decimal_mark: self.decimal_mark,
        };
        let parts = reading.read(&std::mem::take(&mut self.files))?;
        Ok((reading, parts))
    }
}

/// How much the gaps of one provider and measure may come to, with no gap offsetting another.
#[derive(Debug, Clone, Copy)]
enum Tolerance {
    Usd(Amount),
    /// Of the provider's total.
    Millionths(i64),
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            text.trim().parse::<Amount>().ok().filter(|number| *number >= Amount::ZERO)
        };
        let read = match text.trim().strip_suffix('%') {
            Some(percent) => number(percent)
                .and_then(|percent| percent.whole(4))
                .filter(|share| *share <= 1_000_000)
                .map(Self::Millionths),
            None => number(text.trim().trim_start_matches('$')).map(Self::Usd),
        };
        read.ok_or("write USD, as 0.05, or a share of the provider's total, as 0.5%")
    }
}

impl Ledger {
    pub async fn reconcile(&self, mut scope: Reconcile) -> Result<Reconciliation, Error> {
        let tolerance = scope.tolerance.as_deref().unwrap_or("0").parse::<Tolerance>();
        let tolerance = tolerance.map_err(|why| Error::refused(format!("tolerance: {why}")))?;
        let read = long_work::run(|| scope.read())?;
        let ((reading, parts), scope) = (&read, &scope);
        let asked = Period::asked(scope.month, scope.from, scope.to, self.now().date_naive())?;
        let bills = bill::join(parts, reading, asked)?;
        let is_alone = bills.iter().all(|bill| bill.provider == bills[0].provider);
        let mut found = Reconciliation::default();
        let mut named = BTreeSet::new();
        for bill in &bills {
            let period = period(scope, asked, bill)?;
            let ours =
                self.ours(Month::of(period.from).days().with(Month::of(period.to).days())).await?;
            let accounts = ours.accounts(bill.provider, &scope.accounts, is_alone)?;
            let lines = Comparison::new(bill, reading, &ours, &accounts, period).lines();
            found.notes.extend(left_out(bill, &ours, &accounts, (scope, period)));
            if let Some(days) = bill.days.filter(|days| bill.is_paged && days.from > period.from) {
                let (name, from) = (bill.name(), days.from);
                found.notes.push(format!("{name} begins on {from}. Is its first page missing?"));
            }
            if bill.days.is_none() {
                found.notes.push(format!("{} has a header and no row.", bill.name()));
            }
            let takes_all = reading.keys.is_empty() && reading.projects.is_empty();
            if takes_all && lines.iter().any(ComparedLine::is_unbilled) {
                found.notes.extend(bill.mixed_owners());
            }
            let explaining: BTreeSet<_> =
                lines.iter().flat_map(|line| &line.unknown_legs).collect();
            let legs = ours.unknown.iter().filter(|leg| explaining.contains(&leg.dedupe_key));
            found.unknown_legs.extend(legs.filter(|leg| named.insert(leg.dedupe_key)).cloned());
            found.add(Summary::of(bill, accounts, period, &lines, tolerance), lines);
        }
        found.notes.extend(parts.iter().filter_map(|part| part.caution.clone()));
        found.data.sort_by_key(|line| line.status == Status::Match);
        Ok(found)
    }
}

/// An end that was not asked for is the bill's own.
fn period(
    scope: &Reconcile,
    asked: Option<Period>,
    bill: &bill::Bill<'_>,
) -> Result<Period, Error> {
    let (name, days) = (bill.name(), bill.days);
    let own = days.map(|days| Period {
        from: scope.from.map_or(days.from, |day| day.0),
        to: scope.to.map_or(days.to, |day| day.0),
    });
    let period = own.filter(|_| scope.month.is_none()).or(asked);
    let period =
        period.ok_or_else(|| Error::refused(format!("month: give it, since {name} has no row")))?;
    match days.filter(|days| period.from > days.to || period.to < days.from) {
        Some(days) => Err(Error::refused(format!(
            "month: {name} is for {days}, which is outside what was asked"
        ))),
        None => Ok(period),
    }
}

/// What the ledger has beyond an end of the period that the user did not choose.
fn left_out(
    bill: &bill::Bill<'_>,
    ours: &Ours,
    accounts: &BTreeSet<Label>,
    (scope, period): (&Reconcile, Period),
) -> Option<String> {
    let is_left_out =
        |day| day < period.from && scope.from.is_none() || day > period.to && scope.to.is_none();
    let outside = ours
        .spent
        .iter()
        .filter(|spent| accounts.contains(&spent.account) && is_left_out(spent.day));
    let cost: Amount = outside.map(|spent| spent.cost).sum();
    (cost != Amount::ZERO).then(|| {
        format!(
            "{} covers {period}. The ledger has {cost} USD on other days of that month; --month compares those too.",
            bill.name()
        )
    })
}
