//! Reads a price sheet in CSV: a person's own, or what `prices list --format csv` wrote.

mod header;

use std::collections::{BTreeMap, BTreeSet};

use capsule::Label;
use chrono::NaiveDate;
use contracts::{Amount, Rate, Tier, TokenType};
use csv::StringRecord;

use self::header::{Field, Header, Per};
use super::{Listed, MAX_RATE, PriceFile, price_of};
use crate::{
    prices::{Import, PriceVersion, Source, in_effect},
    sheets::{
        DateOrder, DecimalMark, dates, is_blank, is_total, line_of,
        numbers::{self, Unit},
        plain, unguarded,
    },
    table::printable,
};

const MAX_PRICE_ROWS: usize = 20_000;
/// Per million tokens. A sheet with nothing dearer is more likely per token or per thousand.
const LEAST_LIKELY_RATE: Amount = Amount::new(1, 1);

const KINDS: [TokenType; 5] = {
    use TokenType::*;
    [Input, CacheRead, CacheWrite, CacheWrite1h, Output]
};

struct Sheet {
    header: Header,
    date_order: Option<DateOrder>,
    decimal_mark: Option<DecimalMark>,
}

/// The rows that share these are the tiers of one price.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    model: Label,
    version: i64,
    from: Option<NaiveDate>,
}

pub(super) fn read(
    text: &str,
    import: &Import,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<PriceFile, String> {
    let (mut header, rows) = header::find(text)?;
    let mut rows: Vec<_> = rows.take(MAX_PRICE_ROWS + 1).collect::<Result<_, _>>()?;
    if rows.len() > MAX_PRICE_ROWS {
        return Err(format!("it has more than {MAX_PRICE_ROWS} rows; split it"));
    }
    if rows.first().map(|first| header.take_units(first)).transpose()? == Some(true) {
        rows.remove(0);
    }
    let sheet = Sheet::new(header, &rows, import);
    let (mut file, mut prices) =
        (PriceFile::default(), BTreeMap::<Key, (Source, BTreeMap<_, _>)>::new());
    for row in rows.iter().filter(|row| !sheet.is_furniture(row)) {
        let line = line_of(row, text);
        if row.iter().skip(sheet.header.names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line} has more cells than the header; a separator in a cell needs quotes"
            ));
        }
        if sheet.cell(row, Field::Model).is_some_and(|model| !is_wanted(model)) {
            continue;
        }
        let (key, source, tier) = sheet.row(row).map_err(|why| format!("line {line}: {why}"))?;
        let model = key.model.clone();
        let (_, tiers) = prices.entry(key).or_insert((source, BTreeMap::new()));
        if tiers.insert(tier.above_tokens, tier.clone()).is_some_and(|earlier| earlier != tier) {
            return Err(format!(
                "line {line}: {model} has another price for the same day above; keep one of them"
            ));
        }
    }
    let mut versions = BTreeMap::<Label, Vec<_>>::new();
    for (Key { model, version, from }, (source, tiers)) in prices {
        if !tiers.contains_key(&0) {
            return Err(format!(
                "{model} has a tier and no price below it; add a row with no above_tokens"
            ));
        }
        match price_of(tiers).map(|price| price.checked()).transpose()? {
            _ if source == Source::Own => file.own += 1,
            None => file.unpriced.push(model.to_string()),
            Some(price) => versions.entry(model.clone()).or_default().push(PriceVersion {
                version,
                model,
                effective_from: from.unwrap_or(NaiveDate::MAX),
                source,
                price,
            }),
        }
    }
    file.prices = versions.values().flat_map(|versions| standing(versions)).collect();
    sheet.check_unit(&rows, &file).map(|()| file)
}

/// What one model's versions leave in effect, on each day on which one of them begins. So a price
/// that was replaced does not come back with its history.
fn standing(versions: &[PriceVersion]) -> Vec<Listed> {
    let days: BTreeSet<_> = versions.iter().map(|version| version.effective_from).collect();
    let listed = |day: NaiveDate| {
        let PriceVersion { model, price, source, .. } = in_effect(versions, day)?.clone();
        Some(Listed { model, price, source, from: Some(day).filter(|day| *day != NaiveDate::MAX) })
    };
    days.into_iter().filter_map(listed).collect()
}

/// The figure of a cell such as `$3 / MTok`, and what follows it.
fn split(cell: &str) -> (&str, &str) {
    cell.split_at(cell.find('/').or(cell.find(" per ")).unwrap_or(cell.len()))
}

impl Sheet {
    fn new(header: Header, rows: &[StringRecord], import: &Import) -> Self {
        let sheet = Self { header, date_order: None, decimal_mark: None };
        let days = rows.iter().filter_map(|row| sheet.cell(row, Field::From));
        let rates =
            rows.iter().flat_map(|row| sheet.rates(row)).map(|it| (split(it).0, Unit::Dollars));
        // Where the comma is the decimal mark, spreadsheets separate cells by something else.
        let usual_mark = (sheet.header.separator == b',').then_some(DecimalMark::Point);
        let date_order = import.date_order.or_else(|| dates::order(days));
        let decimal_mark = import.decimal_mark.or_else(|| numbers::mark(rates)).or(usual_mark);
        Self { date_order, decimal_mark, ..sheet }
    }

