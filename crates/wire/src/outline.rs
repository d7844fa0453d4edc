//! The form of a request's history without its text: which window it is in, how large it is, and
//! where a pin can go.

use std::sync::Arc;

use capsule::{Digest, Hasher, hex_id};
use serde::{Deserialize, Serialize};

use crate::{
    Insertion, Lines, Protocol, Summary, Window,
    json::Json,
    rules::Evidence,
    transcript::{Head, Message, Part, Role},
};

/// Below this, dropping half of a history says nothing.
const MIN_MESSAGES_TO_SHRINK: usize = 8;
/// The most calls of one summary that are looked for.
const MAX_PIECES: usize = 16;

hex_id!(
    /// A hash of a message, of a run of messages, or of a line of text.
    Mark, 12
);

#[derive(Debug)]
pub struct Outline {
    /// Where the window starts, if it could need a pin.
    pub seam: Option<Seam>,
    /// Names the window, whether or not it needs a pin.
    pub window: Option<Digest>,
    /// The provider binds thinking to all that came before it, so a lost pin would earn a 400.
    pub binds_prefix: bool,
    /// The request asks for thinking outright.
    pub thinks: bool,
    /// The request goes on from a response that the provider keeps, and so has only what is new.
    previous: Option<Mark>,
    protocol: Protocol,
    /// Where the history starts in the body. Every other offset is from there.
    origin: usize,
    lines: Vec<Line>,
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
pub(crate) struct Line {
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

/// How large a history was, and how it ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub messages: usize,
    bytes: usize,
    /// The last two messages, the newest first.
    tail: Vec<Mark>,
}

/// Where a pin goes in each request of its window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Directly after this run of messages from the seam on, or else at the end of the summary.
    after: Option<Run>,
    /// The whole window when the place was chosen.
    opening: Run,
    previous: Option<Mark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Run {
    messages: usize,
    mark: Mark,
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
        window: &Window,
        mut lines: Vec<Line>,
        is_declared: bool,
    ) -> Self {
        let (request, transcript) = (evidence.request, evidence.transcript);
        let protocol = request.endpoint.protocol;
        let thinking = transcript.request.object("thinking").word("type");
        let thinks = !matches!(&thinking[..], "" | "disabled");
        let has_thought = thinking.is_empty() && lines.iter().any(|line| line.has_thought);
        if !is_declared && window.opaque.is_none() && window.summaries.is_empty() {
            lines.clear();
        }
        let previous = transcript
            .request
            .get("previous_response_id")
            .or(transcript.request.get("conversation"));
        let previous = previous.filter(|_| protocol == Protocol::Responses && !request.is_whole);
        let origin = transcript.history.first().and_then(|at| request.body.element_offset(at));
        let mut outline = Self {
            seam: None,
            window: None,
            binds_prefix: matches!(protocol, Protocol::Anthropic | Protocol::Chat)
                && (thinks || has_thought),
            thinks,
            previous: previous
                .map(|id| Mark(Hasher::new("carryover/previous/1").part(id.raw()).finish())),
            protocol,
            origin: origin.unwrap_or(0),
            lines,
        };
        outline.find_seam(&transcript.head, window, is_declared);
        outline
    }

    fn find_seam(&mut self, head: &Arc<Head>, window: &Window, is_declared: bool) {
        let first_summary = window.summaries.first().filter(|summary| !summary.is_pasted);
        if let Some((line, id)) = window
            .opaque
            .filter(|(line, _)| first_summary.is_none_or(|summary| summary.line <= *line))
        {
            self.window = Some(id);
            let text = SeamText::Opaque;
            self.seam = Some(Seam { kind: SeamKind::Opaque, text, line, text_end: None });
        } else if let Some(&Summary { id, line, text_end, ref pieces, .. }) = first_summary {
            self.window = Some(id);
            if !window.summaries.iter().any(|summary| summary.has_block) {
                let text = SeamText::Summary(pieces.clone());
                self.seam = Some(Seam { kind: SeamKind::Summary, text, line, text_end });
            }
        } else if let [first, second, ..] = &self.lines[..]
            && is_declared
            && self.previous.is_none()
        {
            let hasher = Hasher::new("carryover/opening/1");
            self.window = Some(Digest(hasher.part(first.mark.0.0).part(second.mark.0.0).finish()));
            let (text, text_end) = (SeamText::Unmarked(head.clone()), head.text_end);
            self.seam = Some(Seam { kind: SeamKind::Unmarked, text, line: 0, text_end });
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.lines[..])
    }

    /// Whether the provider holds a part of the history that we have not seen.
    pub fn is_partial(&self) -> bool {
        self.previous.is_some()
    }

    pub fn shape(&self) -> Shape {
        let tail = self.lines.iter().rev().take(2).map(|line| line.mark).collect();
        Shape {
            messages: self.lines.len(),
            bytes: self.lines.iter().map(|line| line.bytes).sum(),
            tail,
        }
    }

    pub fn has_reply(&self) -> bool {
        self.lines.iter().any(|line| line.role == Role::Assistant)
    }

    /// Whether this is the conversation that had just opened with one message.
    pub fn grew_from(&self, earlier: &Shape) -> bool {
        earlier.messages == 1 && self.lines.first().map(|line| &line.mark) == earlier.tail.first()
    }

    /// If `earlier` was cut to half or less with its last messages intact: how many messages
    /// stand for it now.
    pub fn shrank_from(&self, earlier: &Shape) -> Option<usize> {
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
    pub fn choose_place(&self) -> Option<Place> {
        let (seam, lines) = (self.seam.as_ref()?, self.since_seam());
        let (opening, previous) = (Run::of(lines), self.previous);
        let keeps_turns = seam.kind == SeamKind::Opaque && self.protocol == Protocol::Anthropic;
        let floor = lines
            .iter()
            .rposition(|line| line.is_signed || (keeps_turns && line.role == Role::Assistant));
        if floor.is_none() && seam.text_end.is_some() {
            return Some(Place { after: None, opening, previous });
        }
        let is_gap = |&at: &usize| {
            let joins = |next: &Line| {
                next.has_result
                    || (next.role == Role::Assistant && lines[at].role == Role::Assistant)
            };
            !lines[at].is_unfinished && !lines.get(at + 1).is_some_and(joins)
        };
        let at = (floor.unwrap_or(0)..lines.len()).find(is_gap)?;
        Some(Place { after: Some(Run::of(&lines[..=at])), opening, previous })
    }

    /// Whether the messages before `place` are still there, and not rewound.
    pub fn has(&self, place: &Place) -> bool {
        place.after.is_none_or(|run| self.opens_with(run))
    }

    /// Whether this history goes on from the one in which `place` was chosen, as a fork's does.
    pub fn continues(&self, place: &Place) -> bool {
        self.since_seam().len() > place.opening.messages && self.opens_with(place.opening)
    }

    /// Puts `block` at `place`. A chain of responses gets it once, in the request that chose it.
    pub fn pin(&self, place: &Place, block: &str) -> Option<Insertion> {
        if self.lines.is_empty() || (self.previous.is_some() && self.previous != place.previous) {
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

    fn opens_with(&self, run: Run) -> bool {
        self.since_seam().get(..run.messages).is_some_and(|lines| Run::of(lines) == run)
    }

    fn since_seam(&self) -> &[Line] {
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

impl Line {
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

impl Run {
    fn of(lines: &[Line]) -> Self {
        let hasher = lines
            .iter()
            .fold(Hasher::new("carryover/run/1"), |hasher, line| hasher.part(line.mark.0.0));
        Self { messages: lines.len(), mark: Mark(hasher.finish()) }
    }
}
