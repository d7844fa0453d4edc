//! Reads a window's events into its source.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::quality::RandomState;

use super::{Entry, Message, Outcome, Sentence, Source};
use crate::{
    Awaiting, Contents, Event, PlanEvent, PlanState, Position, Redactor, Version,
    event::step_texts,
    local,
    proposal::{proposal, question},
    prose::{MAX_SENTENCE_CHARS, cut_appended, sentences},
    redact::{redact, redact_reply},
};

/// Bounds the time and memory that one window takes. No model's context holds as much.
const MAX_WINDOW_BYTES: usize = 8 * 1024 * 1024;
/// What a line or a sentence counts against that limit besides its own bytes.
const PIECE_BYTES: usize = 64;

/// Reads the lexicon and compiles the patterns, which would otherwise hold up the first compaction.
pub fn warm_up() {
    let said =
        ["Why?\n1. Use tabs, not spaces.", "Yes. Run it on port 1, and again:\n```\n<a>\n```"];
    let events = said
        .into_iter()
        .flat_map(|text| [Event::Assistant(text.into()), Event::Human(text.into())]);
    local::findings(&Contents::default(), &Source::new(0, events.collect(), &Redactor::default()));
}

/// A source as far as it has come. A window mostly grows at its end, and only that is then read.
/// It must always be given the same redactor.
#[derive(Default)]
pub struct SourceBuilder {
    hasher: RandomState,
    /// How many events it has taken in, and their hash with the base's revision.
    taken: (usize, u64),
    entries: Vec<Entry>,
    ordinal: u32,
    assistant: Option<String>,
    /// The entry of the message that the assistant is answering.
    open: Option<usize>,
    plan_just_proposed: bool,
    bytes: usize,
}

impl SourceBuilder {
    /// The same as [`Source::new`].
    pub fn source(
        &mut self,
        base_revision: u32,
        mut events: Vec<Event>,
        redactor: &Redactor,
    ) -> Source {
        events.iter_mut().for_each(Event::cut_middle);
        let (is_silent, unread) = (events.is_empty(), drop_largest(&mut events));
        cut_appended(&mut events);
        let hash = |events: &[Event]| self.hasher.hash_one((base_revision, events));
        let taken = (events.len(), hash(&events));
        if events.get(..self.taken.0).map(hash) != Some(self.taken.1) {
            *self = Self { hasher: self.hasher.clone(), ..Self::default() };
        }
        for mut event in events.into_iter().skip(self.taken.0) {
            event.texts().into_iter().for_each(|text| redactor.apply(text));
            let copies = if matches!(event, Event::Assistant(_)) { 1 } else { 2 };
            self.bytes += event.bytes() * copies + PIECE_BYTES;
            self.take(base_revision + 1, event);
        }
        self.taken = taken;
        let revision = base_revision + u32::from(!self.entries.is_empty());
        let proposed =
            self.assistant.as_deref().map(proposal).filter(|words| local::invites_reply(words));
        let awaiting =
            self.plan_just_proposed.then_some(Awaiting::Plan).or(proposed.map(Awaiting::Proposal));
        let entries = self.entries.clone();
        Source { schema_version: Version, revision, entries, awaiting, is_silent, unread }
    }

    /// About how much memory it takes with one of its sources, which shares the assistant's words.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn take(&mut self, window: u32, event: Event) {
        let mut next = || {
            self.ordinal += 1;
            Position { window, ordinal: self.ordinal }
        };
        match event {
            Event::Assistant(text) => {
                if let Some(Entry::Message(answered)) = self.open.map(|at| &mut self.entries[at]) {
                    answered.outcome = Outcome::of(&text);
                }
                self.assistant = Some(text);
                self.plan_just_proposed = false;
            }
            Event::Human(text) => {
                let proposal = self.assistant.take().as_deref().map(proposal).unwrap_or_default();
                let said = sentences(&redact_reply(question(&proposal), &text));
                let own = said.iter().filter(|(_, form)| !form.may_be_pasted);
                let texts: Vec<_> = own.map(|(text, _)| &text[..]).collect();
                let verdict = local::plan_verdict(&texts, self.plan_just_proposed);
                self.entries.extend(verdict.map(|event| Entry::Plan { position: next(), event }));
                self.bytes += said.len() * (size_of::<Sentence>() + PIECE_BYTES);
                self.open = (!said.is_empty()).then_some(self.entries.len());
                if !said.is_empty() {
                    let place = |(text, form)| Sentence { position: next(), text, form };
                    let sentences = said.into_iter().map(place).collect();
                    let (proposal, outcome) = (proposal.into(), Outcome::default());
                    self.entries.push(Entry::Message(Message { proposal, sentences, outcome }));
                }
                self.plan_just_proposed = false;
            }
            Event::Answer { question, answer } => {
                let (question, answer) = (clip(&question), clip(&redact_reply(&question, &answer)));
                self.entries.push(Entry::Answer { position: next(), question, answer });
            }
            Event::Plan(mut event) => {
                step_texts(&mut event).into_iter().for_each(|text| *text = clip(text));
                self.plan_just_proposed =
                    matches!(event, PlanEvent::Replace { state: PlanState::Proposed, .. });
                self.entries.push(Entry::Plan { position: next(), event });
            }
        }
    }
}

