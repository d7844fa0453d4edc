//! What happened in a request's history, and where its summaries stand.
//!
//! Some of it may be hearsay: text that reads as the human's, in a place where a tool's output or
//! another model could have put it. Hearsay counts only if the same was seen on an ordinary turn,
//! where its place left no doubt. Such a sighting is kept as a hash, its witness.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use capsule::{Digest, Event, Hasher};

use crate::{
    Kind,
    dialect::{Dialect, Flattened, Spot, ToolUse, Typed, flat::Speaker},
    rules::{Evidence, Recognised},
    transcript::{Part, Role, output},
};

/// How many lines that look like a speaker's label one message of the human's may hold.
const MAX_QUOTED_LABELS: usize = 8;
/// The most hearsay of one request that is looked up, or witnesses that it leaves.
const MAX_WITNESSES: usize = 8192;

#[derive(Debug, Default)]
pub struct Window {
    /// Each text where the agent keeps its summary, which is the only place where a block counts.
    /// There is usually one; a user can paste another.
    pub summaries: Vec<Summary>,
    /// The last opaque summary, and the index of its message.
    pub(crate) opaque: Option<(usize, Digest)>,
    pub(crate) is_flattened: bool,
    said: Vec<Said>,
    leaves_witnesses: bool,
}

#[derive(Debug)]
pub struct Summary {
    /// One for each call that went into it.
    pub pieces: Vec<String>,
    /// The indexes of its message and part.
    pub(crate) at: (usize, usize),
    /// It comes after an exchange between the human and the model.
    pub(crate) is_pasted: bool,
    /// How much was said before it.
    pub after: usize,
}

#[derive(Debug)]
struct Said {
    event: Event,
    /// Its message or, in a flattened history, the run of labelled pieces that it would cover.
    span: Range<usize>,
    is_hearsay: bool,
    follows_output: bool,
}

impl Window {
    pub(crate) fn read(
        dialect: &mut dyn Dialect,
        evidence: &Evidence<'_>,
        found: &Recognised,
    ) -> Self {
        let asks = matches!(found.kind, Kind::Compaction | Kind::Draft);
        let prompt = evidence.transcript.prompt().filter(|_| asks);
        let is_alone = matches!(&evidence.transcript.messages[..], [only] if only.parts.len() == 1);
        let mut window = Self::default();
        match prompt.and_then(|prompt| dialect.flattened(prompt, is_alone)) {
            Some(flattened) => window.read_flattened(dialect, flattened),
            None => window.read_messages(dialect, evidence, prompt.is_some()),
        }
        if found.is_subagent {
            window.silence_humans();
        }
        let is_turn = matches!(found.kind, Kind::Turn | Kind::MayCompact);
        window.leaves_witnesses = is_turn && dialect.leaves_witnesses(evidence);
        let doubts_all = asks && dialect.may_be_subagent(evidence);
        // A subagent opens with its parent's prompt, and a fork with a message of the human's.
        let doubts_first = evidence.request.declared.parent.is_some();
        for said in window.said.iter_mut().filter(|said| matches!(said.event, Event::Human(_))) {
            said.is_hearsay |= doubts_all || (doubts_first && said.span.start == 0);
        }
        window
    }

