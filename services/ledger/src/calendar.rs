//! Days and months, all in UTC.

use std::str::FromStr;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime, Utc};
use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Error;

/// Four digits, so that days sort as text.
const YEARS: std::ops::RangeInclusive<i32> = 1970..=9998;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[display("{}-{:02}", _0.year(), _0.month())]
#[schemars(with = "String", extend("pattern" = "^[0-9]{4}-(0[1-9]|1[0-2])$"))]
pub struct Month(NaiveDate);

impl Month {
    pub fn of(day: NaiveDate) -> Self {
        Self(day.with_day(1).expect("every month has a first day"))
    }

    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + Months::new(1))
    }

    pub fn days(self) -> Period {
        Period { from: self.0, to: self.next().0.pred_opt().expect("it is after 1970") }
    }
}

impl FromStr for Month {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let first = text.trim().split_once('-').and_then(|(year, month)| {
            NaiveDate::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, 1)
        });
        first.filter(|day| YEARS.contains(&day.year())).map(Self).ok_or("write a month as 2026-11")
    }
}

/// A day as a person gives it.
#[derive(Debug, Clone, Copy, Display, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[schemars(with = "String", extend("format" = "date"))]
pub struct Day(pub NaiveDate);

impl FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let day = text.trim().parse::<NaiveDate>().ok().filter(|day| YEARS.contains(&day.year()));
        day.map(Self).ok_or("write a day that exists, as 2026-11-30")
    }
}

/// Whole days, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[display("{from} to {to}")]
pub struct Period {
    pub from: NaiveDate,
    pub to: NaiveDate,
}

impl Period {
    /// `None` if nothing was asked for. An end that is left out is the beginning, or today.
    pub fn asked(
        month: Option<Month>,
        from: Option<Day>,
        to: Option<Day>,
        today: NaiveDate,
    ) -> Result<Option<Self>, Error> {
        let period = match (month, from, to) {
            (month, None, None) => return Ok(month.map(Month::days)),
            (Some(_), ..) => return Err(Error::refused("month: give it or from and to, not both")),
            (None, from, to) => Self {
                from: from.map_or(DateTime::UNIX_EPOCH.date_naive(), |day| day.0),
                to: to.map_or(today, |day| day.0),
            },
        };
        if period.from > period.to {
            return Err(Error::refused(format!(
                "from: it is after the last day, to, which is {}",
                period.to
            )));
        }
        Ok(Some(period))
    }

    pub fn contains(self, day: NaiveDate) -> bool {
        (self.from..=self.to).contains(&day)
    }

    /// The least period that has both.
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    /// Its first instant, and the first one after it.
    pub fn instants(self) -> [DateTime<Utc>; 2] {
        [self.from, self.to + chrono::Days::new(1)]
            .map(|day| day.and_time(NaiveTime::MIN).and_utc())
    }
}

impl From<NaiveDate> for Period {
    fn from(day: NaiveDate) -> Self {
        Self { from: day, to: day }
    }
}

pub(crate) fn instant(ms: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(ms).unwrap_or_default()
}

/// The day on which to book what happened on `day`: that day, or else the day nearest to today in
/// the first month that is open.
pub(crate) fn booking_day(
    day: NaiveDate,
    closed_through: Option<Month>,
    today: NaiveDate,
) -> NaiveDate {
    let open = closed_through.map(|month| month.next().days()).filter(|open| day < open.from);
    open.map_or(day, |open| today.clamp(open.from, open.to))
}
