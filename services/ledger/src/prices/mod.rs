//! Numbered versions of prices. None ever changes, so a leg keeps the one that priced it.

mod context_windows;
mod list;
pub mod litellm;
mod versions;

use std::collections::{BTreeMap, HashMap};

use capsule::Label;
use chrono::NaiveDate;
use contracts::Price;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::versions::in_effect;
use crate::{Error, Ledger, books::Books, sql::Sql};

pub use context_windows::WindowQuery;
pub use list::list;
pub use versions::{PriceVersion, Source};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PriceQuery {
    pub model: Option<Label>,
    /// Only what the price list has in effect today.
    #[serde(default)]
    pub in_effect: bool,
}

impl Books {
    pub(crate) async fn listed_price(
        &mut self,
        model: &Label,
        day: NaiveDate,
    ) -> Result<Option<PriceVersion>, Error> {
        Ok(in_effect(self.versions(model).await?, day).cloned())
    }

    pub(crate) async fn own_price(
        &mut self,
        model: &Label,
        price: &Price,
        day: NaiveDate,
    ) -> Result<PriceVersion, Error> {
        let is_it = |found: &&PriceVersion| found.source == Source::Own && found.price == *price;
        if let Some(known) = self.versions(model).await?.iter().find(is_it) {
            return Ok(known.clone());
        }
        let added =
            self.add_prices([(model.clone(), price.clone())], day, Source::Own).await?.remove(0);
        self.prices.entry(model.clone()).or_default().push(added.clone());
        Ok(added)
    }

    async fn versions(&mut self, model: &Label) -> Result<&[PriceVersion], Error> {
        if !self.prices.contains_key(model) {
            let versions = select(Some(model)).all(&mut *self.database).await?;
            self.prices.insert(model.clone(), versions);
        }
        Ok(&self.prices[model])
    }

    async fn add_prices(
        &mut self,
        prices: impl IntoIterator<Item = (Label, Price)>,
        effective_from: NaiveDate,
        source: Source,
    ) -> Result<Vec<PriceVersion>, Error> {
        let last = Sql::new("SELECT max(version) FROM prices").value(&mut *self.database).await?;
        let version = |((model, price), version)| PriceVersion {
            version,
            model,
            effective_from,
            source,
            price,
        };
        let added: Vec<_> = prices.into_iter().zip(last.unwrap_or(0) + 1..).map(version).collect();
        let row = |version: &PriceVersion| {
            let mut row = json!(version);
            row["price"] =
                serde_json::to_string(&version.price).expect("every key is a string").into();
            row["added_at_ms"] = json!(self.now.timestamp_millis());
            row
        };
        let rows: Vec<_> = added.iter().map(row).collect();
        let columns = "version, model, effective_from, source, price, added_at_ms";
        self.dialect.insert("prices", columns, &rows)?.run(&mut *self.database).await?;
        Ok(added)
    }
}

impl Ledger {
    /// Adds to the price list those that differ from what it has for that day, and returns them.
    pub async fn add_prices(
        &self,
        mut prices: BTreeMap<Label, Price>,
        effective_from: NaiveDate,
        source: Source,
    ) -> Result<Vec<PriceVersion>, Error> {
        let mut books = self.lock().await?;
        let held = by_model(select(None).all(&mut *books.database).await?);
        prices.retain(|model, price| {
            let current = held.get(model).and_then(|versions| in_effect(versions, effective_from));
            // A price that is set must outlast the next import, even if it is today's imported one.
            let is_it = |it: &PriceVersion| {
                it.price == *price && (it.source == source || source != Source::Set)
            };
            !current.is_some_and(is_it)
        });
        let added = books.add_prices(prices, effective_from, source).await?;
        books.commit().await?;
        Ok(added)
    }

    /// Those whose price on that day is one that a person set, which an import should leave alone.
    pub async fn models_with_set_prices(&self, day: NaiveDate) -> Result<Vec<Label>, Error> {
        let mut models = by_model(select(None).all(&self.pool).await?);
        models.retain(|_, all| in_effect(all, day).is_some_and(|held| held.source == Source::Set));
        Ok(models.into_keys().collect())
    }

    /// By model, and then by version.
    pub async fn prices(&self, query: &PriceQuery) -> Result<Vec<PriceVersion>, Error> {
        let models = by_model(select(query.model.as_ref()).all(&self.pool).await?).into_values();
        let today = self.now().date_naive();
        Ok(match query.in_effect {
            true => models.filter_map(|versions| in_effect(&versions, today).cloned()).collect(),
            false => models.flatten().collect(),
        })
    }

    /// Every version by its number.
    pub(crate) async fn price_versions(&self) -> Result<HashMap<i64, Price>, Error> {
        let versions = self.prices(&PriceQuery::default()).await?;
        Ok(versions.into_iter().map(|found| (found.version, found.price)).collect())
    }
}

fn select(model: Option<&Label>) -> Sql {
    Sql::new("SELECT * FROM prices WHERE true").and("model =", model).then("ORDER BY version")
}

fn by_model(versions: Vec<PriceVersion>) -> BTreeMap<Label, Vec<PriceVersion>> {
    let mut models = BTreeMap::<_, Vec<_>>::new();
    for version in versions {
        models.entry(version.model.clone()).or_default().push(version);
    }
    models
}
