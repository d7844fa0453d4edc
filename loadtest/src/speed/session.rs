//! Sessions that grow as a coding agent's do: mostly calls of tools and their output, a typed
//! message every few turns, and a plan that is rewritten now and then.

use axum::http::{Request, request::Builder};
use fastrand::Rng;
use rig::Output;
use scripted::send;
use serde_json::{Value, json};

use crate::fleet;

const TYPED_EVERY: usize = 6;
const PLAN_EVERY: usize = 15;
/// The shares of a session that are its instructions and its tools.
const INSTRUCTIONS: usize = 20;
const TOOLS: usize = 8;
const WORDS: &str = "the order service should retry when a payment fails and log each attempt with \
    its id so that support can find it later I will read this handler first then update tests for \
    invoice cache schema migration queue worker config timeout because it returns an error on empty";
const CODE: [&str; 6] = [
    "    let total = items.iter().map(|item| item.price * item.count).sum::<u64>();\n",
    "    if order.status == \"pending\" { return Err(Error::NotReady); }\n",
    "}\n\n",
    "/// Retries the payment, and gives up after the third attempt.\n",
    "pub fn settle(order: &Order, clock: &Clock) -> Result<Receipt, Error> {\n",
    "    tracing::info!(order = %order.id, \"settled\");\n",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// Sends a session id, and moves a cache mark along.
    ClaudeCode,
    /// Sends a session id, and has what the human says hashed, since it flattens its history.
    OpenCode,
    /// Sends no id, and has the same hashed.
    QwenCode,
    /// Codex, in a window that opens with an opaque summary.
    Pinned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// Sends plain bodies, and gets each reply in one piece.
    Usual,
    Compresses,
    OnlyTalks,
    HearsEvents,
}

#[derive(Clone)]
pub struct Session {
    agent: Agent,
    id: String,
    rng: Rng,
    pub habit: Habit,
    turn_bytes: usize,
    turns: usize,
    /// The body's text before and after the history.
    around: [String; 2],
    /// Every message but the last, each with its comma.
    history: String,
    last: Value,
}

impl Session {
    /// One for requests of about `bytes`, which has had its first message.
    pub fn new(agent: Agent, seed: u64, bytes: usize, turn_bytes: usize) -> Self {
        // Every session of an agent has the same instructions and tools.
        let same = &mut Rng::with_seed(0);
        let system = |opening: &str, rng: &mut Rng| {
            format!("{opening}\n{}", prose(rng, bytes / INSTRUCTIONS))
        };
        let tool = |(number, rng): (usize, &mut Rng)| {
            let schema = json!({ "type": "object", "required": ["path"], "properties": {
                "path": { "type": "string", "description": prose(rng, 60) }, "limit": { "type": "number" } } });
            let (name, about) =
                (format!("tool_{number}"), prose(rng, (bytes / TOOLS).min(1500) * 2 / 3));
            match agent {
                Agent::ClaudeCode => {
                    json!({ "name": name, "description": about, "input_schema": schema })
                }
                _ => {
                    json!({ "type": "function", "function": { "name": name, "description": about, "parameters": schema } })
                }
            }
        };
        let tools: Value = (0..=bytes / TOOLS / 1300).map(|number| tool((number, same))).collect();
        let chat = |opening, rng: &mut Rng| {
            format!(
                "\"messages\":[{},",
                json!({ "role": "system", "content": system(opening, rng) })
            )
        };
        let (before, after) = match agent {
            Agent::ClaudeCode => {
                let system =
                    json!([{ "type": "text", "text": system("You are Claude Code.", same) }]);
                ("\"messages\":[".into(), format!("\"max_tokens\":4096,\"system\":{system},"))
            }
            Agent::OpenCode => (chat("You are opencode.", same), String::new()),
            Agent::QwenCode => (chat("You are Qwen Code.", same), String::new()),
            Agent::Pinned => (
                format!(
                    "\"store\":false,\"instructions\":{},\"input\":[",
                    json!(system("You are Codex.", same))
                ),
                String::new(),
            ),
        };
        let around = [
            format!("{{\"model\":\"scripted\",{before}"),
            format!("],{after}\"tools\":{tools},\"stream\":true}}"),
        ];
        let (id, rng, history) = (format!("{agent:?}-{seed}"), Rng::with_seed(seed), String::new());
        let mut session = Self {
            agent,
            id,
            rng,
            habit: Habit::Usual,
            turn_bytes,
            turns: seed as usize % 90,
            around,
            history,
            last: Value::Null,
        };
        let rules = format!("Never edit anything under vendor_{seed}/. Keep the API on port 8080.");
        session.last = session.said("user", &rules);
        session
    }

    /// Opens a new window, with a real compaction through the gateway at `url`.
    pub async fn compact(&mut self, url: &str) -> anyhow::Result<()> {
        let mut asking = self.clone();
        self.last = match self.agent {
            Agent::ClaudeCode => {
                asking.push(self.said(
                    "user",
                    "CRITICAL: Respond with TEXT ONLY. Now create a detailed summary of it.",
                ));
                let (head, body) = asking.request(url);
                let summary =
                    send((head.header(super::provider::ASKS, "summary"), body)).await?.text();
                anyhow::ensure!(summary.contains("</carryover>"), "the summary has no block");
                self.said(
                    "user",
                    &format!("This session is being continued from another.\n{summary}"),
                )
            }
            Agent::Pinned => {
                asking.push(json!({ "type": "compaction_trigger" }));
                let (head, body) = asking.request(url);
                send((head.header(super::provider::ASKS, &self.id), body)).await?.output().remove(0)
            }
            Agent::OpenCode | Agent::QwenCode => return Ok(()),
        };
        self.history.clear();
        Ok(())
    }

