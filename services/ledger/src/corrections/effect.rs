//! What a correction changes, worked out from its entries, and how that is shown.

use std::collections::BTreeMap;

use capsule::Label;
use contracts::Amount;
use derive_more::AddAssign;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    books::Books,
    calendar::Month,
    table::{Column, Document, Table, printable},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// The correction, in words.
    pub summary: String,
    pub state: Progress,
    /// How many legs it changes, and how many reviews it was asked to end.
    pub legs: usize,
    pub reviews: usize,
    pub data: Vec<EffectLine>,
    pub total: Difference,
    pub notes: Vec<String>,
    /// Of a reprice: the model's last version in the price list.
    pub last_version: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CorrectionState")]
pub enum Progress {
    Preview,
    Made,
    /// The books are already as it asks.
    Unchanged,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EffectLine {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub difference: Difference,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub booked_in: Month,
    /// The closed month that it points back to.
    pub late_for: Option<Month>,
    pub tenant: Label,
}

/// Of the legs that change, and not of the whole month. An unknown amount adds nothing, and a credit or
/// a debit is only in `change`.
#[derive(Debug, Clone, Copy, Default, AddAssign, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EffectFigures")]
pub struct Difference {
    pub cost_before: Amount,
    pub cost_after: Amount,
    pub charged_before: Amount,
    pub charged_after: Amount,
    /// What the tenant owes more.
    pub change: Amount,
}

/// An effect so far.
#[derive(Default)]
pub(super) struct Tally {
    pub summary: String,
    pub legs: usize,
    pub reviews: usize,
    pub notes: Vec<String>,
    pub last_version: Option<i64>,
    places: BTreeMap<Place, Difference>,
}

impl Tally {
    pub fn add(&mut self, books: &Books) {
        self.legs += books.changed_legs();
        for entry in books.entries() {
            let (booking, none) = (&entry.booking, Difference::default());
            let cost = booking.provider_cost.unwrap_or_default();
            let change = booking.customer_receivable.unwrap_or_default();
            let (booked_in, tenant) = (Month::of(entry.day), booking.tenant.clone());
            let place = Place { booked_in, late_for: entry.late_for, tenant };
            *self.places.entry(place).or_default() += match entry.reverses {
                Some(_) => {
                    Difference { cost_before: -cost, charged_before: -change, change, ..none }
                }
                None if entry.note.is_some() => Difference { change, ..none },
                None => Difference { cost_after: cost, charged_after: change, change, ..none },
            };
        }
    }

    pub fn is_empty(&self) -> bool {
        self.legs + self.reviews + self.places.len() == 0
    }

    pub fn into_effect(self, state: Progress) -> Effect {
        let Self { summary, legs, reviews, mut notes, last_version, places } = self;
        let mut total = Difference::default();
        places.values().for_each(|difference| total += *difference);
        let late: BTreeMap<_, _> =
            places.keys().filter_map(|place| Some((place.late_for?, place.booked_in))).collect();
        notes.extend(late.iter().map(|(closed, open)| {
            format!("{closed} is closed and stays as it is, so its part is booked in {open}.")
        }));
        let data = places.into_iter().map(|(place, difference)| EffectLine { place, difference });
        Effect { summary, state, legs, reviews, data: data.collect(), total, notes, last_version }
    }
}

impl Effect {
    fn table(&self) -> Table {
        let figures = "cost_before cost_after charged_before charged_after change";
        Table::new(Column::list("tenant booked_in late_for", figures), &self.data)
    }
}

impl Document for Effect {
    fn csv(&self) -> String {
        self.table().csv()
    }

    fn text(&self) -> String {
        let mut text = format!("{}.\n", printable(&self.summary));
        for (noun, count) in [("Legs", self.legs), ("Reviews", self.reviews)] {
            text.extend((count > 0).then(|| format!("{noun}: {count}.\n")));
        }
        text.extend(self.notes.iter().map(|note| printable(note) + "\n"));
        if !self.data.is_empty() {
            let (mut table, mut total) = (self.table(), json!(self.total));
            total["tenant"] = "Total".into();
            if self.data.len() > 1 {
                table.push(&total);
            }
            text += &format!("\n{}\n", table.without_zeros(&["change"]).text());
        }
        text
    }
}
