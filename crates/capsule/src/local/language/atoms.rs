//! Cuts text into atoms: words, numbers, names and marks, and single characters in the scripts
//! that are written without spaces.

use std::ops::Range;

use unicode_normalization::char::decompose_compatible;

/// A quotation longer than this is prose, whose words still count as words.
const MAX_LITERAL_BYTES: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Word,
    Number,
    /// A path, an identifier, a flag, or anything short in quotation marks.
    Literal,
    /// A Han character, a Hangul syllable, a katakana or a Thai letter.
    Glyph,
    /// Hiragana, which is nearly all grammar.
    Particle,
    Mark,
}

#[derive(Debug, Clone)]
pub struct Atom {
    pub shape: Shape,
    pub span: Range<usize>,
    /// Of its folded spelling.
    pub hash: u64,
    folded: Range<usize>,
    /// It is within a longer quotation.
    pub is_quoted: bool,
}

pub struct Atoms {
    pub list: Vec<Atom>,
    /// Every atom in lower case and without accents, end to end.
    folded: String,
}

impl Atoms {
    pub fn of(text: &str) -> Self {
        let mut atoms = Self {
            list: Vec::with_capacity(text.len() / 3),
            folded: String::with_capacity(text.len()),
        };
        let (mut at, mut quoted_until) = (0, 0);
        while let Some(c) = text[at..].chars().next() {
            let mut end = at + c.len_utf8();
            if c == ' ' {
                at = end;
                continue;
            }
            let before = atoms.list.len();
            // Many people leave it out, so it must make no difference.
            let is_full_stop = end == text.len() && ".。".contains(c);
            if let Some(inner) = quotation(text, at, c).filter(|_| at >= quoted_until) {
                let is_one = !text[inner.clone()].contains(' ') || c == '`';
                if is_one && inner.len() <= MAX_LITERAL_BYTES {
                    end = text.ceil_char_boundary(inner.end + 1);
                    atoms.push(text, inner, Shape::Literal);
                } else {
                    quoted_until = inner.end + 1;
                }
            } else if let Some(shape) = unspaced(c) {
                atoms.push(text, at..end, shape);
            } else if let Some(length) = run_length(&text[at..]) {
                end = at + length;
                atoms.push_run(text, at..end);
            } else if !c.is_whitespace() && !"'’\"“”*`«»「」".contains(c) && !is_full_stop
            {
                let is_pair = ["->", "<="].iter().any(|pair| text[at..].starts_with(pair));
                end += usize::from(is_pair);
                atoms.push(text, at..end, Shape::Mark);
            }
            atoms.list[before..].iter_mut().for_each(|atom| atom.is_quoted = at < quoted_until);
            at = end;
        }
        atoms
    }

    pub fn spelling(&self, atom: &Atom) -> &str {
        &self.folded[atom.folded.clone()]
    }

    /// A run is one literal, or words and numbers with hyphens and apostrophes between them.
    fn push_run(&mut self, text: &str, span: Range<usize>) {
        let run = &text[span.clone()];
        if run.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return self.push(text, span, Shape::Word);
        }
        let is_numeric = |c: char| c.is_numeric() || ".,:".contains(c);
        let letters = run.find(|c: char| !c.is_alphabetic()).unwrap_or(run.len());
        let digits = run.find(|c| !is_numeric(c)).unwrap_or(run.len());
        let (unit, version) = (run[digits..].trim_start_matches('-'), &run[letters..]);
        if run.starts_with(char::is_numeric) && unit.chars().all(char::is_alphabetic) {
            self.push(text, span.start..span.start + digits, Shape::Number);
            self.push(text, span.end - unit.len()..span.end, Shape::Word);
        } else if version.starts_with(char::is_numeric)
            && version.chars().all(is_numeric)
            && (version.contains('.') || run[..letters].eq_ignore_ascii_case("v"))
        {
            self.push(text, span.start..span.start + letters, Shape::Word);
            self.push(text, span.start + letters..span.end, Shape::Number);
        } else if run.starts_with('-') || !run.chars().all(|c| is_letter(c) || "-'’".contains(c))
        {
            self.push(text, span, Shape::Literal);
        } else {
            let is_negation = run.ends_with(['t', 'T']) && run.contains(['\'', '’']);
            let mut start = span.start;
            for (at, joint) in run.match_indices(|c| !is_letter(c) && (c == '-' || !is_negation)) {
                self.push(text, start..span.start + at, Shape::Word);
                start = span.start + at + joint.len();
            }
            self.push(text, start..span.end, Shape::Word);
        }
    }

    fn push(&mut self, text: &str, span: Range<usize>, shape: Shape) {
        let start = self.folded.len();
        text[span.clone()].chars().for_each(|c| fold(c, &mut self.folded));
        let folded = start..self.folded.len();
        if !folded.is_empty() {
            let hash = hash(&self.folded[folded.clone()]);
            self.list.push(Atom { shape, span, hash, folded, is_quoted: false });
        }
    }
}

