//! Words that a person or a model looks for. A word matches its other forms, so `postgres` finds
//! "PostgreSQL" and `discounts` finds "discounted".

use itertools::Itertools;
use memchr::{memchr2_iter, memmem::Finder};

use crate::is_one_of;

const MAX_TERMS: usize = 16;
/// A shorter word matches only itself and its plural.
const MIN_STEM_CHARS: usize = 4;
/// A word in the text that is at least this long also matches a longer form in the query.
const KEY_CHARS: usize = 6;
/// They count only in a query that has no other words.
const COMMON_WORDS: &str = "a an the and or of to in on at for with about from by as is are was were be \
    do does did it its this that i we you me my our what which how when where why who user say said";

pub struct Query(Vec<Term>);

struct Term {
    stem: String,
    /// Finds the start of the stem.
    key: Finder<'static>,
}

impl Query {
    /// `None` if `words` has no letter or digit.
    pub fn new(words: &str) -> Option<Self> {
        let words = words.to_lowercase();
        let all = || words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let has_rare = all().any(|word| !is_one_of(COMMON_WORDS, word));
        let kept = all().filter(|word| !has_rare || !is_one_of(COMMON_WORDS, word));
        let terms: Vec<_> = kept.map(stem).unique().take(MAX_TERMS).map(Term::new).collect();
        (!terms.is_empty()).then_some(Self(terms))
    }

    /// How many words it looks for.
    pub fn words(&self) -> usize {
        self.0.len()
    }

    /// How many of its words `text` has.
    pub fn found_in(&self, text: &str) -> usize {
        let text = self.lowercase(text);
        self.0.iter().filter(|term| term.places(&text).next().is_some()).count()
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.found_in(text) == self.words()
    }

    /// The most that one sentence of `message` has. It is far quicker than finding the real sentences.
    pub fn found_in_one_sentence(&self, message: &str) -> usize {
        let message = self.lowercase(message);
        let terms = self.0.iter().enumerate();
        let places = terms.flat_map(|(term, it)| it.places(&message).map(move |at| (at, term)));
        let ends_sentence = |between: &[u8]| {
            memchr2_iter(b'\n', b'.', between)
                .any(|at| matches!(between[at..], [b'\n', ..] | [b'.', b' ', ..]))
        };
        let places = places.sorted_unstable().collect_vec();
        let sentences =
            places.chunk_by(|one, next| !ends_sentence(&message.as_bytes()[one.0..next.0]));
        let terms = sentences.map(|it| it.iter().fold(0_u32, |all, (_, term)| all | 1 << term));
        terms.map(u32::count_ones).max().unwrap_or(0) as usize
    }

    /// Most queries are ASCII, and then no other letter's case matters.
    fn lowercase(&self, text: &str) -> String {
        match self.0.iter().all(|term| term.stem.is_ascii()) {
            true => text.to_ascii_lowercase(),
            false => text.to_lowercase(),
        }
    }
}

impl Term {
    fn new(stem: &str) -> Self {
        let is_key =
            |(count, (_, c)): &(usize, (usize, char))| *count < KEY_CHARS || is_unspaced(*c);
        let end = stem.char_indices().enumerate().find(|it| !is_key(it)).map(|(_, (at, _))| at);
        let key = Finder::new(&stem[..end.unwrap_or(stem.len())]).into_owned();
        Self { stem: stem.into(), key }
    }

    fn places(&self, text: &str) -> impl Iterator<Item = usize> {
        let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
        self.key.find_iter(text.as_bytes()).filter(move |at| {
            let (before, rest) = text.split_at(*at);
            let word = || rest.split(|c| !is_letter(c)).next().unwrap_or_default();
            self.stem.contains(is_unspaced) || !before.ends_with(is_letter) && self.matches(word())
        })
    }

    fn matches(&self, word: &str) -> bool {
        let has_forms = self.stem.chars().count() >= MIN_STEM_CHARS
            && !self.stem.ends_with(|c: char| c.is_ascii_digit());
        match word.strip_prefix(&self.stem[..]) {
            Some(ending) => has_forms || matches!(ending, "" | "s"),
            None => has_forms && self.stem.starts_with(stem(word)),
        }
    }
}

/// Of a script that puts no spaces between its words, or joins particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn stem(word: &str) -> &str {
    let mut stems =
        ["ies", "ing", "es", "ed", "s", "e", "y"].iter().filter_map(|it| word.strip_suffix(it));
    let plural = || word.strip_suffix('s').filter(|it| it.len() == 3 && !it.ends_with('s'));
    stems.find(|stem| stem.chars().count() >= MIN_STEM_CHARS).or_else(plural).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_finds_its_other_forms_and_no_other_word() {
        for row @ (words, text, expected) in [
            ("postgres", "Use PostgreSQL.", 1),
            ("PostgreSQL", "we run postgres", 1),
            ("dependency", "Add no new dependencies.", 1),
            ("discounts rounding", "A discounted price is rounded down.", 2),
            ("tabs", "One tab a level.", 1),
            ("tab", "Drop the table.", 0),
            ("port", "Import the report.", 0),
            ("8080", "Listen on 80801.", 0),
            ("8080", "Listen on :8080.", 1),
            ("what did the user say about the vendor folder", "The vendor/ tree is read-only.", 1),
            ("the", "the end", 1),
            ("数据库", "不要修改数据库结构", 1),
            ("redis", "缓存用Redis就行", 1),
            ("größe", "Die GRÖßE bleibt.", 1),
            ("internal", "the internet", 0),
        ] {
            assert_eq!(Query::new(words).unwrap().found_in(text), expected, "{row:?}");
        }
        assert!(Query::new(" .*? ").is_none());
    }

    #[test]
    fn words_count_together_only_within_a_sentence() {
        let query = Query::new("zero discount").unwrap();
        assert_eq!(query.found_in_one_sentence("Start at zero. Add a discount."), 1);
        assert_eq!(query.found_in_one_sentence("Hi.\nA discount can be zero."), 2);
    }
}
