//! What matters in a window, redacted and put in order.

use serde::{Deserialize, Serialize};

use crate::{
    Budget, PlanEvent, PlanState, Position, Version, local,
    redact::{redact, redact_reply},
    sentences::{MAX_SENTENCE_CHARS, sentences},
};

/// A proposal is the end of the assistant's last message, where it lists options or asks.
const MAX_PROPOSAL_SENTENCES: usize = 12;
/// Bounds the time and memory that one window takes. No model's context holds as much.
const MAX_WINDOW_BYTES: usize = 4 * 1024 * 1024;
/// What a line or a sentence counts against that limit besides its own bytes.
const PIECE_BYTES: usize = 64;
/// What a sentence costs in an extractor's prompt besides its own bytes.
const FRAMING_BYTES: usize = 16;

/// Something that happened in a window, as a dialect reports it. It is not yet redacted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// Text that the human typed, and nobody else.
    Human(String),
    Assistant(String),
    Answer {
        question: String,
        answer: String,
    },
    Plan(PlanEvent),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence {
    pub position: Position,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// What the human typed, and the assistant's words that it replied to.
    Message {
        proposal: Vec<String>,
        sentences: Vec<Sentence>,
    },
    Answer {
        position: Position,
        question: String,
        answer: String,
    },
    Plan {
        position: Position,
        event: PlanEvent,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    schema_version: Version<1>,
    /// The base's, plus one if there is anything new.
    pub revision: u32,
    pub entries: Vec<Entry>,
    /// How many events were too large to read.
    #[serde(skip)]
    pub unread: usize,
}

impl Source {
    pub fn new(base_revision: u32, mut events: Vec<Event>) -> Self {
        let unread = drop_largest(&mut events);
        let mut last = Position { window: base_revision + 1, ordinal: 0 };
        let mut next = || {
            last.ordinal += 1;
            last
        };
        let mut entries = Vec::new();
        let mut assistant = None;
        let mut plan_just_proposed = false;
        for event in events {
            match event {
                Event::Assistant(text) => {
                    assistant = Some(text);
                    plan_just_proposed = false;
                }
                Event::Human(text) => {
                    let proposal = assistant.take().map(proposal).unwrap_or_default();
                    let said =
                        sentences(&redact_reply(proposal.last().map_or("", String::as_str), &text));
                    let verdict = local::plan_verdict(&said, plan_just_proposed);
                    entries.extend(verdict.map(|event| Entry::Plan { position: next(), event }));
                    if !said.is_empty() {
                        let place = |text| Sentence { position: next(), text };
                        let sentences = said.into_iter().map(place).collect();
                        entries.push(Entry::Message { proposal, sentences });
                    }
                    plan_just_proposed = false;
                }
                Event::Answer { question, answer } => {
                    let (question, answer) =
                        (clip(&question), clip(&redact_reply(&question, &answer)));
                    entries.push(Entry::Answer { position: next(), question, answer });
                }
                Event::Plan(event) => {
                    plan_just_proposed =
                        matches!(event, PlanEvent::Replace { state: PlanState::Proposed, .. });
                    entries.push(Entry::Plan { position: next(), event: clip_steps(event) });
                }
            }
        }
        let revision = base_revision + u32::from(!entries.is_empty());
        Self { schema_version: Version, revision, entries, unread }
    }

    /// Each message of the human's: the proposal before it, and its sentences.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = (&[String], &[Sentence])> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Message { proposal, sentences } => Some((&proposal[..], &sentences[..])),
            Entry::Answer { .. } | Entry::Plan { .. } => None,
        })
    }

    /// What a model could add to: the newest messages that fit the budget. Also returns how many
    /// sentences did not fit, and are left to the local tier.
    pub fn excerpt(&self, budget: Budget) -> (Self, usize) {
        let mut room = Some(budget.bytes());
        let mut fits = |text: &str| {
            room = room.and_then(|room| room.checked_sub(text.len() + FRAMING_BYTES));
            room.is_some()
        };
        let (mut entries, mut left_out) = (Vec::new(), 0);
        for (proposal, sentences) in self.messages().rev() {
            let kept = sentences.iter().rev().take_while(|sentence| fits(&sentence.text)).count();
            let context = proposal.iter().rev().take_while(|text| fits(text)).count();
            left_out += sentences.len() - kept;
            if kept > 0 {
                entries.push(Entry::Message {
                    proposal: proposal[proposal.len() - context..].to_vec(),
                    sentences: sentences[sentences.len() - kept..].to_vec(),
                });
            }
        }
        entries.reverse();
        (Self { entries, ..*self }, left_out)
    }
}

