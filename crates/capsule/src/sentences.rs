//! Splits a message into the sentences of its prose, leaving out what was pasted or quoted.

use std::sync::LazyLock;

use regex::Regex;

/// Anything longer is a paste, not a sentence.
pub(crate) const MAX_SENTENCE_CHARS: usize = 600;
/// A line that introduces a list is repeated before each item, if it is no longer than this.
const MAX_LEAD_BYTES: usize = 80;
/// A line at least this long that stops mid-sentence was wrapped by an editor.
const WRAPPED_LINE_BYTES: usize = 60;
const ABBREVIATIONS: [&str; 5] = ["e.g", "i.e", "vs", "cf", "approx"];

static BULLET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:[-*•+]|\d{1,3}[.)])\s+").expect("a valid pattern"));

/// Quotations, indented code, comments, log lines, stack frames and lines of code.
static PASTED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        ^\s*(?: > | // | /\* | \$\x20 | at\x20\S+[(:] | \[?\d{4}-\d\d-\d\d | \[?\d\d:\d\d:\d\d
              | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)[\]:\x20]
              | (?:error|warning)(?:\[\w+\])?: | \w+(?:Error|Exception|Warning): | \S+:\d+:(?:\d+:)?\x20)
        | ^(?:\x20{4}|\t) | (?:\);|[{}]|::\S*;)\s*$";
    Regex::new(pattern).expect("a valid pattern")
});

pub fn sentences(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lead = String::new();
    for (is_item, line) in prose_lines(text) {
        let mut pieces = split(&line);
        if is_item {
            // "Never:" above "- push to main" must not become "push to main".
            found.extend(pieces.iter().take(1).map(|first| format!("{lead}{first}")));
            found.extend(pieces.iter().skip(1).map(|rest| (*rest).to_owned()));
            continue;
        }
        let introduces = pieces.last().filter(|last| last.ends_with(':'));
        lead = introduces.map(|last| format!("{} ", tail(last))).unwrap_or_default();
        if pieces.last().is_some_and(|last| last.ends_with(':') && last.len() <= MAX_LEAD_BYTES) {
            pieces.pop();
        }
        found.extend(pieces.into_iter().map(str::to_owned));
    }
    found.retain(|sentence| sentence.chars().count() <= MAX_SENTENCE_CHARS);
    found
}

fn tail(lead: &str) -> &str {
    if lead.len() <= MAX_LEAD_BYTES {
        return lead;
    }
    let tail = &lead[lead.ceil_char_boundary(lead.len() - MAX_LEAD_BYTES)..];
    tail.split_once(' ').map_or(tail, |(_, words)| words)
}

/// Each line of prose with whether it is a list item, wrapped lines joined again.
fn prose_lines(text: &str) -> Vec<(bool, String)> {
    let mut lines: Vec<(bool, String)> = Vec::new();
    let (mut fenced, mut wrapped) = (false, false);
    for line in text.lines() {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.matches(fence).count() % 2 == 1);
        fenced ^= is_fence;
        // Text before an opening fence on the same line is still prose.
        let line = match (is_fence, fenced) {
            (true, true) => line.split(['`', '~']).next().unwrap_or_default(),
            (false, false) => line,
            _ => "",
        };
        let bullet = BULLET.find(line);
        let words = line[bullet.map_or(0, |bullet| bullet.end())..].trim();
        if words.is_empty() || (bullet.is_none() && PASTED.is_match(line)) {
            wrapped = false;
            continue;
        }
        match lines.last_mut() {
            Some((_, last))
                if wrapped && bullet.is_none() && words.starts_with(char::is_lowercase) =>
            {
                last.push(' ');
                last.push_str(words);
            }
            _ => lines.push((bullet.is_some(), words.to_owned())),
        }
        wrapped = line.len() >= WRAPPED_LINE_BYTES && !words.ends_with(['.', '!', '?', ':']);
    }
    lines
}

fn split(line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut in_code) = (0, false);
    let has_code = line.matches('`').count().is_multiple_of(2);
    for (at, c) in line.char_indices() {
        in_code ^= has_code && c == '`';
        let end = at + c.len_utf8();
        let ends = match c {
            '。' | '！' | '？' => true,
            '.' | '!' | '?' => {
                let word = || line[start..at].rsplit([' ', '(']).next().unwrap_or_default();
                line[end..].starts_with(char::is_whitespace) && !ABBREVIATIONS.contains(&word())
            }
            _ => false,
        };
        if ends && !in_code {
            pieces.push(line[start..end].trim());
            start = end;
        }
    }
    pieces.push(line[start..].trim());
    pieces.retain(|piece| piece.contains(char::is_alphanumeric));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_split_and_pastes_are_left_out() {
        let wrapped =
            "We talked about this at some length last week, and we must never\nlog bodies.";
        for (text, expected) in [
            ("Use v1.2, e.g. in `a. b`. Why? Go", vec!["Use v1.2, e.g. in `a. b`.", "Why?", "Go"]),
            (
                "Look\n```\nnever reuse\n```\n> never quote\nERROR never log\nFix it",
                vec!["Look", "Fix it"],
            ),
            (
                "Never:\r\n\r\n- push\r\n2) squash. Thanks\nBye",
                vec!["Never: push", "Never: squash.", "Thanks", "Bye"],
            ),
            ("先这样。再那样！", vec!["先这样。", "再那样！"]),
            (wrapped, vec![&wrapped.replace('\n', " ")]),
            (&"word ".repeat(200), vec![]),
        ] {
            assert_eq!(sentences(text), expected);
        }
    }
}
