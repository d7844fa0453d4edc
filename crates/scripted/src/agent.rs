//! An agent that keeps a history and compacts it, speaking as Claude Code or Codex does.

use std::path::Path;

use anyhow::ensure;
use axum::{
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request, StatusCode, request::Builder, response::Parts},
    response::Response,
};
use serde_json::{Value, json};

use crate::Api;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    ClaudeCode,
    Codex(Api),
}

#[derive(Debug, Clone)]
pub struct Session {
    pub agent: Agent,
    pub id: String,
    pub streamed: bool,
    pub headers: Vec<(&'static str, String)>,
    pub history: Vec<Value>,
    /// More members of each request's body.
    pub fields: Value,
    /// Codex keeps these through a compaction.
    pub typed: Vec<Value>,
}

#[derive(Debug)]
pub struct Received {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Session {
    pub fn new(agent: Agent, id: &str) -> Self {
        Self {
            agent,
            id: id.into(),
            streamed: true,
            headers: Vec::new(),
            history: Vec::new(),
            fields: json!({ "model": "scripted" }),
            typed: Vec::new(),
        }
    }

    /// It then tells its model that it works in `folder`.
    #[must_use]
    pub fn working_in(mut self, folder: &Path) -> Self {
        let (field, text) = match self.agent {
            Agent::ClaudeCode => {
                ("system", format!(" - Primary working directory: {}", folder.display()))
            }
            Agent::Codex(_) => ("instructions", format!("<cwd>{}</cwd>", folder.display())),
        };
        self.fields[field] = text.into();
        self
    }

    pub fn api(&self) -> Api {
        match self.agent {
            Agent::ClaudeCode => Api::Messages,
            Agent::Codex(api) => api,
        }
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        let message = json!({ "role": "user", "content": text });
        self.typed.push(message.clone());
        self.history.push(message);
        self
    }

    pub fn assistant(&mut self, text: &str) -> &mut Self {
        self.history.push(json!({ "role": "assistant", "content": text }));
        self
    }

    /// A call of one of Claude Code's tools, and its result.
    pub fn tool(&mut self, name: &str, input: Value, result: &str) -> &mut Self {
        let id = format!("toolu_{}", self.history.len());
        let call = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        let result = json!({ "type": "tool_result", "tool_use_id": id, "content": result });
        self.history.push(json!({ "role": "assistant", "content": [call] }));
        self.history.push(json!({ "role": "user", "content": [result] }));
        self
    }

    /// The request for the next turn.
    pub fn turn(&self, base_url: &str) -> (Builder, Vec<u8>) {
        let (path, history) = match self.api() {
            Api::Messages => ("/v1/messages?beta=true", "messages"),
            Api::Responses => ("/v1/responses", "input"),
            Api::Chat | Api::Gemini => ("/v1/chat/completions", "messages"),
        };
        let id_header =
            if self.agent == Agent::ClaudeCode { "x-claude-code-session-id" } else { "thread-id" };
        let head = Request::post(format!("{base_url}{path}"))
            .header("content-type", "application/json")
            .header(id_header, &self.id);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
        let mut body = self.fields.clone();
        (body["stream"], body[history]) = (self.streamed.into(), self.history.clone().into());
        (head, body.to_string().into_bytes())
    }

    pub fn compaction(&self, base_url: &str) -> (Builder, Vec<u8>) {
        let prompt = match self.agent {
            Agent::ClaudeCode => {
                "CRITICAL: Respond with TEXT ONLY. Now create a detailed summary of the conversation."
            }
            Agent::Codex(_) => {
                "You are performing a CONTEXT CHECKPOINT COMPACTION. Write the handover."
            }
        };
        self.clone().user(prompt).turn(base_url)
    }

    /// Asks for a summary, replaces the history with it, and returns it.
    pub async fn compact(&mut self, base_url: &str) -> anyhow::Result<String> {
        let reply = send(self.compaction(base_url)).await?;
        ensure!(reply.status.is_success(), "the compaction got {}", reply.status);
        let summary = reply.text().replace("<summary>", "").replace("</summary>", "");
        self.resume_from(&summary);
        Ok(summary)
    }

    pub fn resume_from(&mut self, summary: &str) {
        let (opening, kept) = match self.agent {
            Agent::ClaudeCode => {
                ("This session is being continued from an earlier one.", Vec::new())
            }
            Agent::Codex(_) => {
                ("Another language model started to solve this.", self.typed.clone())
            }
        };
        self.history = kept;
        self.history.push(json!({ "role": "user", "content": format!("{opening}\n{summary}") }));
    }
}

pub async fn send((head, body): (Builder, impl Into<Body>)) -> anyhow::Result<Received> {
    // Tests each have a runtime on a thread of their own, and a pooled connection dies with its runtime.
    thread_local!(static CLIENT: runtime::client::Client = runtime::client::new());
    let reply = CLIENT.with(Clone::clone).request(head.body(body.into())?).await?;
    Received::of(reply.map(Body::new)).await
}

impl Received {
    pub async fn of(reply: Response) -> anyhow::Result<Self> {
        let (Parts { status, headers, .. }, body) = reply.into_parts();
        Ok(Self { status, headers, body: to_bytes(body, usize::MAX).await? })
    }

    /// The events of a stream, or the one document of a whole reply.
    pub fn documents(&self) -> Vec<Value> {
        let body = String::from_utf8_lossy(&self.body);
        let documents = body.lines().map(|line| line.strip_prefix("data: ").unwrap_or(line));
        documents.filter_map(|json| serde_json::from_str(json).ok()).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The assistant's text, as an agent would put it together.
    pub fn text(&self) -> String {
        const PLACES: [&str; 7] = [
            "/candidates/0/content/parts/0/text",
            "/delta/text",
            "/item/content/0/text",
            "/choices/0/delta/content",
            "/content/0/text",
            "/output/0/content/0/text",
            "/choices/0/message/content",
        ];
        let text = |document: Value| {
            PLACES.iter().find_map(|place| Some(document.pointer(place)?.as_str()?.to_owned()))
        };
        self.documents()
            .into_iter()
            .filter(|document| document["type"] != "response.output_item.added")
            .filter_map(text)
            .collect()
    }
}

/// The last block in `text`, from tag to tag.
pub fn block_in(text: &str) -> Option<&str> {
    let block = &text[text.rfind("<carryover ")?..];
    block.split_inclusive("</carryover>").next()
}
