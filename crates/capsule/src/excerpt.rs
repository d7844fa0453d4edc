//! The part of a source that a model is shown.

use std::collections::HashSet;

use crate::{Entry, Message, Source, local};

/// What a sentence and a message cost in a prompt besides their own text.
const FRAMING_TOKENS: usize = 13;
const MESSAGE_TOKENS: usize = 12;
/// Where the two sides of an open proposal rank among sentences, and where any other proposal does.
const OPEN: f32 = 0.0;
const CONTEXT: f32 = f32::MIN;

/// A high estimate, since the route's tokenizer is not known. Digits, punctuation and other
/// scripts all take more tokens than English letters do.
pub fn tokens(text: &str) -> usize {
    let quarters = |c: char| match c.len_utf8() {
        1 if c.is_ascii_alphabetic() || c == ' ' => 1,
        1 | 2 => 3,
        3 => 5,
        _ => 12,
    };
    text.chars().map(quarters).sum::<usize>().div_ceil(4)
}

/// A message by its index, and one of its sentences or, as `None`, its proposal.
type Part = (usize, Option<usize>);

/// What a sentence costs in a prompt.
pub(crate) fn cost(text: &str) -> usize {
    let escapes = text.matches(['"', '\\']).count() + 4 * text.matches(char::is_control).count();
    tokens(text) + escapes + FRAMING_TOKENS
}

impl Source {
    /// The messages within `max_tokens`. Where they do not all fit, the sentences that are least
    /// likely to stand are left to the local tier, and their number is returned too.
    pub fn excerpt(&self, max_tokens: usize) -> (Self, usize) {
        let left_out = self.left_out(max_tokens);
        let mut entries = Vec::new();
        for (index, message) in self.messages().enumerate() {
            let mut message = message.clone();
            let mut places = 0..;
            message.sentences.retain(|_| !left_out.contains(&(index, places.next())));
            if left_out.contains(&(index, None)) {
                message.proposal = [].into();
            }
            entries.extend((!message.sentences.is_empty()).then_some(Entry::Message(message)));
        }
        (self.with(entries), left_out.iter().filter(|(_, at)| at.is_some()).count())
    }

    fn left_out(&self, max_tokens: usize) -> HashSet<Part> {
        let of_proposal =
            |message: &Message| message.proposal.iter().map(|it| cost(it)).sum::<usize>();
        let said = self.sentences().map(|sentence| cost(&sentence.text));
        if said.chain(self.messages().map(of_proposal)).sum::<usize>()
            + self.messages().count() * MESSAGE_TOKENS
            <= max_tokens
        {
            return HashSet::new();
        }
        let mut parts: Vec<(f32, Part, usize)> = Vec::new();
        for (index, message) in self.messages().enumerate() {
            let is_open = local::is_open(&message.proposal);
            parts.push((if is_open { OPEN } else { CONTEXT }, (index, None), of_proposal(message)));
            for (at, odds) in local::scorer::odds(message).enumerate() {
                let rank = if is_open && at == 0 { odds.max(OPEN) } else { odds };
                parts.push((rank, (index, Some(at)), cost(&message.sentences[at].text)));
            }
        }
        parts.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.cmp(&one.1)));
        let (mut room, mut shown) = (max_tokens, HashSet::new());
        parts.retain(|(_, (message, _), cost)| {
            let frame = if shown.contains(message) { 0 } else { MESSAGE_TOKENS };
            let Some(rest) = room.checked_sub(cost + frame) else { return true };
            room = rest;
            shown.insert(*message);
            false
        });
        parts.into_iter().map(|(_, part, _)| part).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Event, Redactor, Source};

    #[test]
    fn what_is_likeliest_to_stand_is_shown_and_the_rest_is_counted() {
        let typed = ["Never push to main. Run the tests.", "Show me the log. Always sign commits."];
        let source = Source::new(
            4,
            typed.map(|text| Event::Human(text.into())).into(),
            &Redactor::default(),
        );
        let (excerpt, left_out) = source.excerpt(64);
        let shown: Vec<_> = excerpt.sentences().map(|s| &s.text[..]).collect();
        assert_eq!(shown, ["Never push to main.", "Always sign commits."]);
        assert_eq!((left_out, excerpt.revision), (2, 5));
        assert_eq!(source.excerpt(120), (source, 0));
    }
}
