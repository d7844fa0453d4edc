//! Counts and amounts as spreadsheets rewrite them: grouped, with a currency, with a decimal comma.

use std::str::FromStr;

use contracts::Amount;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const UNREADABLE: &str = "is not a number";
const AMBIGUOUS: &str =
    "could have a decimal mark or a thousands mark; say which with --decimal-mark point or comma";
const ROUNDED: &str = "was rounded by a spreadsheet; use the file as the provider gave it";
/// No sum of a file's worth of these can overflow unseen.
const MAX: Amount = Amount::new(10_000_000_000_000, 0);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &text.to_lowercase()[..] {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("write point or comma"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Tokens,
    Dollars,
    Cents,
}

/// The mark of the first cell that can be read with only one.
pub(crate) fn mark<'a>(mut cells: impl Iterator<Item = (&'a str, Unit)>) -> Option<DecimalMark> {
    cells.find_map(|(cell, unit)| {
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| with(mark, cell, unit)) {
            [Ok(_), Err(_)] => Some(DecimalMark::Point),
            [Err(_), Ok(_)] => Some(DecimalMark::Comma),
            _ => None,
        }
    })
}

pub(crate) fn read(
    cell: &str,
    unit: Unit,
    mark: Option<DecimalMark>,
) -> Result<Amount, &'static str> {
    let [point, comma] =
        [DecimalMark::Point, DecimalMark::Comma].map(|mark| with(mark, cell, unit));
    match (mark, point, comma) {
        (Some(DecimalMark::Point), Err(_), Ok(_)) | (Some(DecimalMark::Comma), Ok(_), Err(_)) => {
            Err("has another decimal mark than this file is read with")
        }
        (Some(DecimalMark::Point), read, _) | (Some(DecimalMark::Comma), _, read) => read,
        (None, Ok(one), Ok(other)) if one != other => Err(AMBIGUOUS),
        (None, Err(UNREADABLE), other) => other,
        (None, one, _) => one,
    }
}

fn with(mark: DecimalMark, cell: &str, unit: Unit) -> Result<Amount, &'static str> {
    let bare = cell
        .to_uppercase()
        .replace("US$", "")
        .replace("USD", "")
        .replace('$', "")
        .replace('−', "-");
    let bare = bare.trim();
    let negated = bare.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negated = negated.or(bare.strip_prefix('-')).or(bare.strip_suffix('-'));
    let unsigned = negated.unwrap_or(bare.trim_start_matches('+')).trim();
    let (number, exponent) = unsigned.split_once('E').unwrap_or((unsigned, "0"));
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = number.split_once(decimal).unwrap_or((number, ""));
    let groups: Vec<_> = whole.split([grouping, ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let is_grouped_well = match &groups[..] {
        [first, middle @ .., last] => {
            let starts_well = (1..=3).contains(&first.len()) && !first.starts_with('0');
            // India groups by two, above the thousands.
            starts_well
                && last.len() == 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
        }
        _ => true,
    };
    if !is_grouped_well || whole.starts_with(['-', '+']) {
        return Err(UNREADABLE);
    }
    let shift = if unit == Unit::Cents { -2 } else { 0 };
    let amount =
        Amount::parse_shifted(&format!("{}.{fraction}E{exponent}", groups.concat()), shift);
    let amount = amount.map_err(|_| UNREADABLE)?;
    let has_lost_digits = exponent.parse().is_ok_and(|places: usize| places > fraction.len());
    match unit {
        _ if amount > MAX => Err("is too large"),
        _ if has_lost_digits && amount != Amount::ZERO => Err(ROUNDED),
        Unit::Tokens if amount.whole(0).is_none() || negated.is_some() => {
            Err("is not a count of tokens")
        }
        _ => Ok(if negated.is_some() { -amount } else { amount }),
    }
}

#[cfg(test)]
mod tests {
    use super::{Unit::*, *};

    #[test]
    fn a_number_is_read_exactly_or_refused() {
        for (cell, unit, expected) in [
            ("13.0", Tokens, Ok("13")),
            ("1,234", Tokens, Ok("1234")),
            ("1.234", Tokens, Ok("1234")),
            ("1 234 567", Tokens, Ok("1234567")),
            ("12,34,567", Tokens, Ok("1234567")),
            ("1.234567E+06", Tokens, Ok("1234567")),
            ("1.23457E+11", Tokens, Err(ROUNDED)),
            ("13.000", Tokens, Err(AMBIGUOUS)),
            ("1.5", Tokens, Err("is not a count of tokens")),
            ("0E-6176", Dollars, Ok("0")),
            ("2,28E-04", Dollars, Ok("0.000228")),
            ("0,228", Dollars, Ok("0.228")),
            ("$1,234.50", Dollars, Ok("1234.5")),
            ("(1.234,50 $)", Dollars, Ok("-1234.5")),
            ("1,234", Dollars, Err(AMBIGUOUS)),
            ("12.50 €", Dollars, Err(UNREADABLE)),
            ("--1", Dollars, Err(UNREADABLE)),
            ("#REF!", Dollars, Err(UNREADABLE)),
            ("123.45", Cents, Ok("1.2345")),
        ] {
            let read = read(cell, unit, mark([(cell, unit)].into_iter()));
            assert_eq!(read.map(|amount| amount.to_string()), expected.map(String::from), "{cell}");
        }
    }
}
