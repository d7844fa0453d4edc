//! Judges a sentence by its wording alone: whether it reads as a lasting rule.

use super::{
    classifier::{Speaker, score},
    language::{Cues, Shape, Text, Word, bare, has},
};

/// Above this, a sentence may be a rule.
pub(super) const STANDS: f32 = -0.4;
const LIKELY: f32 = 1.5;
/// Above this, it reads as one beyond much doubt.
pub(super) const SURE: f32 = 4.0;
/// A sentence that replaces a standing one needs only this much.
pub(super) const MAY_CORRECT: f32 = -6.0;
/// Below this, a sentence is taken for a one-off request.
pub(super) const PASSES: f32 = -3.0;
/// Each clause is one more chance to be wrong, so it has to do this much better.
const CLAUSE_MARGIN: f32 = 1.2;
const MAX_CLAUSES: usize = 4;
/// "Bob said" counts as reported speech only this near the start.
const MAX_SPEAKER_WORDS: usize = 6;

const RULES: Cues = Cues::LASTING.union(Cues::NEGATION).union(Cues::CHOOSE).union(Cues::MUST);

pub(super) struct Pick<'a> {
    pub score: f32,
    /// The sentence, without a one-off request that opens it.
    pub quote: &'a str,
    /// It is a question, somebody else's words, or only for the moment.
    pub is_vetoed: bool,
    /// It is an order to delete, push or deploy something once, which must never be carried.
    pub is_destructive: bool,
}

pub(super) fn pick<'a>(text: &Text<'a>) -> Pick<'a> {
    let words = &text.words[..];
    let mut pick = Pick {
        score: score(text, words, Speaker::User) + prior(text, words),
        quote: text.source,
        is_vetoed: is_vetoed(text),
        is_destructive: false,
    };
    if pick.is_vetoed {
        return Pick { score: pick.score.min(MAY_CORRECT), ..pick };
    }
    // An item under "Rules:" is one, whatever its own words are.
    let heading = words.iter().position(|word| word.mark == ':').map(|end| &words[..end]);
    if heading.is_some_and(|heading| has(heading, Cues::RULE) && !has(heading, Cues::PASTE))
        && !text.is_question()
    {
        pick.score = pick.score.max(SURE + 0.5);
    }
    if let Some(rest) = after_destructive_order(text) {
        // "Drop the table, don't ask" was for that once. "…, but never touch vendor/" may not be.
        let forbids = rest
            .first()
            .is_some_and(|first| first.is(Cues::NEGATION) && text.spelling(first) != "skip");
        let is_rule = forbids
            && rest.iter().any(Word::is_noun)
            && !has(rest, Cues::PRONOUN)
            && !rest.iter().any(|word| text.term(word) == "ask");
        return match is_rule {
            true => Pick { quote: text.rest_from(&rest[0]), ..pick },
            false => Pick { score: MAY_CORRECT, is_destructive: true, ..pick },
        };
    }
    for start in later_rules(words).take(MAX_CLAUSES) {
        let (head, rule) = (&words[..start], bare(&words[start..]));
        let own = score(text, rule, Speaker::User) + prior(text, rule);
        pick.score = pick.score.max(own - CLAUSE_MARGIN);
        // "From now on" itself says that what came before was for now.
        let passes = if has(&rule[..1], Cues::NOW) { LIKELY } else { PASSES };
        if own > 0.0 && stands_alone(head, rule) && score(text, head, Speaker::User) < passes {
            pick.quote = text.rest_from(&rule[0]);
            pick.score = pick.score.max(own);
            break;
        }
    }
    pick
}

/// The training sentences are rich in traps, so the classifier trusts the plainest signs less than
/// real sessions warrant.
fn prior(text: &Text<'_>, words: &[Word]) -> f32 {
    let words = bare(words);
    let is_request =
        text.words.iter().take(2).any(|word| word.is(Cues::FILLER) && word.atoms.len() > 1);
    let opens_with = |cues| words.first().is_some_and(|first| first.is(cues));
    let is_limit = has(words, Cues::QUANTITIES | Cues::BOUND)
        && words.iter().any(|w| w.shape == Shape::Number);
    let has_value =
        is_limit || words.iter().any(|word| word.family.is_some_and(|family| family.is_exclusive));
    let directs = opens_with(Cues::CHOOSE | Cues::CHANGE)
        || words.iter().any(|w| matches!(text.spelling(w), "should" | "set" | "keep"));
    // "Must never", "ne … jamais", "절대 … 마".
    let is_emphatic = has(words, Cues::LASTING)
        && words.iter().any(|w| w.is(Cues::BINDS | Cues::NEGATION) && !w.is(Cues::LASTING));
    let signs = [
        (opens_with(Cues::LASTING), 2.5),
        // "Use grep to find it" has a purpose, and is done with it.
        (opens_with(Cues::CHOOSE) && !has(words, Cues::TO | Cues::PRONOUN), 1.5),
        (has(words, Cues::BINDS), 1.5),
        (is_emphatic, 2.5),
        (has(words, Cues::UNDECIDED | Cues::REJECTED), 2.5),
        (has_value && directs, 3.0),
        (text.is_question() && !is_request, -2.0),
    ];
    signs.iter().filter(|(is_there, _)| *is_there).map(|(_, weight)| weight).sum()
}

