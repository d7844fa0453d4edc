//! Prices, and what a leg costs by them. Nothing here rounds.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Amount, TokenType, Tokens, Usage, amount::quoted};

const MAX_TIERS: usize = 16;

/// USD per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Rate(Amount);

impl Rate {
    pub const PLACES: u32 = 12;
    pub const EXPECTED: &str =
        "USD per million tokens in quotes, such as \"0.15\" (0 to 1000000, at most 12 places)";

    /// These bounds keep every cost of `u32` counts exact, with any markup.
    pub fn new(per_million: Amount) -> Option<Self> {
        let fits = (Amount::ZERO..=Amount::new(1_000_000, 0)).contains(&per_million);
        (fits && per_million.whole(Self::PLACES).is_some()).then_some(Self(per_million))
    }

    pub fn per_million(self) -> Amount {
        self.0
    }

    pub fn of(self, tokens: i64) -> Amount {
        self.0.times_millionths(tokens)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        quoted(deserializer, Self::EXPECTED, Self::new)
    }
}

/// USD per million tokens, as strings. A cache price that is left out is the input price.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Rate,
    pub cache_read: Option<Rate>,
    pub cache_write: Option<Rate>,
    /// For writes that are kept an hour. The default is `cache_write`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<Rate>,
    pub output: Rate,
    /// The rates for long prompts.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "tiers")]
    pub tiers: Vec<Tier>,
}

fn tiers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Tier>, D::Error> {
    in_order(Vec::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn in_order(mut tiers: Vec<Tier>) -> Result<Vec<Tier>, String> {
    tiers.sort_by_key(|tier| tier.above_tokens);
    let thresholds = [0].into_iter().chain(tiers.iter().map(|tier| tier.above_tokens));
    if tiers.len() > MAX_TIERS || !thresholds.is_sorted_by(|lower, higher| lower < higher) {
        return Err(format!(
            "write at most {MAX_TIERS} tiers, each with an above_tokens of its own above 0"
        ));
    }
    Ok(tiers)
}

/// The rates of a whole call whose prompt, cached or not, is longer than `above_tokens`. A rate
/// that is left out stays as it is for a shorter prompt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    pub above_tokens: u32,
    pub input: Option<Rate>,
    pub cache_read: Option<Rate>,
    pub cache_write: Option<Rate>,
    pub cache_write_1h: Option<Rate>,
    pub output: Option<Rate>,
}

impl Price {
    /// Holds a price that was put together to the limits of one that is read.
    pub fn checked(self) -> Result<Self, String> {
        Ok(Self { tiers: in_order(self.tiers)?, ..self })
    }

    /// The threshold of the tier that a prompt falls in, or 0 below them all.
    pub fn tier(&self, prompt_tokens: i64) -> u32 {
        let thresholds = self.tiers.iter().map(|tier| tier.above_tokens);
        thresholds.filter(|above| prompt_tokens > i64::from(*above)).max().unwrap_or(0)
    }

    pub fn rate(&self, tier: u32, token_type: TokenType) -> Rate {
        let reached = self.tiers.iter().rev().filter(|found| found.above_tokens <= tier);
        let named = |rate: fn(&Tier) -> Option<Rate>| reached.clone().find_map(rate);
        let input = named(|tier| tier.input).unwrap_or(self.input);
        let cache_write = named(|tier| tier.cache_write).or(self.cache_write).unwrap_or(input);
        match token_type {
            TokenType::Input => input,
            TokenType::CacheRead => {
                named(|tier| tier.cache_read).or(self.cache_read).unwrap_or(input)
            }
            TokenType::CacheWrite => cache_write,
            TokenType::CacheWrite1h => {
                named(|tier| tier.cache_write_1h).or(self.cache_write_1h).unwrap_or(cache_write)
            }
            TokenType::Output => named(|tier| tier.output).unwrap_or(self.output),
        }
    }

    /// Whether every call costs the same at both, however their defaults are spelled.
    pub fn has_rates_of(&self, other: &Self) -> bool {
        let tiers = self.tiers.iter().chain(&other.tiers).map(|tier| tier.above_tokens);
        tiers.chain([0]).all(|tier| {
            let mut types = TokenType::PROMPT.into_iter().chain([TokenType::Output]);
            types.all(|kind| self.rate(tier, kind) == other.rate(tier, kind))
        })
    }

    /// Unknown unless both input and output were counted.
    pub fn cost(&self, usage: &Usage) -> Option<Amount> {
        let tokens: Tokens = usage.billed()?;
        let tier = self.tier(tokens.prompt());
        Some(tokens.by_type().map(|(kind, count)| self.rate(tier, kind).of(count)).sum())
    }

    /// The most that a call within these bounds can cost, in any tier that it can reach.
    pub fn worst_case(&self, max_input_tokens: u32, max_output_tokens: u32) -> Amount {
        let thresholds = self.tiers.iter().map(|tier| tier.above_tokens);
        let reachable = thresholds.filter(|above| *above < max_input_tokens).chain([0]);
        let costs = reachable.flat_map(|tier| {
            let output = self.rate(tier, TokenType::Output).of(max_output_tokens.into());
            TokenType::PROMPT.map(|kind| self.rate(tier, kind).of(max_input_tokens.into()) + output)
        });
        costs.max().unwrap_or_default()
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

    #[test]
    fn one_hour_writes_and_long_prompts_have_their_own_rates() {
        let price = json!({
            "input": "3", "cache_read": "0.3", "cache_write": "3.75", "cache_write_1h": "6", "output": "15",
            "tiers": [
                { "above_tokens": 500000, "input": "9" },
                { "above_tokens": 200000, "input": "6", "cache_read": "0.6", "cache_write": "7.5",
                  "cache_write_1h": "12", "output": "22.5" },
            ],
        });
        // Each has 100,000 cache reads, 30,000 five-minute and 20,000 one-hour writes, and 1,000 out.
        for (input, expected) in [(50_000, "0.4275"), (50_001, "0.847506"), (400_000, "4.1475")] {
            let usage = json!({
                "input_tokens": input, "cache_read_tokens": 100_000, "cache_write_tokens": 50_000,
                "cache_write_1h_tokens": 20_000, "output_tokens": 1000,
            });
            assert_eq!(cost(price.clone(), usage).unwrap(), expected);
        }
        let price: Price = from_value(price).unwrap();
        let worst = [200_000, 300_000].map(|input| price.worst_case(input, 1000).to_string());
        assert_eq!(worst, ["1.215", "3.6225"]);
    }
}
