//! Whether a summary still tells a rule, in the user's words or in its own.
//!
//! A rule is told if enough of its subjects stand close together, with its values and its "not".
//! Every doubt goes to the summary, because "the summary lost this" is a claim that users check.

use regex::regex;

use crate::{
    is_one_of,
    local::{
        Tie,
        language::{Cues, Family, Shape, Text, Word, hash},
        wording::unmarked,
    },
    prose::{parts, split},
    text::RATIONALE,
};

/// A rule is told by this share of its weight, or by this much weight however long it is.
const ENOUGH_SHARE: f32 = 0.3;
const ENOUGH_WEIGHT: f32 = 2.0;
/// A sentence with this share of a rule's weight is a near copy of the rule.
const COPY_SHARE: f32 = 0.75;
/// A rule with more subjects than this is prose, of which a summary tells only the point.
const MAX_TERSE_SUBJECTS: usize = 3;
/// Words that open with the same letters pass for one: "dividers" and "division".
const ROOT_CHARS: usize = 4;
/// A paraphrase changes the verb first, and leaves names and values alone.
const VERB_WEIGHT: f32 = 0.4;
const NAME_WEIGHT: f32 = 1.5;

/// The ways to say "not", and the words with which a summary gives a ban without one.
const DENIALS: Cues = Cues::NEGATION
    .union(Cues::INSTEAD)
    .union(Cues::INSTEAD_AFTER)
    .union(Cues::REJECTED)
    .union(Cues::WITHOUT)
    .union(Cues::WAIVE)
    .union(Cues::EXCEPT)
    .union(Cues::BOUND)
    .union(Cues::NO);
const LIMITING_WORDS: &str = "only keep keeps kept stay stays remain remains leave left preserve \
    preserved unchanged unmodified intact existing avoids avoided forbid forbids forbade ban bans \
    prohibit prohibits against declined refused rejects exclude excluded omit omitted remove removed \
    drop dropped skipped stopped disable disabled dislikes immutable protected limits zero free didnt";
const NUMBER_WORDS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
const ENGLISH: &str = "the to is are be it and of for with you we i this that not dont never \
    always use must should keep only all please pls";

/// A summary, read once so that many rules can be looked for in it.
#[derive(Debug, Default)]
pub struct Retelling {
    sentences: Vec<Sentence>,
    /// Of all its words, sorted. They show which languages it is written in.
    spellings: Vec<u64>,
}

#[derive(Debug)]
struct Sentence {
    /// Sorted.
    terms: Vec<u64>,
    values: Vec<Value>,
    denies: bool,
    /// It opens with its only "not", as in "Do not use tabs".
    is_plain_ban: bool,
    /// The sentence that introduces its list, such as "Do not:".
    heading: Option<usize>,
}

/// A number, or one of a family of alternatives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Value {
    term: u64,
    family: Option<Family>,
}

/// What a summary must hold to tell one rule.
#[derive(Default)]
struct Gist {
    subjects: Vec<Subject>,
    values: Vec<Value>,
    /// It forbids, so a summary that does not has lost it.
    is_ban: bool,
    /// It has no "not" of any kind.
    is_affirmative: bool,
}

struct Subject {
    /// Either will do: a path is also known by its file's name, and a word by its root.
    terms: [u64; 2],
    weight: f32,
    /// A path, a number or a product, which is the same in a translation.
    is_name: bool,
}

impl Retelling {
    /// Any block of ours inside `summary` is not the summary's own, and is left out.
    pub fn of(summary: &str) -> Self {
        let blocks = regex!(r"(?s)<carryover(?:-[a-z]+)?[ >].*?</carryover(?:-[a-z]+)?>");
        let (mut retelling, mut heading) = (Self::default(), None);
        for line in blocks.replace_all(summary, "\n").lines().map(unquoted) {
            let item = regex!(r"^\s*(?:[-•+]|\d+[.)])\s").replace(&line, "");
            heading = heading.filter(|_| item.len() < line.len() || line.trim().is_empty());
            for sentence in split(&item).into_iter().flat_map(parts) {
                retelling.add(&Text::of(sentence), heading);
            }
            if line.trim_end().ends_with([':', '：']) || line.starts_with('#') {
                heading = retelling.sentences.len().checked_sub(1);
            }
        }
        retelling.spellings.sort_unstable();
        retelling
    }

