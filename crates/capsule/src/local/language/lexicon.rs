//! The two word lists, read once into one table.

use std::{collections::HashMap, sync::LazyLock};

use super::atoms::{Atom, Atoms, Shape, hash, join};

/// A stem is cut to this many characters, which evens out the endings of most languages.
const STEM_CHARS: usize = 6;

bitflags::bitflags! {
    /// The sections of `cues.txt`, and the kinds of word that `terms.txt` marks.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Cues: u64 {
        const FILLER = 1;
        const STOP = 1 << 1;
        const IS = 1 << 2;
        const IN = 1 << 3;
        const FOR = 1 << 4;
        const TO = 1 << 5;
        const WITH = 1 << 6;
        const FROM = 1 << 7;
        const AND = 1 << 8;
        const OR = 1 << 9;
        const EXCEPT = 1 << 10;
        const PRONOUN = 1 << 11;
        const NEGATION = 1 << 12;
        const LASTING = 1 << 13;
        const MUST = 1 << 14;
        const CHOOSE = 1 << 15;
        /// Says that something is being corrected.
        const CHANGE = 1 << 16;
        /// Hints at it: "now", "from now on".
        const NOW = 1 << 17;
        const INSTEAD = 1 << 18;
        /// "Instead of", in a language that puts it after what it gives up.
        const INSTEAD_AFTER = 1 << 19;
        const PERMIT = 1 << 20;
        const WAIVE = 1 << 21;
        const RETRACT = 1 << 22;
        const RULE = 1 << 23;
        const ADDS = 1 << 24;
        const MOMENT = 1 << 25;
        /// Opens a reason, a purpose or an example.
        const BECAUSE = 1 << 26;
        /// Closes a reason.
        const SO = 1 << 27;
        const QUESTION = 1 << 28;
        const REPORTED = 1 << 29;
        const PASTE = 1 << 30;
        const YES = 1 << 31;
        const NO = 1 << 32;
        const PROPOSES = 1 << 33;
        const OPTION = 1 << 34;
        const UNDECIDED = 1 << 35;
        const REJECTED = 1 << 36;
        const PREFIX = 1 << 37;
        const SUFFIX = 1 << 38;
        const BEGINS = 1 << 39;
        const ENDS = 1 << 40;
        const NAME = 1 << 41;
        const BOUND = 1 << 42;
        const UNIT = 1 << 43;
        const DURATION = 1 << 44;
        const SIZE = 1 << 45;
        /// The "not" of "pnpm, not npm".
        const NOT = 1 << 46;
        /// Asks for more than a yes or a no.
        const WHICH = 1 << 47;
        /// A yes that may only be a way to start talking: "ok".
        const WEAK = 1 << 48;
        const VERBS = 1 << 49;
        const THINGS = 1 << 50;
        const QUANTITIES = 1 << 51;
        const ORDINALS = 1 << 52;
        const CASING = 1 << 53;
        const CONTAINERS = 1 << 54;
        /// The strongest of `MUST`.
        const BINDS = 1 << 56;
        /// The words of `CHANGE` that are often said when nothing is corrected.
        const MILD = 1 << 57;
        const WITHOUT = 1 << 58;
        const SPEAKER = 1 << 59;
        /// Retracts, when it is said of a rule.
        const DROPS = 1 << 60;
        const HESITATES = 1 << 61;
        /// A question that only asks whether there is more.
        const ANYTHING_ELSE = 1 << 55;
    }
}

/// A set of alternatives, such as the package managers of one language.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Family {
    pub index: u8,
    /// Choosing one member gives up another.
    pub is_exclusive: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Meaning {
    pub cues: Cues,
    /// The first of the spellings that mean the same.
    pub term: Option<&'static str>,
    pub family: Option<Family>,
    /// A bit for each family whose members make this word redundant.
    pub implied_by: u64,
}

#[derive(Default)]
pub struct Lexicon {
    /// By the hash of a phrase. The start of a longer phrase is there too, without a meaning.
    phrases: HashMap<u64, Option<Meaning>, foldhash::fast::FixedState>,
    stems: HashMap<u64, Meaning, foldhash::fast::FixedState>,
}

