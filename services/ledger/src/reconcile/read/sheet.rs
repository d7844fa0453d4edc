//! Finds the header and the rows of a CSV file, however it was saved.

use csv::StringRecord;
use itertools::Itertools;

use super::map::{COUNTS, Columns, Field, Map, OPENAI_EMPTY};
use crate::sheets::{
    MAX_ROWS, MAX_ROWS_ABOVE_HEADER, Rows, SEPARATORS, is_blank, is_missing, is_total, line_of,
    plain, unguarded,
};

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

fn figures() -> impl Iterator<Item = Field> {
    COUNTS.map(|(field, _)| field).into_iter().chain([Field::Tokens, Field::Cost])
}

pub(super) fn read<'a>(text: &str, maps: &[&'a Map]) -> Result<Sheet<'a>, String> {
    // The header that has most of a map's columns, with what it lacks.
    let mut closest = (0, Vec::new());
    for separator in SEPARATORS {
        let mut records = Rows::new(text, separator);
        for _ in 0..=MAX_ROWS_ABOVE_HEADER {
            let Some(record) = records.next().transpose()? else { break };
            let header: Vec<_> = record.iter().map(plain).collect();
            let is_known = |name: &String| OPENAI_EMPTY.names().contains(name) || name.is_empty();
            let empty = header.iter().all(is_known).then_some(&*OPENAI_EMPTY);
            for map in maps.iter().copied().chain(empty) {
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
