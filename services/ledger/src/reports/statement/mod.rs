//! A tenant's statement for a month. Its total is the only figure of the ledger that is rounded.

mod show;

use std::collections::BTreeMap;

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, Charges, Markup, Outcome, Plan, Tokens};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Selection, Summed, View, Within};
use crate::{Error, Ledger, books::Basis, calendar::Month, sql::Sql, tenants::may_bill};

pub(crate) const CENTS: u32 = 2;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Statements {
    pub month: Month,
    pub data: Vec<Statement>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Statement {
    pub issuer: String,
    pub tenant: Label,
    pub month: Month,
    /// Until its month is closed, it may still change.
    pub closed: bool,
    pub currency: &'static str,
    pub lines: Vec<StatementLine>,
    /// Credits and debits, oldest first.
    pub adjustments: Vec<StatementAdjustment>,
    pub subtotal: Amount,
    pub rounding: Amount,
    /// The subtotal to the cent, half away from zero.
    pub total: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StatementLine {
    #[serde(flatten)]
    item: Item,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatementAdjustment {
    #[serde(skip_serializing)]
    tenant: Label,
    day: NaiveDate,
    /// The closed month that it is for.
    late_for: Option<Month>,
    note: String,
    /// Negative for a credit.
    amount: Amount,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct Item {
    /// The closed month that these legs started in.
    late_for: Option<Month>,
    principal: Label,
    model: Label,
    /// Only for a tenant with `billing.show_cost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    markup_percent: Option<Markup>,
    charges: Charges,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "StatementFigures")]
struct Figures {
    charged_legs: i64,
    /// The plan does not charge for them.
    free_legs: i64,
    /// They will be charged once their cost is known.
    unknown_legs: i64,
    #[serde(flatten)]
    tokens: Tokens,
    /// The part of `amount` that rests on estimated counts.
    estimated_amount: Amount,
    amount: Amount,
}

#[derive(Deserialize)]
struct Key {
    tenant: Label,
    late_for: Option<Month>,
    /// These three are `None` for credits and debits.
    principal: Option<Label>,
    model: Option<Label>,
    outcome: Option<Outcome>,
    #[serde(flatten)]
    plan: Plan,
    basis: Basis,
}

impl Key {
    fn is_covered(&self) -> bool {
        self.outcome.is_some_and(|outcome| self.plan.covers(outcome))
    }
}

/// What one tenant's statement is made of.
#[derive(Default)]
struct Account {
    items: BTreeMap<Item, Figures>,
    adjustments: Vec<StatementAdjustment>,
}

impl Figures {
    fn add(&mut self, summed: &Summed<Key>) {
        let basis = &summed.key.basis;
        if !summed.key.is_covered() {
            self.free_legs += summed.legs;
        } else if *basis == Basis::Unknown {
            self.unknown_legs += summed.legs;
        } else {
            self.charged_legs += summed.legs;
            self.tokens += summed.tokens;
            self.amount += summed.customer_receivable;
            if *basis == Basis::Estimated {
                self.estimated_amount += summed.customer_receivable;
            }
        }
    }
}

impl Ledger {
    /// The statement of `tenant`, or of each that has an entry. The default month is this one.
    pub async fn statements(
        &self,
        month: Option<Month>,
        tenant: Option<Label>,
    ) -> Result<Statements, Error> {
        let view = self.view(&Selection { month, tenant, ..Selection::default() }).await?;
        let (mut accounts, mut lines) = (BTreeMap::<Label, Account>::new(), 0);
        let (mut has_adjustments, mut has_uncharged) = (false, false);
        let keys = "tenant, late_for, principal, model, markup_percent, charges, outcome, basis";
        self.sum(&view, Within::Booked, keys, |summed: Summed<Key>| {
            has_adjustments |= summed.key.basis == Basis::Adjustment;
            has_uncharged |= summed.key.plan.charges == Charges::Nothing;
            if let Some(item) = self.item(&summed.key) {
                let items = &mut accounts.entry(summed.key.tenant.clone()).or_default().items;
                lines += usize::from(!items.contains_key(&item));
                items.entry(item).or_default().add(&summed);
            }
            lines
        })
        .await?;
        self.sum(&view, Within::Lifting, keys, |Summed::<Key> { key, legs, .. }| {
            if let Some(item) = self.item(&key).filter(|_| key.is_covered()) {
                accounts
                    .entry(key.tenant)
                    .or_default()
                    .items
                    .entry(item)
                    .or_default()
                    .unknown_legs -= legs;
            }
            0
        })
        .await?;
        if has_adjustments {
            for adjustment in self.adjustments(&view).await? {
                accounts.entry(adjustment.tenant.clone()).or_default().adjustments.push(adjustment);
            }
        }
        // What has all been reversed has nothing to say.
        accounts.retain(|_, account| {
            account.items.retain(|_, figures| *figures != Figures::default());
            account.items.len() + account.adjustments.len() > 0
        });
        let month = Month::of(view.period.from);
        if let Some(tenant) = view.tenant.as_ref().filter(|_| accounts.is_empty()) {
            if has_uncharged && !may_bill(&self.config, tenant) {
                return Err(Error::Missing(format!(
                    "tenant: {:?} is not in [[tenants]], so it gets no statement; move its legs, or accept their reviews",
                    tenant.as_str()
                )));
            }
            accounts.insert(tenant.clone(), Account::default());
        }
        let statement = |(tenant, Account { items, adjustments })| {
            let amounts = items.values().map(|figures| figures.amount);
            let subtotal: Amount = amounts.chain(adjustments.iter().map(|it| it.amount)).sum();
            Statement {
                issuer: self.issuer().into(),
                tenant,
                month,
                closed: view.is_closed(),
                currency: "USD",
                lines: items
                    .into_iter()
                    .map(|(item, figures)| StatementLine { item, figures })
                    .collect(),
                adjustments,
                subtotal,
                rounding: subtotal.round(CENTS) - subtotal,
                total: format!("{:.2}", subtotal.round(CENTS)),
            }
        };
        Ok(Statements { month, data: accounts.into_iter().map(statement).collect() })
    }

    /// The line of usage that these entries are on, if any.
    fn item(&self, key: &Key) -> Option<Item> {
        Some(Item {
            late_for: key.late_for,
            principal: key.principal.clone()?,
            model: key.model.clone()?,
            markup_percent: self.config.shows_cost(&key.tenant).then_some(key.plan.markup_percent),
            charges: Some(key.plan.charges).filter(|charges| *charges != Charges::Nothing)?,
        })
    }

    async fn adjustments(&self, view: &View) -> Result<Vec<StatementAdjustment>, Error> {
        let select = Sql::new(
            "SELECT tenant, day, late_for, note, customer_receivable AS amount FROM journal \
             WHERE day BETWEEN $1 AND $2 AND entry <= $3 AND basis = 'adjustment'",
        );
        let select = select.text(view.period.from).text(view.period.to).number(view.last_entry);
        view.of_names(select).then("ORDER BY day, entry").all(&self.pool).await
    }

    pub(crate) fn issuer(&self) -> &str {
        self.config.ledger.issuer.as_ref().map_or("Carryover", Label::as_str)
    }
}