pub static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let mut lexicon = Lexicon::default();
    for (section, lines) in sections(include_str!("cues.txt")) {
        let cues = Cues::from_name(&section.to_uppercase()).expect("a section is a flag");
        for phrase in lines.flat_map(|line| line.split(',')) {
            lexicon.add(phrase, false, |meaning| meaning.cues |= cues);
        }
    }
    for (index, (section, lines)) in (0..).zip(sections(include_str!("terms.txt"))) {
        let (kind, implied) = section.split_once(':').unwrap_or((section, ""));
        let family =
            (!implied.is_empty()).then_some(Family { index, is_exclusive: kind == "one of" });
        let name = if family.is_some() { implied.trim() } else { kind };
        let cues = Cues::from_name(&name.to_uppercase()).unwrap_or_default();
        for phrase in implied.split(',') {
            lexicon.add(phrase, true, |meaning| meaning.implied_by |= 1 << index);
        }
        for spellings in lines.flat_map(|line| line.split('|')) {
            let term = spellings.split(',').next().map(str::trim);
            for phrase in spellings.split(',') {
                // The name of a product is exact: "express" is not "expression".
                lexicon.add(phrase, family.is_none() && cues != Cues::ORDINALS, |meaning| {
                    *meaning = Meaning { cues: meaning.cues | cues, term, family, ..*meaning };
                });
            }
        }
    }
    lexicon
});

pub fn sections(file: &str) -> impl Iterator<Item = (&str, impl Iterator<Item = &str>)> {
    file.split("\n[").skip(1).map(|section| {
        let (name, lines) = section.split_once("]\n").expect("a section has a name");
        (name, lines.lines().filter(|line| !line.starts_with("# ")))
    })
}

impl Lexicon {
    fn add(&mut self, phrase: &str, inflects: bool, change: impl Fn(&mut Meaning)) {
        let atoms = Atoms::of(phrase);
        let mut key = 0;
        for atom in &atoms.list {
            key = join(key, atom.hash);
            self.phrases.entry(key).or_default();
        }
        if let Some(meaning) = self.phrases.get_mut(&key) {
            change(meaning.get_or_insert_default());
        }
        if let [atom] = &atoms.list[..]
            && inflects
        {
            change(self.stems.entry(hash(stem(atoms.spelling(atom)))).or_default());
        }
    }

    /// The longest phrase that `rest` opens with, and its length in atoms.
    pub fn look_up(&self, atoms: &Atoms, rest: &[Atom]) -> Option<(Meaning, usize)> {
        let (mut key, mut found) = (0, None);
        for (atom, length) in rest.iter().zip(1..) {
            key = join(key, atom.hash);
            let Some(meaning) = self.phrases.get(&key) else { break };
            found = meaning.map(|meaning| (meaning, length)).or(found);
        }
        let first = rest.first().filter(|first| first.shape == Shape::Word);
        let inflected = || self.stems.get(&hash(stem(atoms.spelling(first?)))).copied();
        match found {
            Some((meaning, 1))
                if meaning.term.is_none()
                    && meaning.cues.difference(Cues::PASTE | Cues::OPTION).is_empty() =>
            {
                let base = inflected().unwrap_or_default();
                let (cues, implied_by) =
                    (meaning.cues | base.cues, meaning.implied_by | base.implied_by);
                Some((Meaning { cues, implied_by, ..base }, 1))
            }
            Some(_) => found,
            None => Some((inflected()?, 1)),
        }
    }
}

/// A folded word without its ending. It only has to be the same for the forms of one word.
pub fn stem(word: &str) -> &str {
    let strip = |word: &'_ str, ending: &str| -> Option<usize> {
        word.strip_suffix(ending).map(str::len).filter(|length| *length >= 3)
    };
    let endings = ["ies", "ing", "ed", "s"];
    let length =
        endings.iter().find_map(|ending| strip(word, ending)).filter(|_| !word.ends_with("ss"));
    let mut stem = &word[..length.unwrap_or(word.len())];
    while let Some(shorter) = stem
        .strip_suffix(|c| {
            matches!(c, 'e' | 'y' | 'а' | 'е' | 'и' | 'о' | 'у' | 'ы' | 'ь' | 'ю' | 'я')
        })
        .filter(|s| s.chars().count() >= 3)
    {
        stem = shorter;
    }
    if let [.., before, last] = stem.as_bytes()
        && before == last
        && last.is_ascii()
        && stem.len() > 3
    {
        stem = &stem[..stem.len() - 1];
    }
    stem.char_indices().nth(STEM_CHARS).map_or(stem, |(end, _)| &stem[..end])
}
