//! Reads a history into a [`Shown`], from its messages or from the text that it was flattened to.

use std::{
    borrow::Cow,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use capsule::{Block, Digest, Event, Hasher};
use foldhash::HashMap;

use super::{AgentSummary, ITEM_BYTES, Said, Shown, print};
use crate::{
    Kind,
    dialect::{self, Dialect, Flattened, OPENING_MESSAGES, Spot, ToolUse, Typed, flat::Speaker},
    message::{Message, Part, Role, output},
    rules::{Agent, Evidence, Recognised},
    transcript::Transcript,
};

const MEMO_IN_REPLY: &str = "\n\n<carryover-";
/// How many lines that look like a speaker's label one message of the human's may hold.
const MAX_QUOTED_LABELS: usize = 8;
/// The most text of one history that is read again in search of such messages.
const MAX_QUOTING_BYTES: usize = 16 * 1024 * 1024;

/// A window part of the way through its history.
#[derive(Clone)]
pub(crate) struct HistoryReader {
    dialect: Box<dyn Dialect>,
    shown: Shown,
    /// The name and input of each call that has no result yet, by its id.
    calls: HashMap<String, Arc<(String, String)>>,
    /// The print of the summary in the instructions, if one was there.
    opened_with: Option<u64>,
    /// Every message so far was in the user's role.
    is_early: bool,
}

impl HistoryReader {
    pub fn new(agent: Agent, transcript: &Transcript<'_>) -> Self {
        let (dialect, mut shown) = (dialect::of(agent), Shown::default());
        let summary = dialect.summary_in_system(transcript);
        summary.inspect(|text| shown.add_summary(&*dialect, text, 0, None));
        let opened_with = summary.map(print);
        Self { dialect, shown, calls: HashMap::default(), opened_with, is_early: true }
    }

    /// Whether it would have started in the same way on this transcript.
    pub fn opened_as(&self, transcript: &Transcript<'_>) -> bool {
        self.dialect.summary_in_system(transcript).map(print) == self.opened_with
    }

    pub fn bytes(&self) -> usize {
        let calls = self.calls.iter().map(|(id, call)| id.len() + call.0.len() + call.1.len());
        self.shown.bytes + calls.map(|bytes| bytes + ITEM_BYTES).sum::<usize>()
    }

    /// With `asks`, the last part of the transcript is the request for a summary.
    pub fn read(&mut self, transcript: &Transcript<'_>, range: Range<usize>, asks: bool) {
        let (messages, skipped) = (&transcript.messages, transcript.skipped);
        let openings: Vec<_> = match skipped {
            0 => messages.iter().take(OPENING_MESSAGES).map(opening).collect(),
            _ => Vec::new(),
        };
        for at in range {
            let message = &messages[at];
            let parts = message.parts.len() - usize::from(asks && at + 1 == messages.len());
            let mut is_attachment = false;
            for part in &message.parts[..parts] {
                let spot = Spot {
                    openings: &openings,
                    is_early: self.is_early && self.shown.opaque.is_none(),
                    index: skipped + at,
                    role: message.role,
                    has_summary: !self.shown.summaries.is_empty(),
                };
                if !(is_attachment && matches!(part, Part::Text(..))) {
                    is_attachment |= self.read_part(part, &spot, transcript.history).is_break();
                }
            }
            self.is_early &= message.role == Role::User;
        }
    }

    /// Breaks where the message's attachments begin.
    fn read_part(&mut self, part: &Part<'_>, spot: &Spot<'_>, history: &[u8]) -> ControlFlow<()> {
        let (dialect, shown, index) = (&mut *self.dialect, &mut self.shown, spot.index);
        let (mut events, mut user_bytes) = (Vec::new(), 0);
        match (spot.role, part) {
            (_, Part::Text(text, _)) if let Some(summary) = dialect.summary(spot, text.trim()) => {
                shown.add_summary(dialect, summary, index, part.text_end(history));
            }
            (Role::User, Part::Text(text, _)) => {
                user_bytes = text.len();
                match dialect.typed(text.trim()) {
                    Typed::Event(event) => events.push(event),
                    Typed::Harness => {}
                    Typed::Attachments => return ControlFlow::Break(()),
                    Typed::EndOfExamples => shown.said.clear(),
                }
            }
            (Role::Assistant, Part::Text(text, _)) => {
                events = dialect.assistant_text(&shown.without_ours(text));
            }
            (Role::Assistant, Part::Call { id, name, input }) => {
                self.calls.insert(id.clone(), Arc::new((name.clone(), input.clone())));
            }
            (_, Part::Result { id, content, is_error })
                if let Some(call) = self.calls.remove(id) =>
            {
                let result = &|| output(*content);
                let tool =
                    ToolUse { is_error: *is_error, ..ToolUse::new(&call.0, &call.1, result) };
                events = dialect.tool_use(&tool);
            }
            (_, Part::Opaque(id)) => shown.opaque = Some((index, *id)),
            _ => {}
        }
        events.into_iter().for_each(|event| shown.hear(event, index..index + 1, false));
        shown.user_bytes += user_bytes;
        ControlFlow::Continue(())
    }

    /// Reads the history inside a compaction's prompt, and says whether it was there.
    pub fn read_flattened(&mut self, transcript: &Transcript<'_>, prompt: &str) -> bool {
        let is_alone = matches!(&transcript.messages[..], [only] if only.parts.len() == 1);
        let Some(flattened) = self.dialect.flattened(prompt, is_alone) else { return false };
        self.shown = Shown::default();
        self.shown.read_flattened(&mut *self.dialect, flattened);
        true
    }

    pub fn finish(self, evidence: &Evidence<'_>, found: &Recognised) -> (Shown, Box<dyn Dialect>) {
        let Self { dialect, mut shown, .. } = self;
        if found.is_subagent {
            shown.silence_humans();
        }
        let is_turn = matches!(found.kind, Kind::Turn | Kind::MayCompact);
        shown.vouches = is_turn && dialect.vouches(evidence);
        let asks = matches!(found.kind, Kind::Compaction | Kind::Draft);
        let doubts_all = asks && dialect.may_be_subagent(evidence);
        // A subagent opens with its parent's prompt, and a fork with a message of the human's.
        let doubts_first = evidence.request.declared.parent.is_some();
        let is_doubted = |said: &&mut Said| doubts_all || (doubts_first && said.span.start == 0);
        for said in shown.said.iter_mut().take_while(is_doubted) {
            said.is_hearsay |= said.is_human();
        }
        shown.keeps_bytes = dialect.keeps_bytes();
        shown.manner = [found.is_subagent, doubts_all, doubts_first];
        (shown, dialect)
    }
}

fn opening<'a>(message: &'a Message<'_>) -> &'a str {
    message.texts().next().unwrap_or_default()
}

impl Shown {
    /// The assistant's own words in a reply that a gateway may have added a pin or memos to.
    fn without_ours<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let (text, memos) = text.split_at(text.find(MEMO_IN_REPLY).unwrap_or(text.len()));
        self.memos_in_replies.extend((!memos.is_empty()).then(|| memos.into()));
        self.bytes += memos.len();
        let Some(block) = Block::last_in(text) else { return text.into() };
        self.block_in_reply = Block::claims(block);
        Block::cut_from(text).into()
    }

    fn read_flattened(
        &mut self,
        dialect: &mut dyn Dialect,
        Flattened { summary, pieces }: Flattened<'_>,
    ) {
        self.is_flattened = true;
        if let Some(summary) = summary {
            self.add_summary(dialect, summary, 0, None);
        }
        let mut quoting_bytes = 0;
        for index in 0..pieces.len() {
            let mut hear = |events: Vec<Event>, end| {
                events.into_iter().for_each(|event| self.hear(event, index..end, true));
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
                    let call = text.strip_suffix(')').and_then(|call| call.split_once('('));
                    let Some((name, input)) = call else { continue };
                    let result = &|| pieces.text(index + 1..index + 2).to_owned();
                    hear(dialect.tool_use(&ToolUse::new(name, input, result)), index + 1);
                }
                _ => {}
            }
        }
    }

    fn add_summary(
        &mut self,
        dialect: &dyn Dialect,
        text: &str,
        line: usize,
        text_end: Option<usize>,
    ) {
        let pieces: Arc<[String]> = match dialect.summary_joint() {
            Some(joint) => text.split(joint).map(str::to_owned).collect(),
            None => [text.to_owned()].into(),
        };
        let mut since_human = self.said.iter().skip_while(|said| !said.is_human());
        let is_pasted = !self.summaries.is_empty() || since_human.any(|said| !said.is_human());
        let id = Digest(Hasher::new("carryover/window/1").words(&pieces.join("\n")).finish());
        let has_block = pieces.iter().any(|piece| Block::seems_to_be_in(piece));
        let after = self.said.len();
        self.bytes += text.len() + ITEM_BYTES;
        self.summaries.push(AgentSummary {
            pieces,
            has_block,
            id,
            line,
            text_end,
            is_pasted,
            after,
        });
    }

    /// A model wrote a subagent's prompt.
    fn silence_humans(&mut self) {
        let (mut read, mut kept) = (0, 0);
        for summary in &mut self.summaries {
            let since_last = self.said.iter().take(summary.after).skip(read);
            kept += since_last.filter(|said| !said.is_human()).count();
            (read, summary.after) = (summary.after, kept);
        }
        self.said.retain(|said| !said.is_human());
    }
}
