//! A linear classifier of whether a sentence is worded as a lasting rule, in any of the lexicon's
//! languages. `scripts/train` fits it on the sentences in `training/`.

use super::language::{Cues, Shape, Text, Word, bare, hash, join};

pub const FEATURE_BITS: u32 = 18;
/// A weight is stored as one signed byte, in these steps.
pub const WEIGHT_STEP: f32 = 1.0 / 32.0;
const MAX_GRAMS: usize = 12;

static WEIGHTS: &[u8; 1 << FEATURE_BITS] = include_bytes!("weights/wording.bin");

/// Cues that say little about whether a sentence stands.
const GRAMMAR: Cues =
    Cues::STOP.union(Cues::FILLER).union(Cues::YES).union(Cues::NO).union(Cues::MILD);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    User,
    /// The assistant, with something that the user may accept or refuse.
    Assistant,
}

/// The log-odds that `words`, which are a part of `text`, stand.
pub(super) fn score(text: &Text<'_>, words: &[Word], speaker: Speaker) -> f32 {
    let (mut sum, mut count) = (0, 0);
    each_feature(text, words, speaker, |index| {
        sum += i32::from(WEIGHTS[index].cast_signed());
        count += 1;
    });
    sum as f32 * WEIGHT_STEP * scale(count)
}

/// The indexes of a sentence's features, for training.
pub fn features(sentence: &str, speaker: Speaker) -> Vec<usize> {
    let (text, mut indexes) = (Text::of(sentence), Vec::new());
    each_feature(&text, &text.words, speaker, |index| indexes.push(index));
    indexes
}

/// What each of `count` features counts for, so that a long sentence is no surer for its length.
pub fn scale(count: usize) -> f32 {
    7.0 / (count.max(1) as f32).sqrt()
}

pub(super) fn each_feature(
    text: &Text<'_>,
    words: &[Word],
    speaker: Speaker,
    mut found: impl FnMut(usize),
) {
    let mut emit = |group: u64, value: u64| {
        let feature = join(join(group, 1), value);
        let mut found = |feature: u64| found((feature >> (64 - FEATURE_BITS)) as usize);
        // An offer shares what is known of the user's sentences, and has weights of its own too.
        found(feature);
        if speaker == Speaker::Assistant {
            found(join(feature, speaker as u64));
        }
    };
    emit(0, u64::from(words.len().max(1).ilog2()));
    spellings(text, words, &mut emit);
    skeleton(text, bare(words), &mut emit);
    meanings(words, &mut emit);
    let opening = bare(words).iter().map(|word| hash(text.spelling(word)));
    opening.take(3).fold(0, |so_far, word| {
        emit(1, join(so_far, word));
        join(so_far, word)
    });
}

/// Atoms alone and in pairs, in threes where there are no spaces, and runs of four letters.
fn spellings(text: &Text<'_>, words: &[Word], emit: &mut impl FnMut(u64, u64)) {
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return };
    let (mut older, mut previous) = (0, 0);
    for atom in &text.atoms.list[first.atoms.start..last.atoms.end] {
        let spelling = text.atoms.spelling(atom);
        let current = match atom.shape {
            _ if atom.is_quoted => 1,
            Shape::Number => 2,
            Shape::Literal => 3,
            _ => atom.hash,
        };
        emit(2, current);
        emit(3, join(previous, current));
        match atom.shape {
            _ if atom.is_quoted => {}
            Shape::Glyph | Shape::Particle => emit(4, join(join(older, previous), current)),
            Shape::Word if spelling.len() > 3 => {
                let letters = [' '].into_iter().chain(spelling.chars()).chain([' ']);
                let grams = letters.scan(0_u64, |gram, c| {
                    *gram = *gram << 16 | u64::from(c) & 0xffff;
                    Some(*gram)
                });
                grams.skip(3).take(MAX_GRAMS).for_each(|gram| emit(5, gram));
            }
            _ => {}
        }
        (older, previous) = (previous, current);
    }
    emit(7, previous);
    emit(7, join(older, previous));
}

/// The words of grammar with the subjects blanked out, which is what a new subject has in common.
fn skeleton(text: &Text<'_>, words: &[Word], emit: &mut impl FnMut(u64, u64)) {
    let (mut older, mut previous) = (0, 0);
    for word in words {
        let spelling = text.spelling(word);
        let ending = ["ss", "s", "ing", "ed"].iter().position(|ending| spelling.ends_with(ending));
        let current = match (word.term, word.shape) {
            (None, _) => join(hash(spelling), word.atoms.len() as u64),
            (_, Shape::Word) => ending.unwrap_or(0) as u64 + 10,
            (_, shape) => shape as u64 + 20,
        };
        if current != previous {
            emit(14, join(previous, current));
            emit(15, join(join(older, previous), current));
            (older, previous) = (previous, current);
        }
    }
}

/// What the lexicon knows, which is the same in every language.
fn meanings(words: &[Word], emit: &mut impl FnMut(u64, u64)) {
    let class = |word: &Word| match word.family {
        Some(_) => 1 << 60,
        None if word.cues.difference(GRAMMAR).is_empty() && word.term.is_some() => {
            (2 + word.shape as u64) << 60 | u64::from(word.is_proper)
        }
        None => word.cues.difference(GRAMMAR).bits(),
    };
    let (mut older, mut previous, mut seen) = (0, 0, Cues::empty());
    for word in bare(words).iter().filter(|word| class(word) != 0) {
        let current = class(word);
        seen |= word.cues;
        if current != previous {
            emit(8, join(previous, current));
            emit(9, join(join(older, previous), current));
            (older, previous) = (previous, current);
        }
        if word.family.is_some() {
            emit(10, 0);
        }
    }
    let seen = seen.difference(GRAMMAR);
    for cue in seen {
        (11..14).for_each(|copy| emit(copy, cue.bits()));
        emit(16, join(bare(words).first().map_or(0, class), cue.bits()));
    }
}
