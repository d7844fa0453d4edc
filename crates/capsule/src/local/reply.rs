//! Resolves "go with 2", "yes" and "no" against what the assistant had put forward.

use super::{
    language::{Cues, Shape, Signs, Text, Word, bare, has},
    offer::{Offer, lasts},
    wording::Tie,
};
use crate::proposal::Item;

/// A list item is terse, and the user's picking it is evidence in itself.
const BENEFIT_OF_A_PICK: f32 = 6.0;
/// A refused chore does no harm in a block, where an accepted one might be done again.
const BENEFIT_OF_A_NO: f32 = 2.0;
const MAX_ANSWER_WORDS: usize = 12;
/// A clause of more words than this does more than name an option.
const MAX_BARE_WORDS: usize = 7;
const ORDINALS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];

/// The assistant's words that `reply` is a verdict on, each with the kind of verdict. One on a
/// chore is left out, unless the line that it would make `matters`.
pub(super) fn resolve(
    reply: &Text<'_>,
    offer: &Offer<'_>,
    matters: impl Fn(&str) -> bool,
) -> Vec<(String, Tie)> {
    if reply.is_question() {
        return Vec::new();
    }
    let picked = picked(reply, offer);
    if !picked.is_empty() {
        let lasting = picked.into_iter().filter(|item| lasts(item.text, BENEFIT_OF_A_PICK));
        return lasting.map(|item| (item.text.into(), Tie::Chose)).collect();
    }
    // "Shall I do that? Or would you rather wait?" is one question.
    let is_one = |later: &&str| Text::of(later).words.first().is_some_and(|it| it.is(Cues::OR));
    let is_clear = offer.numbered.is_empty() && offer.questions.iter().skip(1).all(is_one);
    let Some(question) = offer.question.as_ref().filter(|_| is_clear) else { return Vec::new() };
    let asked = Text::of(question);
    if asked.has(Cues::ANYTHING_ELSE) {
        return Vec::new();
    }
    let is_open = asked.has(Cues::WHICH) || asked.has(Cues::OR) && asked.is_question();
    // "Not 2" and "1 sec" name an option's number, and were not taken for a pick above.
    let is_label = |word: &Word| {
        let number = reply.spelling(word).parse::<usize>();
        word.is(Cues::OPTION) || number.is_ok_and(|number| number <= offer.options.len())
    };
    let tie = match verdict(reply, Some(&asked)) {
        _ if is_open && !offer.options.is_empty() && reply.words.iter().any(is_label) => None,
        _ if is_open && asked.is_question() && answers(reply, &asked) => Some(Tie::Answered),
        // Beside options, a suggestion that asks nothing is not what the reply is about.
        Some(_) if !asked.is_question() && offer.is_choice && offer.is_for_one => None,
        Some(is_yes) if !is_open || asked.has(Cues::PROPOSES) => {
            Some(if is_yes { Tie::Agreed } else { Tie::Refused })
        }
        _ => None,
    };
    let tie = tie.filter(|tie| {
        lasts(question, if *tie == Tie::Refused { BENEFIT_OF_A_NO } else { 0.0 })
            || matters(&tie.between(question, reply.source))
    });
    tie.map(|tie| (question.into(), tie)).into_iter().collect()
}

