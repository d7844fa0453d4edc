//! Cuts a line of prose into sentences.

use crate::is_one_of;

/// A longer run with no full stop is cut at a comma or a space.
pub(crate) const MAX_SENTENCE_CHARS: usize = 600;
const ABBREVIATIONS: &str = "e.g i.e vs cf approx z.b bzw ggf p.ej";

pub(crate) fn split(line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut in_code) = (0, false);
    // A fence that is only mentioned opens no code.
    let has_code = line.matches('`').count().is_multiple_of(2);
    for (at, c) in line.char_indices() {
        in_code ^= has_code && c == '`';
        let end = at + c.len_utf8();
        let ends = match c {
            '。' | '！' | '？' | '।' | '؟' => true,
            '.' | '!' | '?' if line[end..].starts_with(char::is_whitespace) => {
                let before = line[..at].rsplit(|c: char| c.is_whitespace() || c == '(').next();
                let after = line[end..].split_whitespace().next();
                // An exception belongs with its rule.
                !is_one_of(ABBREVIATIONS, before.unwrap_or_default())
                    && !is_one_of("except unless", after.unwrap_or_default())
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

/// A sentence in parts of at most [`MAX_SENTENCE_CHARS`].
pub(crate) fn parts(mut sentence: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((most, _)) = sentence.char_indices().nth(MAX_SENTENCE_CHARS) {
        let after = |marks: &[char]| {
            let (at, mark) = sentence[..most].rmatch_indices(marks).next()?;
            Some(at + mark.len()).filter(|end| *end > most / 2)
        };
        let end = after(&[',', ';', '，', '；']).or_else(|| after(&[' '])).unwrap_or(most);
        parts.push(sentence[..end].trim_end());
        sentence = sentence[end..].trim_start();
    }
    parts.push(sentence);
    parts
}
