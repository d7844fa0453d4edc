//! Watches a streamed reply for the provider's verdict and for the end of its summary.
//!
//! The caller owns the bytes and the watcher only answers with offsets, so whatever goes wrong
//! here, the caller can still forward exactly what it received.

#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::{Insertion, Protocol, json::Object, protocol::is_error};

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

/// The end of a summary, with the offset of each event's frame.
pub(crate) struct Held<'a> {
    pub bytes: &'a [u8],
    pub events: Vec<(usize, Object<'a>)>,
    pub had_deltas: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Progress {
    /// How many of the pending bytes to forward now, and leave out of the next call.
    pub forward: usize,
    /// The first event that is more than a ping, once there has been one.
    pub verdict: Option<Verdict>,
    /// There is nothing more to watch. The bytes that remain hold the summary's end, if any.
    pub finished: bool,
}

/// Every offset is into the bytes that are still pending.
pub struct SummaryWatcher {
    protocol: Protocol,
    frame_start: usize,
    line_start: usize,
    /// Where the search for the end of the line goes on, so that no byte is searched twice.
    searched: usize,
    data: Option<Range<usize>>,
    named_error: bool,
    /// The frames held back: where each starts, and its data.
    held: Vec<(usize, Range<usize>)>,
    verdict: Option<Verdict>,
    has_text: bool,
    had_deltas: bool,
}

impl SummaryWatcher {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            frame_start: 0,
            line_start: 0,
            searched: 0,
            data: None,
            named_error: false,
            held: Vec::new(),
            verdict: None,
            has_text: false,
            had_deltas: false,
        }
    }

    /// Reads on in `pending`: everything received and not yet forwarded.
    pub fn watch(&mut self, pending: &[u8]) -> Progress {
        let mut finished = false;
        while !finished && let Some(found) = memchr::memchr(b'\n', &pending[self.searched..]) {
            let range = self.line_start..self.searched + found;
            (self.line_start, self.searched) = (range.end + 1, range.end + 1);
            let line = pending[range.clone()].trim_ascii_end();
            if line.is_empty() {
                finished = self.end_frame(pending);
            } else if line.starts_with(b"data:") {
                self.data = Some(range.start + "data:".len()..range.end);
            } else if let Some(name) = line.strip_prefix(b"event:") {
                self.named_error = name.trim_ascii() == b"error";
            }
        }
        self.searched = pending.len();
        let forward = self.held.first().map_or(self.frame_start, |(start, _)| *start);
        self.forget(forward);
        Progress { forward, verdict: self.verdict, finished }
    }

    /// Whether the watch finished at the end of a summary, rather than at an error or at none.
    pub fn holds_summary(&self) -> bool {
        !self.held.is_empty()
    }

    /// Adds `text` to the summary whose end is in `pending`.
    pub fn append(&self, pending: &[u8], text: &str) -> Option<Vec<Insertion>> {
        let parse = |(start, data): &(usize, Range<usize>)| {
            Some((*start, Object::parse(&pending[data.clone()]).ok()?))
        };
        let events = self.held.iter().map(parse).collect::<Option<_>>()?;
        let held = Held { bytes: pending, events, had_deltas: self.had_deltas };
        self.protocol.rules().append(&held, text).filter(|insertions| !insertions.is_empty())
    }

    /// Returns whether the watch is over.
    fn end_frame(&mut self, pending: &[u8]) -> bool {
        let start = std::mem::replace(&mut self.frame_start, self.line_start);
        let event = self
            .data
            .take()
            .and_then(|data| Some((Object::parse(&pending[data.clone()]).ok()?, data)));
        if std::mem::take(&mut self.named_error) || event.as_ref().is_some_and(|(e, _)| is_error(e))
        {
            self.verdict.get_or_insert(Verdict::Refused);
            self.held.clear();
            return true;
        }
        let Some((event, data)) = event else { return false };
        let (signal, text) = self.protocol.rules().signal(&event);
        if signal != Signal::Quiet {
            self.verdict.get_or_insert(Verdict::Accepted);
        }
        if signal == Signal::Begin {
            (self.has_text, self.had_deltas) = (false, false);
        }
        self.has_text |= text.is_some_and(|text| !text.is_blank());
        self.had_deltas |= signal == Signal::Delta;
        match signal {
            Signal::Begin | Signal::Delta => self.held.clear(),
            // An empty summary gets no block, which would hide the failure from the agent.
            Signal::Stop | Signal::End if self.has_text => self.held.push((start, data)),
            Signal::Stop | Signal::End | Signal::Quiet | Signal::Other => {}
        }
        signal == Signal::End
    }

    fn forget(&mut self, bytes: usize) {
        if bytes == 0 {
            return;
        }
        let held =
            self.held.iter_mut().flat_map(|(start, data)| [start, &mut data.start, &mut data.end]);
        let data = self.data.iter_mut().flat_map(|data| [&mut data.start, &mut data.end]);
        let marks = [&mut self.frame_start, &mut self.line_start, &mut self.searched];
        held.chain(data).chain(marks).for_each(|offset| *offset -= bytes);
    }
}
