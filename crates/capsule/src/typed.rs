//! The user's own sentences, apart from what a capsule makes of them.

use crate::{
    Contents, Entry, Event, Fact, FactId, Position, Redactor, Sentence, Source,
    local::{Tie, wording},
    text::one_line,
};

/// A shorter sentence, such as "yes", says nothing by itself and may stand in many facts.
const MIN_TELLING_BYTES: usize = 12;
const ENDS: [char; 6] = ['.', '!', '?', '。', '！', '？'];
const JOINS: [&str; 5] = ["and", "but", "so", "then", "also"];

impl Source {
    /// Each message and answer of the user's, with a sentence on each line.
    pub fn typed(&self) -> Vec<String> {
        let message = |entry: &Entry| match entry {
            Entry::Message(message) => {
                Some(message.sentences.iter().map(quoted).collect::<Vec<_>>().join("\n"))
            }
            Entry::Answer { question, answer, .. } => Some(answered(question, answer)),
            Entry::Plan { .. } => None,
        };
        self.entries.iter().filter_map(message).collect()
    }

    /// Marks each sentence that `is_withheld` says of its id and its place, and returns whether any is.
    pub fn withhold(&mut self, is_withheld: impl Fn(FactId, Position) -> bool) -> bool {
        for entry in &mut self.entries {
            let Entry::Message(message) = entry else { continue };
            for it in &mut message.sentences {
                it.form.is_withheld = is_withheld(FactId::of(&quoted(it)), it.position);
            }
        }
        self.sentences().any(|it| it.form.is_withheld)
    }

    /// As it may be stored or shown to a model. The revision stays.
    pub fn without_withheld(mut self) -> Self {
        self.entries.retain_mut(|entry| {
            let Entry::Message(message) = entry else { return true };
            let had = message.sentences.len();
            message.sentences.retain(|it| !it.form.is_withheld);
            had == 0 || !message.sentences.is_empty()
        });
        self
    }
}

impl Event {
    /// What the user typed, with its markup and any pastes. [`sentences_in`] finds the sentences.
    pub fn typed(&self) -> Option<String> {
        match self {
            Self::Human(text) => Some(text.clone()),
            Self::Answer { question, answer } => Some(answered(question, answer)),
            Self::Assistant(_) | Self::Plan(_) => None,
        }
    }
}

/// The sentences of a message that is redacted already, each on a line.
pub fn sentences_in(message: &str) -> String {
    if matches!(Tie::split(message), Some((_, Tie::Answered, _))) && !message.contains('\n') {
        return message.into();
    }
    Source::new(0, vec![Event::Human(message.into())], &Redactor::default()).typed().concat()
}

fn quoted(sentence: &Sentence) -> String {
    one_line(&match sentence.form.may_be_pasted {
        true => wording::perhaps_pasted(&sentence.text),
        false => sentence.text.clone(),
    })
}

fn answered(question: &str, answer: &str) -> String {
    one_line(&Tie::Answered.between(&Tie::defuse(question), answer))
}

/// Whether the line of a block `fact` quotes `sentence`, alone or beside others, or quotes its last clauses.
/// "Use Redis" is not made from "Never use Redis", nor that from it.
pub fn is_made_from(fact: &str, sentence: &str) -> bool {
    let plain = |text: &str| wording::unmarked(text).trim_end_matches(ENDS).to_lowercase();
    let (fact, sentence) = (plain(fact), plain(sentence));
    let is_quoted = |(at, _): (usize, _)| {
        let (before, after) = (fact[..at].trim_end(), &fact[at + sentence.len()..]);
        (!before.ends_with(|c: char| c.is_alphanumeric() || c == ','))
            && (after.is_empty() || after.starts_with(ENDS) || Tie::opens(after))
    };
    let opens_clause = |before: &str| {
        let word = before.trim_end().rsplit(|c: char| !c.is_alphanumeric()).next();
        word.is_none_or(|word| word.is_empty() || JOINS.contains(&word))
    };
    fact == sentence
        || fact.len().min(sentence.len()) >= MIN_TELLING_BYTES
            && (fact.match_indices(&sentence).any(is_quoted)
                || sentence.strip_suffix(&fact).is_some_and(opens_clause))
}

impl Contents {
    /// The standing fact that holds `sentence`, unless only as the words that the user then corrected.
    pub fn carrier_of(&self, sentence: &str) -> Option<&Fact> {
        self.active().find(|fact| is_made_from(latest_words(&fact.text), sentence))
    }

    /// The words that no longer stand, each with the fact that took their place, if any did.
    pub fn replaced(&self) -> impl Iterator<Item = (&str, Option<FactId>)> {
        let successor = |id| self.facts().find(|it| it.supersedes.contains(&id)).map(|it| it.id);
        let retired = self.facts().filter(|fact| !fact.is_active());
        let corrected = self.active().filter_map(|fact| match Tie::split(&fact.text)? {
            (earlier, Tie::Followed | Tie::Amended, _) => Some((earlier, Some(fact.id))),
            _ => None,
        });
        retired.map(move |fact| (&fact.text[..], successor(fact.id))).chain(corrected)
    }
}

fn latest_words(fact: &str) -> &str {
    match Tie::split(fact) {
        Some((_, Tie::Followed | Tie::Amended, later)) => later,
        _ => fact,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::properties::compact;

    #[test]
    fn a_message_gives_the_same_sentences_whether_it_was_split_before_or_after_it_was_stored() {
        let answer = Event::Answer { question: "Which one?".into(), answer: "sqlx".into() };
        let message = "Two things:\n- Never edit vendor/. Thanks!\n```\nrm -rf vendor\n```";
        for event in [Event::Human(message.into()), answer] {
            let before = Source::new(0, vec![event.clone()], &Redactor::default()).typed();
            assert_eq!(before, [sentences_in(&event.typed().unwrap())]);
            assert!(!before[0].contains("rm -rf"), "{before:?}");
        }
    }

    #[test]
    fn a_fact_is_made_from_whole_sentences_or_from_the_last_clauses_of_one() {
        for (fact, sentence, expected) in [
            ("Use PostgreSQL.", "use PostgreSQL", true),
            ("never touch vendor/", "Drop the table, but never touch vendor/.", true),
            ("Use PostgreSQL. It has JSONB.", "It has JSONB.", true),
            ("Use PostgreSQL — the user later said: Use SQLite here.", "Use PostgreSQL", true),
            ("Which one? The user answered: PostgreSQL 16", "PostgreSQL 16", true),
            ("Use PostgreSQL.", "Never use PostgreSQL.", false),
            ("Use PostgreSQL.", "Never use PostgreSQL for the queue.", false),
            ("Never use PostgreSQL.", "Use PostgreSQL.", false),
            ("Use PostgreSQL, except for the queue.", "Use PostgreSQL.", false),
        ] {
            assert_eq!(is_made_from(fact, sentence), expected, "{fact} / {sentence}");
        }
    }

    #[test]
    fn corrected_words_are_replaced_and_the_correction_is_carried() {
        let (first, later) = ("Keep the API on port 8080.", "Keep the API on port 9090.");
        let said = [first, later].map(|text| Event::Human(text.into()));
        let capsule = compact(None, said.into(), 2500);
        let contents = capsule.contents();
        assert_eq!(contents.replaced().collect::<Vec<_>>(), [(first, Some(FactId::of(later)))]);
        assert_eq!([first, later].map(|it| contents.carrier_of(it).is_some()), [false, true]);
    }
}
