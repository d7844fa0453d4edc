//! All that the reader has taken from a history up to some message, and that it needs to go on.

use std::{ops::Range, sync::Arc};

use capsule::Hasher;

use crate::{
    Kind,
    dialect::OPENING_MESSAGES,
    message::{hash_history, history_hasher},
    outline::OutlinedMessage,
    rules::{Agent, Evidence, Recognised},
    shown::HistoryReader,
    transcript::{Head, Transcript},
};

/// How far from the end a mark for the provider's cache is looked for.
const MARKED_MESSAGES: usize = 8;

#[derive(Clone)]
pub(crate) struct Progress {
    agent: Agent,
    pub head: Arc<Head>,
    pub shown: HistoryReader,
    /// One for each message.
    pub lines: Vec<OutlinedMessage>,
    /// Of the messages, where the provider may compact them.
    pub history: Option<Hasher>,
    /// The working folder, if the history states it.
    pub folder: Option<Arc<str>>,
}

impl Progress {
    /// Where `evidence` starts. `None` if its bookmark was left by a request of another sort.
    pub fn before(
        evidence: &Evidence<'_>,
        found: &Recognised,
        earlier: Option<&Self>,
    ) -> Option<Self> {
        let (transcript, hashes) = (evidence.transcript, found.kind == Kind::MayCompact);
        let Some(earlier) = earlier else {
            return Some(Self {
                agent: found.agent,
                head: transcript.head.clone(),
                shown: HistoryReader::new(found.agent, transcript),
                lines: Vec::new(),
                history: hashes.then(history_hasher),
                folder: None,
            });
        };
        let fits = matches!(found.kind, Kind::Turn | Kind::Side | Kind::MayCompact)
            && !transcript.messages.is_empty()
            && earlier.agent == found.agent
            && (earlier.history.is_some() || !hashes)
            && earlier.shown.opened_as(transcript);
        fits.then(|| earlier.clone())
    }

    /// Reads these of the transcript's messages. With `asks`, its last part is no part of them.
    pub fn read(&mut self, transcript: &Transcript<'_>, range: Range<usize>, asks: bool) {
        let messages = &transcript.messages[range.clone()];
        self.shown.read(transcript, range.clone(), asks);
        let sent = messages.iter().zip(&transcript.sent[range]);
        self.lines.extend(
            sent.map(|(message, sent)| OutlinedMessage::new(message, *sent, transcript.history)),
        );
        self.history = self.history.take().map(|hasher| hash_history(hasher, messages));
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.head.bytes() + self.shown.bytes() + size_of_val(&self.lines[..])
    }
}

/// The first message that the next turn may send differently, where a bookmark may stand before
/// it. That is the last one or, since agents move their cache marks on, the first with a mark.
pub(crate) fn first_unsettled(transcript: &Transcript<'_>) -> Option<usize> {
    let last = transcript.sent.len().checked_sub(1)?;
    let earliest = OPENING_MESSAGES.saturating_sub(transcript.skipped);
    let is_marked = |at: &usize| transcript.sent[*at].mentions("\"cache_control\"");
    let marked = (last.saturating_sub(MARKED_MESSAGES).max(earliest)..last).find(is_marked);
    Some(marked.unwrap_or(last)).filter(|at| *at >= earliest)
}
