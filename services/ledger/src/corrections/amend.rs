//! Corrections that change the terms of many legs: their price, or who pays for them.

use std::collections::{BTreeMap, HashSet};

use capsule::Label;
use config::Billing;
use contracts::{Charges, DedupeKey, Plan, Price};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::making::{CALLS_AT_ONCE, Making};
use crate::{
    Error,
    books::{Books, Cause, LegRow, SELECT_LEGS, Terms},
    calendar::{Day, Month, Period},
    prices::{PriceQuery, Source, in_effect},
    review::{self, Action},
    sql::{Sql, word},
    tenants::{is_configured, may_bill},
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
}

/// Gives legs to another tenant, whose plan then applies, or to another principal.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// Whose legs they are now. It may be left out with `dedupe_key`.
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub model: Option<Label>,
    /// Only this leg.
    pub dedupe_key: Option<DedupeKey>,
    /// When the legs started: a month, or a first and a last day.
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub to_tenant: Option<Label>,
    pub to_principal: Option<Label>,
}

fn is<T: PartialEq>(wanted: &Option<T>, found: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == found)
}

/// As ", tenant acme", for each that is given.
fn named<const N: usize>(parts: [(&str, &Option<Label>); N]) -> String {
    parts.iter().filter_map(|(what, name)| Some(format!(", {what} {}", name.as_ref()?))).collect()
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
            format!("From {old} to {new}, in USD per million tokens{other}: {legs}.")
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

    pub async fn move_legs(&mut self, wanted: &Move) -> Result<(), Error> {
        let Move { tenant, principal, model, dedupe_key, to_tenant, to_principal, .. } = wanted;
        let (period, what) = self.moved(wanted).await?;
        let to = named([("tenant", to_tenant), ("principal", to_principal)]);
        let to =
            to.strip_prefix(", ").ok_or(Error::refused("to_tenant: give it, or to_principal"))?;
        let config = &*self.ledger.config;
        if let Some(unknown) = to_tenant.as_ref().filter(|tenant| !may_bill(config, tenant)) {
            self.ledger.check_spelling(unknown)?;
            return Err(Error::refused(format!(
                "to_tenant: {:?} is not in [[tenants]]",
                unknown.as_str()
            )));
        }
        self.tally.summary = format!("Move {what} to {to}");
        if let Some(payer) = to_tenant {
            self.note_plan(payer).await?;
        }

        let narrow = |select: Sql| {
            let select =
                select.and("tenant =", tenant.as_ref()).and("principal =", principal.as_ref());
            select.and("model =", model.as_ref()).and("dedupe_key =", *dedupe_key)
        };
        let moved = |terms: &Terms| {
            let mut new = terms.clone();
            new.principal = to_principal.clone().unwrap_or(new.principal);
            if let Some(to) = to_tenant
                && (*to != terms.tenant || terms.plan.charges == Charges::Nothing)
            {
                (new.tenant, new.plan) = (to.clone(), config.plan(to));
            }
            let differs = (&new.tenant, &new.principal, new.plan)
                != (&terms.tenant, &terms.principal, terms.plan);
            (differs && is(tenant, &terms.tenant) && is(principal, &terms.principal)).then_some(new)
        };
        let (reason, by) = (self.reason, self.by.clone());
        let amend = |books: &mut Books, old: &Terms, new: Terms, id: &str| {
            if to_tenant.is_some() {
                let review = review::unknown_tenant_id(old.dedupe_key);
                books.reviews.resolve(&review, Action::Corrected, reason, &by);
            }
            books.amend(new, Cause::Move, id);
        };
        if self.amend_all(period, narrow, moved, amend).await? == 0 {
            self.tally.notes.push("There is no such leg, or none any more.".into());
        }
        Ok(())
    }

    /// A command that opens the database knows only the plans in its own configuration. So it says
    /// which plan it applies, and refuses to guess for a tenant that has been charged by another.
    pub(super) async fn note_plan(&mut self, tenant: &Label) -> Result<(), Error> {
        let (config, plan) = (&self.ledger.config, self.ledger.config.plan(tenant));
        let mut note = format!(
            "{tenant} is charged by its plan: {}, with a markup of {}%.",
            word(plan.charges),
            plan.markup_percent.percent()
        );
        let Billing { markup_percent, charges, .. } = config.billing;
        let has_plans = !config.tenants.is_empty() || markup_percent.is_some() || charges.is_some();
        let last = "SELECT markup_percent, charges FROM journal WHERE tenant = $1 AND legs > 0 \
                    AND charges <> 'nothing' ORDER BY entry DESC LIMIT 1";
        match Sql::new(last).text(tenant).first::<Plan>(&self.ledger.pool).await? {
            Some(last) if last != plan && !has_plans => {
                return Err(Error::refused(format!(
                    "to_tenant: {tenant} was last charged by another plan than the default, and this \
                     configuration has none; give the ledger's own, or set billing.markup_percent"
                )));
            }
            None if !is_configured(config, tenant) => {
                note += " It has never been charged before, so check its spelling."
            }
            _ => {}
        }
        self.tally.notes.push(note);
        Ok(())
    }

    /// When the legs to move started, and which they are in words.
    async fn moved(&self, wanted: &Move) -> Result<(Period, String), Error> {
        let Move { tenant, principal, model, month, from, to, .. } = wanted;
        if let Some(key) = wanted.dedupe_key {
            let day = Period::from(self.ledger.leg(key).await?.terms.day());
            let asked = Period::asked(*month, *from, *to, self.ledger.now().date_naive())?;
            return Ok((asked.unwrap_or(day), format!("leg {key}")));
        }
        let tenant = tenant
            .as_ref()
            .ok_or(Error::refused("tenant: say whose legs to move, or name one leg"))?;
        self.ledger.check_exists(tenant).await?;
        let (period, only) =
            (self.period(*month, *from, *to)?, named([("principal", principal), ("model", model)]));
        Ok((period, format!("the legs of {tenant}{only}, from {period},")))
    }

    fn period(
        &self,
        month: Option<Month>,
        from: Option<Day>,
        to: Option<Day>,
    ) -> Result<Period, Error> {
        let period = Period::asked(month, from, to, self.ledger.now().date_naive())?;
        period.ok_or(Error::refused("month: give it, or the first day as from"))
    }

    /// Gives `amend` each leg of `period` that has `changed` terms, with the correction's id. Returns
    /// how many legs `narrow` selected.
    async fn amend_all(
        &mut self,
        period: Period,
        narrow: impl Fn(Sql) -> Sql,
        changed: impl Fn(&Terms) -> Option<Terms>,
        mut amend: impl FnMut(&mut Books, &Terms, Terms, &str),
    ) -> Result<usize, Error> {
        let (head, now) = (self.ledger.head().await?, self.ledger.now());
        let id = format!("{} after entry {} at {now}", self.tally.summary, head.last_entry);
        let id = review::hash(id.as_bytes());
        let [start, end] = period.instants().map(|at| at.timestamp_millis());
        let (mut after, mut seen) = (Some((start, String::new(), 0)), 0);
        while let Some((time, call, seq)) = after {
            let select = Sql::new(SELECT_LEGS).then(
                "WHERE (started_at_ms, call_id, attempt_seq) > ($1, $2, $3) AND started_at_ms < $4",
            );
            let select = narrow(select.number(time).text(call).number(seq).number(end)).then(
                &format!("ORDER BY started_at_ms, call_id, attempt_seq LIMIT {CALLS_AT_ONCE}"),
            );
            let page = select.all::<LegRow>(&self.ledger.pool).await?;
            after = page.get(CALLS_AT_ONCE - 1).map(|last| last.terms.place());
            seen += page.len();
            let wrong = page.iter().filter(|leg| changed(&leg.terms).is_some());
            let keys = wrong.map(|leg| leg.terms.key()).collect_vec();
            if keys.is_empty() {
                continue;
            }
            let mut books = self.open(&keys.iter().map(|key| key.0).collect_vec()).await?;
            // Another correction may have come first, so each is judged again under the lock.
            for key in keys {
                let Some(old) = books.leg(key).map(|leg| leg.terms.clone()) else { continue };
                changed(&old).into_iter().for_each(|new| amend(&mut books, &old, new, &id));
            }
            if books.changed_legs() > 0 {
                self.record(&mut books, &id);
            }
            self.book(books).await?;
        }
        self.finish().await.map(|()| seen)
    }
}
