//! Reads the JSON pages of the providers' reporting APIs as sheets. No number becomes a float.

use std::{collections::BTreeMap, ops::Range};

use chrono::NaiveDateTime;
use csv::StringRecord;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Part, ReadOptions,
    map::PROVIDERS,
    ranked::Ranked,
    rows,
    sheet::{Sheet, too_many_rows},
};
use crate::{
    sheets::{MAX_ROW_BYTES, MAX_ROWS, dates},
    table::printable,
};

pub(super) type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(expecting = "a page with `data`")]
struct Written<'a> {
    #[serde(borrow)]
    data: Vec<Bucket<'a>>,
    has_more: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a bucket with `results`")]
pub(super) struct Bucket<'a> {
    #[serde(borrow)]
    start_time: Option<&'a RawValue>,
    end_time: Option<&'a RawValue>,
    starting_at: Option<&'a RawValue>,
    ending_at: Option<&'a RawValue>,
    #[serde(alias = "result")]
    results: Option<Vec<Unread<'a>>>,
    /// In Anthropic's Analytics API, a `group` with its `usage` or `cost` takes the place of `results`.
    pub group: Option<Unread<'a>>,
    pub usage: Option<Unread<'a>>,
    pub cost: Option<Unread<'a>>,
}

/// A result, which is taken apart only when its turn comes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "&'a RawValue", bound(deserialize = "'de: 'a"))]
pub(super) struct Unread<'a>(&'a str);

impl<'a> Unread<'a> {
    pub fn members(self) -> Members<'a> {
        serde_json::from_str(self.0).unwrap_or_default()
    }
}

impl<'a> TryFrom<&'a RawValue> for Unread<'a> {
    type Error = &'static str;

    fn try_from(result: &'a RawValue) -> Result<Self, Self::Error> {
        let fits = result.get().starts_with('{') && result.get().len() <= MAX_ROW_BYTES;
        fits.then_some(Self(result.get())).ok_or("expected a result, which is a small object")
    }
}

impl<'a> Bucket<'a> {
    fn is_ranked(&self) -> bool {
        self.usage.or(self.cost).is_some()
    }

    /// The members of each of its results. A bucket with none has one that is blank.
    fn results(&self) -> Box<dyn Iterator<Item = Members<'a>> + '_> {
        match self.results.as_ref().filter(|results| !results.is_empty()) {
            Some(results) => Box::new(results.iter().map(|result| result.members())),
            None => {
                let parts = [self.group, self.usage, self.cost].into_iter().flatten();
                Box::new(std::iter::once(parts.flat_map(Unread::members).collect()))
            }
        }
    }

    pub fn start(&self) -> Option<NaiveDateTime> {
        dates::read(&text(self.start_time.or(self.starting_at)?), None).ok()
    }

    pub fn end(&self) -> Option<NaiveDateTime> {
        dates::read(&text(self.end_time.or(self.ending_at)?), None).ok()
    }
}

/// One page, several in a row, a list of them, or a bare list of buckets. Those of the Analytics API
/// are left in `ranked`, under the file's name.
pub(super) fn read<'a>(
    text: &'a str,
    reading: &ReadOptions,
    (ranked, file): (&mut Ranked<'a>, &str),
) -> Result<Vec<Part>, String> {
    if text.bytes().filter(|byte| *byte == b'{').count() > MAX_ROWS {
        return Err(too_many_rows());
    }
    let pages: Result<Vec<Written<'_>>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text).or_else(|error| {
            match serde_json::from_str::<Vec<Bucket<'_>>>(text) {
                Ok(data) if data.iter().all(|bucket| bucket.start().is_some()) => {
                    Ok(vec![Written { data, has_more: None }])
                }
                Err(broken) if !broken.is_data() => Err(broken),
                _ => Err(error),
            }
        }),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    };
    let pages = pages.map_err(|error| match providers_error(text) {
        Some(message) => {
            format!("it is the provider's error, not a report: {}", printable(&message))
        }
        None => format!("it is not a provider's usage or cost report in JSON: {error}"),
    })?;
    let mut parts = Vec::new();
    for Written { data, has_more } in pages {
        if let Some(at) = data.iter().position(|it| it.results.is_none() && !it.is_ranked()) {
            return Err(format!("bucket {} has no `results`, and no `usage` or `cost`", at + 1));
        }
        let has_more = has_more == Some(true);
        if data.iter().any(Bucket::is_ranked) {
            ranked.add(file, data, has_more)?;
            continue;
        }
        let is_blank = data.iter().all(|bucket| bucket.results.iter().all(Vec::is_empty));
        let part = if is_blank { blank(&data) } else { rows::read(&sheet(&data)?, reading)? };
        parts.push(Part { has_more, span: span(&data), ..part });
    }
    Ok(parts)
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

pub(super) fn sheet(buckets: &[Bucket<'_>]) -> Result<Sheet<'static>, String> {
    let (mut header, mut rows) = (Vec::new(), Vec::new());
    for (bucket, number) in buckets.iter().zip(1..) {
        let Bucket { start_time, end_time, starting_at, ending_at, .. } = *bucket;
        let times = [
            ("start_time", start_time),
            ("end_time", end_time),
            ("starting_at", starting_at),
            ("ending_at", ending_at),
        ];
        for result in bucket.results() {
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
