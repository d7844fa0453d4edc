//! Reads a provider's report into figures.

mod map;
mod pages;
mod ranked;
mod rows;
mod sheet;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use chrono::NaiveDateTime;
use contracts::{Amount, TokenType};
use derive_more::AddAssign;
pub use map::Map;
pub(super) use rows::half_of_place;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{map::PROVIDERS, ranked::Ranked};
use crate::{
    Error, Period,
    sheets::{DateOrder, DecimalMark, Upload, is_json},
    table::printable,
};

/// How to read reports, and which of their rows.
#[derive(Debug, Default)]
pub struct ReadOptions {
    pub map: Map,
    /// Ids or names.
    pub keys: Vec<String>,
    pub projects: Vec<String>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Tokens,
    Cost,
}

/// What a figure is for.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ComparedTokenType")]
pub enum Class {
    /// The report does not tell the token types apart.
    All,
    /// Not tokens, but a tool's fee or the like.
    Other,
    #[serde(untagged)]
    Token(TokenType),
}

/// What two files must both say for one of them to be a repeat.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slot {
    pub measure: Measure,
    pub start: NaiveDateTime,
    pub model: Option<String>,
    pub class: Class,
    pub key: Option<String>,
    pub project: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, AddAssign)]
pub(super) struct Figure {
    pub value: Amount,
    /// How far rounding, by the provider or a float, can have moved it.
    pub slack: Amount,
    pub rows: i64,
}

/// Two parts that have the same day in different layouts would count it twice.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Layout {
    is_page: bool,
    by_model: bool,
    by_key: bool,
    by_project: bool,
    within_days: bool,
}

/// A CSV file, or one page of JSON.
#[derive(Debug, Default)]
pub struct Part {
    pub(super) file: String,
    pub(super) provider: String,
    /// None, in a page with no result.
    pub(super) measures: BTreeSet<Measure>,
    pub(super) days: Option<Period>,
    pub(super) has_more: bool,
    /// What cannot be checked of it, for the person to check.
    pub(super) caution: Option<String>,
    /// The time of a page whose buckets follow each other with no hole.
    pub(super) span: Option<Range<NaiveDateTime>>,
    /// What to say if no other page of its report names a key or project either.
    pub(super) not_by: Option<String>,
    pub(super) layout: Layout,
    /// The token types that it tells apart from plain input.
    pub(super) apart: BTreeSet<TokenType>,
    pub(super) figures: BTreeMap<Slot, Figure>,
    /// The most places that any amount has, if a spreadsheet may have cut them to that.
    pub(super) places: Option<u32>,
    /// The provider's own rounding can hide an amount this small.
    pub(super) least_cost: Amount,
    /// The keys and projects of the rows that were left out.
    pub(super) others: BTreeSet<String>,
}

impl Part {
    fn covers(&mut self, start: NaiveDateTime) {
        let day = Period::from(start.date());
        self.days = Some(self.days.map_or(day, |days| days.with(day)));
    }
}

impl ReadOptions {
    pub fn read(&self, files: &[Upload]) -> Result<Vec<Part>, Error> {
        let (mut parts, mut ranked) = (Vec::new(), Ranked::default());
        for file in files {
            let read = self.parts(file.readable()?, (&mut ranked, &file.name));
            let named = |part| Part { file: printable(&file.name), ..part };
            parts.extend(read.map_err(|why| file.fault(why))?.into_iter().map(named));
        }
        parts.extend(ranked.parts(self).map_err(Error::Refused)?);
        Ok(parts)
    }

    pub(super) fn renamed<'a>(&'a self, model: &'a str) -> &'a str {
        let mapped =
            self.map.models.iter().find(|(theirs, _)| theirs.trim().eq_ignore_ascii_case(model));
        mapped.map_or(model, |(_, ours)| ours)
    }

    fn parts<'a>(
        &self,
        text: &'a str,
        ranked: (&mut Ranked<'a>, &str),
    ) -> Result<Vec<Part>, String> {
        if is_json(text) {
            return pages::read(text, self, ranked);
        }
        let maps = Some(&self.map).filter(|map| map.reads_files()).into_iter().chain(&*PROVIDERS);
        Ok(vec![rows::read(&sheet::read(text, &maps.collect::<Vec<_>>())?, self)?])
    }
}
