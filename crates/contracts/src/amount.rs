//! Money, as an exact decimal.

use std::{borrow::Cow, fmt, iter::Sum, num::Saturating, str::FromStr};

use derive_more::{Add, AddAssign, Neg, Sub};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use serde_with::SerializeDisplay;

/// A rate has 12 places, a token is a millionth of it, and a markup adds 6. A decimal with a
/// floating scale would round such a sum without a word once it passed a few thousand dollars.
const PLACES: u32 = 24;

/// USD with 24 places, up to 10^14. It is written as a string, with no trailing zeros.
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Add,
    AddAssign,
    Neg,
    Sub,
    derive_more::Debug,
    SerializeDisplay,
)]
#[debug("{self}")]
pub struct Amount(Saturating<i128>);

#[derive(Debug, thiserror::Error)]
#[error("expected a decimal number, such as 12.50")]
pub struct NotAnAmount;

impl Amount {
    pub const ZERO: Self = Self::new(0, 0);

    /// `digits` with the decimal point `places` from their end.
    pub const fn new(digits: i64, places: u32) -> Self {
        Self(Saturating(digits as i128 * 10i128.pow(PLACES - places)))
    }

    /// Reads a decimal that may have an exponent, and moves its point `shift` places to the right.
    /// Digits past the 24th place are dropped.
    pub fn parse_shifted(text: &str, shift: i32) -> Result<Self, NotAnAmount> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| NotAnAmount)?;
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(NotAnAmount);
        }
        let wanted = whole.len() as i64 + i64::from(exponent) + i64::from(shift) + PLACES as i64;
        let kept = wanted.clamp(0, (whole.len() + fraction.len()) as i64);
        let units = digits().take(kept as usize).try_fold(0i128, |units, digit| {
            units.checked_mul(10)?.checked_add((digit - b'0').into())
        });
        let units = match units.ok_or(NotAnAmount)? {
            0 => Some(0),
            units => u32::try_from(wanted - kept)
                .ok()
                .and_then(|zeros| units.checked_mul(10i128.checked_pow(zeros)?)),
        };
        let units = units.ok_or(NotAnAmount)?;
        Ok(Self(Saturating(if number.starts_with('-') { -units } else { units })))
    }

    /// Rounds half away from zero.
    #[must_use]
    pub fn round(self, places: u32) -> Self {
        let unit = Self::new(1, places).0;
        Self((self.0 + self.0.signum() * (unit / Saturating(2))) / unit * unit)
    }

    /// `self` times `millionths` / 1,000,000, which is exact while `self` has at most 18 places.
    #[must_use]
    pub fn times_millionths(self, millionths: i64) -> Self {
        Self(self.0 / Saturating(1_000_000) * Saturating(millionths.into()))
    }

    /// The number that this is in units of its `places`th place, if it is a whole number of them.
    pub fn whole(self, places: u32) -> Option<i64> {
        let (Saturating(units), unit) = (self.0, 10i128.pow(PLACES - places));
        (units % unit == 0).then(|| (units / unit).try_into().ok())?
    }

    #[must_use]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }
}

impl FromStr for Amount {
    type Err = NotAnAmount;

    fn from_str(text: &str) -> Result<Self, NotAnAmount> {
        Self::parse_shifted(text, 0)
    }
}

/// A precision is the least number of places to show. Nothing is rounded.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Saturating(units) = self.0;
        let digits = format!("{:01$}", units.unsigned_abs(), PLACES as usize + 1);
        let (whole, fraction) = digits.split_at(digits.len() - PLACES as usize);
        let places = fraction.trim_end_matches('0').len().max(f.precision().unwrap_or(0));
        let point = if places == 0 { "" } else { "." };
        f.pad_integral(units >= 0, "", &[whole, point, &fraction[..places]].concat())
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, |sum, amount| sum + amount)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        quoted(deserializer, "USD in quotes, such as \"12.50\"", Some)
    }
}

/// Reads a decimal that `accept` takes. Only a string is read, because a bare number has already
/// been through a float.
pub(crate) fn quoted<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &'static str,
    accept: fn(Amount) -> Option<T>,
) -> Result<T, D::Error> {
    struct Quoted<T>(&'static str, fn(Amount) -> Option<T>);

    impl<T> de::Visitor<'_> for Quoted<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            let amount = text.parse().or_else(|_| text.trim().replace('_', "").parse()).ok();
            let is_other = |c: char| !c.is_ascii_digit() && !" .,_-+".contains(c);
            let has_digit = text.contains(|c: char| c.is_ascii_digit());
            amount.and_then(self.1).ok_or_else(|| match amount {
                None if has_digit && text.contains(is_other) => {
                    E::custom("write the number alone, with no currency sign, % or unit")
                }
                None if has_digit && text.contains(',') => {
                    E::custom("write the number with a point for decimals, and no comma")
                }
                _ => E::invalid_value(de::Unexpected::Str(text), &self),
            })
        }
    }

    deserializer.deserialize_str(Quoted(expected, accept))
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    /// Only the ledger's own sums can be negative.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let sign = if generator.contract().is_serialize() { "-?" } else { "" };
        json_schema!({ "type": "string", "pattern": format!("^{sign}[0-9]+(\\.[0-9]+)?$") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_read_digit_for_digit() {
        for (text, expected) in [
            ("2.50", Some("2.5")),
            ("-.5", Some("-0.5")),
            ("+100", Some("100")),
            ("2.28E-04", Some("0.000228")),
            ("1.5e+3", Some("1500")),
            ("0E-6176", Some("0")),
            ("0e2147483647", Some("0")),
            ("1e-2147483648", Some("0")),
            ("0.123456789012345678901234567890", Some("0.123456789012345678901234")),
            ("1e15", None),
            ("1e2147483647", None),
            ("1,5", None),
            ("--1", None),
            (".", None),
            ("1e", None),
            ("NaN", None),
        ] {
            let read = text.parse::<Amount>().ok().map(|amount| amount.to_string());
            assert_eq!(read.as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn half_a_cent_rounds_away_from_zero() {
        for (exact, cents) in [
            ("0.005", "0.01"),
            ("0.025", "0.03"),
            ("-0.025", "-0.03"),
            ("0.004999999999999999999999", "0.00"),
            ("-0.004", "0.00"),
            ("7.1", "7.10"),
        ] {
            assert_eq!(format!("{:.2}", exact.parse::<Amount>().unwrap().round(2)), cents);
        }
    }

    #[test]
    fn a_million_tiny_charges_add_up_exactly_beside_a_large_one() {
        let tiny = Amount::new(1, 24);
        let sum: Amount = std::iter::repeat_n(tiny, 1_000_000).sum();
        assert_eq!((sum + Amount::new(1 << 40, 0)).to_string(), "1099511627776.000000000000000001");
    }
}
