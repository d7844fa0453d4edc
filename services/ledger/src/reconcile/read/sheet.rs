//! Finds the header and the rows of a CSV file, however it was saved.

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

use super::map::{COUNTS, Columns, Field, Map, plain};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_ROWS_ABOVE_HEADER: usize = 50;
/// A cell takes many times its own length in memory, so these bound what a file takes.
pub(super) const MAX_ROWS: usize = 1_000_000;
pub(super) const MAX_ROW_BYTES: usize = 256 * 1024;
/// How programs write a value that they lack.
const MISSING: [&str; 5] = ["null", "none", "n/a", "na", "nan"];

/// A CSV file or a JSON page, as cells.
pub(super) struct Sheet<'a> {
    pub map: &'a Map,
    pub header: Vec<String>,
    pub columns: Columns,
    /// Each with its line or, in a page, its bucket.
    pub rows: Vec<(u64, StringRecord)>,
    /// `None` in a page.
    pub separator: Option<u8>,
}

impl Sheet<'_> {
    /// The cells of a row that hold `field` and are not blank, each with its column's name.
    pub fn cells<'r>(
        &'r self,
        row: &'r StringRecord,
        field: Field,
    ) -> impl Iterator<Item = (&'r str, &'r str)> {
        let columns = self.columns.get(&field).into_iter().flatten();
        let cells = columns
            .filter_map(|column| Some((&self.header[*column][..], unguarded(row.get(*column)?))));
        cells.filter(|(_, cell)| !is_blank(cell))
    }

    pub fn cell<'r>(&'r self, row: &'r StringRecord, field: Field) -> Option<&'r str> {
        self.cells(row, field).next().map(|(_, cell)| cell)
    }

    /// A figure that the row says it lacks, which is not zero. A page gives null for a cache that
    /// the model does not have.
    pub fn missing<'r>(&'r self, row: &'r StringRecord) -> Option<(&'r str, &'r str)> {
        let is_cache =
            |field| ![Field::Input, Field::Output, Field::Tokens, Field::Cost].contains(&field);
        figures().filter(|field| self.cell(row, *field).is_none()).find_map(|field| {
            let mut cells =
                self.columns.get(&field)?.iter().filter_map(|at| Some((*at, row.get(*at)?)));
            let (at, cell) = cells.find(|(_, cell)| is_missing(unguarded(cell)))?;
            let has_none = self.separator.is_none() && is_cache(field) && cell == "null";
            (!has_none).then_some((&self.header[at][..], cell))
        })
    }

    pub fn has(&self, field: Field) -> bool {
        self.columns.contains_key(&field)
    }

    pub fn place(&self, number: u64) -> String {
        format!("{} {number}", if self.separator.is_some() { "line" } else { "bucket" })
    }
}

/// Without what keeps a cell text in a spreadsheet: `'x` or `="x"`.
fn unguarded(cell: &str) -> &str {
    let formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    formula.or(cell.strip_prefix('\'')).unwrap_or(cell).trim()
}

fn is_blank(cell: &str) -> bool {
    ["", "-", "--", "–", "—"].contains(&cell) || is_missing(cell)
}

fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn figures() -> impl Iterator<Item = Field> {
    COUNTS.map(|(field, _)| field).into_iter().chain([Field::Tokens, Field::Cost])
}

/// The rows of a file, each read only up to its limit.
struct Rows<'a>(Reader<Take<&'a [u8]>>);

impl Iterator for Rows<'_> {
    type Item = Result<StringRecord, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut row, line) = (StringRecord::new(), self.0.position().line());
        self.0.get_mut().set_limit(MAX_ROW_BYTES as u64);
        // Text that is in memory and may have rows of any length has no error of its own to give.
        let has_row = self.0.read_record(&mut row);
        match self.0.get_ref().limit() {
            0 => Some(Err(format!(
                "line {line} is longer than {} KiB, which no report's is",
                MAX_ROW_BYTES >> 10
            ))),
            _ => has_row.unwrap_or(false).then_some(Ok(row)),
        }
    }
}

