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
pub(crate) use frame::server_sent;
pub use frame::{Frame, Frames};
pub use gauge::Gauge;
pub use recorder::{Recorded, Recorder};
use serde_json::Value;

use crate::{
    Protocol, insert,
    json::{Json, Object},
    protocol::is_error,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    Refused,
}

/// What an event means for the summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    /// Keeps the connection open, and says nothing of the request.
    Quiet,
    /// A new piece of content starts, so any before it was not the last.
    Begin,
    Delta,
    /// A piece of content is complete. It may be the last.
    Stop,
    /// No more content will come.
    End,
    Other,
}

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
    /// Like `Pass`, and the reply is over with no summary to add to.
    Over,
}

/// The events at the end of a summary.
pub(crate) struct Held<'a> {
    pub events: Vec<Object<'a>>,
    pub had_deltas: bool,
}

/// A change to the held event at an index.
pub(crate) enum Edit<'a> {
    /// Adds the text to this string in it.
    Extend(usize, Json<'a>),
    Before(usize, Value),
}

pub struct Watcher {
    protocol: Protocol,
    /// From the first event that is more than a ping.
    pub verdict: Option<Verdict>,
    /// The newest piece of the assistant's text, as far as it has come.
    pub text: String,
    had_deltas: bool,
    holds: bool,
    opaque_pieces: Option<[String; 3]>,
}

impl Watcher {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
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
            return Step::Over;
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
        self.follow(signal, &text.and_then(Json::text).unwrap_or_default());
        // An empty summary gets no block, which would hide the failure from the agent.
        let has_text = || !self.text.trim_start().is_empty();
        self.holds = match signal {
            Signal::Begin | Signal::Delta => false,
            Signal::Stop | Signal::End => has_text(),
            Signal::Quiet | Signal::Other => self.holds,
        };
        match (signal, self.holds) {
            (Signal::End, true) => Step::Summary,
            (Signal::End, false) => Step::Over,
            (_, true) => Step::Hold,
            (_, false) => Step::Pass,
        }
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
        let edits =
            self.protocol.format().append(&Held { events, had_deltas: self.had_deltas }, text)?;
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
