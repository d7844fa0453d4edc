//! Files as people bring them, and above all CSV as spreadsheets save it.

pub(crate) mod dates;
pub(crate) mod numbers;

use std::io::{Read, Take};

use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{dates::DateOrder, numbers::DecimalMark};
use crate::{Error, table::printable};

pub(crate) const SEPARATORS: [u8; 4] = *b",;\t|";
pub(crate) const MAX_ROWS_ABOVE_HEADER: usize = 50;
/// A cell takes many times its own length in memory, so these bound what a file takes.
pub(crate) const MAX_ROWS: usize = 1_000_000;
pub(crate) const MAX_ROW_BYTES: usize = 256 * 1024;
/// How programs write a value that they lack.
const MISSING: [&str; 5] = ["null", "none", "n/a", "na", "nan"];

/// A file that was given to a command, or uploaded.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// What messages call it.
    pub name: String,
    pub text: String,
}

impl Upload {
    /// These bound what the files of one request may hold over the network. Reading them takes about
    /// 2 kB for each row, in a process that also admits every call.
    pub const MAX_MIB: usize = 8;
    const MAX_ROWS: usize = 50_000;

    pub fn check_size(files: &[Self]) -> Result<(), Error> {
        let rows =
            |file: &Self| file.text.matches(if is_json(&file.text) { '{' } else { '\n' }).count();
        let bytes: usize = files.iter().map(|file| file.text.len()).sum();
        if bytes <= Self::MAX_MIB << 20 && files.iter().map(rows).sum::<usize>() <= Self::MAX_ROWS {
            return Ok(());
        }
        Err(Error::refused(format!(
            "the ledger takes files of {} MiB and {} rows together; give it fewer days at a time, or a report that is grouped by less",
            Self::MAX_MIB,
            Self::MAX_ROWS
        )))
    }

    pub(crate) fn fault(&self, why: impl std::fmt::Display) -> Error {
        Error::refused(format!("{}: {why}", printable(&self.name)))
    }

    /// Its text, unless it has none or is in a spreadsheet's own format.
    pub(crate) fn readable(&self) -> Result<&str, Error> {
        let text = self.text.trim_start_matches('\u{feff}');
        let start = text.trim_start();
        let is_workbook = start.starts_with("PK\u{3}\u{4}")
            || text.contains('\0')
            || start.starts_with("<?xml") && start.contains(":spreadsheet");
        match () {
            () if start.is_empty() => Err(self.fault("it is empty")),
            () if is_workbook => {
                Err(self.fault("it is a workbook or another binary file; save it as CSV in UTF-8"))
            }
            () => Ok(text),
        }
    }
}

pub(crate) fn is_json(text: &str) -> bool {
    text.trim_start_matches(|c: char| c == '[' || c.is_whitespace()).starts_with(['{', ']'])
}

/// Without what keeps a cell text in a spreadsheet: `'x` or `="x"`.
pub(crate) fn unguarded(cell: &str) -> &str {
    let formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    formula.or(cell.strip_prefix('\'')).unwrap_or(cell).trim()
}

pub(crate) fn is_blank(cell: &str) -> bool {
    ["", "-", "--", "–", "—"].contains(&cell) || is_missing(cell)
}

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell labels a row of sums.
pub(crate) fn is_total(cell: &str) -> bool {
    let words = ["total", "totals", "subtotal", "sum", "summe", "gesamt"];
    plain(cell).split('_').any(|word| words.contains(&word))
}

/// The reader places a row where the one before it ended, ahead of any LF or empty line that is left.
pub(crate) fn line_of(row: &StringRecord, text: &str) -> u64 {
    let Some(position) = row.position() else { return 0 };
    let ahead = text.as_bytes()[position.byte() as usize..].iter();
    let ends = ahead.take_while(|byte| b"\r\n".contains(byte));
    position.line() + ends.filter(|byte| **byte == b'\n').count() as u64
}

/// A name without its letter case, spaces and punctuation.
pub(crate) fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// The rows of a file, each read only up to its limit.
pub(crate) struct Rows<'a>(Reader<Take<&'a [u8]>>);

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        Self(builder.from_reader(text.as_bytes().take(0)))
    }
}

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
