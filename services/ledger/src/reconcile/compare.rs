//! Sets a bill against the ledger, by day, model and token type. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, DedupeKey, TokenType};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bill::Bill,
    models::family,
    ours::{Ours, Spent, UnknownLeg},
    read::{Class, Figure, Measure, ReadOptions, half_of_place},
};
use crate::Period;

const MAX_LEGS_NAMED: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ComparedStatus")]
pub enum Status {
    Match,
    Differs,
    MissingInLedger,
    MissingAtProvider,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ComparedLine {
    pub provider: String,
    pub measure: Measure,
    pub day: NaiveDate,
    /// `None` where the report does not tell the models apart.
    pub model: Option<String>,
    pub token_type: Class,
    pub status: Status,
    /// Tokens or USD, as `measure` says.
    pub in_ledger: Amount,
    pub at_provider: Amount,
    /// The provider's figure less the ledger's.
    pub difference: Amount,
    /// What could explain a gap.
    pub explanation: Option<String>,
    pub unknown_legs: Vec<DedupeKey>,
    /// The gap in USD. Tokens that the ledger has no price for have none.
    #[serde(skip)]
    pub(super) worth: Option<Amount>,
}

/// A day and a model's family. With no family it stands for every model.
type Group = (NaiveDate, Option<String>);

#[derive(Default)]
struct Sides {
    model: Option<String>,
    ours: Amount,
    theirs: Figure,
    /// The highest that the ledger paid for a million.
    rate: Option<Amount>,
    is_estimated: bool,
}

pub(super) struct Comparison<'a> {
    bill: &'a Bill<'a>,
    /// The days and groups that the bill does not break down further.
    whole_days: BTreeSet<NaiveDate>,
    whole_groups: BTreeSet<Group>,
    sides: BTreeMap<(Group, Class), Sides>,
    unknown: BTreeMap<Group, Vec<&'a UnknownLeg>>,
    /// The highest that the ledger paid on any day, for a gap on a day when it paid nothing. `None`
    /// stands for every family, and `Class::All` for every type.
    rates: BTreeMap<(Option<String>, Class), Amount>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        bill: &'a Bill<'a>,
        reading: &ReadOptions,
        ours: &'a Ours,
        accounts: &BTreeSet<Label>,
        period: Period,
    ) -> Self {
        let figures = bill.figures.iter().filter(|(slot, _)| period.contains(slot.start.date()));
        // A blank day's zero says nothing of how the bill is broken down.
        let figures =
            figures.filter(|(slot, figure)| slot.model.is_some() || figure.value != Amount::ZERO);
        let figures: Vec<_> = figures
            .map(|(slot, figure)| {
                (
                    slot.start.date(),
                    slot.model.as_deref().map(|name| reading.renamed(name)),
                    slot.class,
                    *figure,
                )
            })
            .collect();
        let unnamed =
            figures.iter().filter(|(_, model, class, _)| model.is_none() && *class != Class::Other);
        let whole_days = unnamed.map(|(day, ..)| *day).collect();
        let (whole_groups, sides, unknown, rates) = Default::default();
        let mut this = Self { bill, whole_days, whole_groups, sides, unknown, rates };
        let untyped = figures.iter().filter(|(_, _, class, _)| *class == Class::All);
        this.whole_groups = untyped.map(|(day, model, ..)| this.group(*day, *model)).collect();

        for spent in ours.spent.iter().filter(|spent| accounts.contains(&spent.account)) {
            this.note_rate(spent);
            if period.contains(spent.day) {
                this.add_ours(spent);
            }
        }
        for (day, model, class, figure) in figures {
            this.sides(day, model, class).theirs += figure;
        }
        for leg in ours.unknown.iter().filter(|leg| accounts.contains(&leg.provider_account)) {
            this.unknown
                .entry(this.group(leg.started_at.date_naive(), Some(leg.model.as_str())))
                .or_default()
                .push(leg);
        }
        this
    }

    fn group(&self, day: NaiveDate, model: Option<&str>) -> Group {
        (day, model.filter(|_| !self.whole_days.contains(&day)).map(family))
    }

    fn sides(&mut self, day: NaiveDate, model: Option<&str>, class: Class) -> &mut Sides {
        let group =
            if class == Class::Other { (day, model.map(family)) } else { self.group(day, model) };
        let class = if class != Class::Other && self.whole_groups.contains(&group) {
            Class::All
        } else {
            class
        };
        let model = model.filter(|_| group.1.is_some()).map(str::to_owned);
        self.sides.entry((group, class)).or_insert_with(|| Sides { model, ..Sides::default() })
    }

    fn note_rate(&mut self, spent: &Spent) {
        for family in [None, Some(family(spent.model.as_str()))] {
            for class in [Class::All, self.bill.class(spent.token_type)] {
                let rate = self.rates.entry((family.clone(), class)).or_default();
                *rate = spent.rate.max(*rate);
            }
        }
    }

    fn add_ours(&mut self, spent: &Spent) {
        let amount = if self.bill.measure == Measure::Cost {
            spent.cost
        } else {
            Amount::new(spent.tokens, 0)
        };
        let sides =
            self.sides(spent.day, Some(spent.model.as_str()), self.bill.class(spent.token_type));
        sides.ours += amount;
        sides.rate = sides.rate.max(Some(spent.rate));
        sides.is_estimated |= spent.is_estimated;
    }

    pub fn lines(&self) -> Vec<ComparedLine> {
        let said = self
            .sides
            .iter()
            .filter(|(_, sides)| sides.ours != Amount::ZERO || sides.theirs.value != Amount::ZERO);
        let mut lines: Vec<_> =
            said.map(|(key, sides)| (key, sides, self.line(key, sides))).collect();
        let mut unbilled = BTreeMap::<&Group, Amount>::new();
        for ((group, _), _, line) in lines.iter().filter(|(.., line)| line.is_unbilled()) {
            *unbilled.entry(group).or_default() += line.worth.unwrap_or_default();
        }
        for (key, sides, line) in lines.iter_mut().filter(|(.., line)| line.status != Status::Match)
        {
            let legs = self
                .unknown
                .get(&key.0)
                .filter(|_| line.is_unbilled())
                .map_or(&[][..], Vec::as_slice);
            line.unknown_legs =
                legs.iter().take(MAX_LEGS_NAMED).map(|leg| leg.dedupe_key).collect();
            line.explanation = self.explanation(
                key,
                sides,
                legs,
                unbilled.get(&key.0).copied().unwrap_or_default(),
            );
        }
        lines.into_iter().map(|(.., line)| line).collect()
    }

    fn line(&self, (group, class): &(Group, Class), sides: &Sides) -> ComparedLine {
        let (measure, difference) = (self.bill.measure, sides.gap());
        let least = if measure == Measure::Cost { self.bill.least_cost } else { Amount::ZERO };
        let status = match () {
            () if difference.abs() <= sides.theirs.slack.max(least) => Status::Match,
            () if sides.ours == Amount::ZERO => Status::MissingInLedger,
            () if sides.theirs.value == Amount::ZERO => Status::MissingAtProvider,
            () => Status::Differs,
        };
        let token_type =
            if let Class::Token(token_type) = class { *token_type } else { TokenType::Input };
        let unknown = self.unknown.get(group).and_then(|legs| legs.first()?.price.as_ref());
        let rate = sides.rate.or(unknown.map(|price| price.rate(0, token_type).per_million()));
        let on_other_days = |class| self.rates.get(&(group.1.clone(), class)).copied();
        let rate = rate.or_else(|| on_other_days(*class).or(on_other_days(Class::All)));
        ComparedLine {
            provider: self.bill.provider.into(),
            measure,
            day: group.0,
            model: sides.model.clone(),
            token_type: *class,
            status,
            in_ledger: sides.ours,
            at_provider: sides.theirs.value,
            difference,
            explanation: None,
            unknown_legs: Vec::new(),
            worth: match measure {
                Measure::Cost => Some(difference.abs()),
                Measure::Tokens => rate
                    .zip(difference.abs().whole(0))
                    .map(|(rate, tokens)| rate.times_millionths(tokens)),
            },
        }
    }

    /// `unbilled` is the worth of all that the provider has more of in the group.
    fn explanation(
        &self,
        ((day, family), class): &(Group, Class),
        sides: &Sides,
        legs: &[&UnknownLeg],
        unbilled: Amount,
    ) -> Option<String> {
        let offsets = |other: &NaiveDate| {
            let found = self.sides.get(&((*other, family.clone()), *class));
            found.is_some_and(|found| {
                (found.gap() + sides.gap()).abs() <= found.theirs.slack + sides.theirs.slack
            })
        };
        let cut =
            self.bill.places.filter(|_| self.bill.measure == Measure::Cost).filter(|places| {
                sides.gap().abs()
                    <= half_of_place(*places).times_millionths(sides.theirs.rows * 1_000_000)
            });
        if let Some(places) = cut {
            Some(format!(
                "the file's amounts have {places} places, as if a spreadsheet had rounded them"
            ))
        } else if !legs.is_empty() {
            let reserved: Amount = legs.iter().map(|leg| leg.reserved).sum();
            let extent = if unbilled <= reserved { "it" } else { "a part" };
            let noun = if legs.len() == 1 { "leg" } else { "legs" };
            Some(format!(
                "{} unknown {noun} of up to {reserved} USD could explain {extent}",
                legs.len()
            ))
        } else if let Some(other) =
            [day.pred_opt(), day.succ_opt()].into_iter().flatten().find(offsets)
        {
            Some(format!("{other} has the opposite gap, as when a call runs past midnight"))
        } else {
            sides.is_estimated.then(|| "some of the ledger's counts are estimates".into())
        }
    }
}

impl Sides {
    fn gap(&self) -> Amount {
        self.theirs.value - self.ours
    }
}

impl ComparedLine {
    /// The provider has tokens that the ledger lacks, which an unknown leg may have used.
    pub(super) fn is_unbilled(&self) -> bool {
        self.status != Status::Match
            && self.difference > Amount::ZERO
            && self.token_type != Class::Other
    }
}
