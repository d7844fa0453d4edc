//! Reads a file of prices, whichever kind it is. Each number is taken from its digits, and never
//! becomes a float.

mod litellm;
mod openrouter;
mod sheet;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, num::NonZeroU32};

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, Price, Rate, Tier};
use serde_json::value::RawValue;

use super::{Import, Source};
use crate::{Error, sheets::is_json, table::printable};

/// Per million tokens. No model costs as much, and a price per million in a field that is per token
/// comes to far more.
const MAX_RATE: Amount = Amount::new(1000, 0);

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Debug, Default)]
pub(super) struct PriceFile {
    /// The earlier days of a model come first.
    pub prices: Vec<Listed>,
    /// Each model's context size, whether or not it has a price.
    pub windows: BTreeMap<Label, NonZeroU32>,
    /// Models that lack a price for input or for output tokens. They are not free.
    pub unpriced: Vec<String>,
    /// Rows of `prices list` that came with a leg, and are no part of the price list.
    pub own: usize,
    /// Models with a rate that had digits past the 12th place per million, which were left by the
    /// floats of whoever wrote the file.
    pub rounded: Vec<Label>,
    /// Models that are left out because their price would likely be wrong, each with the reason.
    pub doubtful: Vec<(String, String)>,
}

/// A price for the price list.
#[derive(Debug, Clone)]
pub(super) struct Listed {
    pub model: Label,
    pub price: Price,
    /// `None` where the file does not say.
    pub from: Option<NaiveDate>,
    pub source: Source,
}

/// One model of a JSON file.
struct Entry {
    name: String,
    price: Result<Option<Price>, String>,
    window: Option<NonZeroU32>,
    reader: Reader,
}

/// What reading one model's rates has met with.
#[derive(Default)]
struct Reader {
    has_rounded: bool,
    doubt: Option<String>,
}

pub(super) fn read(import: &Import) -> Result<PriceFile, Error> {
    let (text, only) = (import.file.readable()?, &import.models);
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|it| it.as_str() == name);
    let file =
        if is_json(text) { json(text, is_wanted) } else { sheet::read(text, import, is_wanted) };
    file.and_then(|file| file.checked(only)).map_err(|why| import.file.fault(why))
}

fn json(text: &str, is_wanted: impl Fn(&str) -> bool) -> Result<PriceFile, String> {
    if let Some(models) = openrouter::models(text) {
        let wanted = models.iter().filter(|model| is_wanted(&model.id));
        return PriceFile::of(wanted.map(openrouter::Model::entry), Source::Openrouter);
    }
    let models: Members<'_> = serde_json::from_str(text).map_err(|error| {
        format!("it is neither LiteLLM's price file nor OpenRouter's list of models: {error}")
    })?;
    PriceFile::of(litellm::entries(&models, is_wanted), Source::Litellm)
}

impl PriceFile {
    fn of(entries: impl Iterator<Item = Entry>, source: Source) -> Result<Self, String> {
        let mut file = Self::default();
        for Entry { name, price, window, reader } in entries {
            let at = |why: String| format!("{:?}: {why}", printable(&name));
            file.windows.extend(name.parse().ok().zip(window));
            match (price.map_err(at)?, reader.doubt) {
                (_, Some(why)) => file.doubtful.push((name, why)),
                (None, None) => file.unpriced.push(name),
                (Some(price), None) => {
                    let model: Label = name.parse().map_err(|error| at(format!("{error}")))?;
                    file.rounded.extend(reader.has_rounded.then(|| model.clone()));
                    file.prices.push(Listed { model, price, from: None, source });
                }
            }
        }
        Ok(file)
    }

    fn checked(self, only: &[Label]) -> Result<Self, String> {
        let is_missing = |model: &&Label| self.prices.iter().all(|it| it.model != **model);
        match (self.doubtful.first(), only.iter().find(is_missing)) {
            (Some((name, why)), _) if self.prices.is_empty() || !only.is_empty() => {
                Err(format!("{:?}: {why}", printable(name)))
            }
            (_, Some(missing)) => Err(format!("model: it has no price per token for {missing}")),
            _ if self.prices.is_empty() && self.own > 0 => {
                Err("all its rows have the source `own`, which is no part of the price list; \
                     empty that column to import them"
                    .into())
            }
            _ if self.prices.is_empty() => {
                Err("it has no model with a price for both input and output tokens".into())
            }
            _ => Ok(self),
        }
    }
}

impl Reader {
    fn into_entry(
        self,
        name: &str,
        price: Result<Option<Price>, String>,
        window: Option<&RawValue>,
    ) -> Entry {
        let window = window.and_then(whole).and_then(NonZeroU32::new);
        Entry { name: name.into(), price, window, reader: self }
    }

    fn cannot_book(&mut self, key: &str) {
        self.doubt =
            Some(format!("{key} is a charge that the ledger cannot book; use `prices set`"));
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

/// The tier above 0 tokens is the price itself, which needs both input and output.
fn price_of(mut tiers: BTreeMap<u32, Tier>) -> Option<Price> {
    let Tier { input, cache_read, cache_write, cache_write_1h, output, .. } = tiers.remove(&0)?;
    let tiers = tiers.into_values().collect();
    Some(Price { input: input?, cache_read, cache_write, cache_write_1h, output: output?, tiers })
}

fn is_free(price: &Price) -> bool {
    [price.input, price.output].iter().all(|rate| rate.per_million() == Amount::ZERO)
}

fn whole(number: &RawValue) -> Option<u32> {
    number.get().trim_matches('"').trim().parse::<Amount>().ok()?.whole(0)?.try_into().ok()
}