/// The options that a reply picks by number, letter, ordinal or name.
pub(super) fn picked<'a>(reply: &Text<'_>, offer: &Offer<'a>) -> Vec<Item<'a>> {
    let own = reply
        .words
        .split(|word| word.is(Cues::BECAUSE | Cues::INSTEAD | Cues::EXCEPT))
        .next()
        .unwrap_or_default();
    let clauses = own.split(|word| {
        word.is_pause() || word.is(Cues::AND) && word.atoms.len() + reply.spelling(word).len() > 2
    });
    let mut clauses =
        clauses.filter(|clause| !has(clause, Cues::NEGATION | Cues::QUESTION | Cues::REJECTED));
    // "I like the third, but we can't…" picks nothing.
    let objects = own
        .windows(2)
        .enumerate()
        .any(|(at, pair)| reply.spelling(&pair[1]) == "but" && has(&own[at..], Cues::NEGATION));
    if objects && !reply.has(Cues::CHOOSE | Cues::OPTION)
        || reply.signs().contains(Signs::FAULT) && !reply.has(Cues::BECAUSE)
    {
        return Vec::new();
    }
    // Bullets have no numbers, so one picks among them only if the assistant asked for a pick.
    let is_labelled = offer.options.first().is_some_and(|first| first.label.is_some());
    let options = if is_labelled || offer.is_for_one { &offer.options[..] } else { &[] };
    // A number or a name further on may be anything: the first clause that says something must pick.
    let says_more =
        |clause: &&[Word]| clause.iter().any(|word| word.term.is_some() || word.is(Cues::ORDINALS));
    let opens_with_pick = clauses
        .clone()
        .find(|clause| says_more(clause) || by_label(reply, clause, options).is_some());
    let is_called = |clause: &&[Word]| {
        has(clause, Cues::CHOOSE) && has(clause, Cues::OPTION) && offer.is_for_one
    };
    let may_label = opens_with_pick
        .is_some_and(|clause| by_label(reply, clause, options).is_some())
        && (offer.is_choice || size(own) <= MAX_BARE_WORDS);
    let labelling = clauses.clone().filter(|clause| may_label || is_called(clause));
    let mut picked: Vec<_> =
        labelling.filter_map(|clause| by_label(reply, clause, options)).collect();
    if picked.is_empty() && offer.is_choice && offer.is_for_one {
        let first = clauses.find(|clause| clause.iter().any(Word::is_noun));
        // "This is my terminal output" names an item, and picks nothing.
        let chooses = |clause: &&[Word]| {
            let is_told = has(clause, Cues::CHOOSE | Cues::OPTION | Cues::YES | Cues::PERMIT);
            let is_bare = !has(clause, Cues::IS | Cues::PRONOUN | Cues::SPEAKER)
                && size(own) <= MAX_ANSWER_WORDS
                && (!offer.questions.is_empty() || options.iter().any(|item| item.label.is_some()))
                && !reply.signs().contains(Signs::CHORE);
            size(clause) <= MAX_BARE_WORDS && (is_told || is_bare)
        };
        picked.extend(first.filter(chooses).and_then(|clause| by_name(reply, clause, options)));
    }
    // "Go with the one you recommend."
    if picked.is_empty()
        && reply.has(Cues::PROPOSES)
        && reply.words.iter().all(|word| word.term.is_none())
    {
        picked.extend(options.iter().position(|item| Text::of(item.text).has(Cues::PROPOSES)));
    }
    picked.dedup();
    picked.into_iter().map(|at| options[at]).collect()
}