    pub fn grow_to(&mut self, bytes: usize) {
        while self.around.iter().chain([&self.history]).map(String::len).sum::<usize>() < bytes {
            self.grow();
        }
    }

    /// Adds the model's last reply, and what came of it.
    pub fn grow(&mut self) {
        self.turns += 1;
        let (size, id) = (
            self.rng.usize(self.turn_bytes / 2..self.turn_bytes * 3 / 2),
            format!("call_{:016x}", self.rng.u64(..)),
        );
        if self.habit == Habit::OnlyTalks || self.turns.is_multiple_of(TYPED_EVERY) {
            let (reply, typed) =
                (prose(&mut self.rng, size / 3), prose(&mut self.rng, (size / 4).min(200)));
            self.push(self.said("assistant", &reply));
            return self.push(self.said("user", &typed));
        }
        let (name, input, output) = if self.turns.is_multiple_of(PLAN_EVERY) {
            let mut step = || {
                let text = prose(&mut self.rng, 30);
                json!({ if self.agent == Agent::Pinned { "step" } else { "content" }: text, "status": "pending" })
            };
            let steps = [step(), step(), step()];
            match self.agent {
                Agent::ClaudeCode => ("TodoWrite", json!({ "todos": steps }), "Saved.".into()),
                Agent::OpenCode => ("todowrite", json!({ "todos": steps }), "Saved.".into()),
                Agent::QwenCode => ("todo_write", json!({ "todos": steps }), "Saved.".into()),
                Agent::Pinned => ("update_plan", json!({ "plan": steps }), "Saved.".into()),
            }
        } else {
            (
                "tool_0",
                json!({ "path": "src/orders.rs" }),
                filled(size.saturating_sub(250), || CODE[self.rng.usize(..CODE.len())].into()),
            )
        };
        let (aside, arguments) = (prose(&mut self.rng, size / 30), input.to_string());
        let [call, result] = match self.agent {
            Agent::ClaudeCode => [
                json!({ "role": "assistant", "content": [{ "type": "text", "text": aside }, { "type": "tool_use", "id": id, "name": name, "input": input }] }),
                json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": id, "content": output }] }),
            ],
            Agent::OpenCode | Agent::QwenCode => [
                json!({ "role": "assistant", "content": aside, "tool_calls": [{ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } }] }),
                json!({ "role": "tool", "tool_call_id": id, "content": output }),
            ],
            Agent::Pinned => [
                json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }),
                json!({ "type": "function_call_output", "call_id": id, "output": output }),
            ],
        };
        self.push(call);
        self.push(result);
    }

    pub fn request(&self, url: &str) -> (Builder, Vec<u8>) {
        let (path, name, value) = match self.agent {
            Agent::ClaudeCode => ("/v1/messages", "x-claude-code-session-id", &self.id[..]),
            Agent::OpenCode => ("/v1/chat/completions", "x-opencode-session-id", &self.id[..]),
            Agent::QwenCode => ("/v1/chat/completions", "user-agent", "QwenCode/1"),
            Agent::Pinned => ("/v1/responses", "thread-id", &self.id[..]),
        };
        let head = Request::post(format!("{url}{path}"))
            .header(name, value)
            .header("content-type", "application/json")
            .header("accept", "text/event-stream")
            .header("authorization", "Bearer sk-dummy")
            .header("x-carryover-key", fleet::key_of(fleet::TENANTS[0]));
        let head = if self.habit == Habit::HearsEvents {
            head.header(super::provider::ASKS, "events")
        } else {
            head
        };
        let mut last = self.last.clone();
        if self.agent == Agent::ClaudeCode {
            last["content"][0]["cache_control"] = json!({ "type": "ephemeral" });
        }
        let body = [&self.around[0], &self.history, &last.to_string(), &self.around[1]]
            .map(String::as_bytes)
            .concat();
        if self.habit != Habit::Compresses {
            return (head, body);
        }
        let packed = zstd::bulk::compress(&body, 1).expect("any bytes can be compressed");
        (head.header("content-encoding", "zstd"), packed)
    }

    fn said(&self, role: &str, text: &str) -> Value {
        match (self.agent, role) {
            (Agent::ClaudeCode, _) => {
                json!({ "role": role, "content": [{ "type": "text", "text": text }] })
            }
            (Agent::Pinned, "user") => {
                json!({ "type": "message", "role": role, "content": [{ "type": "input_text", "text": text }] })
            }
            (Agent::Pinned, _) => {
                json!({ "type": "message", "role": role, "content": [{ "type": "output_text", "text": text }] })
            }
            _ => json!({ "role": role, "content": text }),
        }
    }

    fn push(&mut self, message: Value) {
        self.history += &format!("{},", std::mem::replace(&mut self.last, message));
    }
}

pub fn prose(rng: &mut Rng, bytes: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    let sentence = || {
        let start = rng.usize(..words.len() - 14);
        let length = rng.usize(5..14).min(bytes / 5 + 1);
        format!(
            "Now {}.{}",
            words[start..start + length].join(" "),
            if rng.u8(..4) == 0 { "\n" } else { " " }
        )
    };
    filled(bytes.max(1), sentence)
}

fn filled(bytes: usize, mut piece: impl FnMut() -> String) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text += &piece();
    }
    text
}
