//! A model's reply in each protocol, whole or as a stream.

use axum::{
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{Api, Seen};

#[derive(Debug, Clone)]
pub enum Say {
    Text(String),
    /// A tool's name and input. A string input makes a custom tool call.
    Call(&'static str, Value),
    /// A summary that must come back as it is, and its signature. Only Messages and Responses
    /// have one.
    Opaque(String, String),
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub say: Say,
    /// Makes the ids of the reply and its tool call.
    pub serial: usize,
    /// The signature of a thinking block, with which a reply in Messages then opens.
    pub thinking: Option<String>,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Reply {
    pub fn new(say: Say) -> Self {
        Self { say, serial: 0, thinking: None, input_tokens: 1200, output_tokens: 80 }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Say::Text(text.into()))
    }

    /// In the request's protocol, and streamed if it asks for that.
    pub fn to(&self, request: &Seen) -> Response {
        if request.opens_socket() {
            return StatusCode::SWITCHING_PROTOCOLS.into_response();
        }
        let streamed = request.json()["stream"] == true
            || request.mentions("\"stream\":true")
            || request.is_message
            || request.target.contains(":stream");
        let content_type = if streamed { "text/event-stream" } else { "application/json" };
        let mut body = self.body(request.api(), streamed);
        // The API of a Google login puts each document in an envelope.
        if request.target.starts_with("/v1internal") {
            let (data, end) = if streamed { ("data: ", "\n\n") } else { ("", "") };
            let documents = body.split_terminator("\n\n").map(|it| it.trim_start_matches(data));
            body = documents.map(|it| format!("{data}{{\"response\":{it}}}{end}")).collect();
        }
        ([(CONTENT_TYPE, content_type)], body).into_response()
    }

    pub fn body(&self, api: Api, streamed: bool) -> String {
        let (whole, events) = match api {
            Api::Messages => self.messages(),
            Api::Responses => self.responses(),
            Api::Chat => self.chat(),
            Api::Gemini => self.gemini(),
        };
        if !streamed {
            return whole.to_string();
        }
        let frames = events.iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        frames.chain((api == Api::Chat).then(|| "data: [DONE]\n\n".into())).collect()
    }

    fn messages(&self) -> (Value, Vec<Value>) {
        let (block, empty, delta, stop) = match &self.say {
            Say::Text(text) => (
                json!({ "type": "text", "text": text }),
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": text }),
                "end_turn",
            ),
            Say::Call(name, input) => {
                let call = |input| json!({ "type": "tool_use", "id": format!("toolu_{}", self.serial), "name": name, "input": input });
                let delta =
                    json!({ "type": "input_json_delta", "partial_json": input.to_string() });
                (call(input), call(&json!({})), delta, "tool_use")
            }
            Say::Opaque(content, signature) => (
                json!({ "type": "compaction", "content": content, "signature": signature }),
                json!({ "type": "compaction", "content": null, "signature": signature }),
                json!({ "type": "compaction_delta", "content": content }),
                "compaction",
            ),
        };
        let usage =
            json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens });
        let message = |content: Value, stop: Option<&str>| {
            json!({ "id": format!("msg_{}", self.serial), "type": "message", "role": "assistant", "model": "scripted",
                    "content": content, "stop_reason": stop, "usage": usage })
        };
        let thought = self.thinking.iter().map(|signature| {
            let block =
                |signature| json!({ "type": "thinking", "thinking": "", "signature": signature });
            (
                block(&signature[..]),
                block(""),
                json!({ "type": "signature_delta", "signature": signature }),
            )
        });
        let mut events =
            vec![json!({ "type": "message_start", "message": message(json!([]), None) })];
        let mut content = Vec::new();
        for (index, (block, empty, delta)) in thought.chain([(block, empty, delta)]).enumerate() {
            content.push(block);
            events.extend([
                json!({ "type": "content_block_start", "index": index, "content_block": empty }),
                json!({ "type": "content_block_delta", "index": index, "delta": delta }),
                json!({ "type": "content_block_stop", "index": index }),
            ]);
        }
        events.push(
            json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        );
        events.push(json!({ "type": "message_stop" }));
        (message(content.into(), Some(stop)), events)
    }

    fn responses(&self) -> (Value, Vec<Value>) {
        let (id, call_id) = (format!("item_{}", self.serial), format!("call_{}", self.serial));
        let message = |content| json!({ "type": "message", "id": id, "role": "assistant", "content": content });
        let mut events = vec![
            json!({ "type": "response.created", "response": { "id": format!("resp_{}", self.serial) } }),
        ];
        let item = match &self.say {
            Say::Text(text) => {
                let about = |kind: &str, key: &str| json!({ "type": kind, "item_id": id, "output_index": 0, "content_index": 0, key: text });
                events.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": message(json!([])) }));
                events.push(about("response.output_text.delta", "delta"));
                events.push(about("response.output_text.done", "text"));
                message(json!([{ "type": "output_text", "text": text }]))
            }
            Say::Opaque(content, _) => {
                json!({ "type": "compaction", "id": id, "encrypted_content": content })
            }
            Say::Call(name, Value::String(input)) => {
                json!({ "type": "custom_tool_call", "id": id, "call_id": call_id, "name": name, "input": input })
            }
            Say::Call(name, input) => {
                json!({ "type": "function_call", "status": "completed", "id": id, "call_id": call_id, "name": name, "arguments": input.to_string() })
            }
        };
        let total = self.input_tokens + self.output_tokens;
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens, "total_tokens": total });
        let whole = json!({ "id": format!("resp_{}", self.serial), "object": "response", "created_at": 1, "model": "scripted", "status": "completed", "output": [item], "usage": usage });
        if matches!(self.say, Say::Call(..)) {
            events.push(
                json!({ "type": "response.output_item.added", "output_index": 0, "item": item }),
            );
        }
        events
            .push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
        events.push(json!({ "type": "response.completed", "response": whole }));
        (whole, events)
    }

    fn chat(&self) -> (Value, Vec<Value>) {
        let (message, finish) = match &self.say {
            Say::Text(text) | Say::Opaque(text, _) => {
                (json!({ "role": "assistant", "content": text }), "stop")
            }
            Say::Call(name, input) => {
                let function = json!({ "name": name, "arguments": input.to_string() });
                let call = json!({ "index": 0, "id": format!("call_{}", self.serial), "type": "function", "function": function });
                (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
            }
        };
        let total = self.input_tokens + self.output_tokens;
        let usage = json!({ "prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens, "total_tokens": total });
        let with = |choice: Value| json!({ "id": format!("chatcmpl-{}", self.serial), "model": "scripted", "choices": [choice], "usage": usage });
        let events = vec![
            with(json!({ "index": 0, "delta": message, "finish_reason": null })),
            with(json!({ "index": 0, "delta": {}, "finish_reason": finish })),
        ];
        (with(json!({ "index": 0, "message": message, "finish_reason": finish })), events)
    }

    fn gemini(&self) -> (Value, Vec<Value>) {
        let part = match &self.say {
            Say::Text(text) | Say::Opaque(text, _) => json!({ "text": text }),
            Say::Call(name, input) => json!({ "functionCall": { "name": name, "args": input } }),
        };
        let whole = json!({
            "responseId": format!("gem-{}", self.serial),
            "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
            "usageMetadata": { "promptTokenCount": self.input_tokens, "candidatesTokenCount": self.output_tokens },
        });
        (whole.clone(), vec![whole])
    }
}