    /// `rule` is the text of a fact. One with nothing in it to look for counts as told.
    pub fn has(&self, rule: &str) -> bool {
        let rule = unmarked(rule.split_once(RATIONALE).map_or(rule, |(rule, _)| rule));
        let Some((context, tie, said)) = Tie::split(rule) else {
            return self.tells(self.gist(rule));
        };
        let (context, said) = (self.gist(context), self.gist(said));
        match tie {
            Tie::Answered | Tie::Amended | Tie::Followed if !said.subjects.is_empty() => {
                self.tells(said)
            }
            Tie::Refused => self.tells(Gist { is_ban: true, is_affirmative: false, ..context }),
            // The user may have picked the one word that matters out of the assistant's many.
            _ => self.tells(context) || !said.subjects.is_empty() && self.tells(said),
        }
    }

    fn gist(&self, sentence: &str) -> Gist {
        let mut gist = Gist::of(sentence);
        if self.may_have_translated(sentence) {
            let is_terse = gist.is_terse();
            gist.subjects.retain(|subject| is_terse && subject.is_name);
        }
        gist
    }

    fn tells(&self, gist: Gist) -> bool {
        let mut about: Vec<_> = self.passages().filter(|it| gist.is_subject_of(it)).collect();
        if !about.is_empty() {
            // Once another value is given, a mere mention of the subject does not make up for that.
            if gist.is_terse() && about.iter().any(|passage| gist.has_other_values_than(passage)) {
                about.retain(|passage| gist.values.iter().all(|value| passage.has(value)));
            }
            return about.iter().any(|passage| !gist.is_contradicted_by(passage));
        }
        // A summary may spread the points of a long sentence over its sections.
        let named = gist.weight_in(self.sentences.iter());
        gist.subjects.is_empty() || !gist.is_terse() && named >= ENOUGH_SHARE * gist.weight()
    }

    fn add(&mut self, text: &Text<'_>, heading: Option<usize>) {
        let words = || text.words.iter();
        let mut terms: Vec<_> = words().filter_map(|word| term(text, word)).collect();
        terms.extend(words().filter_map(|word| root(text, word)));
        for literal in words().filter(|word| word.shape == Shape::Literal) {
            terms.extend(pieces(text.spelling(literal)));
        }
        terms.sort_unstable();
        terms.dedup();
        let values = words().filter_map(|word| Value::of(text, word)).collect();
        let denies =
            text.has(DENIALS) || words().any(|word| is_one_of(LIMITING_WORDS, text.spelling(word)));
        let mut opening = words().take_while(|word| word.term.is_none());
        let is_plain_ban = opening.any(|word| word.is(Cues::NEGATION))
            && words().filter(|word| word.is(DENIALS)).count() == 1;
        self.sentences.push(Sentence { terms, values, denies, is_plain_ban, heading });
        self.spellings.extend(text.atoms.list.iter().map(|atom| atom.hash));
    }

    /// Each sentence with its heading and the sentence after it.
    fn passages(&self) -> impl Iterator<Item = Passage<'_>> {
        self.sentences.iter().enumerate().map(|(at, sentence)| Passage {
            sentence,
            heading: sentence.heading.map(|heading| &self.sentences[heading]),
            next: self.sentences.get(at + 1),
        })
    }

    /// Whether `rule` is in a language other than English, of which the summary shows little.
    fn may_have_translated(&self, rule: &str) -> bool {
        let text = Text::of(rule);
        let is_native = |word: &&Word| match word.shape {
            Shape::Word => word.term.is_none() || !text.spelling(word).is_ascii(),
            shape => matches!(shape, Shape::Glyph | Shape::Particle),
        };
        let native: Vec<_> =
            text.words.iter().filter(is_native).map(|it| text.spelling(it)).collect();
        let shared = native.iter().filter(|it| self.spellings.binary_search(&hash(it)).is_ok());
        native.len() > 1
            && 2 * shared.count() < native.len()
            && !native.iter().any(|spelling| is_one_of(ENGLISH, spelling))
    }
}

