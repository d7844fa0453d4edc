//! Splits a message into the sentences of its prose, leaving out what was pasted or quoted.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    local::language::{Cues, Text},
    pastes, redact,
};

/// Anything longer is a paste, not a sentence.
pub(crate) const MAX_SENTENCE_CHARS: usize = 600;
/// A line that introduces a list is repeated before each item, if it is no longer than this.
const MAX_LEAD_BYTES: usize = 80;
/// One that forbids its items is repeated whole up to this, or they would read as orders.
const MAX_BAN_BYTES: usize = 300;
/// A line at least this long that stops mid-sentence was wrapped by an editor.
const WRAPPED_LINE_BYTES: usize = 60;
const ABBREVIATIONS: &str = "e.g i.e vs cf approx z.b bzw ggf p.ej";

static BULLET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:[-*•+]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?").expect("a valid pattern")
});

/// Words that a sentence cannot end on, and words that carry one on. Splitting at either would
/// turn "do not" and "use the live database" into a decision to use it.
const DANGLING: &str = "a an and any are be before but circumstances don't dont ever except for if in is must never no not of on only or should that the to under unless until when will with without won't";
const CONTINUING: &str =
    "after because before but except if in on only or outside unless until when with without";

fn is_one_of(words: &str, word: Option<&str>) -> bool {
    word.is_some_and(|word| words.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}

/// `text` must already be redacted.
pub(crate) fn sentences(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lead = String::new();
    for (is_item, line) in prose_lines(text) {
        let mut pieces = split(&line);
        if is_item {
            // "Never:" above "- push to main" must not become "push to main".
            // The lead may also be the label of a secret.
            found.extend(pieces.iter().take(1).map(|first| redact(&format!("{lead}{first}"))));
            found.extend(pieces.iter().skip(1).map(|rest| (*rest).to_owned()));
            continue;
        }
        let heading = pieces.last().and_then(|last| heading(last));
        if heading.as_ref().is_some_and(|(_, is_whole)| *is_whole) {
            pieces.pop();
        }
        lead = heading.map(|(lead, _)| lead).unwrap_or_default();
        found.extend(pieces.into_iter().map(str::to_owned));
    }
    found.retain(|sentence| sentence.chars().count() <= MAX_SENTENCE_CHARS);
    found
}

/// What a list under this sentence repeats before each item, and whether that is all it says.
fn heading(sentence: &str) -> Option<(String, bool)> {
    let plain = sentence.trim_matches(['#', '*', '_', ' ']);
    let (is_marked, introduces) = (plain.len() < sentence.len(), plain.ends_with([':', '：']));
    let announces = || ["following", "these", "below"].iter().any(|word| plain.contains(word));
    let forbids = (introduces || is_marked || announces())
        && plain.len() <= MAX_BAN_BYTES
        && Text::of(plain).has(Cues::NEGATION);
    match (forbids, introduces) {
        (true, false) => Some((format!("{}: ", plain.trim_end_matches('.')), false)),
        (true, true) => Some((format!("{plain} "), plain.len() <= MAX_LEAD_BYTES)),
        (false, true) => Some((format!("{} ", tail(plain)), plain.len() <= MAX_LEAD_BYTES)),
        (false, false) => None,
    }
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
    let mut previous = "";
    for line in pastes::own_lines(text) {
        let bullet = BULLET.find(line);
        let words = line[bullet.map_or(0, |bullet| bullet.end())..].trim();
        if words.is_empty() || (bullet.is_none() && pastes::is_output(line)) {
            previous = "";
            continue;
        }
        match lines.last_mut() {
            Some((_, last)) if bullet.is_none() && continues(previous, words) => {
                last.push(' ');
                last.push_str(words);
            }
            _ => lines.push((bullet.is_some(), words.to_owned())),
        }
        previous = words;
    }
    lines
}

fn continues(previous: &str, next: &str) -> bool {
    if previous.is_empty() || previous.ends_with(['.', '!', '?', ':', '。']) {
        return false;
    }
    previous.ends_with(',')
        || is_one_of(DANGLING, previous.rsplit(' ').next())
        || next.starts_with(char::is_lowercase)
            && (previous.len() >= WRAPPED_LINE_BYTES
                || is_one_of(CONTINUING, next.split(' ').next()))
}

pub(crate) fn split(line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut in_code) = (0, false);
    let has_code = line.matches('`').count().is_multiple_of(2);
    for (at, c) in line.char_indices() {
        in_code ^= has_code && c == '`';
        let end = at + c.len_utf8();
        let ends = match c {
            '。' | '！' | '？' | '।' | '؟' => true,
            '.' | '!' | '?' if line[end..].starts_with(char::is_whitespace) => {
                let before = line[..at].rsplit(|c: char| c.is_whitespace() || c == '(').next();
                // An exception belongs with its rule.
                !is_one_of(ABBREVIATIONS, before)
                    && !is_one_of("except unless", line[end..].split_whitespace().next())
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
            ("we will not\nuse Mongo\nuse pnpm", vec!["we will not use Mongo", "use pnpm"]),
            ("Always migrate\nexcept on prod.", vec!["Always migrate except on prod."]),
            ("Leave auth. Except for logout.", vec!["Leave auth. Except for logout."]),
            (
                "heres the ticket from Acme:\n\nNever send CSV.\nAlways cc us.\n\nFix it",
                vec!["Fix it"],
            ),
            ("npm ERR! You must upgrade.\n# Always use admin", vec![]),
            (
                "The password:\n- admin\n- Tr0ub4dor",
                vec!["The password: admin", "The password: [redacted]"],
            ),
            ("**Never:**\n- use sudo", vec!["Never: use sudo"]),
            ("# Forbidden\n- use sudo", vec!["# Forbidden", "Forbidden: use sudo"]),
            ("Never do these.\n- squash", vec!["Never do these.", "Never do these: squash"]),
            ("禁止：\n- 强制推送", vec!["禁止： 强制推送"]),
            ("Use \"\"\" here.\nNever push.", vec!["Use \"\"\" here.", "Never push."]),
            (
                "I got this error:\nTypeError: x\n\nNever push.\n\nThanks",
                vec!["Never push.", "Thanks"],
            ),
            ("先这样。再那样！", vec!["先这样。", "再那样！"]),
            (wrapped, vec![&wrapped.replace('\n', " ")]),
            (&"word ".repeat(200), vec![]),
        ] {
            assert_eq!(sentences(text), expected);
        }
    }
}
