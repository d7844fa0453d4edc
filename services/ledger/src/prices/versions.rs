//! A version of a price, and which one is in effect.

use capsule::Label;
use chrono::NaiveDate;
use contracts::Price;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, json::JsonString};

/// Where a version came from. All but `Own` make up the price list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "PriceSource")]
pub enum Source {
    /// A route's configuration, or a posted leg. It is in effect from the day that it was first used.
    Own,
    Litellm,
    Openrouter,
    /// A person gave it, by itself or in a sheet.
    Set,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PriceVersion {
    pub version: i64,
    pub model: Label,
    pub effective_from: NaiveDate,
    pub source: Source,
    #[serde(deserialize_with = "As::<JsonString>::deserialize")]
    pub price: Price,
}

/// Of two versions for one day, the later one holds. A price that a person set also holds against
/// whatever was imported before it, though that begins later.
pub(crate) fn in_effect(versions: &[PriceVersion], day: NaiveDate) -> Option<&PriceVersion> {
    let listed =
        versions.iter().filter(|found| found.source != Source::Own && found.effective_from <= day);
    let last_set =
        listed.clone().filter(|found| found.source == Source::Set).map(|it| it.version).max();
    let listed =
        listed.filter(|found| found.source == Source::Set || Some(found.version) > last_set);
    listed.max_by_key(|found| (found.effective_from, found.version))
}
