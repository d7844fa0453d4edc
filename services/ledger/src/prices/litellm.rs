//! Reads LiteLLM's price file. Each number is taken from its digits, and never becomes a float.

use std::{collections::BTreeMap, num::NonZeroU32};

use capsule::Label;
use contracts::{Amount, Price, Rate, Tier};
use serde_json::value::RawValue;

use crate::Error;

/// Per million tokens. No model costs as much, and a price per million in a field that is per token
/// comes to far more.
const MAX_RATE: Amount = Amount::new(1000, 0);
/// A key that differs from one that is read by no more letters than this is a slip.
const MAX_SLIP: usize = 3;
const MAX_KEY_BYTES: usize = 100;
/// The words of keys that price something else, and are passed over.
const OTHER_PRICES: [&str; 10] = [
    "audio",
    "image",
    "video",
    "character",
    "batches",
    "flex",
    "priority",
    "ultrafast",
    "storage",
    "dbu",
];

type Slot = fn(&mut Tier) -> &mut Option<Rate>;
const RATES: [(&str, Slot); 6] = [
    ("input_cost_per_token", |tier| &mut tier.input),
    ("cache_read_input_token_cost", |tier| &mut tier.cache_read),
    ("input_cost_per_token_cache_hit", |tier| &mut tier.cache_read),
    ("cache_creation_input_token_cost", |tier| &mut tier.cache_write),
    ("cache_creation_input_token_cost_above_1hr", |tier| &mut tier.cache_write_1h),
    ("output_cost_per_token", |tier| &mut tier.output),
];

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Debug, Default)]
pub struct PriceFile {
    pub prices: BTreeMap<Label, Price>,
    /// Each entry's `max_input_tokens`, whether or not it has a price.
    pub windows: BTreeMap<Label, NonZeroU32>,
    /// Entries that lack a price for input or for output tokens. They are not free.
    pub unpriced: usize,
    /// Models with a rate that had digits past the 12th place per million, which were left by the
    /// floats of whoever wrote the file.
    pub rounded: Vec<Label>,
    /// Models that are left out because their price would likely be wrong, each with the reason.
    pub doubtful: Vec<(String, String)>,
}

/// Reads the models in `only`, or all if that is empty.
pub fn read(text: &str, only: &[Label]) -> Result<PriceFile, Error> {
    let entries: Members<'_> = serde_json::from_str(text).map_err(|error| {
        Error::refused(format!("it is not LiteLLM's price file, a JSON object of models: {error}"))
    })?;
    let mut file = PriceFile::default();
    let is_wanted =
        |name: &str| only.is_empty() || only.iter().any(|wanted| wanted.as_str() == name);
    // `sample_spec` documents the format, with prices of zero.
    for (name, entry) in
        entries.iter().filter(|(name, _)| *name != "sample_spec" && is_wanted(name))
    {
        let at = |why: String| Error::refused(format!("{name:?}: {why}"));
        let mut reader = Reader::default();
        let members: Members<'_> = serde_json::from_str(entry.get()).unwrap_or_default();
        let window = members.get("max_input_tokens").and_then(|tokens| whole(tokens));
        file.windows.extend(name.parse().ok().zip(window.and_then(NonZeroU32::new)));
        let price = reader.price(&members).map_err(at)?;
        if let Some(why) = reader.doubt {
            file.doubtful.push((name.clone(), why));
            continue;
        }
        let Some(price) = price else {
            file.unpriced += 1;
            continue;
        };
        let model: Label = name.parse().map_err(|error| at(format!("{error}")))?;
        file.rounded.extend(reader.has_rounded.then(|| model.clone()));
        file.prices.insert(model, price);
    }
    if let Some((name, why)) = file.doubtful.first()
        && (file.prices.is_empty() || !only.is_empty())
    {
        return Err(Error::refused(format!("{name:?}: {why}")));
    }
    if let Some(missing) = only.iter().find(|model| !file.prices.contains_key(model)) {
        return Err(Error::refused(format!("model: it has no price per token for {missing}")));
    }
    if file.prices.is_empty() {
        return Err(Error::refused(
            "no entry has an input_cost_per_token and an output_cost_per_token",
        ));
    }
    Ok(file)
}

#[derive(Default)]
struct Reader {
    has_rounded: bool,
    doubt: Option<String>,
}

