//! Numbered versions of prices. None ever changes, so a leg keeps the one that priced it.

mod list;
pub mod litellm;
mod versions;
mod windows;

use std::collections::{BTreeMap, HashMap};

use capsule::Label;
use chrono::NaiveDate;
use contracts::Price;
use schemars::JsonSchema;
use serde::Deserialize;

use self::versions::in_effect;
use crate::{
    Error, Ledger,
    books::Books,
    sql::{Json, Sql},
};

pub use list::PriceList;
pub use versions::{PriceVersion, Source};
pub(crate) use versions::{Row, Versions};
pub use windows::WindowQuery;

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
        self.prices.0.entry(model.clone()).or_default().push(added.clone());
        Ok(added)
    }

    async fn versions(&mut self, model: &Label) -> Result<&[PriceVersion], Error> {
        if !self.prices.0.contains_key(model) {
            let rows = select(Some(model)).all::<Row>(&mut *self.database).await?;
            self.prices.0.insert(model.clone(), rows.into_iter().map(Into::into).collect());
        }
        Ok(&self.prices.0[model])
    }

    async fn add_prices(
        &mut self,
        prices: impl IntoIterator<Item = (Label, Price)>,
        effective_from: NaiveDate,
        source: Source,
    ) -> Result<Vec<PriceVersion>, Error> {
        let last = Sql::new("SELECT max(version) FROM prices").value(&mut *self.database).await?;
        let added_at_ms = self.now.timestamp_millis();
        let row = |((model, price), version)| Row {
            version,
            model,
            effective_from,
            source,
            price: Json(price),
            added_at_ms,
        };
        let rows: Vec<_> = prices.into_iter().zip(last.unwrap_or(0) + 1..).map(row).collect();
        let columns = "version, model, effective_from, source, price, added_at_ms";
        self.dialect.insert("prices", columns, &rows)?.run(&mut *self.database).await?;
        Ok(rows.into_iter().map(Into::into).collect())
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

fn by_model(rows: Vec<Row>) -> BTreeMap<Label, Vec<PriceVersion>> {
    let mut models = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        models.entry(row.model.clone()).or_default().push(row.into());
    }
    models
}
