//! A stage whose provider is strict, and the turns of an agent that plays on it.

use std::ops::Deref;

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use rig::{Kind, Output, Strict, blocks, strings};
use scripted::{Agent, Api, Received, Reply, Say, Session, block_in, send, story};
use serde_json::{Value, json};

use crate::stage::{Gate, Stage};

pub const CODEX: Agent = Agent::Codex(Api::Responses);

pub struct Scene {
    pub stage: Stage,
    pub strict: Strict,
}

impl Deref for Scene {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Scene {
    pub async fn new(kind: Kind, toml: &str) -> Self {
        let gate = Gate::closed();
        gate.open();
        Self::holding_extractions(kind, toml, &gate).await
    }

    /// A request's `script` header makes the provider refuse it, or compact it unasked.
    pub async fn holding_extractions(kind: Kind, toml: &str, gate: &Gate) -> Self {
        let strict = Strict::default();
        let shared = (strict.clone(), gate.clone());
        let stage = Stage::new(kind, toml, move |request| {
            let (strict, gate) = shared.clone();
            async move {
                if request.is_extraction() {
                    gate.pass().await;
                }
                let reply = match (
                    request.headers.get("script").map(|how| how.as_bytes()),
                    story::reply(&request),
                ) {
                    (Some(b"status"), _) => return StatusCode::TOO_MANY_REQUESTS.into_response(),
                    (Some(b"event"), _) => {
                        return (
                            [(CONTENT_TYPE, "text/event-stream")],
                            "data: {\"type\":\"error\"}\n\n",
                        )
                            .into_response();
                    }
                    (Some(_), _) => Reply::new(Say::Opaque(String::new(), String::new())),
                    (None, Reply { say: Say::Text(text), .. }) if text == story::SUMMARY => {
                        Reply::text(format!(
                            "<summary>An orders service is under way, part {}.</summary>",
                            strict.contexts().len()
                        ))
                    }
                    (None, usual) => usual,
                };
                strict.answer(&request, reply, request.json()["thinking"].is_object())
            }
        })
        .await;
        Self { stage, strict }
    }

    /// Every block that the model has just read.
    pub fn carried(&self) -> String {
        blocks(&strings(&self.strict.last_context().into())).concat()
    }

    /// Takes a turn through the first gateway, and returns the blocks that the model read.
    pub async fn turn(&self, session: &mut Session) -> String {
        self.turn_at(0, session).await
    }

    pub async fn turn_at(&self, gateway: usize, session: &mut Session) -> String {
        let output = self.ask(gateway, session).await.output();
        session.history.extend(output);
        self.carried()
    }

    pub async fn ask(&self, gateway: usize, session: &Session) -> Received {
        let reply = send(session.turn(&self.services[gateway].url)).await.unwrap();
        assert!(reply.status.is_success(), "{:?}", self.strict.refusals());
        reply
    }

    /// Has the provider compact all but the last `kept` messages into an opaque summary.
    pub async fn compact_opaquely(&self, gateway: usize, session: &mut Session, kept: usize) {
        let tail = session.history.split_off(session.history.len() - kept);
        let mut request = session.clone();
        match session.agent {
            Agent::ClaudeCode => request.fields["compaction"] = json!({ "type": "summarize" }),
            Agent::Codex(_) => request.history.push(json!({ "type": "compaction_trigger" })),
        }
        let retained = if session.agent == CODEX { session.typed.clone() } else { Vec::new() };
        session.history = [retained, self.ask(gateway, &request).await.output(), tail].concat();
    }

    /// Compacts with no gateway in between.
    pub async fn compact_unseen(&self, session: &mut Session) {
        session.compact(&self.provider.url).await.unwrap();
    }

    /// Compacts as an agent that cuts our text off its summary.
    pub async fn compact_and_cut(&self, gateway: usize, session: &mut Session) {
        session.compact(&self.services[gateway].url).await.unwrap();
        let summary = &mut session.history.last_mut().unwrap()["content"];
        let text = summary.as_str().unwrap();
        *summary = Value::from(text.replace(block_in(text).unwrap(), ""));
    }
}

/// A block without "Said earlier".
pub fn firm(block: &str) -> &str {
    block.split("Said earlier").next().unwrap_or_default()
}

/// How often `text` has `words`. A number must stand alone, since a random id can hold any digits.
pub fn times(text: &str, words: &str) -> usize {
    if words.parse::<u64>().is_ok() {
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| *word == words).count()
    } else {
        text.matches(words).count()
    }
}

#[track_caller]
pub fn assert_has(blocks: &str, present: &[&str], absent: &[&str]) {
    for once in ["<carryover "].iter().chain(present) {
        assert_eq!(times(blocks, once), 1, "times {once:?} is in:\n{blocks}");
    }
    for fact in absent {
        assert_eq!(times(blocks, fact), 0, "{fact:?} is in:\n{blocks}");
    }
}

#[track_caller]
pub fn assert_says(said: &str, present: &[&str], absent: &[&str]) {
    for words in present {
        assert!(said.contains(words), "{words:?} is not in:\n{said}");
    }
    for words in absent {
        assert!(!said.contains(words), "{words:?} is in:\n{said}");
    }
}
