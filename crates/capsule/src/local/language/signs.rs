//! What a sentence is for, as far as single words show it: to report a fault, to ask for a chore,
//! or to say how something should be.

use std::{collections::HashMap, sync::LazyLock};

use super::{
    Cues, Text,
    atoms::{Atoms, join},
    bare,
    lexicon::sections,
};

bitflags::bitflags! {
    /// The sections of `signs.txt`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Signs: u32 {
        const FAULT = 1;
        /// Work that is over once it is done: running, checking, explaining.
        const CHORE = 1 << 1;
        /// Work that leaves something behind.
        const BUILD = 1 << 2;
        const WISH = 1 << 3;
        const OUGHT = 1 << 4;
        const POLITE = 1 << 5;
        const NOD = 1 << 6;
        const PAST = 1 << 7;
        const HEDGE = 1 << 8;
        const PRESENT = 1 << 9;
        /// Opens a sentence that can only be a reason.
        const REASON = 1 << 10;
        /// With a negation, it asks the agent to wait.
        const HOLD = 1 << 11;
        const ONCE = 1 << 12;
        /// Ends a hold.
        const RELEASE = 1 << 13;
        const BUILT = 1 << 14;
        const MENDED = 1 << 15;
        const RAN = 1 << 16;
        /// "Often": a chore that is asked for again and again is a way of working.
        const HABIT = 1 << 17;
    }
}

/// After one of these, a word such as "check" or "commit" gives no order.
const NO_ORDER: &str = "a an the each every my our their per of for on in can may must will they";

/// By the hash of a phrase. The start of a longer phrase is there too, with no sign.
static PHRASES: LazyLock<HashMap<u64, Signs, foldhash::fast::FixedState>> = LazyLock::new(|| {
    let mut phrases = HashMap::<u64, Signs, _>::default();
    for (section, lines) in sections(include_str!("signs.txt")) {
        let sign = Signs::from_name(&section.to_uppercase()).expect("a section is a flag");
        for phrase in lines.flat_map(|line| line.split(',')).filter(|it| !it.trim().is_empty()) {
            let key = Atoms::of(phrase).list.iter().fold(0, |key, atom| {
                phrases.entry(join(key, atom.hash)).or_default();
                join(key, atom.hash)
            });
            *phrases.entry(key).or_default() |= sign;
        }
    }
    phrases
});

impl Signs {
    pub fn of(words: &str) -> Self {
        Self::among(&Atoms::of(words))
    }

    fn among(atoms: &Atoms) -> Self {
        let signs = |at: usize| {
            let (signs, before) =
                (Self::at(atoms, at), at.checked_sub(1).map(|it| &atoms.list[it]));
            let is_noun = || {
                before.is_some_and(|it| NO_ORDER.split(' ').any(|word| word == atoms.spelling(it)))
            };
            if signs.contains(Self::CHORE) && is_noun() { signs - Self::CHORE } else { signs }
        };
        (0..atoms.list.len()).map(signs).collect()
    }

    /// Of the phrases that start at an atom. What is quoted is mentioned and not meant.
    fn at(atoms: &Atoms, at: usize) -> Self {
        let step = |key: &mut u64, hash: u64| {
            *key = join(*key, hash);
            PHRASES.get(key).copied()
        };
        let unquoted = atoms.list[at..].iter().take_while(|atom| !atom.is_quoted);
        unquoted.map(|atom| atom.hash).scan(0, step).collect()
    }
}

impl Text<'_> {
    pub fn signs(&self) -> Signs {
        // "Prices are not saved", "it isn't loading".
        let denies_state = self.words.windows(2).enumerate().any(|(at, pair)| {
            let follows_is =
                at > 0 && matches!(self.spelling(&self.words[at - 1]), "is" | "are" | "s");
            (matches!(self.spelling(&pair[0]), "isnt" | "arent")
                || follows_is && pair[0].is(Cues::NOT))
                && pair[1].cues.difference(Cues::VERBS | Cues::STOP).is_empty()
                && ["ed", "ing"].iter().any(|ending| self.spelling(&pair[1]).ends_with(ending))
        });
        // "I moved it to the top".
        let recounts = self.words.windows(2).any(|pair| {
            let verb = self.spelling(&pair[1]);
            matches!(self.spelling(&pair[0]), "i" | "you")
                && verb.ends_with("ed")
                && !verb.ends_with("eed")
        });
        let mut signs = Signs::among(&self.atoms);
        signs.set(Signs::FAULT, denies_state || signs.contains(Signs::FAULT));
        signs.set(Signs::PAST, recounts || signs.contains(Signs::PAST));
        signs
    }

    /// Those of the words that it opens with, after any "ok", "now" or "can you".
    pub fn opening_signs(&self) -> Signs {
        let words = bare(&self.words);
        let is_lead = |word: &&super::Word| {
            matches!(self.spelling(word), "now" | "lets" | "let" | "s" | "first" | "yes" | "next")
                || word.is(Cues::FILLER)
                || word.is_pause()
        };
        let verb = words.iter().find(|word| !is_lead(word));
        verb.map_or(Signs::empty(), |verb| self.signs_at(verb))
    }

    /// The signs of the phrases that start with `word`.
    pub fn signs_at(&self, word: &super::Word) -> Signs {
        Signs::at(&self.atoms, word.atoms.start)
    }
}