    fn read_messages(&mut self, dialect: &mut dyn Dialect, evidence: &Evidence<'_>, asks: bool) {
        let messages = &evidence.transcript.messages;
        if let Some(text) = dialect.summary_in_system(&evidence.transcript.system) {
            self.add_summary(dialect, text, (0, 0));
        }
        let mut calls = HashMap::new();
        for (index, message) in messages.iter().enumerate() {
            let parts = message.parts.len() - usize::from(asks && index + 1 == messages.len());
            let mut is_attachment = false;
            for (part_index, part) in message.parts[..parts].iter().enumerate() {
                let spot = Spot {
                    messages,
                    index,
                    role: message.role,
                    has_summary: !self.summaries.is_empty(),
                };
                let events = match (message.role, part) {
                    (_, Part::Text(..)) if is_attachment => continue,
                    (_, Part::Text(text, _))
                        if let Some(summary) = dialect.summary(&spot, text.trim()) =>
                    {
                        self.add_summary(dialect, summary, (index, part_index));
                        continue;
                    }
                    (Role::User, Part::Text(text, _)) => match dialect.typed(text.trim()) {
                        Typed::Event(event) => vec![event],
                        Typed::Harness => continue,
                        Typed::Attachments => {
                            is_attachment = true;
                            continue;
                        }
                        Typed::EndOfExamples => {
                            self.said.clear();
                            continue;
                        }
                    },
                    (Role::Assistant, Part::Text(text, _)) => dialect.assistant_text(text),
                    (Role::Assistant, Part::Call { id, name, input }) => {
                        calls.insert(id, (name, input));
                        continue;
                    }
                    (_, Part::Result { id, content, is_error })
                        if let Some((name, input)) = calls.remove(id) =>
                    {
                        dialect.tool_use(&ToolUse {
                            name,
                            input,
                            result: &|| output(*content),
                            is_error: *is_error,
                        })
                    }
                    (_, Part::Opaque(id)) => {
                        self.opaque = Some((index, *id));
                        continue;
                    }
                    _ => continue,
                };
                let said = |event| Said {
                    event,
                    span: index..index + 1,
                    is_hearsay: false,
                    follows_output: false,
                };
                self.said.extend(events.into_iter().map(said));
            }
        }
    }

    fn read_flattened(
        &mut self,
        dialect: &mut dyn Dialect,
        Flattened { summary, pieces }: Flattened<'_>,
    ) {
        self.is_flattened = true;
        if let Some(summary) = summary {
            self.add_summary(dialect, summary, (0, 0));
        }
        for index in 0..pieces.len() {
            let follows_output = index > 0 && pieces.speaker(index - 1) == Speaker::Output;
            let mut hear = |events: Vec<Event>, end| {
                let said =
                    |event| Said { event, span: index..end, is_hearsay: true, follows_output };
                self.said.extend(events.into_iter().map(said));
            };
            let text = pieces.text(index..index + 1);
            let next = (index + 1 < pieces.len()).then(|| pieces.speaker(index + 1));
            match pieces.speaker(index) {
                // The human may have pasted a transcript, so each way to end the message is tried.
                Speaker::User => {
                    for end in (index + 1..=pieces.len().min(index + 1 + MAX_QUOTED_LABELS)).rev() {
                        if let Typed::Event(event) = dialect.typed(pieces.text(index..end)) {
                            hear(vec![event], end);
                        }
                    }
                }
                Speaker::Assistant if next == Some(Speaker::User) => {
                    hear(dialect.assistant_text(text), index + 1)
                }
                Speaker::Call if next == Some(Speaker::Output) => {
                    let Some((name, input)) =
                        text.strip_suffix(')').and_then(|call| call.split_once('('))
                    else {
                        continue;
                    };
                    let result = &|| pieces.text(index + 1..index + 2).to_owned();
                    hear(
                        dialect.tool_use(&ToolUse { name, input, result, is_error: false }),
                        index + 1,
                    );
                }
                _ => {}
            }
        }
    }

    fn add_summary(&mut self, dialect: &dyn Dialect, text: &str, at: (usize, usize)) {
        let pieces = match dialect.summary_joint() {
            Some(joint) => text.split(joint).map(str::to_owned).collect(),
            None => vec![text.to_owned()],
        };
        let mut since_human =
            self.said.iter().skip_while(|said| !matches!(said.event, Event::Human(_)));
        let is_pasted = !self.summaries.is_empty()
            || since_human.any(|said| !matches!(said.event, Event::Human(_)));
        self.summaries.push(Summary { pieces, at, is_pasted, after: self.said.len() });
    }

    /// A model wrote a subagent's prompt.
    fn silence_humans(&mut self) {
        let is_kept = |said: &Said| !matches!(said.event, Event::Human(_));
        for summary in &mut self.summaries {
            summary.after =
                self.said.iter().take(summary.after).filter(|said| is_kept(said)).count();
        }
        self.said.retain(is_kept);
    }

