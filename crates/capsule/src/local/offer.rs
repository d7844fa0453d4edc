//! What the assistant's last words leave for the user to decide.

use super::{
    classifier::{Speaker, score},
    language::{Cues, Shape, Signs, Text, Word},
};
use crate::proposal::{self, Item};

/// Below this, an offer is a chore such as "Shall I run the tests?", and a yes to it is not carried.
const LASTS: f32 = -0.3;
/// How far from the end a question or a suggestion may stand.
const MAX_CLOSING_SENTENCES: usize = 3;

pub(super) struct Offer<'a> {
    /// The last list, in order.
    pub options: Vec<Item<'a>>,
    /// The list is there to be chosen from, and is no report of work done.
    pub is_choice: bool,
    /// The assistant asks for one of its items, and not for all of them.
    pub is_for_one: bool,
    /// What a yes would be a yes to.
    pub question: Option<String>,
    /// Each of the questions that it closes with. A yes to several may be a yes to any.
    pub questions: Vec<&'a str>,
    /// The questions of a numbered list, by their numbers.
    pub numbered: Vec<(usize, String)>,
}

impl<'a> Offer<'a> {
    pub fn of(proposal: &'a [String]) -> Self {
        let prose: Vec<_> = proposal
            .iter()
            .filter(|piece| proposal::item(piece).is_none())
            .map(|piece| Text::of(piece))
            .collect();
        let invites = |text: &Text<'_>| {
            let offers = text.has(Cues::OPTION | Cues::OR | Cues::PROPOSES | Cues::CHOOSE);
            (text.is_question() || offers) && !text.has(Cues::ANYTHING_ELSE)
        };
        let numbered = numbered_questions(proposal);
        let options = if numbered.is_empty() { options(proposal) } else { Vec::new() };
        let is_choice = !options.is_empty()
            && (prose.is_empty() || prose.iter().any(invites) || options[0].is_named);
        let closing = &prose[prose.len().saturating_sub(MAX_CLOSING_SENTENCES)..];
        let asks = |text: &&Text<'_>| text.is_question() && !text.has(Cues::ANYTHING_ELSE);
        let questions = closing.iter().filter(asks).map(|text| text.source).collect();
        let narrows = Cues::OPTION | Cues::OR | Cues::WHICH | Cues::CHOOSE | Cues::PROPOSES;
        // "I would cut:" above bullets proposes all of them.
        let is_labelled = options.first().is_some_and(|first| first.label.is_some());
        let offers = if is_labelled { Cues::OPTION | Cues::PROPOSES } else { Cues::OPTION };
        let is_for_one = prose.is_empty()
            || options.first().is_some_and(|first| first.is_named)
            || prose.iter().any(|text| text.has(narrows) && (asks(&text) || text.has(offers)));
        Self { options, is_choice, is_for_one, question: question(closing), questions, numbered }
    }

    /// All that it asks at its end.
    pub fn in_full(&self) -> Option<String> {
        match self.questions.len() {
            0 => None,
            1 => self.question.clone(),
            _ => Some(self.questions.join(" ")),
        }
    }

    /// Whether a reply after the next compaction could settle something.
    pub fn is_open(&self) -> bool {
        self.is_choice
            || !self.numbered.is_empty()
            || self.question.as_ref().is_some_and(|question| lasts(question, 1.0))
    }
}

/// Whether a verdict on `offer` would outlast the moment, given `benefit` of the doubt.
pub(super) fn lasts(offer: &str, benefit: f32) -> bool {
    let text = Text::of(offer);
    // Naming a known alternative, as in "Shall I add Memcached?", deepens the doubt.
    let benefit =
        if text.words.iter().any(|word| word.family.is_some()) { 3.0 * benefit } else { benefit };
    !asks_leave(&text) && score(&text, &text.words, Speaker::Assistant) + benefit > LASTS
}

/// "Shall I store times in UTC?" asks how something is to be. "Shall I write the tests?" offers
/// work, and a yes to it is spent once the work is done.
pub(super) fn names_a_way(offer: &str) -> bool {
    let text = Text::of(offer);
    let has_value = |word: &Word| word.family.is_some() || word.shape == Shape::Number;
    let mends = text.signs().contains(Signs::FAULT);
    text.has(Cues::CHOOSE | Cues::LASTING | Cues::INSTEAD)
        || !mends && (text.has(Cues::PROPOSES) || text.words.iter().any(has_value))
}

