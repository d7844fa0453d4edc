//! Watches a streamed reply for the provider's verdict and for the end of its summary.
//!
//! The caller owns the frames and the watcher only says what to do with each, so whatever goes
//! wrong here, the caller can still forward exactly what it received.

mod frame;
mod gauge;
mod recorder;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use capsule::Digest;

use crate::{
    OwnReply, Protocol, insert,
    json::Json,
    protocol::{Edit, HeldEvents, Signal, Verdict, is_error},
};
pub(crate) use frame::server_sent;
pub use frame::{Frame, Frames};
pub use gauge::Gauge;
pub use recorder::{Recorded, Recorder};

/// What to do with a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Forward whatever is held, and then this.
    Pass,
    /// It may be the summary's end, or comes after a frame that may be.
    Hold,
    /// It carries nothing, so it may overtake what is held.
    Ping,
    /// Like `Pass`, and it completes this opaque summary.
    Opaque(Digest),
    /// With the held frames, it is the summary's end.
    Summary,
    /// Like `Pass`, and the reply is over with no text to add to.
    Blank,
    /// Like `Pass`, and the reply has failed.
    Failed,
}

/// Where in a reply a block may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// After the summary. An empty one gets no block, which would hide the failure from the agent.
    Summary,
    /// After the summary, or in its place.
    EvenIfEmpty,
    /// After the last text, if only calls of tools follow that.
    BeforeCalls,
}

pub struct Watcher {
    protocol: Protocol,
    ending: Ending,
    /// How many pieces of content have begun.
    pieces: usize,
    is_in_calls: bool,
    /// From the first event that is more than a ping.
    pub verdict: Option<Verdict>,
    /// The newest piece of the assistant's text, as far as it has come.
    pub text: String,
    had_deltas: bool,
    holds: bool,
    opaque_pieces: Option<[String; 3]>,
}

impl Watcher {
    pub fn new(protocol: Protocol, ending: Ending) -> Self {
        Self {
            protocol,
            ending,
            pieces: 0,
            is_in_calls: false,
            verdict: None,
            text: String::new(),
            had_deltas: false,
            holds: false,
            opaque_pieces: None,
        }
    }

    pub fn see(&mut self, frame: &Frame) -> Step {
        let event = frame.event();
        if frame.named_error || event.as_ref().is_some_and(is_error) {
            self.verdict.get_or_insert(Verdict::Refused);
            return Step::Failed;
        }
        let Some(event) = event else { return Step::Ping };
        let (signal, text) = self.protocol.format().signal(&event);
        if signal == Signal::Quiet {
            return Step::Ping;
        }
        self.verdict.get_or_insert(Verdict::Accepted);
        if let Some(id) = self.protocol.format().opaque(&event, &mut self.opaque_pieces) {
            self.holds = false;
            return Step::Opaque(id);
        }
        if signal == Signal::Begin {
            self.pieces += 1;
            self.is_in_calls = self.ending == Ending::BeforeCalls
                && self.holds
                && self.protocol.format().starts_call(&event);
        }
        if self.is_in_calls && signal != Signal::End {
            return Step::Hold;
        }
        self.follow(signal, &text.and_then(Json::text).unwrap_or_default());
        self.holds = match signal {
            Signal::Begin | Signal::Delta => false,
            Signal::End if self.ending == Ending::EvenIfEmpty => true,
            Signal::Stop | Signal::End => self.has_text(),
            Signal::Quiet | Signal::Other => self.holds,
        };
        match (signal, self.holds) {
            (Signal::End, true) => Step::Summary,
            (Signal::End, false) => Step::Blank,
            (_, true) => Step::Hold,
            (_, false) => Step::Pass,
        }
    }

    fn has_text(&self) -> bool {
        !self.text.trim_start().is_empty()
    }

    /// The events of one more piece of content, in a protocol that has such pieces.
    fn new_piece(&self, text: &str) -> Vec<Edit<'static>> {
        let (id, model, text) = ("carryover".into(), String::new(), text.into());
        let own = OwnReply { id, model, text, created: 0, streamed: true };
        let (_, events) = self.protocol.format().own_reply(&own);
        let renumbered = |mut event: serde_json::Value| {
            let key = ["index", "output_index"].into_iter().find(|key| event.get(key).is_some())?;
            event[key] = self.pieces.into();
            Some(Edit::Before(0, event))
        };
        events.into_iter().filter_map(renumbered).collect()
    }

    fn follow(&mut self, signal: Signal, text: &str) {
        if signal == Signal::Begin {
            (self.text, self.had_deltas) = (String::new(), false);
        }
        self.had_deltas |= signal == Signal::Delta;
        // Responses ends by repeating the whole text.
        if self.protocol == Protocol::Responses && signal != Signal::Delta && !text.is_empty() {
            self.text.clear();
        }
        self.text += text;
    }

    /// The frames to send in place of the summary's end, so that it goes on with `text`.
    pub fn append(&self, held: &[Frame], text: &str) -> Option<Vec<Bytes>> {
        let events = held.iter().map(|frame| frame.event().unwrap_or_default()).collect();
        let mut edits = if self.has_text() { Vec::new() } else { self.new_piece(text) };
        if edits.is_empty() {
            let held = HeldEvents { events, had_deltas: self.had_deltas };
            edits = self.protocol.format().append(&held, text)?;
        }
        let mut frames = Vec::new();
        for (index, frame) in held.iter().enumerate() {
            let mut insertions = Vec::new();
            for edit in &edits {
                match edit {
                    Edit::Extend(at, string) if *at == index => {
                        insertions.push(string.append(&frame.bytes, text)?)
                    }
                    Edit::Before(at, event) if *at == index => frames.push(frame.alike(event)),
                    _ => {}
                }
            }
            frames.push(insert(&frame.bytes, insertions).into());
        }
        (!edits.is_empty()).then_some(frames)
    }
}