/// Brings a window within its limit. What is largest is most likely a paste, so that goes first.
fn drop_largest(events: &mut Vec<Event>) -> usize {
    let text_cost = |text: &String| {
        let pieces = text.matches(['\n', '.', '!', '?', '。', '！', '？']).count() + 1;
        text.len() + pieces * PIECE_BYTES
    };
    let cost = |event: &Event| match event {
        Event::Human(text) | Event::Assistant(text) => text_cost(text),
        Event::Answer { question, answer } => text_cost(question) + text_cost(answer),
        Event::Plan(PlanEvent::Replace { steps, .. }) => {
            steps.iter().map(|(text, _)| text_cost(text)).sum()
        }
        Event::Plan(PlanEvent::Add { text, .. } | PlanEvent::Update { text: Some(text), .. }) => {
            text_cost(text)
        }
        Event::Plan(_) => PIECE_BYTES,
    };
    let mut by_cost: Vec<_> = events.iter().map(cost).zip(0..).collect();
    by_cost.sort_unstable();
    let (mut used, mut fits) = (0, vec![false; events.len()]);
    for (cost, index) in by_cost {
        used += cost;
        fits[index] = used <= MAX_WINDOW_BYTES;
    }
    let mut verdicts = fits.iter();
    events.retain(|_| verdicts.next() == Some(&true));
    fits.len() - events.len()
}

fn proposal(text: String) -> Vec<String> {
    let mut said = sentences(&redact(&text));
    said.split_off(said.len().saturating_sub(MAX_PROPOSAL_SENTENCES))
}

/// Redacts first, because half a secret no longer looks like one.
fn clip(text: &str) -> String {
    let text = redact(text.trim());
    match text.char_indices().nth(MAX_SENTENCE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn clip_steps(mut event: PlanEvent) -> PlanEvent {
    match &mut event {
        PlanEvent::Replace { steps, .. } => {
            steps.iter_mut().for_each(|(text, _)| *text = clip(text))
        }
        PlanEvent::Add { text, .. } | PlanEvent::Update { text: Some(text), .. } => {
            *text = clip(text)
        }
        _ => {}
    }
    event
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(source: &Source) -> Vec<&str> {
        source.messages().flat_map(|(_, sentences)| sentences).map(|s| &s.text[..]).collect()
    }

    #[test]
    fn a_window_past_its_limit_loses_its_largest_message() {
        let typed = ["Never push.".into(), "a. ".repeat(100_000), "Always lint.".into()];
        let source = Source::new(0, typed.map(Event::Human).into());
        assert_eq!((said(&source), source.unread), (vec!["Never push.", "Always lint."], 1));
    }

    #[test]
    fn an_excerpt_is_the_newest_that_fits_and_counts_the_rest() {
        let source =
            Source::new(4, ["One. Two.", "Three. Four."].map(|t| Event::Human(t.into())).into());
        let (excerpt, left_out) = source.excerpt(Budget::of(16));
        assert_eq!(
            (said(&excerpt), left_out, excerpt.revision),
            (vec!["Two.", "Three.", "Four."], 1, 5)
        );
        assert_eq!(Source::new(4, vec![Event::Assistant("Hm.".into())]).revision, 4);
    }
}
