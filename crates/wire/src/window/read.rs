//! Reads a history into a [`Window`], from its messages or from the text that it was flattened to.

use std::collections::HashMap;

use capsule::{Digest, Event, Hasher};

use super::{Said, Summary, Window};
use crate::{
    Kind,
    dialect::{Dialect, Flattened, Spot, ToolUse, Typed, flat::Speaker},
    rules::{Evidence, Recognised},
    transcript::{Part, Role, output},
};

/// How many lines that look like a speaker's label one message of the human's may hold.
const MAX_QUOTED_LABELS: usize = 8;
/// The most text of one history that is read again in search of such messages.
const MAX_QUOTING_BYTES: usize = 16 * 1024 * 1024;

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
        for said in window.said.iter_mut().filter(|said| said.is_human()) {
            said.is_hearsay |= doubts_all || (doubts_first && said.span.start == 0);
        }
        window
    }

    fn read_messages(&mut self, dialect: &mut dyn Dialect, evidence: &Evidence<'_>, asks: bool) {
        let messages = &evidence.transcript.messages;
        if let Some(text) = dialect.summary_in_system(&evidence.transcript.system) {
            self.add_summary(dialect, text, (0, 0));
        }
        let openings: Vec<_> =
            messages.iter().map(|message| message.texts().next().unwrap_or_default()).collect();
        let early = messages.iter().take_while(|message| message.role == Role::User).count();
        let mut calls = HashMap::new();
        for (index, message) in messages.iter().enumerate() {
            let parts = message.parts.len() - usize::from(asks && index + 1 == messages.len());
            let mut is_attachment = false;
            for (part_index, part) in message.parts[..parts].iter().enumerate() {
                let spot = Spot {
                    openings: &openings,
                    is_early: index <= early && self.opaque.is_none(),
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
                let said = |event| Said::new(event, index..index + 1, false);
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
        let mut quoting_bytes = 0;
        for index in 0..pieces.len() {
            let mut hear = |events: Vec<Event>, end| {
                let said = |event| Said::new(event, index..end, true);
                self.said.extend(events.into_iter().map(said));
            };
            let text = pieces.text(index..index + 1);
            let next = (index + 1 < pieces.len()).then(|| pieces.speaker(index + 1));
            match pieces.speaker(index) {
                // The human may have pasted a transcript, so each way to end the message is tried.
                Speaker::User => {
                    for end in (index + 1..=pieces.len().min(index + 1 + MAX_QUOTED_LABELS)).rev() {
                        let text = pieces.text(index..end);
                        quoting_bytes += if end > index + 1 { text.len() } else { 0 };
                        if (end == index + 1 || quoting_bytes <= MAX_QUOTING_BYTES)
                            && let Typed::Event(event) = dialect.typed(text)
                        {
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
        let mut since_human = self.said.iter().skip_while(|said| !said.is_human());
        let is_pasted = !self.summaries.is_empty() || since_human.any(|said| !said.is_human());
        let id = Digest(Hasher::new("carryover/window/1").words(&pieces.join("\n")).finish());
        self.summaries.push(Summary { pieces, id, at, is_pasted, after: self.said.len() });
    }

    /// A model wrote a subagent's prompt.
    fn silence_humans(&mut self) {
        let is_kept = |said: &Said| !said.is_human();
        let (mut read, mut kept) = (0, 0);
        for summary in &mut self.summaries {
            kept += self
                .said
                .iter()
                .take(summary.after)
                .skip(read)
                .filter(|said| is_kept(said))
                .count();
            (read, summary.after) = (summary.after, kept);
        }
        self.said.retain(is_kept);
    }
}
