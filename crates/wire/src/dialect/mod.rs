//! The agents' dialects, one module each: how an agent names its branch, asks for a summary, and
//! tells the human's words from its own.

mod claude_code;
mod codex;
mod plans;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use capsule::{Digest, Event};
use http::{HeaderMap, header::CONTENT_ENCODING};

use crate::{
    Protocol, Unreadable,
    transcript::{Message, Part, Role, Transcript, history_digest},
};

/// A call asks a handful of questions, and each is looked for in the whole result.
const MAX_QUESTIONS: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    /// An ordinary turn, or any request of an agent that we do not know.
    Turn,
    /// A title, a suggestion or an aside, which leaves the conversation as it was.
    Side,
    /// A compaction whose summary only the provider can read.
    OpaqueCompaction,
    Compaction(Compaction),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Compaction {
    pub dialect: &'static str,
    /// The agent's own ids for the branch.
    pub branch: Vec<String>,
    /// Each text that opens as the agent's summary does, which is the only place where a block
    /// counts. There is usually one; a user can paste another.
    pub summaries: Vec<Summary>,
    /// Everything that happened, including what the agent kept from before a summary.
    pub events: Vec<Event>,
    pub history: Digest,
    pub streamed: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    pub text: String,
    /// How many of the events came before it.
    pub after: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Turn,
    Side,
    Compaction,
}

/// What a piece of user-role text really is.
enum UserText {
    Summary,
    Harness,
    Event(Event),
}

/// A tool's call with its result.
struct ToolUse<'a> {
    name: &'a str,
    input: &'a str,
    result: &'a str,
    is_error: bool,
}

/// One request of one agent. The methods that take `&mut self` are called in the history's order.
trait Dialect {
    fn name(&self) -> &'static str;
    fn branch(&self) -> Vec<String>;
    /// `last` is the text that the conversation ends with, if it is in the user's role.
    fn kind(&self, last: Option<&str>) -> Kind;
    /// The words that every compaction request has, unless the headers say what a request is.
    fn compaction_marker(&self) -> Option<&'static str>;
    fn user_text(&mut self, text: &str) -> UserText;
    fn assistant_text(&mut self, text: String) -> Vec<Event>;
    fn tool_use(&mut self, tool: &ToolUse<'_>) -> Vec<Event>;
}

fn recognise(headers: &HeaderMap) -> Option<Box<dyn Dialect>> {
    claude_code::recognise(headers).or_else(|| codex::recognise(headers))
}

/// A test that parses nothing, and is never false for a compaction. `body` is as it was sent.
pub fn may_be_compaction(headers: &HeaderMap, body: &[u8]) -> bool {
    recognise(headers).is_some_and(|dialect| match dialect.compaction_marker() {
        Some(marker) => {
            headers.contains_key(CONTENT_ENCODING)
                || memchr::memmem::find(body, marker.as_bytes()).is_some()
        }
        None => dialect.kind(None) == Kind::Compaction,
    })
}

/// Reads a request without changing any state. Only a compaction is read past its last message.
pub fn read(protocol: Protocol, headers: &HeaderMap, body: &[u8]) -> Result<Reading, Unreadable> {
    let transcript = Transcript::parse(protocol, body)?;
    let Some(mut dialect) = recognise(headers) else { return Ok(Reading::Turn) };
    let Some(last) = transcript.conversation().next_back() else { return Ok(Reading::Turn) };
    if let [Part::OpaqueCompaction] = last.parts[..] {
        return Ok(Reading::OpaqueCompaction);
    }
    let prompt = last.last_text().filter(|_| last.role == Role::User);
    Ok(match dialect.kind(prompt) {
        Kind::Compaction if prompt.is_some() => {
            Reading::Compaction(compaction(&mut *dialect, &transcript))
        }
        Kind::Side => Reading::Side,
        Kind::Turn | Kind::Compaction => Reading::Turn,
    })
}

fn compaction(dialect: &mut dyn Dialect, transcript: &Transcript<'_>) -> Compaction {
    let mut messages: Vec<Message> = transcript.conversation().collect();
    // The request for a summary is not a part of what is summarised.
    if let Some(prompt) = messages.last_mut() {
        prompt.parts.pop();
    }
    let mut found = Compaction {
        dialect: dialect.name(),
        branch: dialect.branch(),
        summaries: Vec::new(),
        events: Vec::new(),
        history: history_digest(&messages),
        streamed: transcript.streamed,
    };
    let mut calls = HashMap::new();
    for Message { role, parts } in messages {
        for part in parts {
            match (role, part) {
                (Role::User, Part::Text(text)) => match dialect.user_text(text.trim()) {
                    UserText::Summary => {
                        found.summaries.push(Summary { text, after: found.events.len() });
                    }
                    UserText::Event(event) => found.events.push(event),
                    UserText::Harness => {}
                },
                (Role::Assistant, Part::Text(text)) => {
                    found.events.extend(dialect.assistant_text(text))
                }
                (Role::Assistant, Part::Call { id, name, input }) => {
                    drop(calls.insert(id, (name, input)))
                }
                (_, Part::Result { id, text, is_error }) => {
                    if let Some((name, input)) = &calls.remove(&id) {
                        let tool = ToolUse { name, input, result: &text, is_error };
                        found.events.extend(dialect.tool_use(&tool));
                    }
                }
                _ => {}
            }
        }
    }
    found
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    let value = headers.get(name).filter(|value| !value.is_empty())?;
    Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Harnesses wrap what they add in tags such as `<system-reminder>` or `<environment_context>`,
/// and every release brings new ones. HTML that a person starts with has no such joined name.
fn opens_with_harness_tag(text: &str) -> bool {
    let name = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\n']).next());
    name.is_some_and(|name| {
        name.contains(['-', '_'])
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    })
}