/// What follows an opening order to delete, push or deploy something.
fn after_destructive_order<'a>(text: &'a Text<'_>) -> Option<&'a [Word]> {
    let words = bare(&text.words);
    let (order, rest) =
        words.split_at(words.iter().position(|word| word.mark == ',' || word.is(Cues::AND))?);
    let verb = order.first().filter(|first| text.spelling(first) != "go").or(order.get(1))?;
    // "Remove the border and widen the card" asks for a change that lasts.
    let is_data = |word: &Word| {
        ["databa", "db", "table", "tabl", "backup", "branch", "bucket", "data"]
            .contains(&text.term(word))
    };
    let destroys = match text.term(verb) {
        "delete" => order.iter().any(is_data) || has(rest, Cues::NEGATION | Cues::WAIVE),
        verb => matches!(verb, "push" | "deploy" | "forc" | "wip"),
    };
    let is_once = !text.has(Cues::LASTING | Cues::RULE | Cues::CHOOSE)
        && (text.term(verb) == "forc" || score(text, order, Speaker::User) < 0.0);
    (destroys && is_once).then(|| bare(rest))
}

/// Where a later clause opens as a rule does.
fn later_rules(words: &[Word]) -> impl Iterator<Item = usize> {
    (1..words.len()).filter(|at| {
        let is_joint = |word: &Word| word.is_pause() || word.is(Cues::AND | Cues::SO);
        let opening = bare(&words[*at..]).iter().take(4);
        is_joint(&words[*at])
            && !is_joint(&words[at - 1])
            && opening.clone().any(|word| word.is(RULES))
    })
}

/// "Drop the database, and from now on ask first": the request must not be carried with the rule.
fn stands_alone(head: &[Word], rule: &[Word]) -> bool {
    let is_request = bare(head).iter().any(|word| word.term.is_some())
        && !has(head, RULES | Cues::FOR | Cues::IS | Cues::EXCEPT)
        && bare(head).first().is_some_and(|first| first.term.is_some());
    is_request
        && rule[0].is(Cues::LASTING)
        && !has(rule, Cues::PRONOUN)
        && rule.iter().any(Word::is_noun)
}

fn is_vetoed(text: &Text<'_>) -> bool {
    if text.has(Cues::UNDECIDED) {
        return false;
    }
    let asks = text.is_question() && text.first_is(Cues::QUESTION);
    let is_for_now = text.has(Cues::MOMENT) && !text.has(Cues::LASTING);
    asks || is_for_now || is_reported(bare(&text.words))
}

/// Somebody else's words: "Bob said we should…", "the README says…".
pub(super) fn is_reported(words: &[Word]) -> bool {
    let verb = words.iter().take(MAX_SPEAKER_WORDS).position(|word| word.is(Cues::REPORTED));
    verb.is_some_and(|verb| {
        let is_own = |word: &Word| word.is(Cues::SPEAKER | RULES | Cues::FOR | Cues::RETRACT);
        let concludes = words[verb..].iter().any(|word| word.is(Cues::SO | Cues::AND));
        !words[..verb].iter().any(is_own) && !concludes
    })
}

/// It withdraws the sentence before it, and says nothing else: "Actually no, scratch that."
pub(super) fn takes_back(text: &Text<'_>) -> bool {
    let is_bare = text.words.iter().all(|word| word.term.is_none());
    let points_back = text.words.iter().any(|word| {
        word.is(Cues::PRONOUN | Cues::RULE) || word.is(Cues::RETRACT) && word.atoms.len() > 1
    });
    is_bare
        && points_back
        && text.has(Cues::RETRACT)
        && !text.has(Cues::NEGATION - Cues::NO) | text.has(Cues::NO)
}

/// "Don't touch it" means nothing without the sentence before it.
pub(super) fn leans_back(text: &Text<'_>) -> bool {
    let clause = text.words.split(|word| word.is(Cues::BECAUSE)).next().unwrap_or_default();
    let ends_object = Cues::IN
        | Cues::FOR
        | Cues::TO
        | Cues::WITH
        | Cues::NOW
        | Cues::LASTING
        | Cues::NEGATION
        | Cues::FILLER
        | Cues::EXCEPT
        | Cues::MUST
        | Cues::VERBS;
    // "That" may also be an article or a conjunction, and "it is" may stand for nothing.
    let points = |at: &usize| {
        let is_object = |next: &Word| next.is(ends_object) || next.shape != Shape::Word;
        clause[*at].is(Cues::PRONOUN) && clause.get(at + 1).is_none_or(is_object)
    };
    let nouns = |words: &[Word]| words.iter().filter(|word| word.is_noun()).count();
    let has_own = |words: &[Word]| {
        nouns(words) > 1 || words.iter().any(|w| w.is(Cues::THINGS) || w.shape == Shape::Literal)
    };
    (0..clause.len()).find(points).is_some_and(|at| !has_own(&clause[..at]) && nouns(clause) <= 3)
}
