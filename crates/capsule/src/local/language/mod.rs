//! Reads a sentence in any language as a row of words, each with what the lexicon knows of it.

mod atoms;
mod lexicon;
mod signs;

use std::ops::Range;

use atoms::Atoms;
pub use atoms::{Shape, hash, join};
pub use lexicon::{Cues, Family};
use lexicon::{LEXICON, Meaning, stem};
pub use signs::Signs;

/// Cues that leave a word free to name a subject as well.
const ALSO_SUBJECTS: Cues = Cues::PASTE.union(Cues::VERBS).union(Cues::THINGS);

/// One atom, or a phrase of the lexicon.
#[derive(Debug, Clone)]
pub struct Word {
    pub atoms: Range<usize>,
    pub shape: Shape,
    pub cues: Cues,
    /// The same for every spelling of one subject or value, and `None` for a word of grammar.
    pub term: Option<u64>,
    pub family: Option<Family>,
    pub implied_by: u64,
    /// It is quoted, or has a capital letter that the start of the sentence does not explain.
    pub is_proper: bool,
    /// A number such as 3.9.
    pub is_dotted: bool,
    /// The character of a mark, and otherwise a space.
    pub mark: char,
    canonical: Option<&'static str>,
}

pub struct Text<'a> {
    pub source: &'a str,
    pub atoms: Atoms,
    pub words: Vec<Word>,
}

impl<'a> Text<'a> {
    pub fn of(source: &'a str) -> Self {
        let mut text = Self { source, atoms: Atoms::of(source), words: Vec::new() };
        text.words.reserve(text.atoms.list.len());
        let mut at = 0;
        while at < text.atoms.list.len() {
            let word = text.word_at(at);
            at = word.atoms.end;
            text.words.push(word);
        }
        text
    }

    fn word_at(&self, at: usize) -> Word {
        let rest = &self.atoms.list[at..];
        let (atom, spelling) = (&rest[0], self.atoms.spelling(&rest[0]));
        let (mut meaning, length) =
            LEXICON.look_up(&self.atoms, rest).unwrap_or((Meaning::default(), 1));
        let is_in_marks = self.source[atom.span.end..].starts_with(['`', '\'', '"']);
        // What is quoted is mentioned and not meant.
        if atom.is_quoted || (atom.shape == Shape::Literal && is_in_marks) {
            meaning.cues &= ALSO_SUBJECTS;
        }
        let names = meaning.term.is_some() && !meaning.cues.contains(Cues::ORDINALS)
            || ALSO_SUBJECTS.contains(meaning.cues)
                && !matches!(atom.shape, Shape::Mark | Shape::Particle);
        let mut word = Word {
            atoms: at..at + length,
            shape: atom.shape,
            cues: meaning.cues,
            term: None,
            family: meaning.family,
            implied_by: meaning.implied_by,
            is_proper: atom.is_quoted
                || at > 0 && self.source[atom.span.clone()].contains(char::is_uppercase),
            is_dotted: atom.shape == Shape::Number && spelling.contains('.'),
            mark: spelling.chars().next().filter(|_| atom.shape == Shape::Mark).unwrap_or(' '),
            canonical: meaning.term,
        };
        word.term = names.then(|| hash(self.term(&word)));
        word
    }

    /// The spelling that a word's `term` is the hash of.
    pub fn term(&self, word: &Word) -> &str {
        let spelling = self.atoms.spelling(&self.atoms.list[word.atoms.start]);
        match (word.canonical, word.shape) {
            (Some(canonical), _) => canonical,
            _ if word.atoms.len() > 1 => self.slice(std::slice::from_ref(word)),
            (_, Shape::Word) => stem(spelling),
            // "vendor/" is the subject "vendor".
            _ => match spelling.strip_suffix('/') {
                Some(folder) if folder.chars().all(char::is_alphabetic) => stem(folder),
                _ => spelling,
            },
        }
    }

    pub fn spelling(&self, word: &Word) -> &str {
        self.atoms.spelling(&self.atoms.list[word.atoms.start])
    }

    /// The source from the first of `words` to the last.
    pub fn slice(&self, words: &[Word]) -> &'a str {
        let (Some(first), Some(last)) = (words.first(), words.last()) else { return "" };
        let atoms = &self.atoms.list;
        &self.source[atoms[first.atoms.start].span.start..atoms[last.atoms.end - 1].span.end]
    }

    /// The source from `word` to its end.
    pub fn rest_from(&self, word: &Word) -> &'a str {
        &self.source[self.atoms.list[word.atoms.start].span.start..]
    }

    pub fn has(&self, cues: Cues) -> bool {
        has(&self.words, cues)
    }

    /// Whether its first word, after any "oh, and please", has one of these.
    pub fn first_is(&self, cues: Cues) -> bool {
        bare(&self.words).first().is_some_and(|first| first.is(cues))
    }

    pub fn terms(&self) -> Vec<u64> {
        self.words.iter().filter_map(|word| word.term).collect()
    }

    pub fn is_question(&self) -> bool {
        let mut marks = self.words.iter().rev().take_while(|word| word.shape == Shape::Mark);
        marks.any(|word| word.mark == '?')
            || self.source.trim_end_matches('。').ends_with(['か', '吗', '嗎'])
    }
}

impl Word {
    pub fn is(&self, cues: Cues) -> bool {
        self.cues.intersects(cues)
    }

    /// It names a subject or a value, and is no verb.
    pub fn is_noun(&self) -> bool {
        self.term.is_some() && !self.is(Cues::VERBS)
    }

    /// A mark that ends a clause.
    pub fn is_pause(&self) -> bool {
        matches!(self.mark, ',' | ';' | ':' | '-' | '(' | ')' | '!' | '?' | '.')
            && !self.is(Cues::TO)
    }
}

pub fn has(words: &[Word], cues: Cues) -> bool {
    words.iter().any(|word| word.is(cues))
}

/// Without the openers that change nothing: "oh, and please".
pub fn bare(words: &[Word]) -> &[Word] {
    let is_filler = |word: &&Word| word.is(Cues::FILLER | Cues::AND) || word.shape == Shape::Mark;
    &words[words.iter().take_while(is_filler).count()..]
}