    /// How much was said in the first `messages` messages.
    pub fn said_in(&self, messages: usize) -> usize {
        if self.is_flattened {
            0
        } else {
            self.said.partition_point(|said| said.span.start < messages)
        }
    }

    /// Whether the human seems to speak after the first `skip` things said.
    pub fn has_human_after(&self, skip: usize) -> bool {
        self.said.iter().skip(skip).any(|said| matches!(said.event, Event::Human(_)))
    }

    /// The witnesses that this turn gives to a later compaction.
    pub fn witnesses(&self) -> Vec<Digest> {
        let is_replied_to =
            |next: Option<&Said>| next.is_some_and(|next| matches!(next.event, Event::Human(_)));
        let said = self.said.iter().enumerate().filter(|(index, said)| {
            let matters = !matches!(said.event, Event::Assistant(_))
                || is_replied_to(self.said.get(index + 1));
            self.leaves_witnesses && !said.is_hearsay && matters
        });
        said.rev().take(MAX_WITNESSES).map(|(_, said)| witness(&said.event)).collect()
    }

    /// The witnesses that the hearsay needs.
    pub fn doubts(&self) -> Vec<Digest> {
        let hearsay = self.said.iter().filter(|said| said.is_hearsay);
        hearsay.take(MAX_WITNESSES * MAX_QUOTED_LABELS).map(|said| witness(&said.event)).collect()
    }

    /// Whether each piece of hearsay has a reading that `witnessed` confirms.
    pub fn is_settled_by(&self, witnessed: &HashSet<Digest>) -> bool {
        let pieces = self.said.chunk_by(|one, next| one.span.start == next.span.start);
        pieces.into_iter().all(|readings| {
            readings
                .iter()
                .any(|said| !said.is_hearsay || witnessed.contains(&witness(&said.event)))
        })
    }

    /// What happened, without the first `skip` things said and without unconfirmed hearsay. Also
    /// returns how many of the human's seeming messages that leaves out.
    pub fn events(&self, skip: usize, witnessed: &HashSet<Digest>) -> (Vec<Event>, usize) {
        let (mut events, mut heard, mut covered) = (Vec::new(), HashSet::new(), 0..0);
        let mut unconfirmed = HashSet::new();
        for said in self.said.iter().skip(skip) {
            if said.is_hearsay {
                let is_human = matches!(said.event, Event::Human(_));
                if self.is_flattened
                    && covered.contains(&said.span.start)
                    && (is_human || said.span != covered)
                {
                    continue;
                }
                let id = witness(&said.event);
                if !witnessed.contains(&id) {
                    unconfirmed.extend(is_human.then_some(said.span.start));
                    continue;
                }
                unconfirmed.remove(&said.span.start);
                // A tool that prints the session's own log would say old things again.
                if !heard.insert(id) && said.follows_output {
                    continue;
                }
                covered = said.span.clone();
            }
            events.push(said.event.clone());
        }
        (events, unconfirmed.len())
    }

    /// Changes whenever the source would.
    pub fn digest(&self) -> Digest {
        let events = self.said.iter().map(|said| &said.event);
        let events = events.filter(|event| !matches!(event, Event::Assistant(_)));
        let hasher = Hasher::new("carryover/events/1");
        Digest(events.fold(hasher, |hasher, event| hasher.part(witness(event).0.0)).finish())
    }
}

fn witness(event: &Event) -> Digest {
    let hasher = Hasher::new("carryover/witness/1");
    let hasher = match event {
        Event::Human(text) => hasher.part("human").words(text),
        Event::Assistant(text) => hasher.part("assistant").words(text),
        Event::Answer { question, answer } => hasher.part("answer").words(question).words(answer),
        Event::Plan(plan) => hasher.part("plan").part(serde_json::to_vec(plan).unwrap_or_default()),
    };
    Digest(hasher.finish())
}
