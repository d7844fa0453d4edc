//! An agent that keeps a history and compacts it, speaking as Claude Code or Codex does.

use anyhow::ensure;
use axum::{
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request, StatusCode, request::Builder},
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
    history: Vec<Value>,
    /// Codex keeps these through a compaction.
    typed: Vec<Value>,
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
            typed: Vec::new(),
        }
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
            Api::Chat => ("/v1/chat/completions", "messages"),
        };
        let id_header =
            if self.agent == Agent::ClaudeCode { "x-claude-code-session-id" } else { "thread-id" };
        let head = Request::post(format!("{base_url}{path}"))
            .header("content-type", "application/json")
            .header(id_header, &self.id);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(*name, value));
        let body = json!({ "model": "scripted", "stream": self.streamed, history: self.history });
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
        Ok(summary)
    }
}

pub async fn send((head, body): (Builder, impl Into<Body>)) -> anyhow::Result<Received> {
    let (head, body) = client().request(head.body(body.into())?).await?.into_parts();
    Ok(Received {
        status: head.status,
        headers: head.headers,
        body: to_bytes(Body::new(body), usize::MAX).await?,
    })
}

/// Reading the system's certificates is slow, so it is done once per thread. Tests each have a
/// runtime on a thread of their own, and a pooled connection dies with its runtime.
fn client() -> runtime::client::Client {
    thread_local!(static CLIENT: runtime::client::Client = runtime::client::new());
    CLIENT.with(Clone::clone)
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The assistant's text, as an agent would put it together.
    pub fn text(&self) -> String {
        const PLACES: [&str; 6] = [
            "/delta/text",
            "/item/content/0/text",
            "/choices/0/delta/content",
            "/content/0/text",
            "/output/0/content/0/text",
            "/choices/0/message/content",
        ];
        let body = String::from_utf8_lossy(&self.body);
        let documents = body.lines().map(|line| line.strip_prefix("data: ").unwrap_or(line));
        let documents = documents.filter_map(|json| serde_json::from_str::<Value>(json).ok());
        let text = |document: Value| {
            PLACES.iter().find_map(|place| Some(document.pointer(place)?.as_str()?.to_owned()))
        };
        documents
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
