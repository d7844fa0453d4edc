//! The form of a request's history without its text: which window it is in, how large it is, and
//! where a pin or a memo can go.

use std::sync::Arc;

use capsule::{Digest, Hasher};
use contracts::{HistoryShape, Mark, MemoPlace, PinPlace, Run};

use crate::{
    AgentSummary, Insertion, Lines, Protocol, Shown, Thread,
    json::Json,
    message::{Message, Part, Role},
    rules::Evidence,
    transcript::Head,
};

/// Below this, dropping half of a history says nothing.
const MIN_MESSAGES_TO_SHRINK: usize = 8;
/// The most calls of one summary that are looked for.
const MAX_PIECES: usize = 16;
const RUN: &str = "carryover/run/1";
/// A rewind past this many of the user's messages is not told from a rewrite.
const MAX_REWINDS: usize = 128;

#[derive(Debug)]
pub struct Outline {
    /// Where the window starts, if it could need a pin.
    pub seam: Option<Seam>,
    /// Names the window, whether or not it needs a pin.
    pub window: Option<Digest>,
    /// The provider binds thinking to all that came before it, so a lost pin would earn a 400.
    pub binds_prefix: bool,
    /// Text that is added to the reply will come back in later requests, and breaks no format.
    pub may_add_to_reply: bool,
    pub thread: Thread,
    /// The offset of the closing quote of the first message's text, if that is the user's.
    first_text_end: Option<usize>,
    protocol: Protocol,
    /// Where the history starts in the body. Every other offset is from there.
    origin: usize,
    lines: Vec<OutlinedMessage>,
}

/// What has become of the end of a history that an earlier request showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The request opens a new conversation.
    Cleared,
    /// Whatever is missing from the end, the user took back or the agent keeps for the next window.
    Rewound,
    /// That may be so, or else a plugin has put something in its place.
    Unclear,
    /// The same, but the history is longer than a rewrite would leave it.
    Longer,
    /// The provider holds it.
    Hidden,
}