impl Reader {
    fn price(&mut self, entry: &Members<'_>) -> Result<Option<Price>, String> {
        let mut tiers = BTreeMap::new();
        // Some entries list their tiers by range, the first of which stands for the price itself.
        let ranges = entry
            .get("tiered_pricing")
            .map(|list| serde_json::from_str::<Vec<Members<'_>>>(list.get()));
        for range in ranges.and_then(Result::ok).unwrap_or_default() {
            if let Some(above) = range.get("range").and_then(|bounds| lower_bound(bounds)) {
                self.rates(&range, above, &mut tiers)?;
            }
        }
        self.rates(entry, 0, &mut tiers)?;
        let base = tiers.remove(&0).unwrap_or_default();
        let Tier { cache_read, cache_write, cache_write_1h, .. } = base;
        let price = base.input.zip(base.output).map(|(input, output)| Price {
            input,
            cache_read,
            cache_write,
            cache_write_1h,
            output,
            tiers: tiers.into_values().collect(),
        });
        let is_free = |price: &Price| {
            [price.input, price.output].iter().all(|rate| rate.per_million() == Amount::ZERO)
        };
        if let Some(key) = price.as_ref().and_then(|_| unbookable(entry)) {
            self.doubt =
                Some(format!("{key} is a charge that the ledger cannot book; use `prices set`"));
        }
        let price = price.filter(|price| !(is_free(price) && is_priced_otherwise(entry)));
        price.map(Price::checked).transpose()
    }

    /// Keys for other service tiers, such as `_batches` and `_priority`, are passed over.
    fn rates(
        &mut self,
        members: &Members<'_>,
        above: u32,
        tiers: &mut BTreeMap<u32, Tier>,
    ) -> Result<(), String> {
        for (key, value) in members.iter().filter(|(_, value)| value.get() != "null") {
            let threshold = key.strip_suffix("k_tokens").and_then(|key| key.rsplit_once("_above_"));
            let threshold = threshold
                .and_then(|(name, k)| Some((name, k.parse::<u32>().ok()?.checked_mul(1000)?)));
            let (name, above_tokens) = threshold.unwrap_or((key, above));
            let Some((_, slot)) = RATES.iter().find(|(known, _)| *known == name) else {
                if name.len() <= MAX_KEY_BYTES && is_slip(name, value) {
                    let known = RATES.map(|(known, _)| known).join(", ");
                    self.doubt = Some(format!(
                        "{key} is not a key that is read; write one of {known}, with `_above_200k_tokens` or the like for a tier"
                    ));
                }
                continue;
            };
            let rate = self
                .rate(key, value)
                .ok_or_else(|| format!("{key}: expected USD per token, at least 0"))?;
            let tier =
                tiers.entry(above_tokens).or_insert(Tier { above_tokens, ..Tier::default() });
            // Keys come in order, so `cache_read_…` is preferred to its older name.
            slot(tier).get_or_insert(rate);
        }
        Ok(())
    }

    fn rate(&mut self, key: &str, per_token: &RawValue) -> Option<Rate> {
        let written = Amount::parse_shifted(per_token.get().trim_matches('"').trim(), 6).ok()?;
        let kept = written.round(Rate::PLACES);
        self.has_rounded |= kept != written;
        if kept > MAX_RATE {
            self.doubt = Some(format!(
                "{key} makes {kept} USD per million tokens, so it is likely per million already; \
                 divide it by a million, or use `prices set`"
            ));
        }
        Rate::new(kept.min(MAX_RATE))
    }
}

/// Whether a key that is not read looks meant for a rate that is.
fn is_slip(key: &str, value: &RawValue) -> bool {
    let key = key.to_lowercase();
    // A tier may be misspelt too.
    let name = key.split_once("_above_").map_or(&key[..], |(name, _)| name);
    let is_near =
        RATES.iter().any(|(known, _)| strsim::damerau_levenshtein(known, name) <= MAX_SLIP);
    // The least that a cache holds, and for how long, are whole numbers.
    let is_fraction = value.get().trim_matches('"').parse::<f64>().is_ok_and(|it| it.fract() > 0.0);
    let prices_cache =
        key.contains("cach") && (key.contains("cost") || key.contains("price") || is_fraction);
    let is_other = key.contains("per_hour") || key.split('_').any(|it| OTHER_PRICES.contains(&it));
    (is_near || prices_cache) && !is_other
}

/// By the query, the image or the like, with zeros in the place of its tokens' prices.
fn is_priced_otherwise(entry: &Members<'_>) -> bool {
    let is_a_charge =
        |value: &RawValue| value.get().parse().is_ok_and(|cost: Amount| cost > Amount::ZERO);
    entry.iter().any(|(key, value)| {
        key.contains("cost_per") && !key.contains("token") && is_a_charge(value)
    })
}

/// The key of a charge that an ordinary call may earn beside the rates that are read.
fn unbookable(entry: &Members<'_>) -> Option<&'static str> {
    let amount = |key| Amount::parse_shifted(entry.get(key)?.get().trim_matches('"'), 6).ok();
    [
        ("output_cost_per_reasoning_token", amount("output_cost_per_token")),
        ("input_cost_per_request", None),
    ]
    .into_iter()
    .find(|(key, booked)| amount(key).is_some_and(|it| it > Amount::ZERO && Some(it) != *booked))
    .map(|(key, _)| key)
}

fn lower_bound(range: &RawValue) -> Option<u32> {
    let [lower, _]: [&RawValue; 2] = serde_json::from_str(range.get()).ok()?;
    whole(lower)
}

fn whole(number: &RawValue) -> Option<u32> {
    number.get().trim_matches('"').trim().parse::<Amount>().ok()?.whole(0)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rates_are_read_from_their_digits_into_their_tiers() {
        let file = read(
            r#"{
            "sample_spec": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "max_input_tokens": 1 },
            "painter": { "output_cost_per_image": 0.04, "max_input_tokens": 77.0 },
            "ranker": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "input_cost_per_query": 0.002 },
            "free": { "input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "input_cost_per_query": 0.0 },
            "alias": "long",
            "long": {
                "input_cost_per_token": 3e-06, "output_cost_per_token": 1.5e-05, "input_cost_per_token_batches": 1e-06,
                "max_input_tokens": 200000, "max_tokens": 64000,
                "cache_read_input_token_cost": 3e-07, "cache_creation_input_token_cost": 3.75e-06,
                "cache_creation_input_token_cost_above_1hr": 6e-06, "input_cost_per_token_above_200k_tokens": 6e-06,
                "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 1.2e-05,
                "input_cost_per_token_above_272k_tokens_priority": 1
            },
            "precise": { "input_cost_per_token": 0.000456789012345678, "output_cost_per_token": 9.499999999999999E-7 },
            "ranged": { "tiered_pricing": [
                { "input_cost_per_token": 5e-08, "output_cost_per_token": 4e-07, "range": [0, 256000.0] },
                { "input_cost_per_token": 2.5e-07, "output_cost_per_token": 2e-06, "range": [256000.0, 1e6] }
            ] }
            }"#,
            &[],
        )
        .unwrap();
        let expected = json!({
            "free": { "input": "0", "output": "0" },
            "long": {
                "input": "3", "cache_read": "0.3", "cache_write": "3.75", "cache_write_1h": "6", "output": "15",
                "tiers": [{ "above_tokens": 200000, "input": "6", "cache_write_1h": "12" }],
            },
            "precise": { "input": "456.789012345678", "output": "0.95" },
            "ranged": { "input": "0.05", "output": "0.4", "tiers": [{ "above_tokens": 256000, "input": "0.25", "output": "2" }] },
        });
        assert_eq!(file.prices, serde_json::from_value(expected).unwrap());
        assert_eq!(json!(file.windows), json!({ "long": 200000, "painter": 77 }));
        assert_eq!((file.unpriced, file.rounded), (3, vec!["precise".parse().unwrap()]));
    }

