//! What rules can see in a sentence: its subject, its numbers, and what it takes back.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use super::pattern;
use crate::{ConflictKey, Kind};

/// Stands between a question and the user's answer in a fact's text.
pub(super) const ANSWERED: &str = " The user answered: ";

/// Words that name no subject, in alphabetical order.
const STOP_WORDS: &str = "a actually again all also always an and any anymore anything are as at back be \
    bump but by can change changed correction d default do does don dont feel fine first for free from go going gone \
    has have i in instead is it its just keep let lets lifted listen listens ll longer m make may me mind \
    move must my need needs never no not now of oh ok okay on or our please pls rather re restriction rule run runs \
    s set shall should so sorry stay switch t than that the them there these this to under up update \
    use uses using ve wait want we will with you your";

static WORD: LazyLock<Regex> = pattern!(r"\d+(?:[.,:]\d+)*[a-z]{0,3}\b | [\p{L}\d_]+");

/// Verbs that name no subject, yet tell "never change the tests" from "always run the tests".
static PLAIN_VERB: LazyLock<Regex> =
    pattern!(r"\b(?:bump|change|go|keep|listen|make|move|run|set|stay|switch|update|wait)\b");

static NEGATIVE: LazyLock<Regex> =
    pattern!(r"\b(?:never|not|no|don'?t|avoid|stop|without|forbidden|off.limits)\b | n't\b");

static CORRECTS: LazyLock<Regex> = pattern!(
    r"\b(?: correction | actually | instead | change\sof\s(?:mind|plans?) | changed\smy\smind
        | scratch\sthat | on\ssecond\sthoughts? | go\sback\sto | switch | no\slonger | i\smeant
        | no,?\swait | make\s(?:it|that)\sv?\d+\w* | (?:change|move|bump)\s.{1,50}\sto )\b"
);

static MARKED_CORRECTION: LazyLock<Regex> = pattern!(
    r"^\W*(?: (?:correction|change\sof\s(?:mind|plans?)|scratch\sthat)\s?[:,;-]\s?\w
        | actually,?\slet'?s\s(?:do|go|use)\s | (?:forget|ignore|disregard)\s(?:what\si\ssaid|my\s.{0,30}rule) )"
);

static LIFTS: LazyLock<Regex> = pattern!(
    r"^(?: (?:you\s(?:can|may)|feel\sfree\sto|(?:it's|it\sis)\s(?:ok|okay|fine)\sto)\s.{1,80}\s(?:now|again|after\sall)
        | you\s(?:can|may)\snow | (?:\w+\s){1,3}(?:is|are)\s(?:fine|ok|okay|allowed)\s(?:now|again)
        | (?:the|that)\s.{0,40}(?:rule|restriction)\s.{0,40}(?:gone|lifted|no\slonger) )\b"
);

/// The part of a sentence that names what it does not want: ", not 8080", "instead of tabs".
static DISOWNED: LazyLock<Regex> = pattern!(
    r"(?: [,(]\s?not | \b(?:instead\sof|rather\sthan) )\s(?:on\s|port\s)* ([\w.+-]+)
      | ^(?:don'?t|do\snot)\suse\s(?:port\s)?([\w.+-]+)[,;]\suse\b
      | \bfrom\s(?:port\s)?([\w.+-]+)\sto\b"
);

/// A number as a value ("on port 8080", "at 60 seconds"), not as a name ("module 5").
static VALUE: LazyLock<Regex> =
    pattern!(r"(?:\b(?:port|at|to|is|be|under|below|version)\s|=\s?)v?\d | \d\.\d");

static SCOPE: LazyLock<Regex> = pattern!(r"\b(?:for|as)\s(?P<scope>[^,;:]+)");
static COMPOUND: LazyLock<Regex> = pattern!(r"; | \b(?:and|but|or|because|unless|except)\b");
static ADDS: LazyLock<Regex> = pattern!(r"\b(?:too|as\swell|support|allow|both)\b");

#[derive(Debug)]
pub(super) struct Statement {
    pub kind: Kind,
    /// The words that it asserts, without numbers and stop words.
    pub words: BTreeSet<String>,
    pub verbs: BTreeSet<String>,
    pub numbers: BTreeSet<String>,
    /// The words and numbers that it names as no longer wanted.
    pub disowned: BTreeSet<String>,
    /// What a choice is for: "indentation" in "use tabs for indentation".
    pub scope: BTreeSet<String>,
    pub negative: bool,
    /// It may say several things, so replacing it could lose one of them.
    pub compound: bool,
    pub corrects: bool,
    /// It permits what was forbidden.
    pub lifts: bool,
    /// It opens by saying that it is a correction, so it is kept whatever else it says.
    pub marked: bool,
    adds: bool,
    valued: bool,
    question: Option<String>,
}

impl Statement {
    pub fn of(kind: Kind, text: &str) -> Self {
        let text = &text.replace('’', "'");
        let disowned =
            DISOWNED.captures_iter(text).filter_map(|c| c.iter().skip(1).flatten().next());
        let disowned = disowned.flat_map(|old| words(old.as_str())).collect();
        let asserted = DISOWNED.replace_all(text, " ");
        let (numbers, asserted_words) =
            words(&asserted).partition(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let scope = SCOPE.captures(&asserted).map(|found| words(&found["scope"]).collect());
        Self {
            kind,
            words: asserted_words,
            verbs: PLAIN_VERB
                .find_iter(&asserted)
                .map(|verb| verb.as_str().to_lowercase())
                .collect(),
            numbers,
            disowned,
            scope: scope.unwrap_or_default(),
            negative: NEGATIVE.is_match(&asserted),
            compound: COMPOUND.is_match(super::pick::bare(text)),
            corrects: CORRECTS.is_match(text),
            lifts: LIFTS.is_match(super::pick::bare(text)),
            marked: MARKED_CORRECTION.is_match(text),
            adds: ADDS.is_match(text),
            valued: VALUE.is_match(&asserted),
            question: text.split_once(ANSWERED).map(|(question, _)| question.to_lowercase()),
        }
    }

    pub fn sets_a_number(&self) -> bool {
        !self.numbers.is_empty() && !self.negative
    }

    pub fn has_subject_of(&self, other: &Self) -> bool {
        self.sets_one_subject() && other.sets_one_subject() && self.words == other.words
    }

    /// It gives one subject one value, so another value for that subject must replace it.
    fn sets_one_subject(&self) -> bool {
        self.numbers.len() == 1
            && self.valued
            && !self.words.is_empty()
            && !(self.negative || self.compound || self.adds || self.question.is_some())
    }
}

/// The subject of a fact's text, where rules can be sure of it.
pub(crate) fn subject_key(text: &str) -> Option<ConflictKey> {
    let statement = Statement::of(Kind::Decision, text);
    if let Some(question) = &statement.question {
        // "Which library?" may be asked again about something else.
        let is_specific =
            words(question).filter(|word| !matches!(&word[..], "which" | "what")).count() >= 2;
        return is_specific.then(|| ConflictKey::new([format!("?{question}").as_str()]));
    }
    let words = statement.words.iter().map(String::as_str);
    statement.sets_one_subject().then(|| ConflictKey::new(words))
}

/// The words of a text that can name a subject, in lower case and without a plural's `s`.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    static STOP: LazyLock<BTreeSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    let all = WORD.find_iter(text).map(|word| word.as_str().to_lowercase());
    all.filter(|word| !STOP.contains(word.as_str())).map(|mut word| {
        if word.len() > 3 && word.ends_with('s') && word.starts_with(char::is_alphabetic) {
            word.pop();
        }
        word
    })
}