fn by_label(reply: &Text<'_>, clause: &[Word], options: &[Item<'_>]) -> Option<usize> {
    (0..clause.len()).find_map(|at| {
        let word = &clause[at];
        let beside = |cues| has(&clause[at.saturating_sub(1)..clause.len().min(at + 2)], cues);
        let is_amount = clause.get(at + 1).is_some_and(|next| next.is(Cues::UNIT));
        // "Option 1 is too risky" only mentions it, and "option 1 with retries" picks it.
        let is_own = |other: &Word| {
            other.term.is_some() && (other.shape != Shape::Glyph || clause.len() > 6)
        };
        // One unknown word before it may be a typo, or "take" in another language.
        let is_unknown = |(index, other): (usize, &Word)| {
            index == 0 && at > 0 && other.cues.is_empty() && clause.len() <= 3
        };
        let is_alone = !is_amount
            && clause
                .iter()
                .enumerate()
                .all(|other| other.0 == at || !is_own(other.1) || is_unknown(other));
        let is_detailed = !clause[..at].iter().any(is_own)
            && clause.get(at + 1).is_some_and(|next| next.is(Cues::WITH | Cues::FOR | Cues::IN));
        let is_called = beside(Cues::OPTION)
            && (is_alone || is_detailed || has(clause, Cues::CHOOSE | Cues::YES));
        if word.is(Cues::ORDINALS) {
            // "First, run the tests" picks nothing.
            let is_meant = is_called
                || is_alone && (clause.len() > 1 || reply.words.len() <= 2 || word.atoms.len() > 1);
            let place = ORDINALS.iter().position(|ordinal| *ordinal == reply.term(word));
            let labelled =
                |place| (0..options.len()).find(|at| label_of(options, *at) == place + 1);
            return place.map_or(options.len().checked_sub(1), labelled).filter(|_| is_meant);
        }
        let label =
            crate::proposal::label(reply.spelling(word)).filter(|_| word.atoms.len() == 1)?;
        let is_article = word.shape == Shape::Word
            && word.is(Cues::STOP)
            && at + 1 < clause.len()
            && !word.is_proper
            && !has(&clause[at + 1..], Cues::FILLER);
        // The numeral of "一下" is a part of a word, and a bullet has no number but the one it may start with.
        let is_whole = size(&reply.words) <= 2;
        let is_counted =
            |item: &Item<'_>| item.label.is_none() && !item.text.starts_with(char::is_numeric);
        let is_seen = |at: &usize| {
            options[*at].label.is_some() || is_counted(&options[*at]) && size(clause) <= 3
        };
        let opens_path = reply.rest_from(word)[reply.slice(&clause[at..=at]).len()..]
            .starts_with([':', '/'])
            && word.shape == Shape::Word;
        if word.shape == Shape::Glyph && !beside(Cues::OPTION) && !is_whole || opens_path {
            return None;
        }
        let place = (0..options.len()).find(|at| label_of(options, *at) == label).filter(is_seen);
        place.filter(|_| {
            is_called && at > 0 && clause[at - 1].is(Cues::OPTION)
                || !is_article && (is_alone || is_called)
        })
    })
}

/// In words, with two glyphs to a word.
pub(super) fn size(words: &[Word]) -> usize {
    let halves = |word: &Word| match word.shape {
        Shape::Mark | Shape::Particle => 0,
        Shape::Glyph => word.atoms.len(),
        _ => 2,
    };
    words.iter().map(halves).sum::<usize>() / 2
}

fn label_of(options: &[Item<'_>], at: usize) -> usize {
    options[at].label.unwrap_or(at + 1)
}

/// The one option that holds the clause's words. Too many words of its own make it a request.
fn by_name(reply: &Text<'_>, clause: &[Word], options: &[Item<'_>]) -> Option<usize> {
    let nouns: Vec<_> =
        clause.iter().filter(|word| word.is_noun()).filter_map(|word| word.term).collect();
    let matched = options.iter().map(|item| {
        let text = Text::of(item.text);
        nouns.iter().filter(|noun| text.words.iter().any(|word| word.term == Some(**noun))).count()
    });
    let matched: Vec<_> = matched.collect();
    let best = *matched.iter().max()?;
    let spare =
        usize::from(has(clause, Cues::CHOOSE | Cues::OPTION | Cues::YES | Cues::PERMIT)) * 2;
    let is_clear = best > 0
        && nouns.len() - best <= spare
        && matched.iter().filter(|count| **count == best).count() == 1;
    let is_request = bare(clause).first().is_some_and(|first| first.is(Cues::VERBS)) && best < 2;
    // Single glyphs are in any text, so they must stand together there.
    let glyphs = clause
        .split(|word| !word.is_noun() || word.shape != Shape::Glyph)
        .max_by_key(|run| run.len());
    let is_named = |at: &usize| {
        glyphs.is_none_or(|run| run.len() != 1 && options[*at].text.contains(reply.slice(run)))
    };
    matched
        .iter()
        .position(|count| *count == best)
        .filter(|at| is_clear && !is_request && is_named(at))
}

