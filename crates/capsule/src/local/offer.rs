//! What the assistant's last words leave for the user to decide.

use super::{
    classifier::{Speaker, score},
    language::{Cues, Text, Word},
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
    /// What a yes would be a yes to.
    pub question: Option<String>,
}

impl<'a> Offer<'a> {
    pub fn of(proposal: &'a [String]) -> Self {
        let prose: Vec<_> = proposal
            .iter()
            .filter(|piece| proposal::item(piece).is_none())
            .map(|piece| Text::of(piece))
            .collect();
        let invites = |text: &Text<'_>| {
            text.is_question() || text.has(Cues::OPTION | Cues::OR | Cues::PROPOSES | Cues::CHOOSE)
        };
        let options = last_list(proposal);
        let is_choice = !options.is_empty()
            && (prose.is_empty() || prose.iter().any(invites) || options[0].is_named);
        let closing = &prose[prose.len().saturating_sub(MAX_CLOSING_SENTENCES)..];
        Self { options, is_choice, question: question(closing) }
    }

    /// Whether a reply after the next compaction could settle something.
    pub fn is_open(&self) -> bool {
        self.is_choice || self.question.as_ref().is_some_and(|question| lasts(question, 1.0))
    }
}

/// Whether a verdict on `offer` would outlast the moment, given `benefit` of the doubt.
pub(super) fn lasts(offer: &str, benefit: f32) -> bool {
    let text = Text::of(offer);
    // Naming a known alternative, as in "Shall I add Memcached?", deepens the doubt.
    let benefit =
        if text.words.iter().any(|word| word.family.is_some()) { 3.0 * benefit } else { benefit };
    let asks_leave = text
        .words
        .iter()
        .rev()
        .find(|word| word.mark == ' ')
        .is_some_and(|last| last.cues == Cues::NOW);
    !(asks_leave && text.is_question())
        && score(&text, &text.words, Speaker::Assistant) + benefit > LASTS
}

fn last_list(proposal: &[String]) -> Vec<Item<'_>> {
    let (mut list, mut is_broken): (Vec<Item<'_>>, bool) = (Vec::new(), false);
    for piece in proposal {
        let Some(item) = proposal::item(piece) else {
            is_broken = true;
            continue;
        };
        let goes_on = list.last().is_some_and(|last| match (last.label, item.label) {
            (Some(last), Some(label)) => label == last + 1,
            (None, None) => !is_broken,
            _ => false,
        });
        list.truncate(if goes_on { list.len() } else { 0 });
        list.push(item);
        is_broken = false;
    }
    list.truncate(if list.len() < 2 { 0 } else { list.len() });
    list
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
