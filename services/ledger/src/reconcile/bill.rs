//! Joins the parts of a provider's reports, so that nothing in them counts twice.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use contracts::{Amount, TokenType};
use itertools::Itertools;

use super::{
    paging,
    read::{Class, Figure, Measure, Part, ReadOptions, Slot},
};
use crate::{Error, Period, sql::word, table::printable};

const MAX_OWNERS_SHOWN: usize = 20;

/// What one provider says of one measure.
pub(super) struct Bill<'a> {
    pub provider: &'a str,
    pub measure: Measure,
    pub days: Option<Period>,
    /// It lists days with no usage too.
    pub is_paged: bool,
    pub figures: BTreeMap<&'a Slot, Figure>,
    pub places: Option<u32>,
    pub least_cost: Amount,
    apart: BTreeSet<TokenType>,
}

impl Bill<'_> {
    pub fn name(&self) -> String {
        format!(
            "{}'s {} report",
            self.provider,
            if self.measure == Measure::Cost { "cost" } else { "usage" }
        )
    }

    /// A hint, if it has the rows of several keys or projects.
    pub fn mixed_owners(&self) -> Option<String> {
        let (keys, projects): (BTreeSet<_>, BTreeSet<_>) =
            self.figures.keys().map(|slot| (&slot.key, &slot.project)).unzip();
        let (option, owners) =
            [("key", keys), ("project", projects)].into_iter().find(|(_, all)| all.len() > 1)?;
        Some(format!(
            "{} has {} {option}s. If some are not the extractor's, name its own with --{option}.",
            self.name(),
            owners.len()
        ))
    }

    /// The class in which the provider counts a type of token.
    pub fn class(&self, token_type: TokenType) -> Class {
        match token_type {
            TokenType::Input | TokenType::Output => Class::Token(token_type),
            _ if self.apart.contains(&token_type) => Class::Token(token_type),
            TokenType::CacheWrite1h => self.class(TokenType::CacheWrite),
            _ => Class::Token(TokenType::Input),
        }
    }
}

/// With `period`, a page is not missed unless it would begin within that.
pub(super) fn join<'a>(
    parts: &'a [Part],
    reading: &ReadOptions,
    period: Option<Period>,
) -> Result<Vec<Bill<'a>>, Error> {
    let mut kinds: BTreeSet<_> = parts
        .iter()
        .flat_map(|part| part.measures.iter().map(|measure| (&part.provider[..], *measure)))
        .collect();
    for blank in parts.iter().filter(|part| part.days.is_some()) {
        if !kinds.iter().any(|(provider, _)| *provider == blank.provider) {
            kinds.insert((&blank.provider, Measure::Tokens));
        }
    }
    if kinds.is_empty() {
        return Err(Error::refused("these files hold no day and no figure"));
    }
    let bill = |(provider, measure): (&'a str, _)| {
        let is_of_it = |part: &&Part| {
            part.provider == provider
                && (part.measures.is_empty() || part.measures.contains(&measure))
        };
        let parts: Vec<_> = parts.iter().filter(is_of_it).collect();
        paging::check_none_is_missing(&parts, period)?;
        if kinds.iter().filter(|kind| kind.0 == provider).count() == 1 {
            paging::check_blanks_belong(&parts)?;
        }
        let figures = figures(&parts, measure)?;
        check_narrowing(&parts, reading, figures.is_empty())?;
        Ok(Bill {
            provider,
            measure,
            days: parts.iter().filter_map(|part| part.days).reduce(Period::with),
            is_paged: parts.iter().all(|part| part.span.is_some()),
            figures,
            places: parts.iter().filter_map(|part| part.places).min(),
            least_cost: parts.iter().map(|part| part.least_cost).max().unwrap_or_default(),
            apart: parts.iter().flat_map(|part| part.apart.clone()).collect(),
        })
    };
    kinds.iter().copied().map(bill).collect()
}

fn figures<'a>(parts: &[&'a Part], measure: Measure) -> Result<BTreeMap<&'a Slot, Figure>, Error> {
    let mut figures = BTreeMap::<&Slot, (Figure, &str)>::new();
    let mut first_parts = BTreeMap::<NaiveDate, &Part>::new();
    for part in parts {
        for (slot, figure) in part.figures.iter().filter(|(slot, _)| slot.measure == measure) {
            let day = slot.start.date();
            let earlier = *first_parts.entry(day).or_insert(part);
            let overlaps = earlier
                .span
                .as_ref()
                .zip(part.span.as_ref())
                .is_none_or(|(one, other)| one.start < other.end && other.start < one.end);
            let (first, given_by) = *figures.entry(slot).or_insert((*figure, &part.file));
            let (other, how) = match () {
                () if overlaps && earlier.layout != part.layout => {
                    (&earlier.file[..], "in different formats or groupings")
                }
                () if (first.value - figure.value).abs() > first.slack => {
                    (given_by, "with different figures")
                }
                () => continue,
            };
            let (file, measure) = (&part.file, word(measure));
            return Err(Error::refused(format!(
                "{other} and {file} both have the {measure} of {day}, {how}; give one of them"
            )));
        }
    }
    Ok(figures.into_iter().map(|(slot, (figure, _))| (slot, figure)).collect())
}

/// A key that matches nothing is more likely mistyped than unused.
fn check_narrowing(parts: &[&Part], reading: &ReadOptions, is_empty: bool) -> Result<(), Error> {
    let names_one = |part: &&Part| !part.figures.is_empty() || !part.others.is_empty();
    if let Some((file, why)) =
        parts.iter().find_map(|part| Some((&part.file, part.not_by.as_ref()?)))
        && !parts.iter().any(names_one)
    {
        return Err(Error::refused(format!("{file}: {why}")));
    }
    let others: BTreeSet<_> = parts.iter().flat_map(|part| &part.others).collect();
    let Some(part) = parts.iter().find(|part| is_empty && !part.others.is_empty()) else {
        return Ok(());
    };
    let found = others.into_iter().take(MAX_OWNERS_SHOWN).map(|name| printable(name)).join(", ");
    let asked = [&reading.keys[..], &reading.projects].concat().join(", ");
    Err(Error::refused(format!("{}: no row is of {asked}; it has {found}", part.file)))
}
