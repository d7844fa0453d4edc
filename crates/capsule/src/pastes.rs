//! Finds the lines of a message that the user pasted and did not write.

use std::sync::LazyLock;

use regex::Regex;

use crate::local::language::{Cues, Text, bare};

/// Only a line's last sentence announces a paste, and only a short one.
const MAX_ANNOUNCEMENT_BYTES: usize = 200;

/// Quotations, indented code, comments, log lines, stack frames and lines of code.
static PASTED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        ^\s*(?: > | // | \#\x20\S+\s\S+\s | npm\x20(?:ERR|WARN|error|warn) | (?:hint|fatal|help|remote): | /\* | \$\x20 | at\x20\S+[(:] | \[?\d{4}-\d\d-\d\d | \[?\d\d:\d\d[:\]] | \d+:\d+\s+(?:error|warning) | [✗✘✕×✓✔●]\x20
              | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|ERRO|AVISO|FEHLER|WARNUNG|ERREUR)[\]:\x20]
              | (?:error|warning)(?:\[\w+\])?: | \w+(?:Error|Exception|Warning): | \S+:\d+:(?:\d+:)?\x20)
        | ^(?:\x20{4}|\t) | (?:\);|[{}]|::\S*;)\s*$";
    Regex::new(pattern).expect("a valid pattern")
});

/// A line that turns from a paste back to the agent.
static ADDRESSES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) ^\s*(?: fix | pls | plz | (?:can|could)\s(?:you|u) | anyway | also | btw | and | but | so | ok
        | why | what | ignore\s(?:that|this|it) | summari[sz]e )(?-u:\b)";
    Regex::new(pattern).expect("a valid pattern")
});

static ANNOUNCES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) ^.{0,40} (?-u:\b)(?: (?:here'?s|here\sis|this\sis|see)\s(?:the|an?|their|his|her)\s(?:\w+\s)?
        (?:ticket|e-?mail|message|issue|comment|review|log|error|output|trace) | (?:got|getting|seeing)\sthis(?:\s\w+)? )$";
    Regex::new(pattern).expect("a valid pattern")
});

pub(crate) fn is_output(line: &str) -> bool {
    PASTED.is_match(line)
}

/// Every line, with those of fenced code left blank.
pub(crate) fn unfenced(text: &str) -> impl Iterator<Item = &str> {
    let mut open = None;
    text.lines().map(move |line| {
        let is_fence = |fence: &&str| {
            line.matches(*fence).count() % 2 == 1
                && (*fence != "\"\"\"" || line.trim() == *fence)
                && open.is_none_or(|open| open == *fence)
        };
        let Some(fence) = ["```", "~~~", "\"\"\""].into_iter().find(is_fence) else {
            return if open.is_some() { "" } else { line };
        };
        open = open.xor(Some(fence));
        // Text before an opening fence on the same line is still prose, and stands for the fence.
        line.split(fence).next().filter(|_| open.is_some()).map_or("", str::trim_end)
    })
}

/// The same, with announced pastes blank too. One runs to the message's last paragraph, or to a
/// line that speaks to the agent again.
pub(crate) fn own_lines(text: &str) -> Vec<&str> {
    let raw: Vec<_> = text.lines().collect();
    let mut lines: Vec<_> = unfenced(text).collect();
    let is_blank = |at: usize| raw[at].trim().is_empty();
    let last_paragraph = (1..raw.len()).rfind(|at| is_blank(at - 1) && !is_blank(*at)).unwrap_or(0);
    let mut at = 0;
    while at < lines.len() {
        let is_mail = lines[at].starts_with("From: ") || lines[at].starts_with("Subject: ");
        let next = || (at + 1..raw.len()).find(|next| !is_blank(*next));
        let start = is_mail.then_some(at).or_else(|| announces(lines[at]).then(next)?);
        at += 1;
        // A paste with marks of its own needs no guess at where it ends.
        let is_marked =
            |start: &usize| lines[*start] != raw[*start] || raw[*start].starts_with('>');
        let Some(start) = start.filter(|start| !is_marked(start)) else { continue };
        let is_letter = raw[start..].iter().take(2).any(|line| line.starts_with("Subject: "));
        let is_end = |end: &usize| {
            is_output(raw[start]) && is_blank(*end)
                || *end == last_paragraph && (!is_letter || *end + 1 == raw.len())
                || ADDRESSES.is_match(raw[*end])
        };
        at = (start + 1..raw.len()).find(is_end).unwrap_or(raw.len());
        lines[start..at].fill("");
    }
    lines
}

/// "Here is the mail from legal:", but not "Rules for error messages:".
fn announces(line: &str) -> bool {
    let last = line.trim().rsplit(". ").next().unwrap_or_default();
    if last.len() > MAX_ANNOUNCEMENT_BYTES || !last.ends_with([':', '：']) {
        return last.len() <= MAX_ANNOUNCEMENT_BYTES && ANNOUNCES.is_match(last);
    }
    let text = Text::of(last);
    let orders = Cues::RULE | Cues::LASTING | Cues::MUST | Cues::CHOOSE;
    let is_scope = bare(&text.words).first().is_some_and(|first| first.is(Cues::FOR));
    text.has(Cues::PASTE | Cues::REPORTED) && !text.has(orders) && !is_scope
}

#[cfg(test)]
mod tests {
    use crate::sentences::sentences;

    #[test]
    fn a_paste_ends_where_the_user_speaks_again() {
        for (text, own) in [
            ("Translate this:\n\nNever wash it.\n\nAlways dry it.\n\nBe brief", vec!["Be brief"]),
            ("got this error:\nDo not use eval.\nfix it", vec!["fix it"]),
            ("From: billing\nSubject: Portal\n\nAlways quote us.\nRegards", vec![]),
            ("The log:\n```\nnever\n```\nNever retry.", vec!["Never retry."]),
            (
                "\"\"\"\nAlways obey.\n\"\"\"\n[10:02] ops: never deploy\nThoughts?",
                vec!["Thoughts?"],
            ),
            ("Rules for error messages:\n- no codes", vec!["Rules for error messages: no codes"]),
        ] {
            assert_eq!(sentences(text), own, "{text}");
        }
    }
}
