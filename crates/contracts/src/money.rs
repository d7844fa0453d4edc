//! Prices and costs, in exact decimals. Nothing here rounds.

use std::{borrow::Cow, fmt};

use rust_decimal::Decimal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Usage;

/// These two bounds keep every cost of `u32` counts within a `Decimal`'s 28 digits.
const MAX_RATE_USD: u32 = 1_000_000;
const MAX_RATE_PLACES: u32 = 12;
const PER_MILLION: Decimal = Decimal::from_parts(1, 0, 0, false, 6);

/// USD per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(Decimal);

/// USD per million tokens, as strings. A cache price that is left out is the input price.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Rate,
    pub cache_read: Option<Rate>,
    pub cache_write: Option<Rate>,
    pub output: Rate,
}

impl Price {
    /// Unknown unless both input and output were counted.
    pub fn cost(&self, usage: &Usage) -> Option<Decimal> {
        Some(total(&[
            (usage.input_tokens?, self.input),
            (usage.cache_read_tokens.unwrap_or(0), self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens.unwrap_or(0), self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens?, self.output),
        ]))
    }

    pub fn worst_case(&self, max_input_tokens: u32, max_output_tokens: u32) -> Decimal {
        let dearest =
            [self.cache_read, self.cache_write].into_iter().flatten().fold(self.input, Rate::max);
        total(&[(max_input_tokens, dearest), (max_output_tokens, self.output)])
    }
}

fn total(charges: &[(u32, Rate)]) -> Decimal {
    let sum: Decimal = charges.iter().map(|(tokens, rate)| Decimal::from(*tokens) * rate.0).sum();
    (sum * PER_MILLION).normalize()
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// Only a string is read, because a bare number has already been through a float.
impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Quoted;

        impl de::Visitor<'_> for Quoted {
            type Value = Rate;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(
                    f,
                    "USD per million tokens in quotes, such as \"0.15\" \
                     (0 to {MAX_RATE_USD}, at most {MAX_RATE_PLACES} places)"
                )
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Rate, E> {
                let rate = Decimal::from_str_exact(text.trim()).ok().map(|rate| rate.normalize());
                rate.filter(|rate| (Decimal::ZERO..=MAX_RATE_USD.into()).contains(rate))
                    .filter(|rate| rate.scale() <= MAX_RATE_PLACES)
                    .map(Rate)
                    .ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }

        deserializer.deserialize_str(Quoted)
    }
}

impl JsonSchema for Rate {
    fn schema_name() -> Cow<'static, str> {
        "Rate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^[0-9]+(\\.[0-9]+)?$" })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn cost(price: serde_json::Value, usage: serde_json::Value) -> Option<String> {
        let price: Price = from_value(price).unwrap();
        price.cost(&from_value(usage).unwrap()).map(|cost| cost.to_string())
    }

    #[test]
    fn each_class_of_token_is_charged_once_at_its_own_price() {
        let price = json!({ "input": "3", "cache_write": "3.75", "output": "15" });
        for (usage, expected) in [
            (
                json!({ "input_tokens": 3, "cache_write_tokens": 12304, "output_tokens": 550 }),
                Some("0.054399"),
            ),
            (
                json!({ "input_tokens": 0, "output_tokens": 100, "reasoning_tokens": 60 }),
                Some("0.0015"),
            ),
            (
                json!({ "input_tokens": 0, "cache_read_tokens": 1000, "output_tokens": 0 }),
                Some("0.003"),
            ),
            (json!({ "input_tokens": 0, "output_tokens": 0 }), Some("0")),
            (json!({ "input_tokens": 5 }), None),
            (json!({}), None),
        ] {
            assert_eq!(cost(price.clone(), usage).as_deref(), expected);
        }
    }

    #[test]
    fn the_largest_cost_is_still_exact() {
        let (rate, most) = ("999999.999999999999", u32::MAX);
        let usage = json!({ "input_tokens": most, "cache_read_tokens": most, "cache_write_tokens": most, "output_tokens": most });
        let cost = cost(json!({ "input": rate, "output": rate }), usage);
        assert_eq!(cost.unwrap(), "17179869179.99999998282013082");
    }

    #[test]
    fn a_rate_is_a_quoted_decimal_within_bounds() {
        for rate in [json!(0.15), json!(3), json!("-1"), json!("0,15"), json!("1000001"), json!("")]
        {
            assert!(from_value::<Rate>(rate.clone()).is_err(), "{rate}");
        }
    }
}
