//! Reads the JSON pages of the providers' reporting APIs as sheets. No number becomes a float.

use std::{collections::BTreeMap, ops::Range};

use chrono::NaiveDateTime;
use csv::StringRecord;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Part, ReadOptions, dates,
    map::PROVIDERS,
    rows,
    sheet::{MAX_ROW_BYTES, MAX_ROWS, Sheet, too_many_rows},
};
use crate::table::printable;

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(expecting = "a page with `data`")]
struct Written<'a> {
    #[serde(borrow)]
    data: Vec<Bucket<'a>>,
    has_more: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a bucket with `results`")]
struct Bucket<'a> {
    #[serde(borrow)]
    start_time: Option<&'a RawValue>,
    end_time: Option<&'a RawValue>,
    starting_at: Option<&'a RawValue>,
    ending_at: Option<&'a RawValue>,
    #[serde(alias = "result")]
    results: Vec<Unread<'a>>,
}

/// A result, which is taken apart only when its turn comes.
#[derive(Deserialize)]
#[serde(try_from = "&'a RawValue", bound(deserialize = "'de: 'a"))]
struct Unread<'a>(&'a str);

impl<'a> TryFrom<&'a RawValue> for Unread<'a> {
    type Error = &'static str;

    fn try_from(result: &'a RawValue) -> Result<Self, Self::Error> {
        let fits = result.get().starts_with('{') && result.get().len() <= MAX_ROW_BYTES;
        fits.then_some(Self(result.get())).ok_or("expected a result, which is a small object")
    }
}

impl Bucket<'_> {
    fn start(&self) -> Option<NaiveDateTime> {
        dates::read(&text(self.start_time.or(self.starting_at)?), None).ok()
    }

    fn end(&self) -> Option<NaiveDateTime> {
        dates::read(&text(self.end_time.or(self.ending_at)?), None).ok()
    }
}

/// One page, several in a row, or a list of them.
pub(super) fn read(text: &str, reading: &ReadOptions) -> Result<Vec<Part>, String> {
    if text.bytes().filter(|byte| *byte == b'{').count() > MAX_ROWS {
        return Err(too_many_rows());
    }
    let pages: Result<Vec<Written<'_>>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    let pages = pages.map_err(|error| match providers_error(text) {
        Some(message) => {
            format!("it is the provider's error, not a report: {}", printable(&message))
        }
        None => format!("it is not a provider's usage or cost report in JSON: {error}"),
    })?;
    pages.iter().map(|page| part(page, reading)).collect()
}

fn part(Written { data, has_more }: &Written<'_>, reading: &ReadOptions) -> Result<Part, String> {
    let is_blank = data.iter().all(|bucket| bucket.results.is_empty());
    let part = if is_blank { blank(data) } else { rows::read(&sheet(data)?, reading)? };
    Ok(Part { has_more: *has_more == Some(true), span: span(data), ..part })
}

fn providers_error(text: &str) -> Option<String> {
    let short = Some(text).filter(|text| text.len() <= MAX_ROW_BYTES)?;
    let answer: serde_json::Value = serde_json::from_str(short).ok()?;
    answer["error"]["message"].as_str().map(str::to_owned)
}

fn span(buckets: &[Bucket<'_>]) -> Option<Range<NaiveDateTime>> {
    let start = buckets.first()?.start()?;
    let next = |end, bucket: &Bucket<'_>| bucket.end().filter(|_| bucket.start() == Some(end));
    Some(start..buckets.iter().try_fold(start, next)?)
}

/// With no result, a page does not say whether it is of usage or of cost.
fn blank(buckets: &[Bucket<'_>]) -> Part {
    let is_openai = buckets.iter().any(|bucket| bucket.start_time.is_some());
    let provider = if is_openai { "openai" } else { "anthropic" };
    let mut part = Part { provider: provider.into(), ..Part::default() };
    buckets.iter().filter_map(Bucket::start).for_each(|start| part.covers(start));
    part
}

fn sheet(buckets: &[Bucket<'_>]) -> Result<Sheet<'static>, String> {
    let (mut header, mut rows, blank) = (Vec::new(), Vec::new(), [Unread("{}")]);
    for (bucket, number) in buckets.iter().zip(1..) {
        let Bucket { start_time, end_time, starting_at, ending_at, .. } = *bucket;
        let times = [
            ("start_time", start_time),
            ("end_time", end_time),
            ("starting_at", starting_at),
            ("ending_at", ending_at),
        ];
        for result in if bucket.results.is_empty() { &blank[..] } else { &bucket.results } {
            let result: Members<'_> = serde_json::from_str(result.0).unwrap_or_default();
            let times =
                times.iter().filter_map(|(name, value)| Some(((*name).to_owned(), (*value)?)));
            rows.push((number, row(times.chain(result.iter().flat_map(flattened)), &mut header)));
        }
    }
    let found = PROVIDERS.iter().find_map(|map| Some((map, map.find(&header).ok()?)));
    let (map, columns) = found.ok_or("its results have neither token counts nor amounts")?;
    Ok(Sheet { map, header, columns, rows, separator: None })
}

fn flattened<'a>((name, value): (&String, &&'a RawValue)) -> Vec<(String, &'a RawValue)> {
    match serde_json::from_str::<Members<'a>>(value.get()) {
        Ok(inner) => {
            inner.into_iter().map(|(part, value)| (format!("{name}_{part}"), value)).collect()
        }
        Err(_) => vec![(name.clone(), *value)],
    }
}

/// Only what a format reads gets a column.
fn row<'a>(
    members: impl Iterator<Item = (String, &'a RawValue)>,
    header: &mut Vec<String>,
) -> StringRecord {
    let mut cells = vec![String::new(); header.len()];
    for (name, value) in members {
        if let Some(column) = header.iter().position(|known| *known == name) {
            cells[column] = text(value);
        } else if PROVIDERS.iter().any(|map| map.names().any(|known| *known == name)) {
            header.push(name);
            cells.push(text(value));
        }
    }
    cells.into()
}

fn text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
}
