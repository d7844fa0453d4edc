//! Shows rows as a table for a terminal, as CSV or as JSON.

use std::fmt::Display;

use capsule::Label;
use contracts::Sight;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, VariantNames};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Deserialize,
    JsonSchema,
    EnumString,
    VariantNames,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Format {
    Table,
    Csv,
    Json,
}

pub trait Document: Serialize {
    fn text(&self) -> String;
    fn csv(&self) -> String;

    fn show(&self, format: Format) -> String {
        match format {
            Format::Table => self.text(),
            Format::Csv => self.csv(),
            Format::Json => {
                serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
            }
        }
    }
}

/// A member of the rows, by its name. A number may be an exact decimal in a string.
#[derive(Debug, Clone, Copy)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
}

impl Column {
    /// Text columns and then numeric ones, each as names with spaces between.
    pub fn list(texts: &'static str, numbers: &'static str) -> Vec<Self> {
        let texts = texts.split_whitespace().map(Self::Text);
        texts.chain(numbers.split_whitespace().map(Self::Number)).collect()
    }

    fn name(self) -> &'static str {
        let (Self::Text(name) | Self::Number(name)) = self;
        name
    }
}

/// Rows that need no title and no total.
#[derive(Serialize)]
pub struct List<T> {
    pub(crate) data: Vec<T>,
    #[serde(skip)]
    pub(crate) table: Table,
    #[serde(skip)]
    pub(crate) when_empty: &'static str,
}

impl<T: Serialize> List<T> {
    pub fn new(data: Vec<T>, columns: Vec<Column>, when_empty: &'static str) -> Self {
        Self { table: Table::new(columns, &data), data, when_empty }
    }
}

impl<T: Serialize> Document for List<T> {
    fn text(&self) -> String {
        if self.data.is_empty() {
            return format!("{}\n", self.when_empty);
        }
        self.table.without_blanks().text()
    }

    fn csv(&self) -> String {
        self.table.csv()
    }
}

pub struct Table(Vec<(Column, Vec<String>)>);

impl Table {
    pub fn new(columns: Vec<Column>, rows: impl IntoIterator<Item = impl Serialize>) -> Self {
        let mut table = Self(columns.into_iter().map(|column| (column, Vec::new())).collect());
        rows.into_iter().for_each(|row| table.push(&row));
        table
    }

    pub fn push(&mut self, row: &impl Serialize) {
        let row = serde_json::to_value(row).expect("every key is a string");
        for (column, cells) in &mut self.0 {
            cells.push(match &row[column.name()] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                Value::Array(texts) => texts.iter().filter_map(Value::as_str).join(" "),
                other => other.to_string(),
            });
        }
    }

    /// Leaves out the columns that say nothing, except those in `kept`.
    #[must_use]
    pub fn without_zeros(mut self, kept: &[&str]) -> Self {
        self.0.retain(|(column, cells)| {
            let is_blank = |cell: &String| {
                cell.is_empty() || matches!(column, Column::Number(_)) && cell == "0"
            };
            kept.contains(&column.name()) || !cells.iter().all(is_blank)
        });
        self
    }

    fn without_blanks(&self) -> Self {
        let filled = self.0.iter().filter(|(_, cells)| !cells.iter().all(String::is_empty));
        Self(filled.cloned().collect())
    }

    fn rows(&self) -> usize {
        self.0.first().map_or(0, |(_, cells)| cells.len())
    }

    pub fn csv(&self) -> String {
        let mut csv = Csv::headed(self.0.iter().map(|(column, _)| column.name()), Sight::Cost);
        for row in 0..self.rows() {
            for (column, cells) in &self.0 {
                match column {
                    Column::Text(_) => csv.text(&cells[row]),
                    Column::Number(_) => csv.plain(&cells[row]),
                };
            }
            csv.end();
        }
        csv.take()
    }

    pub fn text(&self) -> String {
        let columns: Vec<_> =
            self.0.iter().map(|(column, cells)| aligned(*column, cells)).collect();
        let line = |row: usize| {
            columns.iter().map(|cells| &cells[row]).join("  ").trim_end().to_owned() + "\n"
        };
        (0..=self.rows()).map(line).collect()
    }
}