    fn cell<'a>(&self, row: &'a StringRecord, field: Field) -> Option<&'a str> {
        Some(unguarded(row.get(*self.header.columns.get(&field)?)?)).filter(|cell| !is_blank(cell))
    }

    fn rates<'a>(&self, row: &'a StringRecord) -> impl Iterator<Item = &'a str> {
        KINDS.into_iter().filter_map(|kind| self.cell(row, Field::Rate(kind)))
    }

    /// An empty row, a heading, a note, a total, or the header again.
    fn is_furniture(&self, row: &StringRecord) -> bool {
        let is_header = row.iter().map(plain).eq(self.header.names.iter().cloned());
        // A model's name may have such a word in it, beside others.
        let is_label = |name: &str| {
            is_total(name) && name.chars().all(|c| c.is_alphabetic() || " :".contains(c))
        };
        is_header
            || self.cell(row, Field::Model).is_some_and(is_label)
            || self.rates(row).next().is_none()
                && row.iter().filter(|it| !it.is_empty()).count() <= 1
    }

    /// Reads the cell of `field`, if it is not blank. A refusal names the column and the cell.
    fn parsed<T, E: std::fmt::Display>(
        &self,
        row: &StringRecord,
        field: Field,
        read: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, String> {
        let Some(cell) = self.cell(row, field) else { return Ok(None) };
        let column = &self.header.names[self.header.columns[&field]];
        read(cell).map(Some).map_err(|why| format!("{column}: \"{}\" {why}", printable(cell)))
    }

    fn row(&self, row: &StringRecord) -> Result<(Key, Source, Tier), String> {
        let model = self
            .parsed(row, Field::Model, |cell| cell.parse().map_err(|_| "is not a model's name"))?;
        let model = model.ok_or("it has a price and no model; fill in merged cells")?;
        let is_usd = |cell: &str| ["usd", "$", "us$"].contains(&&cell.to_lowercase()[..]);
        let not_usd = "is not USD, which the ledger is kept in";
        self.parsed(row, Field::Currency, |cell| is_usd(cell).then_some(()).ok_or(not_usd))?;
        let not_tokens = "is not one token, a thousand or a million";
        self.parsed(row, Field::Unit, |cell| {
            Per::named_in(&format!("per {cell}")).ok_or(not_tokens)
        })?;
        let from = self.parsed(row, Field::From, |cell| dates::read(cell, self.date_order))?;
        let above_tokens = self.parsed(row, Field::AboveTokens, |cell| {
            let count = numbers::read(cell, Unit::Tokens, self.decimal_mark)?.whole(0);
            count.and_then(|count| count.try_into().ok()).ok_or("is too large")
        })?;
        let rate = |kind| self.parsed(row, Field::Rate(kind), |cell| self.rate(row, kind, cell));
        let tier = Tier {
            above_tokens: above_tokens.unwrap_or(0),
            input: rate(TokenType::Input)?,
            cache_read: rate(TokenType::CacheRead)?,
            cache_write: rate(TokenType::CacheWrite)?,
            cache_write_1h: rate(TokenType::CacheWrite1h)?,
            output: rate(TokenType::Output)?,
        };
        // These two mean something only in the sheets that the ledger wrote.
        let version = self.cell(row, Field::Version).and_then(|cell| cell.parse().ok());
        let source = self.cell(row, Field::Source).filter(|_| version.is_some());
        let source = source.and_then(|cell| serde_json::from_value(plain(cell).into()).ok());
        let key =
            Key { model, version: version.unwrap_or(i64::MAX), from: from.map(|at| at.date()) };
        Ok((key, source.unwrap_or(Source::Set), tier))
    }

    /// What the cell, its row or its column says of its unit.
    fn unit(&self, row: &StringRecord, kind: TokenType) -> Option<Per> {
        let in_cell =
            self.cell(row, Field::Rate(kind)).and_then(|cell| Per::named_in(split(cell).1));
        let in_row =
            self.cell(row, Field::Unit).and_then(|cell| Per::named_in(&format!("per {cell}")));
        in_cell.or(in_row).or(self.header.units[*self.header.columns.get(&Field::Rate(kind))?])
    }

    fn rate(&self, row: &StringRecord, kind: TokenType, cell: &str) -> Result<Rate, String> {
        if header::names_other_currency(cell) {
            return Err("is not in USD, which the ledger is kept in".into());
        }
        let (figure, unit) = split(cell);
        if !unit.is_empty() && Per::named_in(unit).is_none() {
            return Err("is not a price for tokens".into());
        }
        let written = numbers::read(figure, Unit::Dollars, self.decimal_mark)?;
        let other = KINDS
            .into_iter()
            .filter_map(|kind| self.unit(row, kind))
            .find(|per| *per != Per::Million);
        let per = match (self.unit(row, kind), other) {
            (None, Some(_)) => {
                return Err(
                    "has no unit, and another price in its row has one; give each its unit".into(),
                );
            }
            (per, _) => per.unwrap_or(Per::Million),
        };
        let rate =
            written.times_millionths(1_000_000 * (1_000_000 / per as i64)).round(Rate::PLACES);
        if rate > MAX_RATE {
            return Err(format!(
                "makes {rate} USD per million tokens; check its unit, or use `prices set`"
            ));
        }
        Ok(Rate::new(rate).ok_or("is not a price, which is at least 0")?)
    }

    fn check_unit(&self, rows: &[StringRecord], file: &PriceFile) -> Result<(), String> {
        let is_ours = self.header.columns.contains_key(&Field::AboveTokens);
        let is_named = rows.iter().any(|row| self.unit(row, TokenType::Input).is_some());
        let dearest =
            file.prices.iter().map(|it| it.price.input.max(it.price.output).per_million()).max();
        match dearest.filter(|rate| *rate > Amount::ZERO && *rate < LEAST_LIKELY_RATE) {
            Some(_) if !is_named && !is_ours => {
                Err("its prices are too small to be per million tokens; \
                add `per token`, `per 1K` or `per 1M` to the headings of its prices"
                    .into())
            }
            _ => Ok(()),
        }
    }
}
