//! Requests for the tests, built a piece at a time.

use capsule::Event;
use serde_json::{Value, json};

use crate::{Declared, Endpoint, Reading, Request, Unread, split::Split};

#[derive(Debug, Clone)]
pub struct Sample {
    pub path: &'static str,
    pub headers: Vec<(&'static str, &'static str)>,
    pub declared: Declared,
    pub system: String,
    pub messages: Vec<Value>,
    pub fields: Value,
}

pub fn to(path: &'static str) -> Sample {
    let (headers, messages) = (Vec::new(), Vec::new());
    Sample {
        path,
        headers,
        declared: Declared::default(),
        system: String::new(),
        messages,
        fields: json!({}),
    }
}

pub fn chat() -> Sample {
    to("/v1/chat/completions")
}

pub fn claude() -> Sample {
    to("/v1/messages").header("x-claude-code-session-id", "s1")
}

pub fn codex() -> Sample {
    to("/v1/responses").header("thread-id", "t1")
}

pub fn gemini() -> Sample {
    to("/v1beta/models/m:generateContent").header("user-agent", "GeminiCLI/1")
}

impl Sample {
    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }

    pub fn session(mut self) -> Self {
        self.declared.session = Some("d1".into());
        self
    }

    pub fn system(self, text: &str) -> Self {
        Self { system: text.into(), ..self }
    }

    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.fields[name] = value;
        self
    }

    pub fn tools(self, name: &str) -> Self {
        self.field("tools", json!([{ "name": name }]))
    }

    pub fn item(mut self, item: Value) -> Self {
        self.messages.push(item);
        self
    }

    pub fn said(self, role: &str, texts: &[&str]) -> Self {
        let parts: Vec<_> =
            texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
        let key = if self.path.contains(':') { "parts" } else { "content" };
        self.item(json!({ "role": role, key: parts }))
    }

    pub fn user(self, text: &str) -> Self {
        self.said("user", &[text])
    }

    pub fn assistant(self, text: &str) -> Self {
        self.said("assistant", &[text])
    }

    /// A call and its result. An input that is a string is sent as it is.
    pub fn tool(self, name: &str, input: Value, result: &str) -> Self {
        let (id, arguments) = (
            self.messages.len().to_string(),
            input.as_str().map_or_else(|| input.to_string(), str::to_owned),
        );
        let [call, result] = match self.path {
            "/v1/messages" => [
                json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": id, "name": name, "input": input }] }),
                json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": id, "content": result }] }),
            ],
            "/v1/responses" => [
                json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }),
                json!({ "type": "function_call_output", "call_id": id, "output": result }),
            ],
            "/v1/chat/completions" => [
                json!({ "role": "assistant", "tool_calls": [{ "id": id, "function": { "name": name, "arguments": arguments } }] }),
                json!({ "role": "tool", "tool_call_id": id, "content": result }),
            ],
            _ => [
                json!({ "role": "model", "parts": [{ "functionCall": { "name": name, "args": input } }] }),
                json!({ "role": "user", "parts": [{ "functionResponse": { "name": name, "response": { "output": result } } }] }),
            ],
        };
        self.item(call).item(result)
    }

    pub fn body(&self) -> Vec<u8> {
        let (mut body, mut messages, system) =
            (self.fields.clone(), self.messages.clone(), &self.system[..]);
        let history = match self.path {
            "/v1/messages" => {
                body["system"] = system.into();
                "messages"
            }
            path if path.contains(':') => {
                body["systemInstruction"] = json!({ "parts": [{ "text": system }] });
                "contents"
            }
            path => {
                messages.insert(0, json!({ "role": "system", "content": system }));
                if path.contains("/responses") { "input" } else { "messages" }
            }
        };
        body[history] = messages.into();
        body.to_string().into_bytes()
    }

    pub fn read_body(&self, body: &[u8]) -> Option<Reading> {
        self.with_request(body, |request| request.read().ok())
    }

    pub fn with_request<T>(&self, body: &[u8], read: impl FnOnce(Request<'_>) -> T) -> T {
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let endpoint = Endpoint::of(self.path).unwrap();
        read(Request {
            endpoint,
            headers: &headers,
            declared: &self.declared,
            body,
            is_whole: false,
        })
    }

    pub fn read(&self) -> Reading {
        self.read_body(&self.body()).unwrap()
    }

    /// What is taken to have happened, given the ordinary `turns` that were seen.
    pub fn events(&self, turns: &[&Self]) -> Vec<Event> {
        let shown = turns.iter().map(|turn| turn.read().shown);
        let seen = shown.flat_map(|it| it.seen_ids(Vec::new(), it.scope())).collect();
        let mut events = self.read().shown.confirm(0, &seen).events;
        events.retain(|event| !matches!(event, Event::Assistant(_)));
        events
    }
}

impl Request<'_> {
    /// Reads every byte, and remembers nothing.
    pub fn read(&self) -> Result<Reading, Unread> {
        let split = Split::whole(self.endpoint.protocol, self.body)?;
        self.read_split(split, None, &mut |_| true).ok_or(Unread::Unreadable)
    }
}
