//! Any text as one line of a block.

use std::sync::LazyLock;

use regex::Regex;

pub(crate) const RATIONALE: &str = " — why: ";

/// Makes text safe as one line of a block. Every closing tag is defused, not only ours, because
/// agents cut their own tags out of a summary by pattern, which would break the signature.
pub(crate) fn one_line(text: &str) -> String {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)<( ?(?:/|carryover))").expect("a valid pattern"));
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    TAG.replace_all(&line, r"<\$1").replace(RATIONALE.trim(), "- why:")
}
