//! What a story needs of a real agent.

use scripted::{
    Say,
    story::{ANSWER, QUESTION},
};
use serde_json::{Value, json};

use crate::pipe::Pipe;

pub enum Start<'a> {
    New,
    Resume(&'a str),
    Fork(&'a str),
}

/// An agent that names its sessions. A session is its process and the id by which it is resumed.
pub trait Driver {
    /// What the model says, over the first two turns, to ask the question and record the plan.
    fn tool_calls(&self) -> Vec<Say>;
    /// The call that reads a file of the project.
    fn read(&self, file: &str) -> Say;
    async fn open(&self, start: Start<'_>) -> anyhow::Result<(Pipe, String)>;
    async fn say(&self, session: &mut (Pipe, String), text: &str, asks: bool)
    -> anyhow::Result<()>;
    async fn compact(&self, session: &mut (Pipe, String)) -> anyhow::Result<()>;
}

/// One session of an agent that keeps its newest turns through a compaction.
pub trait TailDriver {
    /// The call that reads a file of the project.
    fn read(&self, file: &str) -> Say;
    /// The call that records the plan, if it has a tool for that.
    fn plan(&self) -> Option<Say>;
    async fn say(&mut self, text: &str) -> anyhow::Result<()>;
    async fn compact(&mut self) -> anyhow::Result<()>;
}

#[derive(Clone, Copy)]
pub enum Back {
    Rewind,
    Fork,
}

/// One whose hooks are told when the user goes back.
pub trait RewindDriver: TailDriver {
    /// Goes on from just before the prompt `text`.
    async fn go_back(&mut self, how: Back, text: &str) -> anyhow::Result<()>;
}

/// The input of Claude Code's or Codex's question tool, with the one field in which they differ.
pub fn question((field, value): (&str, Value)) -> Value {
    let options = [ANSWER, "diesel"].map(|label| json!({ "label": label, "description": label }));
    json!({ "questions": [{ "question": QUESTION, "header": "Library", "options": options, field: value }] })
}
