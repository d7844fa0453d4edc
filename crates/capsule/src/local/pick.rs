//! Tells a sentence that still stands after the work at hand from one that does not.

use std::sync::LazyLock;

use regex::Regex;

use super::{pattern, statement};
use crate::Kind;

/// A sentence is looked at from its start and from the start of this many later clauses.
const MAX_CLAUSES: usize = 8;

/// Words that open a clause without changing what it says.
static FILLER: LazyLock<Regex> = pattern!(
    r"^(?: [\s,*_\#!-]+ | (?: also|and|but|so|then|oh|ok|okay|yes|yeah|well|please|pls|plz|btw|just
        |actually|ugh|sorry|again|wait|remember(?:\sto|\sthat)?|note\sthat|for\snow
        |(?:can|could|would|will)\syou )\b )*"
);

static CLAUSE: LazyLock<Regex> = pattern!(r"[,;:]\s | \s[-–—]\s | \s(?:and|but)\s | >\s");

/// Sentences that use a rule's words and are none: complaints, courtesies and one-off requests.
static PASSING: LazyLock<Regex> = pattern!(
    r"\b(?: never\s?mind | do(?:n't|\snot)\s(?:worry|know|understand|see|get|think|care|bother)
        | no\s(?:problem|worries|idea|rush|thanks|luck|change|need|way|good|clue)
        | be\s(?:kidding|joking)
        | do\s(?:that|this|it)\sagain | the\sother\sone | option\s\w
        | must\s(?:have\sbeen|be\s(?:a|an|some|something)\s\w*(?:bug|wrong|way))
        | keep\s(?:going|working|trying|it\sup|getting|seeing)
        | (?:should|must)\s(?:work|pass|be\s(?:fixed|fine|working|done))\snow )\b"
);

/// Ties a sentence to the work at hand, unless it also says that it is for good.
static MOMENTARY: LazyLock<Regex> = pattern!(
    r"\b(?: (?:this|one)\s(?:time|once) | this\sone | right\snow | now\sand | (?:don'?t|do\snot)\s.{1,60}\syet
        | use\s\S+\sto\s(?:find|check|see|look|search) )\b"
);
static FOR_GOOD: LazyLock<Regex> = pattern!(r"\b(?:always|never|ever|from\snow\son)\b");

/// Somebody else's words: "Bob said we should…", "the README says…".
static REPORTED: LazyLock<Regex> =
    pattern!(r"^(?:\S+\s){0,3}?(?P<who>\w+)\s(?:said|says|thinks|wrote|claims|suggested)\b");

/// Withdraws the sentence before it, and says nothing else.
static TAKES_BACK: LazyLock<Regex> = pattern!(
    r"^\W*(?:(?:actually|no|wait|oh|sorry)\W+)*(?: (?:scratch|forget|ignore|strike)\sthat | i\sdisagree )\W*$"
);

static ASKS_LEAVE: LazyLock<Regex> = pattern!(r"\b(?:now|proceed|continue|go\sahead)\s?\?$");

static QUESTION: LazyLock<Regex> = pattern!(
    r"[?？]\W*$ | ^(?: (?:why|how|what|where|which|who)\s(?:is|are|do|does|did|should|must|can|would)
        | (?:should|must|do|does|did|is|are|can|shall)\s(?:we|i|it|this|that|there) )\b"
);

/// A question in form only: "Can you always run the linter?"
static POLITE_RULE: LazyLock<Regex> = pattern!(
    r"^(?:can|could|would|will)\syou\s(?:please\s)?(?:make\ssure\s(?:to|you)\s)?(?:always|never|stop|avoid|not)\b"
);

static OPEN_QUESTION: LazyLock<Regex> = pattern!(
    r"\b(?: (?:have|need)\sto\sdecide | (?:haven't|have\snot|not\syet)\sdecided | undecided
        | open\squestion | tbd | decide\s.{0,40}later )\b"
);

static REJECTION: LazyLock<Regex> = pattern!(
    r"\b(?: ruled\sout | decided\s(?:against|not\sto) | (?:we|i)(?:'ve)?\srejected
        | (?:we|i)(?:'re|'m|\sare|\sam)\snot\s(?:using|going\swith) | we\swon't\s(?:use|be\susing) )\b"
);

static RULE_OPENING: LazyLock<Regex> = pattern!(
    r"^(?: never | always | don'?t | do\snot | avoid | hands\soff | stop\s\w+ing | only\s(?:use|ever|edit|touch|change|commit|push|run|deploy)
        | no\s(?:new|more|extra|\w+s\b|\w+ing\b) | make\ssure\s(?:to\s)?(?:all|every|each|you|we|never|always)
        | (?:ask|check\swith\sme|confirm|tell\sme|wait\sfor)\b.*\b(?:before|first|approval)
        | before\s(?:you\s\w+|any|every|each|\w+ing) | after\s(?:any|every|each)
        | leave\s.*\s(?:alone|untouched|as\s(?:it\s)?is) | stay\s(?:out|away|within|under) )\b"
);