impl Source {
    pub fn new(base_revision: u32, events: Vec<Event>, redactor: &Redactor) -> Self {
        SourceBuilder::default().source(base_revision, events, redactor)
    }

    /// With its first message read as the reply to what `base` was awaiting, if the assistant
    /// said nothing between the two.
    pub fn after(&self, base: &Contents) -> Cow<'_, Self> {
        let Some(awaiting) = &base.awaiting else { return Cow::Borrowed(self) };
        let mut source = self.clone();
        match (awaiting, source.entries.first_mut()) {
            (_, None) if self.is_silent => source.awaiting = Some(awaiting.clone()),
            (
                Awaiting::Proposal(words),
                Some(Entry::Message(Message { proposal, sentences, .. })),
            ) if proposal.is_empty() => {
                *proposal = words[..].into();
                for sentence in sentences {
                    sentence.text = redact_reply(question(words), &sentence.text);
                }
            }
            (Awaiting::Plan, Some(Entry::Message(Message { proposal, sentences, .. })))
                if proposal.is_empty() =>
            {
                let own = sentences.iter().filter(|sentence| !sentence.form.may_be_pasted);
                let texts: Vec<_> = own.map(|sentence| &sentence.text[..]).collect();
                let position = Position { window: self.revision, ordinal: 0 };
                let verdict = local::plan_verdict(&texts, true);
                source.entries.splice(..0, verdict.map(|event| Entry::Plan { position, event }));
            }
            _ => {}
        }
        Cow::Owned(source)
    }
}

/// Brings a window within its limit. What is largest is most likely a paste, so that goes first.
fn drop_largest(events: &mut Vec<Event>) -> usize {
    let worst = events.iter().map(|event| (event.bytes() + 2) * (PIECE_BYTES + 1));
    if worst.sum::<usize>() <= MAX_WINDOW_BYTES {
        return 0;
    }
    let text_cost = |text: &String| {
        let narrow = text.bytes().filter(|byte| matches!(byte, b'\n' | b'.' | b'!' | b'?')).count();
        let wide = if text.is_ascii() { 0 } else { text.matches(['。', '！', '？']).count() };
        text.len() + (narrow + wide + 1) * PIECE_BYTES
    };
    let cost = |event: &mut Event| event.texts().iter().map(|text| text_cost(text)).sum::<usize>();
    let mut by_cost: Vec<_> =
        events.iter_mut().map(|event| cost(event).max(PIECE_BYTES)).zip(0..).collect();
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

/// Redacts first, because half a secret no longer looks like one.
fn clip(text: &str) -> String {
    let text = redact(text.trim());
    match text.char_indices().nth(MAX_SENTENCE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(source: &Source) -> Vec<&str> {
        source.sentences().map(|s| &s.text[..]).collect()
    }

    #[test]
    fn a_window_past_its_limit_loses_its_largest_message() {
        let typed = ["Never push.".into(), "a. ".repeat(200_000), "Always lint.".into()];
        let source = Source::new(0, typed.map(Event::Human).into(), &Redactor::default());
        assert_eq!((said(&source), source.unread), (vec!["Never push.", "Always lint."], 1));
    }

    #[test]
    fn a_draft_gives_the_same_source_however_its_window_grew() {
        let (rng, mut draft, mut events) =
            (&mut fastrand::Rng::with_seed(1), SourceBuilder::default(), vec![]);
        let texts = ["Yes.", "Never push.", "Shall I use sqlx?", "The password is hunter22."];
        for _ in 0..400 {
            let text = texts[rng.usize(..texts.len())].to_owned();
            match rng.u8(..8) {
                0 => events.truncate(rng.usize(..=events.len())),
                1 => events.insert(0, Event::Human(text)),
                2..=4 => events.push(Event::Human(text)),
                _ => events.push(Event::Assistant(text)),
            }
            let (base, redactor) = (u32::from(rng.u8(..10) == 0), Redactor::default());
            let grown = draft.source(base, events.clone(), &redactor);
            assert_eq!(grown, Source::new(base, events.clone(), &redactor));
        }
    }

    #[test]
    fn only_the_human_and_the_plan_make_a_new_revision() {
        let revision = |event| Source::new(4, vec![event], &Redactor::default()).revision;
        assert_eq!(revision(Event::Assistant("Hm.".into())), 4);
        assert_eq!(revision(Event::Human("Hm.".into())), 5);
    }
}