/// The heading and the cells at one width, with decimal points under each other.
fn aligned(column: Column, cells: &[String]) -> Vec<String> {
    let places = |cell: &String| cell.find('.').map_or(0, |point| cell.len() - point);
    let most_places = cells.iter().map(places).max().unwrap_or(0);
    let shown = cells.iter().map(|cell| match column {
        Column::Text(_) => printable(cell),
        Column::Number(_) => cell.clone() + &" ".repeat(most_places - places(cell)),
    });
    let shown: Vec<_> = [column.name().to_owned()].into_iter().chain(shown).collect();
    let width = shown.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
    let pad = |cell: &String| match column {
        Column::Text(_) => format!("{cell:<width$}"),
        Column::Number(_) => format!("{cell:>width$}"),
    };
    shown.iter().map(pad).collect()
}

/// Whether it can move a terminal's cursor, or turn the text after it round.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that can do neither, nor stretch a table without bound.
pub fn printable(text: &str) -> String {
    const MAX_CHARS: usize = 200;
    let kept = text.chars().take(MAX_CHARS).map(|c| if is_unsafe(c) { ' ' } else { c });
    kept.chain(text.chars().nth(MAX_CHARS).map(|_| '…')).collect()
}

/// RFC 4180.
pub(crate) struct Csv {
    writer: csv::Writer<Vec<u8>>,
    /// Whether each column is left out.
    hidden: Vec<bool>,
    column: usize,
}

impl Csv {
    /// It opens with `header`, and leaves out the columns that `sight` does not show.
    pub fn headed<'a>(header: impl Iterator<Item = &'a str> + Clone, sight: Sight) -> Self {
        let hidden = header.clone().map(|name| !sight.shows(name)).collect();
        let mut csv = Self { writer: writer(), hidden, column: 0 };
        header.for_each(|name| _ = csv.plain(name));
        csv.end();
        csv
    }

    /// The rows since it was last asked.
    pub fn take(&mut self) -> String {
        let bytes = std::mem::replace(&mut self.writer, writer()).into_inner().unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// A number, a date or a word of our own.
    pub fn plain(&mut self, value: impl Display) -> &mut Self {
        if self.hidden.get(self.column) != Some(&true) {
            let _ = self.writer.write_field(value.to_string());
        }
        self.column += 1;
        self
    }

    pub fn maybe(&mut self, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.plain(value),
            None => self.plain(""),
        }
    }

    /// Anyone's text. A spreadsheet runs a cell that starts like a formula even in quotes, so that
    /// gets an apostrophe first. Some spreadsheets also start a cell after a semicolon or a tab.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let guarded = |cell: &str| {
            let is_formula =
                cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
            format!(
                "{}{cell}",
                if is_formula || cell.starts_with(['\t', '\r', '\n']) { "'" } else { "" }
            )
        };
        self.plain(text.split_inclusive([';', '\t']).map(guarded).collect::<String>())
    }

    pub fn name(&mut self, name: &Option<Label>) -> &mut Self {
        self.text(name.as_ref().map_or("", Label::as_str))
    }

    pub fn end(&mut self) {
        let _ = self.writer.write_record(None::<&[u8]>);
        self.column = 0;
    }
}

fn writer() -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_stays_text_and_a_negative_amount_a_number() {
        let names = ["=1+1", " @SUM(A1)", "-2", "+x", "\tx", "a,\"b\"", "a;=1", ""];
        let rows = names.map(|name| json!({ "name": name, "cost": "-0.5" }));
        let lines = [
            "name,cost",
            "'=1+1,-0.5",
            "' @SUM(A1),-0.5",
            "'-2,-0.5",
            "'+x,-0.5",
            "'\tx,-0.5",
            "\"a,\"\"b\"\"\",-0.5",
            "a;'=1,-0.5",
            ",-0.5\r\n",
        ];
        assert_eq!(Table::new(Column::list("name", "cost"), rows).csv(), lines.join("\r\n"));
    }

    #[test]
    fn a_table_lines_up_its_decimal_points() {
        let rows = [
            json!({ "name": "a\u{1b}[2J", "cost": "12.5", "legs": 0 }),
            json!({ "cost": "0.125", "legs": 0 }),
        ];
        let table = Table::new(Column::list("name", "legs cost"), rows).without_zeros(&[]);
        assert_eq!(table.text(), "name     cost\na [2J  12.5\n        0.125\n");
    }
}
