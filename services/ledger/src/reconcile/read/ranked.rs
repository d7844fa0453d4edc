//! Joins the pages of Anthropic's Analytics API. They rank their rows by size and not by time, so a
//! day may be spread over every page, and a report can only be read whole.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, NaiveDateTime};
use itertools::Itertools;
use serde_json::Value;

use super::{
    Measure, Part, ReadOptions,
    pages::{self, Bucket, Unread},
    rows,
};
use crate::{Month, Period, table::printable};

#[derive(Default)]
pub(super) struct Ranked<'a>(BTreeMap<Measure, Report<'a>>);

#[derive(Default)]
struct Report<'a> {
    files: BTreeSet<String>,
    buckets: Vec<Bucket<'a>>,
    /// The figures of each row, by its time and its group, so that a page given twice counts once.
    seen: BTreeMap<(Option<NaiveDateTime>, Option<NaiveDateTime>, String), String>,
    /// The days on the last page of each report.
    ended: BTreeSet<NaiveDate>,
    /// The days of each page that has a next one.
    unfinished: Vec<Period>,
    pages: usize,
}

/// The same for the same members, however they were spelled or saved.
fn canonical(part: Option<Unread<'_>>) -> String {
    let members = part.map(Unread::members).unwrap_or_default();
    let values = members.into_iter().filter(|(_, value)| value.get() != "null");
    let value = |raw: &str| serde_json::from_str::<Value>(raw).unwrap_or_default();
    values.map(|(name, raw)| format!("{name}={}", value(raw.get()))).join(" ")
}

impl<'a> Ranked<'a> {
    pub fn add(&mut self, file: &str, page: Vec<Bucket<'a>>, has_more: bool) -> Result<(), String> {
        let has_cost = page.iter().any(|bucket| bucket.cost.is_some());
        let report =
            self.0.entry(if has_cost { Measure::Cost } else { Measure::Tokens }).or_default();
        report.files.insert(printable(file));
        let (mut days, mut is_new) = (BTreeSet::new(), false);
        for bucket in page {
            let (group, figures) =
                (canonical(bucket.group), canonical(bucket.cost.or(bucket.usage)));
            if group.contains("rbac_group_id=") {
                return Err(
                    "it is grouped by rbac_group_id, whose rows overlap; fetch it without that"
                        .into(),
                );
            }
            let (start, end) = (bucket.start(), bucket.end());
            if start.zip(end).is_some_and(|(start, end)| (end - start).num_hours() > 24) {
                return Err(
                    "its rows each cover several days; fetch it with time_bucket_width=1d".into()
                );
            }
            days.extend(start.map(|start| start.date()));
            match report.seen.insert((start, end, group), figures.clone()) {
                Some(earlier) if earlier == figures => {}
                Some(_) => {
                    return Err(
                        "another page has one of its rows with different figures; give one report"
                            .into(),
                    );
                }
                None => {
                    is_new = true;
                    report.buckets.push(bucket);
                }
            }
        }
        if let Some(day) = days.intersection(&report.ended).next().filter(|_| !has_more && is_new) {
            return Err(format!(
                "another report has {day} too, in another grouping; give one of them"
            ));
        }
        report.pages += usize::from(is_new);
        match has_more {
            true => {
                report.unfinished.extend(days.into_iter().map(Period::from).reduce(Period::with))
            }
            false => report.ended.extend(days),
        }
        Ok(())
    }

    /// One for the usage, and one for the cost.
    pub fn parts(self, reading: &ReadOptions) -> Result<Vec<Part>, String> {
        let part = |Report { files, buckets, ended, unfinished, pages, .. }| {
            let file = files.iter().join(", ");
            let read = match unended(unfinished, &ended) {
                Some(days) => Err(format!(
                    "every page for {days} has has_more = true, so any day may be incomplete; fetch the \
                     rest by next_page, and give every page"
                )),
                None => pages::sheet(&buckets).and_then(|sheet| rows::read(&sheet, reading)),
            };
            let caution = format!(
                "{file}: pages: {pages}; rows: {}. These pages are not numbered, so check that none before the last is missing.",
                buckets.len()
            );
            let part = read.map_err(|why| format!("{file}: {why}"))?;
            Ok(Part { file, caution: Some(caution), ..part })
        };
        self.0.into_values().map(part).collect()
    }
}

/// Days of pages that have a next one, if no last page is of their months. A report covers 31 days at
/// most, and its last page may hold any of them.
fn unended(unfinished: Vec<Period>, ended: &BTreeSet<NaiveDate>) -> Option<Period> {
    let has_an_end = |days: &Period| {
        ended
            .range(Month::of(days.from).days().from..=Month::of(days.to).days().to)
            .next()
            .is_some()
    };
    unfinished.into_iter().filter(|days| !has_an_end(days)).reduce(Period::with)
}
