//! Gives a model's legs the price that the price list has for them.

use std::collections::{BTreeMap, HashSet};

use capsule::Label;
use contracts::Price;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    amend::{is, named},
    making::Making,
};
use crate::{
    Error,
    books::{Books, Cause, Terms},
    calendar::{Day, Month},
    prices::{PriceQuery, Source, in_effect},
    sql::Sql,
};

const MAX_PRICES_NAMED: usize = 10;

/// Gives a model's legs the price that the price list has for the day of each.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reprice {
    /// As the price list names it.
    pub model: Label,
    /// When the legs started: a month, or a first and a last day.
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub tenant: Option<Label>,
    pub route: Option<Label>,
    /// Also the legs whose route or sender gave a price of its own, which may well be meant.
    #[serde(default)]
    pub own_prices: bool,
    /// From a preview. It is refused if the model has gained a price since.
    pub last_version: Option<i64>,
}

fn rates(price: &Price) -> String {
    format!("{} in and {} out", price.input.per_million(), price.output.per_million())
}

impl Making<'_> {
    pub async fn reprice(&mut self, wanted: &Reprice) -> Result<(), Error> {
        let Reprice { model, tenant, route, .. } = wanted;
        let period = self.period(wanted.month, wanted.from, wanted.to)?;
        let versions = PriceQuery { model: Some(model.clone()), ..PriceQuery::default() };
        let versions = self.ledger.prices(&versions).await?;
        if in_effect(&versions, period.to).is_none() {
            return Err(Error::refused(format!(
                "model: the price list has no price for {model} by {}; set one from the day on which it began",
                period.to
            )));
        }
        if let Some(tenant) = tenant {
            self.ledger.check_exists(tenant).await?;
        }
        self.tally.last_version =
            versions.iter().filter(|it| it.source != Source::Own).map(|it| it.version).max();
        if wanted.last_version.is_some_and(|shown| Some(shown) != self.tally.last_version) {
            return Err(Error::Conflict(format!(
                "nothing has changed, since {model} got another price after this was shown; look again"
            )));
        }
        let only = named([("tenant", tenant), ("route", route)]);
        let also = if wanted.own_prices { ", with own prices" } else { "" };
        self.tally.summary = format!("Reprice {model}{only}{also}, from {period}");

        // A leg belongs to the name that priced it, which may not be the one that was called.
        let narrow = |select: Sql| {
            let select = select.and("tenant =", tenant.as_ref()).and("route =", route.as_ref());
            select
                .and("price_version IN (SELECT version FROM prices WHERE model =", Some(model))
                .then(")")
        };
        let own = versions.iter().filter(|it| it.source == Source::Own).map(|it| Some(it.version));
        let own: HashSet<_> = own.filter(|_| !wanted.own_prices).collect();
        let listed = |terms: &Terms| {
            in_effect(&versions, terms.day()).filter(|_| !own.contains(&terms.price_version))
        };
        let repriced = |terms: &Terms| {
            let right = listed(terms).filter(|right| !right.price.has_rates_of(&terms.price))?;
            let (price, price_version) = (right.price.clone(), Some(right.version));
            is(tenant, &terms.tenant).then(|| Terms { price, price_version, ..terms.clone() })
        };
        let (mut changes, mut unbounded) = (BTreeMap::<_, usize>::new(), 0);
        let amend = |books: &mut Books, old: &Terms, new: Terms, id: &str| {
            *changes.entry((rates(&old.price), rates(&new.price))).or_default() += 1;
            let has_cost = books.leg(old.key()).is_some_and(|leg| leg.state.cost.is_some());
            unbounded += usize::from(!has_cost && old.worst_case().is_none());
            books.amend(new, Cause::Reprice, id);
        };
        let seen = self.amend_all(period, narrow, repriced, amend).await?;

        let changes = changes.into_iter().take(MAX_PRICES_NAMED).map(|((old, new), legs)| {
            let other = if old == new {
                ", with other rates for the cache or for long prompts"
            } else {
                ""
            };
            format!("Legs that go from {old} to {new} USD per million tokens{other}: {legs}.")
        });
        self.tally.notes.extend(changes);
        if in_effect(&versions, period.from).is_none() {
            let note = "Legs from before the model's first day in the price list keep their price.";
            self.tally.notes.push(note.into());
        }
        if unbounded > 0 {
            let what = "Legs of unknown cost that keep their reservation, since their limits are not stored";
            self.tally.notes.push(format!("{what}: {unbounded}."));
        }
        if !own.is_empty() {
            let note = "A leg whose route or sender gave its price keeps that, unless own prices are included.";
            self.tally.notes.push(note.into());
        }
        if seen == 0 {
            self.tally.notes.push(format!("No such leg was priced as {model}."));
        }
        Ok(())
    }
}
