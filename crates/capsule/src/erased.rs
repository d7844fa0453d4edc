//! What was erased from an open window. The agent sends that text again with every turn, so it has to
//! be known again to be kept out.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Capsule, Digest, Entry, Hasher, Hex, Source, Version, source::step_texts};

/// More than a model's context holds.
const MAX_PRINTS: usize = 100_000;

/// It holds no text: only hashes, too short to confirm a guess at a long one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErasedText {
    schema_version: Version<1>,
    /// The number of the erasure.
    erasure: u32,
    /// Makes the same words hash differently in each window.
    salt: Digest,
    /// One for each time that it was said, so that saying it once more counts.
    prints: Vec<Hex<4>>,
}

impl ErasedText {
    /// With the text of `earlier`, if that was erased from the same window, whose base is `base`.
    pub fn new(erasure: u32, salt: Digest, earlier: Option<Self>, base: &[Capsule]) -> Self {
        match earlier.filter(|earlier| earlier.bears_on(base)) {
            Some(earlier) => Self { erasure, ..earlier },
            None => Self { schema_version: Version, erasure, salt, prints: Vec::new() },
        }
    }

    /// A window that builds on a later capsule was opened after the erasure.
    pub fn bears_on(&self, base: &[Capsule]) -> bool {
        base.iter().all(|capsule| capsule.erasure() < self.erasure)
    }

    pub fn is_empty(&self) -> bool {
        self.prints.is_empty()
    }

    /// `kind` keeps a chat's turns apart from a source's sentences.
    pub fn add(&mut self, kind: &str, text: &str) {
        if self.prints.len() < MAX_PRINTS {
            self.prints.push(self.print(kind, text));
        }
    }

    pub fn add_source(&mut self, source: &Source) {
        for entry in &source.entries {
            match entry {
                Entry::Message(message) => {
                    message.sentences.iter().for_each(|it| self.add("", &it.text))
                }
                other => self.add("", &words_of(other)),
            }
        }
    }

    /// It is true of each text as often as that was erased.
    pub fn finder(&self, kind: &str) -> impl FnMut(&str) -> bool {
        let mut left = HashMap::<_, usize>::new();
        self.prints.iter().for_each(|print| *left.entry(*print).or_default() += 1);
        move |text| {
            let left = left.get_mut(&self.print(kind, text)).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some()
        }
    }

    /// The assistant's reply to an erased message goes too, since it may repeat it.
    pub fn remove_from(&self, source: &mut Source) {
        let (mut is_erased, mut follows_erased) = (self.finder(""), false);
        let had_entries = !source.entries.is_empty();
        source.entries.retain_mut(|entry| {
            let Entry::Message(message) = entry else {
                follows_erased = is_erased(&words_of(entry));
                return !follows_erased;
            };
            message.proposal.retain(|_| !follows_erased);
            message.sentences.retain(|sentence| !is_erased(&sentence.text));
            follows_erased = message.sentences.is_empty();
            !follows_erased
        });
        source.awaiting.take_if(|_| follows_erased);
        source.revision -= u32::from(had_entries && source.entries.is_empty());
    }

    fn print(&self, kind: &str, text: &str) -> Hex<4> {
        Hasher::new("carryover/erased/1").part(self.salt.0.0).part(kind).part(text).finish()
    }
}

/// Of an answer or a change to the plan.
fn words_of(entry: &Entry) -> String {
    match entry.clone() {
        Entry::Answer { question, answer, .. } => format!("{question}\n{answer}"),
        Entry::Plan { mut event, .. } => {
            step_texts(&mut event).iter().map(|step| format!("{step}\n")).collect()
        }
        Entry::Message(_) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Redactor};

    #[test]
    fn what_was_erased_stays_out_and_what_is_typed_again_counts() {
        let source = |turns: &[&str]| {
            let event = |turn: &&str| match turn.strip_prefix("A: ") {
                Some(said) => Event::Assistant(said.into()),
                None => Event::Human((*turn).into()),
            };
            Source::new(0, turns.iter().map(event).collect(), &Redactor::default())
        };
        let before = ["My badge is 4471. Never push.", "A: Shall I use badge 4471 everywhere?"];
        let mut erased = ErasedText::new(1, Digest(Hex([0; 32])), None, &[]);
        erased.add_source(&source(&before));
        for (after, expected) in [
            (&[][..], &[][..]),
            (&["Always lint.", "Never push."], &["Always lint.", "Never push."]),
        ] {
            let mut source = source(&[&before, after].concat());
            erased.remove_from(&mut source);
            assert_eq!(source.sentences().map(|it| &it.text[..]).collect::<Vec<_>>(), expected);
            assert_eq!(source.revision, u32::from(!expected.is_empty()));
            assert!(!serde_json::to_string(&source).unwrap().contains("4471"));
        }
    }
}