/// The start of a window that has no block.
#[derive(Debug)]
pub struct Seam {
    pub kind: SeamKind,
    text: SeamText,
    /// The index of its message.
    pub line: usize,
    /// The offset of the closing quote of its text.
    text_end: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeamKind {
    Opaque,
    Summary,
    /// No summary is marked as one, so only what the branch held before can tell.
    Unmarked,
}

#[derive(Debug)]
enum SeamText {
    Opaque,
    Summary(Arc<[String]>),
    Unmarked(Arc<Head>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct OutlinedMessage {
    mark: Mark,
    role: Role,
    bytes: usize,
    end: usize,
    is_signed: bool,
    has_thought: bool,
    /// A call or bare reasoning, which what follows belongs to.
    is_unfinished: bool,
    has_result: bool,
}

impl Seam {
    /// What may be the summary, in a piece for each call that wrote it.
    pub fn pieces(&self) -> Vec<Lines> {
        match &self.text {
            SeamText::Opaque => Vec::new(),
            SeamText::Summary(pieces) => {
                pieces.iter().take(MAX_PIECES).map(|piece| Lines::of(piece)).collect()
            }
            SeamText::Unmarked(head) => {
                let texts = head.texts.iter().filter(|text| !opens_with_joined_tag(text));
                vec![Lines::of(&texts.map(String::as_str).collect::<Vec<_>>().join("\n"))]
            }
        }
    }
}

impl Outline {
    pub(crate) fn new(
        evidence: &Evidence<'_>,
        shown: &Shown,
        mut lines: Vec<OutlinedMessage>,
        (is_declared, is_known_agent): (bool, bool),
    ) -> Self {
        let (request, transcript) = (evidence.request, evidence.transcript);
        let protocol = request.endpoint.protocol;
        let (body, thinking) = (&transcript.request, transcript.request.object("thinking"));
        let thinks = match &thinking.word("type")[..] {
            "" => lines.iter().any(|line| line.has_thought),
            kind => kind != "disabled",
        };
        let forgives =
            thinking.object("block_binding").word("prefix_mismatch_behavior") == "drop_block";
        let format = body.object("output_config").get("format").or(body.get("output_format"));
        let thread =
            Thread::of(request, body, lines.iter().any(|line| line.role == Role::Assistant));
        let first_text_end = transcript
            .head
            .text_end
            .filter(|_| lines.first().is_some_and(|it| it.role == Role::User));
        let is_followed = is_declared || is_known_agent || thread.goes_on;
        if !is_followed && shown.opaque.is_none() && shown.summaries.is_empty() {
            lines.clear();
        }
        let origin = transcript.history.first().and_then(|at| request.body.element_offset(at));
        let mut outline = Self {
            seam: None,
            window: None,
            binds_prefix: matches!(protocol, Protocol::Anthropic | Protocol::Chat)
                && thinks
                && !forgives,
            may_add_to_reply: !thread.goes_on && format.or(body.get("response_format")).is_none(),
            thread,
            first_text_end,
            protocol,
            origin: origin.unwrap_or(0),
            lines,
        };
        outline.find_seam(&transcript.head, shown, is_declared);
        outline
    }

    fn find_seam(&mut self, head: &Arc<Head>, shown: &Shown, is_declared: bool) {
        let first_summary = shown.summaries.first().filter(|summary| !summary.is_pasted);
        if let Some((line, id)) = shown
            .opaque
            .filter(|(line, _)| first_summary.is_none_or(|summary| summary.line <= *line))
        {
            self.window = Some(id);
            let text = SeamText::Opaque;
            self.seam = Some(Seam { kind: SeamKind::Opaque, text, line, text_end: None });
        } else if let Some(&AgentSummary { id, line, text_end, ref pieces, .. }) = first_summary {
            self.window = Some(id);
            if !shown.summaries.iter().any(|summary| summary.has_block) {
                // Two summaries may be empty, but the messages that an agent keeps before them differ.
                if shown.keeps_messages() {
                    let kept = run_of(&self.lines[..line.min(self.lines.len())]).mark;
                    self.window = Some(Digest(
                        Hasher::new("carryover/kept/1").part(id.0.0).part(kept.0.0).finish(),
                    ));
                }
                let text = SeamText::Summary(pieces.clone());
                self.seam = Some(Seam { kind: SeamKind::Summary, text, line, text_end });
            }
        } else if let [first, second, ..] = &self.lines[..]
            && is_declared
            && !self.is_partial()
        {
            let hasher = Hasher::new("carryover/opening/1");
            self.window = Some(Digest(hasher.part(first.mark.0.0).part(second.mark.0.0).finish()));
            let (text, text_end) = (SeamText::Unmarked(head.clone()), head.text_end);
            self.seam = Some(Seam { kind: SeamKind::Unmarked, text, line: 0, text_end });
        }
    }

    /// Says that the provider's last reply ended in this opaque summary, which the request lacks.
    pub fn follow_summary(&mut self, id: Digest) {
        let (text, text_end) = (SeamText::Opaque, self.first_text_end);
        self.window = Some(id);
        self.seam = Some(Seam { kind: SeamKind::Opaque, text, line: 0, text_end });
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.lines[..])
    }

    /// Whether the provider holds a part of the history that we have not seen.
    pub fn is_partial(&self) -> bool {
        self.thread.after.is_some()
    }

    pub fn shape(&self) -> HistoryShape {
        let tail = self.lines.iter().rev().take(2).map(|line| line.mark).collect();
        HistoryShape {
            messages: self.lines.len(),
            bytes: self.lines.iter().map(|line| line.bytes).sum(),
            tail,
            rewinds: Vec::new(),
        }
    }

    /// The same with the places that a rewind could go back to, which are more work.
    pub fn shape_with_rewinds(&self, shown: &Shown) -> HistoryShape {
        let (mut spoken, mut hasher) = (shown.human_lines().peekable(), Hasher::new(RUN));
        let mut rewinds = Vec::new();
        for (messages, line) in self.lines.iter().enumerate().filter(|_| !self.is_partial()) {
            if std::iter::from_fn(|| spoken.next_if_eq(&messages)).count() > 0 {
                rewinds.push(Run { messages, mark: Mark(hasher.clone().finish()) });
            }
            hasher = hasher.part(line.mark.0.0);
        }
        rewinds.drain(..rewinds.len().saturating_sub(MAX_REWINDS));
        HistoryShape { rewinds, ..self.shape() }
    }

    /// Whether the message before the last of `earlier` is still in its place.
    pub fn goes_on_from(&self, earlier: &HistoryShape) -> bool {
        let at = earlier.messages.checked_sub(earlier.tail.len());
        let line = at.and_then(|at| self.lines.get(at)).map(|line| &line.mark);
        self.lines.len() > earlier.messages && line.is_some() && line == earlier.tail.last()
    }

    /// A turn after a rewind has the history up to one of the user's messages, and a new one. A
    /// compaction may lack any of the newest messages, since agents keep those.
    pub fn change_from(&self, earlier: &HistoryShape, is_turn: bool, shown: &Shown) -> Change {
        let messages = self.lines.len();
        let opens_with =
            |run: &Run| self.lines.get(..run.messages).is_some_and(|it| run_of(it) == *run);
        let mut short_enough = earlier.rewinds.iter().filter(|run| messages <= run.messages + 1);
        let is_rewound = match (is_turn, earlier.rewinds.first()) {
            (_, None) => true,
            (true, _) => short_enough.any(opens_with),
            (false, Some(first)) => {
                let opening = earlier.rewinds.iter().find(|run| run.messages > 0);
                messages <= first.messages + 1 || opening.is_some_and(opens_with)
            }
        };
        match () {
            () if is_turn && messages <= 1 && !shown.has_summary() => Change::Cleared,
            () if is_rewound || self.goes_on_from(earlier) => Change::Rewound,
            () if messages > earlier.messages + 2 => Change::Longer,
            () => Change::Unclear,
        }
    }

    pub fn has_reply(&self) -> bool {
        self.lines.iter().any(|line| line.role == Role::Assistant)
    }

    /// Whether this is the conversation that had just opened with one message.
    pub fn grew_from(&self, earlier: &HistoryShape) -> bool {
        earlier.messages == 1 && self.lines.first().map(|line| &line.mark) == earlier.tail.first()
    }

    /// If `earlier` was cut to half or less with its last messages intact: how many messages
    /// stand for it now.
    pub fn shrank_from(&self, earlier: &HistoryShape) -> Option<usize> {
        let [last, before_last] = earlier.tail[..] else { return None };
        let is_tail = |&at: &usize| {
            let was_answered =
                self.lines.get(at + 1).is_some_and(|next| next.role == Role::Assistant);
            self.lines[at].mark == last && (was_answered || self.lines[at - 1].mark == before_last)
        };
        let kept = &self.lines[..=(1..self.lines.len()).rfind(is_tail)?];
        let bytes: usize = kept.iter().map(|line| line.bytes).sum();
        let is_large = earlier.messages >= MIN_MESSAGES_TO_SHRINK.max(kept.len() * 2)
            && earlier.bytes >= bytes * 2;
        is_large.then_some(kept.len())
    }

    /// The earliest place after everything that the provider has signed, and never between a
    /// call and its result.
    pub fn choose_place(&self) -> Option<PinPlace> {
        let (seam, lines) = (self.seam.as_ref()?, self.since_seam());
        let (opening, previous) = (run_of(lines), self.thread.mark);
        let keeps_turns = seam.kind == SeamKind::Opaque && self.protocol == Protocol::Anthropic;
        let floor = lines
            .iter()
            .rposition(|line| line.is_signed || (keeps_turns && line.role == Role::Assistant));
        if floor.is_none() && seam.text_end.is_some() {
            return Some(PinPlace { after: None, opening, previous });
        }
        let is_gap = |&at: &usize| {
            let joins = |next: &OutlinedMessage| {
                next.has_result
                    || (next.role == Role::Assistant && lines[at].role == Role::Assistant)
            };
            !lines[at].is_unfinished && !lines.get(at + 1).is_some_and(joins)
        };
        let at = (floor.unwrap_or(0)..lines.len()).find(is_gap)?;
        Some(PinPlace { after: Some(run_of(&lines[..=at])), opening, previous })
    }

    /// Whether the messages before `place` are still there, and not rewound.
    pub fn has(&self, place: &PinPlace) -> bool {
        place.after.is_none_or(|run| self.opens_with(run))
    }

    /// Whether this history goes on from the one in which `place` was chosen, as a fork's does.
    pub fn continues(&self, place: &PinPlace) -> bool {
        self.since_seam().len() > place.opening.messages && self.opens_with(place.opening)
    }

    /// Puts `block` at `place`. A chain of responses gets it once, in the request that chose it.
    pub fn pin(&self, place: &PinPlace, block: &str) -> Option<Insertion> {
        if self.lines.is_empty() || (self.is_partial() && self.thread.mark != place.previous) {
            return None;
        }
        let Some(run) = place.after else {
            return Some(Insertion::in_string(
                self.origin + self.seam.as_ref()?.text_end?,
                &format!("\n\n{block}"),
            ));
        };
        let at = self.origin + self.since_seam().get(run.messages.checked_sub(1)?)?.end;
        Some(Insertion { at, text: format!(",{}", self.protocol.format().user_message(block)) })
    }

    pub(crate) fn has_reply_after(&self, message: usize) -> bool {
        self.lines.iter().skip(message).any(|line| line.role == Role::Assistant)
    }

    pub fn first_reply(&self) -> Option<Mark> {
        self.lines.iter().find(|line| line.role == Role::Assistant).map(|line| line.mark)
    }

    /// One reply can be several messages.
    pub fn replies(&self) -> usize {
        let runs = self.lines.chunk_by(|one, next| one.role == next.role);
        runs.filter(|run| run[0].role == Role::Assistant).count()
    }

    /// Names the summary that the window opens with.
    pub fn summary(&self) -> Option<Digest> {
        self.window.filter(|_| self.seam.as_ref().is_none_or(|it| it.kind != SeamKind::Unmarked))
    }

    /// The place after all that the request holds, unless the model is to go on from its own words.
    pub fn end(&self) -> Option<MemoPlace> {
        let is_open = self.lines.last().is_some_and(|last| last.role != Role::Assistant);
        is_open.then(|| MemoPlace { after: run_of(&self.lines), previous: self.thread.mark })
    }

    /// Whether the messages before `place` have been rewound or rewritten.
    pub fn has_lost(&self, place: &MemoPlace) -> bool {
        !self.is_partial() && !self.reaches(place)
    }

    /// Puts `text` at `place`. A thread gets it once, in the request that chose it.
    pub fn memo(&self, place: &MemoPlace, text: &str) -> Option<Insertion> {
        let last =
            self.lines.get(place.after.messages.checked_sub(1)?).filter(|_| self.reaches(place))?;
        let message = self.protocol.format().user_message(text);
        Some(Insertion { at: self.origin + last.end, text: format!(",{message}") })
    }

    fn reaches(&self, MemoPlace { after, previous }: &MemoPlace) -> bool {
        self.thread.mark == *previous
            && self.lines.get(..after.messages).is_some_and(|lines| run_of(lines) == *after)
    }

    fn opens_with(&self, run: Run) -> bool {
        self.since_seam().get(..run.messages).is_some_and(|lines| run_of(lines) == run)
    }

    fn since_seam(&self) -> &[OutlinedMessage] {
        self.seam.as_ref().and_then(|seam| self.lines.get(seam.line..)).unwrap_or_default()
    }
}

/// As `<system-reminder>` or `<environment_context>`. Stored marks depend on it, so it never changes.
fn opens_with_joined_tag(text: &str) -> bool {
    let name = text.strip_prefix('<').and_then(|rest| rest.split(['>', '/', ' ', '\n']).next());
    name.is_some_and(|name| {
        (name.contains(['-', '_']) || name == "carryover")
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    })
}

impl OutlinedMessage {
    /// The mark leaves out what agents change in old messages: reminders and tools' output.
    pub fn new(message: &Message<'_>, sent: Json<'_>, history: &[u8]) -> Self {
        let has = |is: fn(&Part<'_>) -> bool| message.parts.iter().any(is);
        let hasher =
            Hasher::new("carryover/message/1").part([u8::from(message.role == Role::Assistant)]);
        let hasher = message.parts.iter().fold(hasher, |hasher, part| match part {
            Part::Text(text, _) if !opens_with_joined_tag(text.trim()) => hasher.part(text.trim()),
            Part::Call { id, .. } | Part::Result { id, .. } => hasher.part(id),
            _ => hasher,
        });
        Self {
            mark: Mark(hasher.finish()),
            role: message.role,
            bytes: sent.bytes().len(),
            end: sent.span(history).map_or(0, |span| span.end),
            is_signed: has(|part| matches!(part, Part::Signed | Part::Opaque(_))),
            has_thought: has(|part| matches!(part, Part::Signed)),
            is_unfinished: has(|part| matches!(part, Part::Call { .. }))
                || matches!(message.parts[..], [Part::Signed]),
            has_result: has(|part| matches!(part, Part::Result { .. })),
        }
    }
}

fn run_of(lines: &[OutlinedMessage]) -> Run {
    let hasher = lines.iter().fold(Hasher::new(RUN), |hasher, line| hasher.part(line.mark.0.0));
    Run { messages: lines.len(), mark: Mark(hasher.finish()) }
}
