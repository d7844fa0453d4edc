//! A tenant's statement for a month. Its total is the only figure of the ledger that is rounded.

use std::collections::BTreeMap;

use capsule::Label;
use contracts::{Amount, Charges, Markup, Outcome, Plan, Tokens};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Selection, Summed, Within};
use crate::{
    Error, Ledger,
    books::Basis,
    calendar::Month,
    table::{Column, Document, Table},
};

const CENTS: u32 = 2;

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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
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
    #[serde(flatten)]
    item: Item,
    outcome: Outcome,
    basis: Basis,
}

impl Figures {
    fn add(&mut self, summed: &Summed<Key>) {
        let Key { item, outcome, basis, .. } = &summed.key;
        if !(Plan { charges: item.charges, ..Plan::default() }).covers(*outcome) {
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
        let mut tenants: BTreeMap<Label, BTreeMap<Item, Figures>> =
            view.tenant.iter().map(|tenant| (tenant.clone(), BTreeMap::new())).collect();
        let mut lines = 0;
        let keys = "tenant, late_for, principal, model, markup_percent, charges, outcome, basis";
        self.sum(&view, Within::Booked, keys, |mut summed: Summed<Key>| {
            summed.key.item.markup_percent.take_if(|_| !self.config.shows_cost(&summed.key.tenant));
            let items = tenants.entry(summed.key.tenant.clone()).or_default();
            lines += usize::from(!items.contains_key(&summed.key.item));
            items.entry(summed.key.item.clone()).or_default().add(&summed);
            lines
        })
        .await?;
        let month = Month::of(view.period.from);
        let statement = |(tenant, items): (_, BTreeMap<_, Figures>)| {
            let subtotal: Amount = items.values().map(|figures| figures.amount).sum();
            let items = items.into_iter().filter(|(_, figures)| *figures != Figures::default());
            Statement {
                issuer: self.issuer().into(),
                tenant,
                month,
                closed: view.is_closed(),
                currency: "USD",
                lines: items.map(|(item, figures)| StatementLine { item, figures }).collect(),
                subtotal,
                rounding: subtotal.round(CENTS) - subtotal,
                total: format!("{:.2}", subtotal.round(CENTS)),
            }
        };
        Ok(Statements { month, data: tenants.into_iter().map(statement).collect() })
    }

    pub(crate) fn issuer(&self) -> &str {
        self.config.ledger.issuer.as_ref().map_or("Carryover", Label::as_str)
    }
}

impl Document for Statements {
    /// The `usage` and `rounding` lines of a tenant add up to its `total`.
    fn csv(&self) -> String {
        let texts = "tenant month line late_for principal model charges";
        let numbers = "markup_percent charged_legs free_legs unknown_legs input_tokens cache_read_tokens \
                       cache_write_tokens cache_write_1h_tokens output_tokens estimated_amount amount";
        let mut lines = self.data.iter().flat_map(|statement| &statement.lines);
        let has_markup = lines.any(|line| line.item.markup_percent.is_some());
        let numbers =
            if has_markup { numbers } else { numbers.trim_start_matches("markup_percent") };
        let mut table = Table::new(Column::list(texts, numbers), [(); 0]);
        for statement in &self.data {
            let usage = statement.lines.iter().map(|line| ("usage", json!(line)));
            let ends = [
                ("rounding", json!({ "amount": statement.rounding })),
                ("total", json!({ "amount": statement.total })),
            ];
            for (kind, mut row) in usage.chain(ends) {
                (row["tenant"], row["month"], row["line"]) =
                    (json!(statement.tenant), json!(self.month), json!(kind));
                table.push(&row);
            }
        }
        table.csv()
    }

    fn text(&self) -> String {
        if self.data.is_empty() {
            return format!("Nothing is booked in {}.\n", self.month);
        }
        self.data.iter().map(Statement::text).collect::<Vec<_>>().join("\n")
    }
}

impl Statement {
    fn text(&self) -> String {
        let Self { issuer, tenant, month, subtotal, rounding, total, .. } = self;
        let state = if self.closed { "final" } else { "provisional: the month is not closed" };
        let numbers = "markup_percent charged_legs free_legs unknown_legs estimated_amount amount";
        let table =
            Table::new(Column::list("principal model late_for charges", numbers), &self.lines);
        let lines = match self.lines.is_empty() {
            true => "Nothing is booked.\n".into(),
            false => table.without_zeros(&["charged_legs", "amount"]).text(),
        };
        format!(
            "Statement from {issuer} to {tenant} for {month} ({state})\n\n{lines}\n\
             Subtotal  {subtotal}\nRounding  {rounding}\nTotal     {total} USD\n"
        )
    }
}