struct Passage<'a> {
    sentence: &'a Sentence,
    heading: Option<&'a Sentence>,
    next: Option<&'a Sentence>,
}

impl Passage<'_> {
    fn sentences(&self) -> impl Iterator<Item = &Sentence> + Clone {
        [Some(self.sentence), self.heading, self.next].into_iter().flatten()
    }

    fn has(&self, value: &Value) -> bool {
        self.sentences().any(|sentence| sentence.has(value.term))
    }
}

impl Sentence {
    fn has(&self, term: u64) -> bool {
        self.terms.binary_search(&term).is_ok()
    }

    fn names(&self, subject: &Subject) -> bool {
        subject.terms.iter().any(|term| self.has(*term))
    }
}

impl Gist {
    fn of(sentence: &str) -> Self {
        let sentence = unquoted(sentence);
        let text = Text::of(&sentence);
        let mut gist = Self { is_affirmative: !text.has(DENIALS), ..Self::default() };
        let words = essential(&text.words);
        for (at, word) in words.iter().enumerate() {
            // "no new deps" forbids, and "no, make it blue" does not.
            let is_reply = word.is(Cues::NO)
                && words.get(at + 1).is_none_or(|next| {
                    next.is_pause()
                        || next.is(Cues::MUST
                            | Cues::FOR
                            | Cues::SPEAKER
                            | Cues::PRONOUN
                            | Cues::CHOOSE)
                });
            // A "not" that comes late is more often a part of an explanation than the rule's point.
            gist.is_ban |= word.is(Cues::NEGATION) && !is_reply && gist.subjects.len() <= 2;
            let is_new = |new: &Subject| gist.subjects.iter().all(|it| it.terms != new.terms);
            if let Some(subject) = Subject::of(&text, word).filter(is_new) {
                gist.subjects.push(subject);
                gist.values.extend(Value::of(&text, word));
            }
        }
        gist
    }

    fn is_terse(&self) -> bool {
        self.subjects.len() <= MAX_TERSE_SUBJECTS
    }

    fn weight(&self) -> f32 {
        self.subjects.iter().map(|subject| subject.weight).sum()
    }

    /// Of the subjects that these sentences name.
    fn weight_in<'a>(&self, sentences: impl Iterator<Item = &'a Sentence> + Clone) -> f32 {
        let is_named = |subject: &&Subject| sentences.clone().any(|it| it.names(subject));
        self.subjects.iter().filter(is_named).map(|subject| subject.weight).sum()
    }

    fn is_touched_by(&self, sentence: &Sentence) -> bool {
        self.subjects.iter().any(|subject| sentence.names(subject))
    }

    fn is_subject_of(&self, passage: &Passage<'_>) -> bool {
        let enough = (ENOUGH_SHARE * self.weight()).min(ENOUGH_WEIGHT);
        self.is_touched_by(passage.sentence) && self.weight_in(passage.sentences()) >= enough
    }

    fn is_contradicted_by(&self, passage: &Passage<'_>) -> bool {
        self.has_no_not_in(passage)
            || self.has_other_values_than(passage)
            || self.is_forbidden_by(passage.sentence)
    }

    /// A long ban can be retold with no "not" at all, so there only a near copy needs one.
    fn has_no_not_in(&self, Passage { sentence, heading, .. }: &Passage<'_>) -> bool {
        let is_copy = self.weight_in([*sentence].into_iter()) >= COPY_SHARE * self.weight();
        let denies = sentence.denies || heading.is_some_and(|it| it.denies);
        self.is_ban && !denies && (self.is_terse() || is_copy)
    }

    /// One of its values is missing, and a rival stands there instead.
    fn has_other_values_than(&self, passage: &Passage<'_>) -> bool {
        let on_subject = || passage.sentences().filter(|sentence| self.is_touched_by(sentence));
        let rivals =
            || on_subject().flat_map(|it| &it.values).filter(|it| !self.values.contains(it));
        let mut missing = self.values.iter().filter(|value| !passage.has(value));
        missing.any(|value| rivals().any(|rival| rival.family == value.family))
    }

    /// The sentence is this rule with a "not" before it.
    fn is_forbidden_by(&self, sentence: &Sentence) -> bool {
        let is_subject = |term| self.subjects.iter().any(|subject| subject.terms.contains(term));
        self.is_affirmative && sentence.is_plain_ban && sentence.terms.iter().all(is_subject)
    }
}

