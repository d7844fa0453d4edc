//! The report: what was spent and charged in a period, in groups.

use std::{collections::BTreeMap, str::FromStr};

use contracts::{Amount, Sight, Tokens};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_with::DeserializeFromStr;
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::{Selection, Summed, Within};
use crate::{
    Error, Ledger,
    books::{Basis, Terms, Waste},
    calendar::{Month, Period, booking_day},
    sql::word,
    table::{Column, Document, Table},
};

// Each but `Month` is also a column of the journal.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Dimension {
    Tenant,
    Principal,
    Model,
    Route,
    Role,
    Outcome,
    Day,
    Month,
    ProviderAccount,
    LateFor,
}

impl Dimension {
    fn column(self) -> &'static str {
        if matches!(self, Self::Month) { "day" } else { self.into() }
    }
}

/// Written as names with commas between. The default is `tenant`.
#[derive(Debug, Clone, Serialize, DeserializeFromStr)]
pub struct Grouping(pub Vec<Dimension>);

impl Default for Grouping {
    fn default() -> Self {
        Self(vec![Dimension::Tenant])
    }
}

impl FromStr for Grouping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let asked: Result<Vec<Dimension>, _> =
            text.split(',').map(|name| name.trim().parse()).collect();
        let help = |_| format!("write one or more of {}", Dimension::VARIANTS.join(", "));
        Ok(Self(asked.map_err(help)?.into_iter().unique_by(|it| *it as u8).collect()))
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub period: Period,
    /// Whether every month of it is closed, so that it will not change.
    pub closed: bool,
    pub currency: &'static str,
    #[schemars(with = "Vec<Dimension>")]
    pub by: Grouping,
    pub data: Vec<ReportLine>,
    pub total: Figures,
    #[serde(skip)]
    sight: Sight,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReportLine {
    /// A member for each name in `by`.
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Option<String>>")]
    group: Group,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Group(Vec<(&'static str, Option<String>)>);

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().cloned())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(transform = Sight::may_narrow)]
pub struct Figures {
    /// Those that have ended, whether or not their cost is known.
    pub legs: i64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Of the legs whose tokens the provider counted.
    pub cost: Amount,
    pub estimated_legs: i64,
    pub estimated_cost: Amount,
    pub unknown_legs: i64,
    /// The most that those can have cost.
    pub unknown_reserved: Amount,
    pub open_legs: i64,
    pub open_reserved: Amount,
    /// These three bought nothing. They are parts of `cost` and `estimated_cost`, as is `late_cost`.
    pub failed_cost: Amount,
    pub invalid_cost: Amount,
    pub stale_cost: Amount,
    /// Booked here for a month that was closed.
    pub late_cost: Amount,
    /// The provider's own figures, where it gave any.
    pub reported_cost: Amount,
    /// Debits less credits. It is a part of `charged`.
    pub adjustments: Amount,
    pub charged: Amount,
}

#[derive(Deserialize)]
struct Key {
    basis: Basis,
    waste: Option<Waste>,
    #[serde(flatten)]
    dimensions: BTreeMap<String, serde_json::Value>,
}

impl Key {
    fn get(&self, dimension: Dimension) -> Option<String> {
        let value = self.dimensions.get(dimension.column())?.as_str()?;
        match dimension {
            Dimension::Month => Some(Month::of(value.parse().ok()?).to_string()),
            _ => Some(value.into()),
        }
    }
}

impl Figures {
    fn add(&mut self, summed: &Summed<Key>) {
        let cost = summed.provider_cost;
        self.legs += summed.legs;
        self.tokens += summed.tokens;
        self.unknown_reserved += summed.reserved;
        self.reported_cost += summed.reported_cost;
        self.charged += summed.customer_receivable;
        match summed.key.basis {
            Basis::Counted => self.cost += cost,
            Basis::Estimated => {
                self.estimated_legs += summed.legs;
                self.estimated_cost += cost;
            }
            Basis::Unknown => self.unknown_legs += summed.legs,
            Basis::Adjustment => self.adjustments += summed.customer_receivable,
        }
        match summed.key.waste {
            Some(Waste::Failed) => self.failed_cost += cost,
            Some(Waste::Invalid) => self.invalid_cost += cost,
            Some(Waste::Stale) => self.stale_cost += cost,
            None => {}
        }
        if summed.key.get(Dimension::LateFor).is_some() {
            self.late_cost += cost;
        }
    }
}

impl Ledger {
    pub async fn report(&self, selection: &Selection, by: Grouping) -> Result<Report, Error> {
        let names = by.0.iter().map(|dimension| dimension.column());
        if let Some(hidden) = names.clone().find(|name| !selection.sight.shows(name)) {
            return Err(Error::refused(format!("by: this key may not see {hidden}")));
        }
        let view = self.view(selection).await?;
        let (mut groups, mut total) = (BTreeMap::<Group, Figures>::new(), Figures::default());
        let group = |value: &dyn Fn(Dimension) -> Option<String>| {
            Group(by.0.iter().map(|dimension| (dimension.into(), value(*dimension))).collect())
        };
        let keys = names.chain(["basis", "waste", "late_for"]).unique().join(", ");
        self.sum(&view, Within::Booked, &keys, |summed: Summed<Key>| {
            groups.entry(group(&|dimension| summed.key.get(dimension))).or_default().add(&summed);
            total.add(&summed);
            groups.len()
        })
        .await?;
        self.sum(&view, Within::Lifting, &keys, |summed: Summed<Key>| {
            let own = groups.entry(group(&|dimension| summed.key.get(dimension))).or_default();
            for figures in [own, &mut total] {
                figures.unknown_legs -= summed.legs;
                figures.unknown_reserved += -summed.reserved;
            }
            0
        })
        .await?;
        for leg in self.open_legs(&view).await? {
            let day = booking_day(leg.terms.day(), view.closed_through, view.today);
            if view.period.contains(day) {
                let own = groups
                    .entry(group(&|dimension| of_open(&leg.terms, day, dimension)))
                    .or_default();
                for figures in [own, &mut total] {
                    figures.open_legs += 1;
                    figures.open_reserved += leg.terms.reserved;
                }
            }
        }
        // A group whose entries have all been reversed has nothing to say.
        let lines = groups.into_iter().filter(|(_, figures)| *figures != Figures::default());
        let data = lines.map(|(group, figures)| ReportLine { group, figures }).collect();
        Ok(Report {
            period: view.period,
            closed: view.is_closed(),
            currency: "USD",
            by,
            data,
            total,
            sight: selection.sight,
        })
    }
}

/// Where an open leg would be booked if it ended now, on `day`.
fn of_open(terms: &Terms, day: chrono::NaiveDate, dimension: Dimension) -> Option<String> {
    Some(match dimension {
        Dimension::Tenant => terms.tenant.to_string(),
        Dimension::Principal => terms.principal.to_string(),
        Dimension::Model => terms.model.to_string(),
        Dimension::Route => terms.route.to_string(),
        Dimension::Role => word(terms.role),
        Dimension::Outcome => "open".into(),
        Dimension::Day => day.to_string(),
        Dimension::Month => Month::of(day).to_string(),
        Dimension::ProviderAccount => terms.provider_account.to_string(),
        Dimension::LateFor => (day != terms.day()).then(|| Month::of(terms.day()).to_string())?,
    })
}

impl Document for Report {
    fn csv(&self) -> String {
        const FIGURES: &str = "legs input_tokens cache_read_tokens cache_write_tokens \
            cache_write_1h_tokens output_tokens cost estimated_legs estimated_cost unknown_legs \
            unknown_reserved open_legs open_reserved failed_cost invalid_cost stale_cost late_cost \
            reported_cost charged adjustments";
        Table::new(self.columns(FIGURES.split(' ')), &self.data).csv()
    }

    fn text(&self) -> String {
        let state = if self.closed { "closed" } else { "open" };
        let title = format!("{}, UTC, in USD ({state})\n\n", self.period);
        if self.data.is_empty() {
            return title + "Nothing is booked in this period.\n";
        }
        let always = ["legs", "cost", "estimated_cost", "unknown_legs", "charged"];
        let figures = "legs cost estimated_cost unknown_legs unknown_reserved open_legs failed_cost \
                       invalid_cost stale_cost late_cost reported_cost adjustments charged";
        let mut table = Table::new(self.columns(figures.split(' ')), &self.data);
        let label = Group(
            self.by.0.iter().take(1).map(|first| (first.into(), Some("Total".into()))).collect(),
        );
        table.push(&ReportLine { group: label, figures: self.total.clone() });
        title + &table.without_zeros(&always).text()
    }
}

impl Report {
    fn columns(&self, figures: impl Iterator<Item = &'static str>) -> Vec<Column> {
        let groups = self.by.0.iter().map(|dimension| Column::Text(dimension.into()));
        groups.chain(figures.filter(|name| self.sight.shows(name)).map(Column::Number)).collect()
    }
}
