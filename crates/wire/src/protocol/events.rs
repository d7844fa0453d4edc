//! What the events of a streamed reply mean, and the ways to add text to them.

use serde_json::Value;

use crate::json::{Json, Object};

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

/// The events at the end of a summary.
pub(crate) struct HeldEvents<'a> {
    pub events: Vec<Object<'a>>,
    pub had_deltas: bool,
}

/// A change to the held event at an index.
pub(crate) enum Edit<'a> {
    /// Adds the text to this string in it.
    Extend(usize, Json<'a>),
    Before(usize, Value),
}