impl Subject {
    fn of(text: &Text<'_>, word: &Word) -> Option<Self> {
        let term = term(text, word)?;
        let is_literal = word.shape == Shape::Literal && word.family.is_none();
        let name = text.spelling(word).rsplit('/').find_map(|segment| pieces(segment).pop());
        let is_name = is_literal || Value::of(text, word).is_some();
        Some(Self {
            terms: [term, name.filter(|_| is_literal).or(root(text, word)).unwrap_or(term)],
            weight: match word.is(Cues::VERBS | Cues::CONTAINERS) {
                true => VERB_WEIGHT,
                false if is_name => NAME_WEIGHT,
                false => 1.0,
            },
            is_name,
        })
    }
}

impl Value {
    fn of(text: &Text<'_>, word: &Word) -> Option<Self> {
        let is_value = word.shape == Shape::Number || word.family.is_some();
        Some(Self { term: term(text, word).filter(|_| is_value)?, family: word.family })
    }
}

/// The words of a rule without its reason, and without what it gives up for something that it
/// names: a summary that says "pnpm" has told "pnpm, not npm".
fn essential(words: &[Word]) -> Vec<&Word> {
    let (mut kept, mut is_aside) = (Vec::<&Word>::new(), false);
    for (at, word) in words.iter().enumerate() {
        let follows_pause = at > 0 && (words[at - 1].is_pause() || words[at - 1].is(Cues::AND));
        let follows_subject = kept.iter().any(|word| word.is_noun());
        let gives_up = word.is(Cues::INSTEAD)
            || word.is(Cues::NEGATION) && follows_pause && follows_subject
            || word.is(Cues::FROM) && words.get(at + 2).is_some_and(|it| it.is(Cues::TO));
        if word.is(Cues::BECAUSE) && follows_subject {
            break;
        }
        let ends_aside = word.is_pause() || word.is(Cues::TO | Cues::CHOOSE);
        is_aside = gives_up || is_aside && !ends_aside;
        kept.extend(Some(word).filter(|_| !is_aside));
    }
    kept
}

/// The same for "three" and "3", and for "1,000" and "1000".
fn term(text: &Text<'_>, word: &Word) -> Option<u64> {
    let spelling = text.spelling(word);
    match NUMBER_WORDS.split(' ').position(|number| number == spelling) {
        _ if word.shape == Shape::Number => Some(hash(&spelling.replace(',', ""))),
        Some(number) if word.term.is_some() => Some(hash(&number.to_string())),
        _ => word.term,
    }
}

fn root(text: &Text<'_>, word: &Word) -> Option<u64> {
    let is_plain = word.shape == Shape::Word && word.term.is_some() && word.family.is_none();
    let term = is_plain.then(|| text.term(word))?;
    Some(hash(&term[..term.char_indices().nth(ROOT_CHARS)?.0]))
}

/// The terms of the words inside a path or an identifier, the first one last.
fn pieces(literal: &str) -> Vec<u64> {
    let words = literal.replace(|c: char| !c.is_alphanumeric(), " ");
    Text::of(&words).terms().into_iter().rev().collect()
}