/// `Some(true)` for a yes. An "ok" that only opens a new request is none.
pub(super) fn verdict(reply: &Text<'_>, asked: Option<&Text<'_>>) -> Option<bool> {
    // Words that are a verdict only when they stand alone.
    if let [only] = &reply.words[..]
        && let Some(at) = ["n", "y", "go"].iter().position(|word| *word == reply.spelling(only))
    {
        return Some(at > 0);
    }
    let is_verdict = |word: &Word| word.is(Cues::YES | Cues::NO);
    let start = reply
        .words
        .iter()
        .position(|word| is_verdict(word) || !word.is(Cues::FILLER) && word.shape != Shape::Mark)?;
    let words = &reply.words[start..];
    let opening =
        words.split(|word| word.is_pause() || word.is(Cues::AND | Cues::BECAUSE)).next()?;
    let is_echo = |word: &Word| {
        word.is_noun()
            && asked.is_some_and(|asked| asked.words.iter().any(|other| other.term == word.term))
    };
    let is_bare = |words: &[Word]| words.iter().all(|word| word.term.is_none() || is_echo(word));
    let run = words
        .iter()
        .take_while(|word| is_verdict(word) || word.shape == Shape::Mark || word.is(Cues::FILLER));
    match run.filter(|word| is_verdict(word)).last() {
        Some(last) if last.is(Cues::NO) => {
            (is_bare(opening) || last.atoms.len() > 1 || !last.is(Cues::NEGATION)).then_some(false)
        }
        Some(_) if has(opening, Cues::NEGATION) || reply.has(Cues::HESITATES) => None,
        Some(_) if opening.get(1).is_some_and(|next| next.is(Cues::IS)) => None,
        Some(last) if !last.is(Cues::WEAK) || words[0].cues & Cues::WEAK == Cues::empty() => {
            Some(true)
        }
        // "Okay, so now" goes on to something else.
        Some(_) if has(words, Cues::NOW) => None,
        Some(_) => (is_bare(words) || words.iter().any(is_echo) && !has(words, Cues::VERBS))
            .then_some(true),
        None if size(words) > MAX_ANSWER_WORDS => None,
        None if !words.iter().any(is_echo) && !has(opening, Cues::PRONOUN) || !is_bare(opening) => {
            None
        }
        None if has(opening, Cues::NEGATION) => Some(false),
        None => has(opening, Cues::CHOOSE | Cues::PERMIT | Cues::YES).then_some(true),
    }
}

/// A short answer to "Which port?" or "Postgres or MySQL?".
fn answers(reply: &Text<'_>, asked: &Text<'_>) -> bool {
    let words = bare(&reply.words);
    let echoes = words.iter().any(|word| {
        word.is(Cues::ORDINALS)
            || word.is_noun() && asked.words.iter().any(|other| other.term == word.term)
    });
    let names = words.iter().any(|word| {
        word.family.is_some()
            || word.is_proper
            || matches!(word.shape, Shape::Number | Shape::Literal)
    }) && !reply.source.contains("[Image");
    let is_request = words.first().is_some_and(|first| first.is(Cues::VERBS | Cues::QUESTION))
        || reply.opening_signs().contains(Signs::CHORE)
        || reply.signs().intersects(Signs::FAULT | Signs::PAST) && !reply.has(Cues::BECAUSE);
    let is_terse =
        words.len() <= 3 && words.iter().any(Word::is_noun) && !reply.has(Cues::NEGATION);
    let fits = if asked.has(Cues::OR) {
        echoes && !has(words, Cues::NO) && !words.iter().take(3).any(|it| it.is(Cues::NEGATION))
    } else {
        names || is_terse || reply.has(Cues::CHOOSE)
    };
    fits && !is_request
        && (words.len() <= MAX_ANSWER_WORDS || reply.has(Cues::BECAUSE | Cues::CHOOSE))
}