/// FNV-1a. The weights depend on it, so it must be the same on every platform and in every build.
pub fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

pub fn join(first: u64, second: u64) -> u64 {
    (first.rotate_left(23) ^ second).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn fold(c: char, into: &mut String) {
    match c {
        '\'' | '’' => {}
        _ if c.is_ascii() => into.push(c.to_ascii_lowercase()),
        'ß' => into.push_str("ss"),
        'ı' => into.push('i'),
        '、' | '،' => into.push(','),
        '。' => into.push('.'),
        '؟' => into.push('?'),
        '–' | '—' => into.push('-'),
        _ if unspaced(c).is_some() => into.push(c),
        _ => decompose_compatible(c, |part| {
            if !matches!(part, '\u{300}'..='\u{36f}' | '\u{64b}'..='\u{655}') {
                into.extend(part.to_lowercase());
            }
        }),
    }
}

fn unspaced(c: char) -> Option<Shape> {
    match c {
        '\u{3041}'..='\u{309f}' => Some(Shape::Particle),
        '\u{e00}'..='\u{e7f}'
        | '\u{30a1}'..='\u{30fa}'
        | 'ー'
        | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' => Some(Shape::Glyph),
        _ => None,
    }
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic()
        || !c.is_ascii()
            && unspaced(c).is_none()
            && (c.is_alphabetic() || matches!(c, '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}'))
}

/// The length of the word, number or literal that `text` opens with, without a sentence's marks.
fn run_length(text: &str) -> Option<usize> {
    let is_solid = |c: char| is_letter(c) || c.is_numeric() || c == '_';
    let mut chars = text.char_indices().peekable();
    let (mut length, mut previous) = (0, ' ');
    while let Some((at, c)) = chars.next() {
        let next = chars.peek().map_or(' ', |(_, next)| *next);
        let belongs = match c {
            '.' | '/' | '@' | '~' | '\\' => is_solid(next) || next == '/' || (c == '/' && at > 0),
            '-' => is_solid(next) || (at == 0 && next == '-'),
            '\'' | '’' => is_letter(previous) && is_letter(next),
            ':' => at > 0 && (is_solid(next) || next == '/' || next == ':'),
            ',' => previous.is_numeric() && next.is_numeric(),
            '+' | '#' => is_letter(previous) || previous == '+',
            _ => is_solid(c),
        };
        if !belongs {
            break;
        }
        (length, previous) = (at + c.len_utf8(), c);
    }
    (length > 0).then_some(length)
}

/// What stands between the quotation mark at `at` and its partner.
fn quotation(text: &str, at: usize, open: char) -> Option<Range<usize>> {
    let close = match open {
        '`' | '"' | '\'' => open,
        '‘' => '’',
        '“' => '”',
        '„' => '“',
        '«' => '»',
        '「' => '」',
        _ => return None,
    };
    let start = at + open.len_utf8();
    let is_apostrophe =
        |end: usize| "'’".contains(close) && text[end + close.len_utf8()..].starts_with(is_letter);
    let mut ends = text[start..].match_indices(close).map(|(length, _)| start + length);
    let end = ends.find(|end| !is_apostrophe(*end))?;
    (end > start && !text[..at].ends_with(is_letter)).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_numbers_and_literals_are_told_apart() {
        for (text, expected) in [
            ("Don’t force-push, I'd say", "dont force push , i d say"),
            ("py3.9 or v2, 30s at 1,000", "py #3.9 or v #2 , #30 s at #1,000"),
            ("Keep vendor/ and .env.", "keep <vendor/> and <.env>"),
            ("End with '_x', no --force", "end with <_x> , no <--force>"),
            ("Größe für `npm ci`", "grosse fur <npm ci>"),
            ("别用npm，好吗", "别 用 npm , 好 吗"),
        ] {
            let atoms = Atoms::of(text);
            let shown = atoms.list.iter().map(|atom| match (atom.shape, atoms.spelling(atom)) {
                (Shape::Number, spelling) => format!("#{spelling}"),
                (Shape::Literal, spelling) => format!("<{spelling}>"),
                (_, spelling) => spelling.into(),
            });
            assert_eq!(shown.collect::<Vec<_>>().join(" "), expected);
        }
    }
}