/// "Shall I run the tests?", "Force push now?"
pub(super) fn is_chore(offer: &str) -> bool {
    let text = Text::of(offer);
    let has_choice = text.has(Cues::WHICH | Cues::LASTING | Cues::CHOOSE);
    asks_leave(&text) || text.signs().contains(Signs::CHORE) && !has_choice
}

fn asks_leave(text: &Text<'_>) -> bool {
    let last = text.words.iter().rev().find(|word| word.mark == ' ');
    text.is_question() && last.is_some_and(|last| last.cues == Cues::NOW)
}

/// The list that a number or a name would pick from. Where two lists are numbered alike, only one
/// whose items call themselves options is certain.
fn options(proposal: &[String]) -> Vec<Item<'_>> {
    let (mut lists, mut is_broken): (Vec<Vec<Item<'_>>>, bool) = (Vec::new(), false);
    for piece in proposal {
        let Some(item) = proposal::item(piece) else {
            is_broken = true;
            continue;
        };
        let goes_on = |list: &&mut Vec<Item<'_>>| match (list[list.len() - 1].label, item.label) {
            (Some(last), Some(label)) => label == last + 1,
            (None, None) => !is_broken,
            _ => false,
        };
        match lists.last_mut().filter(goes_on) {
            Some(list) => list.push(item),
            None => lists.push(vec![item]),
        }
        is_broken = false;
    }
    lists.retain(|list| list.len() > 1);
    for is_surer in [|item: &Item<'_>| item.is_named, |item: &Item<'_>| item.label.is_some()] {
        if lists.iter().any(|list| is_surer(&list[0])) {
            lists.retain(|list| is_surer(&list[0]));
        }
    }
    let is_ambiguous = lists.len() > 1 && lists[0][0].label.is_some();
    lists.pop().filter(|_| !is_ambiguous).unwrap_or_default()
}

/// Empty unless most numbered items ask something, and no number comes twice.
fn numbered_questions(proposal: &[String]) -> Vec<(usize, String)> {
    let asks = |piece: &str| piece.contains(['?', '？']);
    let (mut labels, mut questions) = (Vec::new(), Vec::new());
    for (at, piece) in proposal.iter().enumerate() {
        let Some(Item { label: Some(label), text, .. }) = proposal::item(piece) else { continue };
        // The last item may be followed by a question about the whole list.
        let next = proposal.get(at + 1).filter(|next| asks(next) && proposal::item(next).is_none());
        match next {
            _ if asks(text) => questions.push((label, text.into())),
            Some(next) if at + 2 < proposal.len() || !questions.is_empty() => {
                questions.push((label, format!("{text} {next}")));
            }
            _ => {}
        }
        labels.push(label);
    }
    let is_one_list = labels.is_sorted_by(|one, next| one < next);
    let are_questions = questions.len() > 1 && 2 * questions.len() >= labels.len();
    if is_one_list && are_questions { questions } else { Vec::new() }
}

/// The last question, after the sentence that it leans on: "I suggest ULIDs. Shall I do that?"
fn question(closing: &[Text<'_>]) -> Option<String> {
    let asked =
        closing.iter().rposition(|text| text.is_question() && !text.has(Cues::ANYTHING_ELSE));
    if closing.last()?.has(Cues::ANYTHING_ELSE) && asked.is_none() {
        return None;
    }
    let at = asked.or_else(|| closing.iter().rposition(|text| text.has(Cues::PROPOSES)))?;
    let nouns = || closing[at].words.iter().filter(|word| Word::is_noun(word));
    // "Shall I run the tests?" is whole, and a yes to it accepts nothing else.
    let (count, has_verb) = (nouns().count(), closing[at].has(Cues::VERBS));
    let is_vague = count <= 1 && !has_verb && nouns().all(|word| word.family.is_none());
    let leans =
        asked.is_some() && (count == 0 || is_vague || count <= 3 && closing[at].has(Cues::PRONOUN));
    let is_on_it = |text: &&Text<'_>| {
        leans || text.words.iter().any(|word| nouns().any(|noun| noun.term == word.term))
    };
    let suggested = closing[..at].iter().rfind(|text| text.has(Cues::PROPOSES)).filter(is_on_it);
    let before = suggested.or(closing[..at].last().filter(|_| leans));
    Some(match before {
        Some(before) => format!("{} {}", before.source, closing[at].source),
        None => closing[at].source.into(),
    })
}
