//! Dates as providers write them and as spreadsheets rewrite them. One with no offset is in UTC.

use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const UNREADABLE: &str = "is not a date; write it as 2026-11-30";
const AMBIGUOUS: &str = "could be day first or month first; say which with --date-order dmy or mdy";
const ROUNDED: &str = "was rounded by a spreadsheet; use the file as the provider gave it";

/// A year of two digits comes first, because `%Y` would read it as one in antiquity.
const CLEAR: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%y",
    "%d.%m.%Y",
    "%d-%B-%y",
    "%d-%B-%Y",
    "%d %B %y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DateOrder {
    #[serde(rename = "dmy")]
    DayFirst,
    #[serde(rename = "mdy")]
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &text.to_lowercase()[..] {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err("write dmy or mdy"),
        }
    }
}

/// The order of the first cell that can be read in only one.
pub(crate) fn order<'a>(mut cells: impl Iterator<Item = &'a str>) -> Option<DateOrder> {
    cells.find_map(|cell| match (by(&DAY_FIRST, cell), by(&MONTH_FIRST, cell)) {
        (Some(_), None) => Some(DateOrder::DayFirst),
        (None, Some(_)) => Some(DateOrder::MonthFirst),
        _ => None,
    })
}

pub(crate) fn read(cell: &str, order: Option<DateOrder>) -> Result<NaiveDateTime, &'static str> {
    if cell.contains(['e', 'E']) && cell.replace(',', ".").parse::<f64>().is_ok() {
        return Err(ROUNDED);
    }
    if let Some(clear) = by(&CLEAR, cell).or_else(|| counted(cell)) {
        return Ok(clear);
    }
    match (order, by(&DAY_FIRST, cell), by(&MONTH_FIRST, cell)) {
        (Some(DateOrder::DayFirst), read, _) | (Some(DateOrder::MonthFirst), _, read) => {
            read.ok_or("is not a date in the order of day and month that this file is read in")
        }
        (None, Some(one), Some(other)) if one != other => Err(AMBIGUOUS),
        (None, one, other) => one.or(other).ok_or(UNREADABLE),
    }
}

fn is_likely(at: &NaiveDateTime) -> bool {
    (2000..2200).contains(&at.year())
}

fn by(formats: &[&str], cell: &str) -> Option<NaiveDateTime> {
    formats.iter().find_map(|format| {
        let (day, rest) = NaiveDate::parse_and_remainder(cell, format).ok()?;
        let time = rest.trim_start_matches([' ', ',', 'T', 't']).trim_end_matches("UTC").trim_end();
        let at = match time {
            "" => day.and_hms_opt(0, 0, 0),
            _ if time.len() == rest.len() => None,
            _ => TIMES.iter().find_map(|clock| {
                let (text, format) = (format!("{day} {time}"), format!("%F {clock}"));
                let zoned = || DateTime::parse_from_str(&text, &format!("{format} %#z")).ok();
                NaiveDateTime::parse_from_str(&text, &format)
                    .ok()
                    .or_else(|| Some(zoned()?.naive_utc()))
            }),
        };
        at.filter(is_likely)
    })
}

/// Unix seconds or milliseconds, 20261130, or a spreadsheet's count of days.
fn counted(cell: &str) -> Option<NaiveDateTime> {
    let groups: Vec<_> = cell.split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let (whole, fraction) = match groups.split_last()? {
        (last, whole) if !whole.is_empty() && (last.len() != 3 || whole[0].len() > 3) => {
            (whole.concat(), *last)
        }
        _ => (groups.concat(), "0"),
    };
    let (number, fraction) =
        (whole.parse::<i64>().ok()?, format!("0.{fraction}").parse::<f64>().ok()?);
    let at = match whole.len() {
        5 => {
            NaiveDate::from_ymd_opt(1899, 12, 30)?.and_hms_opt(0, 0, 0)?
                + TimeDelta::seconds(number * 86_400 + (fraction * 86_400.0).round() as i64)
        }
        8 => NaiveDate::parse_from_str(&whole, "%Y%m%d").ok()?.into(),
        10 => DateTime::from_timestamp(number, 0)?.naive_utc(),
        13 => DateTime::from_timestamp_millis(number)?.naive_utc(),
        _ => return None,
    };
    Some(at).filter(is_likely)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_in_many_spellings() {
        let days = "2026-11-30|2026/11/30|30.11.2026|30.11.26|11/30/26|30/11/2026|30-11-2026|30-Nov-26|30 November 2026|\
            Nov 30, 2026|Monday, November 30, 2026|20261130|46356|1795996800|1795996800.0|1,795,996,800|1795996800000|\
            2026-11-30T00:00:00Z|2026-11-30 00:00:00.000 UTC|2026-11-29T16:00:00-08:00|11/30/2026 12:00:00 AM|30/11/2026 0:00";
        for cell in days.split('|') {
            assert_eq!(
                read(cell, None).map(|at| at.to_string()),
                Ok("2026-11-30 00:00:00".into()),
                "{cell}"
            );
        }
        assert_eq!(read("46356,5", None).unwrap().to_string(), "2026-11-30 12:00:00");
    }

    #[test]
    fn what_cannot_be_known_is_not_guessed() {
        for (cell, why) in [
            ("01/11/2026", AMBIGUOUS),
            ("1.796E+09", ROUNDED),
            ("########", UNREADABLE),
            ("2026-11-31", UNREADABLE),
            ("30-Nov", UNREADABLE),
        ] {
            assert_eq!(read(cell, None), Err(why), "{cell}");
        }
        let order = order(["01/11/2026", "13/11/2026"].into_iter());
        assert_eq!(read("01/11/2026", order).unwrap().month(), 11);
        assert!(read("11/13/2026", order).is_err());
    }
}