/// The lexicon ignores cues inside quotation marks, and that is where a summary puts the user's words.
fn unquoted(text: &str) -> String {
    regex!(r#"["`*“”„«»「」‘]|\B['’]|['’]\B"#).replace_all(text, " ").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VENDOR: &str = "Never edit anything under vendor/.";
    const PORT: &str = "The API must listen on port 9090, not 8080.";

    #[test]
    fn a_rule_is_told_verbatim_or_in_other_words() {
        for (rule, summary) in [
            (VENDOR, "All user messages:\n- \"Never edit anything under vendor/.\""),
            (VENDOR, "The `vendor/` directory is off limits."),
            (VENDOR, "Files in vendor/** must remain unchanged."),
            (VENDOR, "**Do not:**\n\n- add dependencies\n- modify the vendor folder"),
            (PORT, "The API's port was changed from 8080 to 9090."),
            (PORT, "Serves on localhost:9090 (API)."),
            ("Use pnpm instead of npm", "Package manager: pnpm"),
            ("Use Postgres because ops already runs it", "Storage is PostgreSQL."),
            ("no new deps", "The user doesn't want additional dependencies."),
            ("Retry at most three times", "Max 3 retries."),
            ("Don't touch src/legacy/billing.py", "billing.py is frozen."),
            ("Always run the tests before you commit", "Never commit without running tests."),
            ("Which database library? The user answered: sqlx", "Queries use sqlx."),
            ("Keep it on port 8080. — the user later corrected this: Make it 9090.", "Port 9090."),
            ("Shall I add Memcached? — the user said no: nah", "Memcached was declined."),
            ("S3 with presigned URLs — the user chose this: 2", "Uploads go to S3 (presigned)."),
            ("Use tabs. — why: The linter insists on them.", "Indentation: tabs."),
            ("no, use tabs", "Indentation: tabs."),
            (
                "the cards shouldnt all slide in together, each row should wait for its neighbour",
                "Rows of cards appear one after another.",
            ),
            (
                "Hybrid - wire both into the existing system — the user chose this: hybrid",
                "Hybrid.",
            ),
            ("on hover make the division lines disappear", "Dividers hide when hovered."),
            ("不要修改 vendor/ 目录", "Do not modify vendor/."),
            ("Bitte immer höflich mit den Kunden sein", "Be polite to customers."),
        ] {
            assert!(Retelling::of(summary).has(rule), "{rule:?} is in {summary:?}");
        }
    }

    #[test]
    fn a_rule_is_lost_without_its_subject_its_value_or_its_not() {
        for (rule, summary) in [
            (VENDOR, ""),
            (VENDOR, "We are building an orders service. Never edit the lock file."),
            (VENDOR, "Edited vendor/zlib.c. No test fails."),
            (PORT, "The API must listen on port 8080."),
            (PORT, "The API is on port 8080. Tests pass. The API's port is in a variable."),
            (PORT, "1. The API listens on port 8080."),
            (PORT, "The API is up. It listens on port 8080."),
            (
                "Never send customer emails from the staging cluster during nightly import jobs",
                "Send customer emails from the staging cluster during nightly import jobs.",
            ),
            ("You can edit the fixtures now", "Do not edit the fixtures."),
            ("Use tabs for indentation", "Use spaces for indentation."),
            ("Set the timeout to 30s and retry 5 times", "The timeout is 30s, with 3 retries."),
            ("Which database library? The user answered: sqlx", "The database library is diesel."),
            ("Keep it on port 8080. — the user later corrected this: Make it 9090.", "Port 8080."),
            ("Shall I add Memcached? — the user said no: nah", "Next: add Memcached."),
            ("不要修改 vendor/ 目录", "An orders service."),
        ] {
            assert!(!Retelling::of(summary).has(rule), "{rule:?} is not in {summary:?}");
        }
    }

    #[test]
    fn our_own_block_is_not_the_summarys() {
        for tags in [["carryover v=\"1\" ref=\"a\"", "carryover"], ["carryover-more"; 2]] {
            let summary = format!("Orders.\n<{}>\n- {VENDOR}\n</{}>\nPort 9090.", tags[0], tags[1]);
            let retelling = Retelling::of(&summary);
            assert_eq!((retelling.has(VENDOR), retelling.has(PORT)), (false, true));
        }
    }
}
