//! The end of the assistant's message, where it lists options or asks. List items keep their
//! labels, since the reply may be no more than one of those.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    local::Tie,
    prose::{split, unfenced},
    redact::redact,
};

const MAX_PIECES: usize = 16;
/// Prose between the options is given up first, apart from this many closing sentences.
const MIN_SENTENCES: usize = 4;
const MAX_LINES: usize = 120;
const MAX_PIECE_CHARS: usize = 280;

const NAMED: &str = r"(?:(?i:option|approach|alternative|variante?|opci[oó]n|opção|opzione|optie|opcja|вариант)\s|方案|选项|案|옵션\s?)";

static ITEM: LazyLock<Regex> = LazyLock::new(|| {
    let named = format!(r"(?:- )?{NAMED}(?P<named>[1-9A-H一二三四五])(?:\s?[.):：、–—-]\s*|\s)");
    let pattern = format!(r"^(?:{named}|[(（]?(?P<label>[1-9A-Ha-h])(?:[)）、]\s?|[.:]\s)|- )");
    Regex::new(&pattern).expect("a valid pattern")
});

/// The labels of options that share a line: "(a) this, or (b) that".
static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(?:^|[\s：，；。])(?:\(?[1-9a-dA-D]\)\s|{NAMED}[1-9A-D][:：])");
    Regex::new(&pattern).expect("a valid pattern")
});

#[derive(Debug, Clone, Copy)]
pub(crate) struct Item<'a> {
    /// 2 for "2." and for "B)".
    pub label: Option<usize>,
    /// It calls itself an option.
    pub is_named: bool,
    pub text: &'a str,
}

pub(crate) fn item(piece: &str) -> Option<Item<'_>> {
    let found = ITEM.captures(piece)?;
    let (named, text) = (found.name("named"), &piece[found.get_match().end()..]);
    let label = named.or(found.name("label")).and_then(|found| label(found.as_str()));
    Some(Item { label, is_named: named.is_some(), text })
}

pub(crate) fn label(text: &str) -> Option<usize> {
    let mut chars = text.chars();
    let only = chars.next().filter(|_| chars.next().is_none())?.to_ascii_lowercase();
    ["123456789", "abcdefgh", "一二三四五"]
        .iter()
        .find_map(|row| Some(row.chars().position(|c| c == only)? + 1))
}

/// The lines that [`proposal`] reads.
pub(crate) fn end(text: &str) -> Vec<&str> {
    let mut lines = unfenced(text);
    lines.split_off(lines.len().saturating_sub(MAX_LINES))
}

/// Its list items and sentences, redacted.
pub(crate) fn proposal(text: &str) -> Vec<String> {
    let (mut pieces, mut is_under_label) = (Vec::<String>::new(), false);
    for line in end(&redact(text)) {
        let plain = line.replace("**", "");
        let plain = plain.trim().trim_start_matches(['#', ' ']);
        let plain = plain
            .strip_prefix(['*', '•', '+'])
            .filter(|rest| rest.starts_with(' '))
            .map_or(plain.into(), |rest| format!("-{rest}"));
        let plain = row(&plain).unwrap_or(plain);
        for part in inline_parts(&plain) {
            match item(part) {
                // The pros and cons under an option are not options.
                Some(Item { label: None, .. })
                    if is_under_label
                        || line.starts_with("  ")
                            && pieces.last().is_some_and(|last| item(last).is_some()) => {}
                Some(found) => {
                    is_under_label |= found.label.is_some();
                    let question = split(found.text)
                        .into_iter()
                        .skip(1)
                        .rfind(|last| last.ends_with(['?', '？']));
                    let length = question.and_then(|question| part.rfind(question));
                    pieces.push(clip(part[..length.unwrap_or(part.len())].trim_end()));
                    pieces.extend(question.map(clip));
                }
                None => pieces.extend(split(part).into_iter().map(clip)),
            }
        }
    }
    shorten(pieces)
}

/// A table's row whose first cell is a label, as the list item that it stands for.
fn row(line: &str) -> Option<String> {
    let mut cells =
        line.strip_prefix('|')?.split('|').map(str::trim).filter(|cell| !cell.is_empty());
    let first = cells.next().filter(|first| label(first).is_some())?;
    Some(format!("{first}. {}", cells.collect::<Vec<_>>().join(", ")))
}

fn inline_parts(line: &str) -> Vec<&str> {
    let starts: Vec<_> = INLINE.find_iter(line).map(|found| found.start()).collect();
    if starts.len() < 2 {
        return vec![line];
    }
    let ends = starts.iter().copied().chain([line.len()]);
    let parts = [0].iter().chain(&starts).zip(ends).map(|(start, end)| &line[*start..end]);
    let trimmed = parts.map(|part| part.trim_matches([' ', ',', ';', '：', '，', '；', '。']));
    trimmed
        .map(|part| part.strip_suffix(" or").unwrap_or(part).trim_end_matches([',', ';']))
        .collect()
}

fn shorten(mut pieces: Vec<String>) -> Vec<String> {
    let is_prose = |piece: &String| item(piece).is_none();
    let spare = pieces.iter().filter(|piece| is_prose(piece)).count().saturating_sub(MIN_SENTENCES);
    let excess = pieces.len().saturating_sub(MAX_PIECES).min(spare);
    pieces.extract_if(.., |piece| is_prose(piece)).take(excess).for_each(drop);
    pieces.split_off(pieces.len().saturating_sub(MAX_PIECES))
}

fn clip(piece: &str) -> String {
    let piece = Tie::defuse(piece);
    match piece.char_indices().nth(MAX_PIECE_CHARS) {
        Some((end, _)) => {
            format!("{}…{}", &piece[..end], if piece.ends_with('?') { "?" } else { "" })
        }
        None => piece,
    }
}

pub(crate) fn question(proposal: &[String]) -> &str {
    proposal.last().map_or("", String::as_str)
}