static RULE_ANYWHERE: LazyLock<Regex> = pattern!(
    r"\b(?: must | mustn't | from\snow\son | going\sforward | in\s(?:the\s)?future | at\sall\stimes
        | (?:whenever|every\stime|any\s?time)\syou | under\sno\scircumstances | off.limits
        | (?:not|never)\sallowed | (?:is|are)\s(?:forbidden|banned|mandatory|frozen)
        | (?:should|shall|to|we)\s(?:always|never) | (?:you|we)\s(?:should\snot|shouldn't|may\snot)
        | (?:i|we)\s(?:don't|do\snot|never)\swant | (?:every|each|all)\s.{1,40}\s(?:should|needs?|ha(?:s|ve)\sto)
        | (?:before|after)\s(?:every|each)
        | niemals | immer | nunca | siempre | sempre | jamais | toujours )\b
      | \bonly\W*$ | 必须 | 不要 | 禁止 | 永远 | 必ず | 항상 | 절대 | никогда | всегда"
);

static DECISION_OPENING: LazyLock<Regex> = pattern!(
    r"^(?: use | keep | stick\s(?:to|with) | prefer | store | target | default\sto | standardi[sz]e
        | go\s(?:back\sto|with\s\w\w+) | switch\s(?:\w+\s){0,3}(?:to|from) | name\s(?:all|every|each)
        | (?:write|put|format|treat|log|return|indent|prefix)\s(?:all|every|each|everything)
        | (?:reply|answer|respond)\sin
        | (?:let's|lets|we'll|we\swill|we|we're|we\sare|we\sshould|i'll|i'd|i|i\swant\s(?:you\s)?to)
          \s(?:go(?:ing)?\swith|use|using|stick(?:ing)?\s(?:with|to)|prefer|rather|keep\sthe|chose|decided|settled\son|agreed) )\b"
);

/// Gives a subject a number: "the API listens on port 8080", "set the timeout to 30s".
static SETTING: LazyLock<Regex> = pattern!(
    r"\b(?: (?:listens?|runs?)\son\sport | (?:set|change|limit|cap|pin|bump|move)\s.{1,50}\s(?:to|at)
        | (?:should|needs?\sto|has\sto)\s(?:be|listen|use|stay|run)\b.{0,30}? )\s?v?\d"
);

pub(super) fn kind(sentence: &str) -> Option<Kind> {
    let sentence = &sentence.replace('’', "'");
    let starts = CLAUSE.find_iter(sentence).take(MAX_CLAUSES).map(|found| found.end());
    let clauses: Vec<_> =
        std::iter::once(0).chain(starts).map(|at| bare(&sentence[at..])).collect();
    let opens = |pattern: &Regex| clauses.iter().any(|clause| pattern.is_match(clause));

    let is_own =
        |found: regex::Captures<'_>| matches!(&found["who"].to_lowercase()[..], "i" | "we");
    if !REPORTED.captures(sentence).is_none_or(is_own) {
        return None;
    }
    if OPEN_QUESTION.is_match(sentence) {
        return Some(Kind::OpenQuestion);
    }
    if (QUESTION.is_match(sentence) && !POLITE_RULE.is_match(sentence))
        || PASSING.is_match(sentence)
    {
        return None;
    }
    if MOMENTARY.is_match(sentence) && !FOR_GOOD.is_match(sentence) {
        return None;
    }
    if REJECTION.is_match(sentence) {
        return Some(Kind::RejectedAlternative);
    }
    let is_rule =
        opens(&RULE_OPENING) || RULE_ANYWHERE.is_match(sentence) || POLITE_RULE.is_match(sentence);
    let is_decision = opens(&DECISION_OPENING) || SETTING.is_match(sentence);
    let statement = statement::Statement::of(Kind::Decision, sentence);
    // Every statement of a value is a decision, so that its corrections stand after it.
    if statement.sets_a_number() && (is_rule || is_decision || statement.corrects) {
        return Some(Kind::Decision);
    }
    if is_rule || statement.lifts {
        return Some(Kind::Constraint);
    }
    (is_decision || statement.marked).then_some(Kind::Decision)
}

pub(super) fn takes_back(sentence: &str) -> bool {
    TAKES_BACK.is_match(sentence)
}

/// A yes to "Force-push now?" was for that moment, and must not be carried as leave to do it again.
pub(super) fn asks_leave(question: &str) -> bool {
    ASKS_LEAVE.is_match(question)
}

pub(super) fn bare(clause: &str) -> &str {
    &clause[FILLER.find(clause).map_or(0, |filler| filler.end())..]
}