    #[test]
    fn a_doubtful_model_is_left_out_and_named() {
        let text = r#"{
            "good": { "input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "supports_prompt_caching": true,
                      "prompt_cache_min_tokens": 1024, "input_cost_per_token_above_200k_tokens_priority": 2e-6,
                      "cache_read_input_audio_token_cost": 1e-7, "cache_read_input_token_cost_flex": 1e-7 },
            "dear": { "input_cost_per_token": 0.135, "output_cost_per_token": 0.54 }
        }"#;
        let file = read(text, &[]).unwrap();
        assert_eq!(
            (file.prices.len(), &file.doubtful[0].0[..], file.doubtful.len()),
            (1, "dear", 1)
        );
        assert!(read(text, &["dear".parse().unwrap()]).is_err());
    }

    #[test]
    fn a_bad_file_is_refused_with_the_model_and_the_key() {
        for (text, expected) in [
            (r#"{"m": {"input_cost_per_token": -1e-6}}"#, "\"m\": input_cost_per_token: expected"),
            (
                r#"{"m": {"output_cost_per_token": "free"}}"#,
                "\"m\": output_cost_per_token: expected",
            ),
            (
                r#"{"m": {"input_cost_per_token": 0.15, "output_cost_per_token": 6e-7}}"#,
                "\"m\": input_cost_per_token makes 150000 USD per million tokens",
            ),
            (r#"{"m": {"output_cost_per_token": 15}}"#, "\"m\": output_cost_per_token makes"),
            (
                r#"{"m": {"cache_read_input_tokens_cost": 1e-7}}"#,
                "\"m\": cache_read_input_tokens_cost is not",
            ),
            (r#"{"m": {"cache_read": 1e-7}}"#, "\"m\": cache_read is not"),
            (
                r#"{"m": {"cache_creation_input_token_cost_above_1_hour": 1e-7}}"#,
                "\"m\": cache_creation_input_token_cost_above_1_hour is not",
            ),
            (
                r#"{"m": {"input_cost_per_token_above_200000_tokens": 1e-7}}"#,
                "\"m\": input_cost_per_token_above_200000_tokens is not",
            ),
            (
                r#"{"m": {"cahce_read_input_token_cost": 1e-7}}"#,
                "\"m\": cahce_read_input_token_cost is not",
            ),
            (
                r#"{"m": {"cached_input_cost_per_token": 1e-7}}"#,
                "\"m\": cached_input_cost_per_token is not",
            ),
            (
                r#"{"m": {"input_cost_per_token": 1e-7, "output_cost_per_token": 6e-7, "output_cost_per_reasoning_token": 3e-6}}"#,
                "\"m\": output_cost_per_reasoning_token is a charge that",
            ),
            ("[]", "it is not LiteLLM's price file"),
            ("{}", "no entry has"),
        ] {
            let error = read(text, &[]).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
