//! The part of a source that a model is shown.

use std::collections::HashSet;

use crate::{Entry, Source, local};

/// What a sentence costs in a prompt besides its own text.
const FRAMING_TOKENS: usize = 9;
/// Where the two sides of an open proposal rank among sentences, and where any other proposal does.
const OPEN: f32 = local::SURE;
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

impl Source {
    /// The messages within `max_tokens`. Where they do not all fit, the sentences that are least
    /// likely to stand are left to the local tier, and their number is returned too.
    pub fn excerpt(&self, max_tokens: usize) -> (Self, usize) {
        let left_out = self.left_out(max_tokens);
        let mut entries = Vec::new();
        for (index, (proposal, sentences)) in self.messages().enumerate() {
            let kept =
                (0..).zip(sentences).filter(|(at, _)| !left_out.contains(&(index, Some(*at))));
            let sentences: Vec<_> = kept.map(|(_, sentence)| sentence.clone()).collect();
            let proposal =
                if left_out.contains(&(index, None)) { Vec::new() } else { proposal.into() };
            entries
                .extend((!sentences.is_empty()).then_some(Entry::Message { proposal, sentences }));
        }
        (self.with(entries), left_out.iter().filter(|(_, at)| at.is_some()).count())
    }

    fn left_out(&self, max_tokens: usize) -> HashSet<Part> {
        let escapes = |text: &str| {
            text.matches(['"', '\\']).count() + 4 * text.matches(char::is_control).count()
        };
        let cost = |text: &String| tokens(text) + escapes(text) + FRAMING_TOKENS;
        let texts = self
            .messages()
            .flat_map(|(proposal, said)| proposal.iter().chain(said.iter().map(|s| &s.text)));
        if texts.map(cost).sum::<usize>() <= max_tokens {
            return HashSet::new();
        }
        let mut parts: Vec<(f32, Part, usize)> = Vec::new();
        for (index, (proposal, sentences)) in self.messages().enumerate() {
            let is_open = local::is_open(proposal);
            parts.push((
                if is_open { OPEN } else { CONTEXT },
                (index, None),
                proposal.iter().map(cost).sum(),
            ));
            for (at, sentence) in sentences.iter().enumerate() {
                let rank =
                    if is_open && at == 0 { OPEN } else { local::confidence(&sentence.text) };
                parts.push((rank, (index, Some(at)), cost(&sentence.text)));
            }
        }
        parts.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.cmp(&one.1)));
        let mut room = max_tokens;
        parts.retain(|(.., cost)| room.checked_sub(*cost).map(|rest| room = rest).is_none());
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
        let (excerpt, left_out) = source.excerpt(32);
        let shown: Vec<_> =
            excerpt.messages().flat_map(|(_, said)| said).map(|s| &s.text[..]).collect();
        assert_eq!(shown, ["Never push to main.", "Always sign commits."]);
        assert_eq!((left_out, excerpt.revision), (2, 5));
        assert_eq!(source.excerpt(100), (source, 0));
    }
}