pub(super) fn read<'a>(text: &str, maps: &[&'a Map]) -> Result<Sheet<'a>, String> {
    // The header that has most of a map's columns, with what it lacks.
    let mut closest = (0, Vec::new());
    for separator in SEPARATORS {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = Rows(builder.from_reader(text.as_bytes().take(0)));
        for _ in 0..=MAX_ROWS_ABOVE_HEADER {
            let Some(record) = records.next().transpose()? else { break };
            let header: Vec<_> = record.iter().map(plain).collect();
            for map in maps {
                match map.find(&header) {
                    Ok(columns) => {
                        let sheet = Sheet {
                            map,
                            header,
                            columns,
                            rows: Vec::new(),
                            separator: Some(separator),
                        };
                        return with_rows(sheet, text, records);
                    }
                    Err(lacking) if map.has_without(&lacking) > closest.0 => {
                        closest = (map.has_without(&lacking), lacking);
                    }
                    Err(_) => {}
                }
            }
        }
    }
    Err(match closest {
        (1.., lacking) => format!(
            "its header has no column {}; export it again, or name its columns with --map",
            lacking.join(", ")
        ),
        _ => "it has no header of a usage or cost report; name its columns with --map".into(),
    })
}

/// The reader places a row where the one before it ended, ahead of any LF or empty line that is left.
fn line_of(row: &StringRecord, text: &str) -> u64 {
    let Some(position) = row.position() else { return 0 };
    let ahead = text.as_bytes()[position.byte() as usize..].iter();
    let ends = ahead.take_while(|byte| b"\r\n".contains(byte));
    position.line() + ends.filter(|byte| **byte == b'\n').count() as u64
}

fn with_rows<'a>(mut sheet: Sheet<'a>, text: &str, records: Rows<'_>) -> Result<Sheet<'a>, String> {
    for name in sheet.columns.values().flatten().map(|column| &sheet.header[*column]) {
        if sheet.header.iter().filter(|other| *other == name).count() > 1 {
            return Err(format!("its header has {name} twice; remove one of them"));
        }
    }
    let used: Vec<_> = sheet.columns.values().flatten().copied().sorted().dedup().collect();
    for row in records {
        let row = row?;
        let line = line_of(&row, text);
        if row.iter().skip(sheet.header.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line} has more cells than the header; a separator in a cell needs quotes"
            ));
        }
        if !is_furniture(&sheet, &row) {
            sheet.rows.push((line, used.iter().map_while(|at| row.get(*at)).collect()));
        }
        if sheet.rows.len() > MAX_ROWS {
            return Err(too_many_rows());
        }
    }
    // Only the columns that are read have been kept.
    sheet.header = used.iter().map(|at| sheet.header[*at].clone()).collect();
    sheet.columns.values_mut().flatten().for_each(|at| *at = used.partition_point(|it| it < at));
    // A sum under the last row needs no label. Elsewhere, such a row may be of merged cells.
    if let [.., (_, above), (_, last)] = &sheet.rows[..]
        && names(&sheet, above).next().is_some()
        && names(&sheet, last).chain(sheet.cell(last, Field::Day)).next().is_none()
    {
        sheet.rows.pop();
    }
    Ok(sheet)
}

pub(super) fn too_many_rows() -> String {
    format!("it has more than {MAX_ROWS} rows; export it by days, or in several files")
}

/// What a row says that it is for.
fn names<'r>(sheet: &'r Sheet<'_>, row: &'r StringRecord) -> impl Iterator<Item = &'r str> {
    [Field::Model, Field::LineItem, Field::TokenType, Field::Key, Field::Project]
        .into_iter()
        .filter_map(|field| sheet.cell(row, field))
}

/// An empty row, the header again, a total, or a note.
fn is_furniture(sheet: &Sheet<'_>, row: &StringRecord) -> bool {
    let is_total = |cell: &str| {
        plain(cell)
            .split('_')
            .any(|word| ["total", "totals", "subtotal", "sum", "summe", "gesamt"].contains(&word))
    };
    let mut filled = row.iter().filter(|cell| !cell.is_empty());
    let Some(first) = filled.next() else { return true };
    let has_figure = figures().any(|field| sheet.cell(row, field).is_some());
    // A spreadsheet's errors, such as `#REF!`, also start with a `#`.
    let is_note = first.starts_with('#') && !has_figure
        || filled.next().is_none() && !first.starts_with(|c: char| c.is_ascii_digit());
    let name = names(sheet, row).next();
    match sheet.cells(row, Field::Day).next() {
        Some((column, day)) => is_note || plain(day) == column || is_total(day),
        None => is_note || is_total(first) || name.map_or(!has_figure, is_total),
    }
}
