//! Reads OpenRouter's list of models, from its `/api/v1/models`.

use std::collections::BTreeMap;

use contracts::{Amount, Price, Rate, Tier};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Entry, Members, Reader, is_free, price_of, whole};

#[derive(Deserialize)]
pub(super) struct Model<'a> {
    pub id: String,
    #[serde(borrow)]
    context_length: Option<&'a RawValue>,
    pricing: Members<'a>,
}

/// `None` if the text is not that list, whole or as its `data` alone.
pub(super) fn models(text: &str) -> Option<Vec<Model<'_>>> {
    let whole: Members<'_> = serde_json::from_str(text).unwrap_or_default();
    let models: Vec<_> =
        serde_json::from_str(whole.get("data").map_or(text, |it| it.get())).ok()?;
    Some(models).filter(|models| !models.is_empty())
}

fn amount(members: &Members<'_>, key: &str) -> Amount {
    members.get(key).and_then(|it| it.get().trim_matches('"').parse().ok()).unwrap_or_default()
}

impl Model<'_> {
    pub fn entry(&self) -> Entry {
        let mut reader = Reader::default();
        let price = self.price(&mut reader);
        reader.into_entry(&self.id, price, self.context_length)
    }

    fn price(&self, reader: &mut Reader) -> Result<Option<Price>, String> {
        let base = &self.pricing;
        // A router's is -1, since it costs whatever the model that it picks does.
        if amount(base, "prompt") < Amount::ZERO || amount(base, "completion") < Amount::ZERO {
            return Ok(None);
        }
        let overrides = base.get("overrides").map(|list| serde_json::from_str(list.get()));
        let overrides: Option<Vec<Members<'_>>> =
            overrides.transpose().map_err(|_| "overrides: expected a list")?.flatten();
        let mut tiers = BTreeMap::from([(0, tier(reader, base, 0, None)?)]);
        for members in overrides.iter().flatten() {
            let is_timed =
                members.iter().any(|(key, it)| key.starts_with("utc_") && it.get() != "null");
            match members.get("min_prompt_tokens").and_then(|tokens| whole(tokens)) {
                Some(above @ 1..) if !is_timed => {
                    tiers.insert(above, tier(reader, members, above, tiers[&0].input)?);
                }
                _ => reader.cannot_book("a price that depends on the time of day"),
            }
        }
        let reasoning = amount(base, "internal_reasoning");
        let unbookable = [
            ("request", amount(base, "request") != Amount::ZERO),
            (
                "internal_reasoning",
                ![Amount::ZERO, amount(base, "completion")].contains(&reasoning),
            ),
        ];
        unbookable.iter().filter(|(_, is)| *is).for_each(|(key, _)| reader.cannot_book(key));
        if amount(base, "discount") != Amount::ZERO {
            let why =
                "it has a discount, which its prices may or may not include; use `prices set`";
            reader.doubt = Some(why.into());
        }
        let has_other_charge = base.keys().any(|key| amount(base, key) > Amount::ZERO);
        let price = price_of(tiers).filter(|price| !(is_free(price) && has_other_charge));
        price.map(Price::checked).transpose()
    }
}

/// `usual_input` is the rate below this tier.
fn tier(
    reader: &mut Reader,
    members: &Members<'_>,
    above_tokens: u32,
    usual_input: Option<Rate>,
) -> Result<Tier, String> {
    let mut rate = |key: &str| {
        let value = members.get(key).filter(|value| value.get() != "null");
        let refusal = || format!("{key}: expected USD per token, at least 0");
        value.map(|value| reader.rate(key, value).ok_or_else(refusal)).transpose()
    };
    let (input, output) = (rate("prompt")?, rate("completion")?);
    // A figure below the input's is Gemini's fee for storage, which is paid on top of the input.
    let with_input = |write: Rate| match input.or(usual_input).filter(|input| write < *input) {
        Some(input) => Rate::new(input.per_million() + write.per_million()),
        None => Some(write),
    };
    let cache_write = rate("input_cache_write")?.and_then(with_input);
    let (cache_read, cache_write_1h) = (rate("input_cache_read")?, rate("input_cache_write_1h")?);
    Ok(Tier { above_tokens, input, cache_read, cache_write, cache_write_1h, output })
}
