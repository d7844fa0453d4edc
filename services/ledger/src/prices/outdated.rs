//! Finds legs whose price is not the one that the price list now has for their day.

use std::collections::{BTreeMap, HashMap};

use capsule::Label;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Source, by_model, in_effect, select};
use crate::{
    Day, Error, Ledger, Period, Selection,
    reports::{Summed, Within},
};

/// The legs of one model that a reprice would change, and the days that they started on.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Outdated {
    pub model: Label,
    pub legs: i64,
    /// Whether these came with a price from their route or their sender, and not from the list.
    pub own_prices: bool,
    #[serde(flatten)]
    pub period: Period,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Key {
    started_day: NaiveDate,
    price_version: i64,
}

impl Ledger {
    pub(crate) async fn outdated(&self, period: Period) -> Result<Vec<Outdated>, Error> {
        let (from, to) = (Some(Day(period.from)), Some(Day(period.to)));
        let view = self.view(&Selection { from, to, ..Selection::default() }).await?;
        let mut counts = HashMap::<Key, i64>::new();
        self.sum(&view, Within::Started, "started_day, price_version", |summed: Summed<Key>| {
            *counts.entry(summed.key).or_default() += summed.legs;
            counts.len()
        })
        .await?;
        for terms in self.open_legs(&view).await?.into_iter().map(|leg| leg.terms) {
            let key =
                Key { started_day: terms.day(), price_version: terms.price_version.unwrap_or(0) };
            *counts.entry(key).or_default() += i64::from(period.contains(terms.day()));
        }
        let models = by_model(select(None).all(&self.pool).await?);
        let versions: HashMap<_, _> =
            models.values().flatten().map(|it| (it.version, it)).collect();
        let mut found = BTreeMap::new();
        for (Key { started_day, price_version }, legs) in counts {
            let used = versions.get(&price_version);
            let Some(used) = used.filter(|_| legs > 0) else { continue };
            let listed = in_effect(&models[&used.model], started_day);
            if listed.is_some_and(|listed| !listed.price.has_rates_of(&used.price)) {
                let (model, period) = (used.model.clone(), Period::from(started_day));
                let own_prices = used.source == Source::Own;
                let own = found.entry((&used.model, own_prices)).or_insert(Outdated {
                    model,
                    legs: 0,
                    own_prices,
                    period,
                });
                (own.legs, own.period) = (own.legs + legs, own.period.with(period));
            }
        }
        Ok(found.into_values().collect())
    }
}
