//! Reads LiteLLM's price file. Each number is taken from its digits, and never becomes a float.

use std::collections::BTreeMap;

use contracts::{Amount, Price, Rate, Tier};
use serde_json::value::RawValue;

use super::{Entry, Members, Reader, whole};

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

/// Reads the file's members, each of which is a model.
pub(super) fn entries<'a>(
    file: &'a Members<'_>,
    is_wanted: impl Fn(&str) -> bool + 'a,
) -> impl Iterator<Item = Entry> + 'a {
    // `sample_spec` documents the format, with prices of zero.
    file.iter().filter(move |(name, _)| *name != "sample_spec" && is_wanted(name)).map(
        |(name, entry)| {
            let members: Members<'_> = serde_json::from_str(entry.get()).unwrap_or_default();
            let mut reader = Reader::default();
            let price = reader.price(&members);
            reader.into_entry(name, price, members.get("max_input_tokens").copied())
        },
    )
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
        let price = super::price_of(tiers);
        if let Some(key) = price.as_ref().and_then(|_| unbookable(entry)) {
            self.cannot_book(key);
        }
        let price = price.filter(|price| !(super::is_free(price) && is_priced_otherwise(entry)));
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
