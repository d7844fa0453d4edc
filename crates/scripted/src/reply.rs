//! A model's reply in each protocol, whole or as a stream.

use axum::{
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::{Api, Seen};

#[derive(Debug, Clone)]
pub enum Say {
    Text(String),
    /// A tool's name and input. A string input makes a custom tool call. Chat has neither.
    Call(&'static str, Value),
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub say: Say,
    /// Makes the ids of the reply and its tool call.
    pub serial: usize,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Reply {
    pub fn new(say: Say) -> Self {
        Self { say, serial: 0, input_tokens: 1200, output_tokens: 80 }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Say::Text(text.into()))
    }

    /// In the request's protocol, and streamed if it asks for that.
    pub fn to(&self, request: &Seen) -> Response {
        let streamed = request.mentions("\"stream\":true");
        let content_type = if streamed { "text/event-stream" } else { "application/json" };
        ([(CONTENT_TYPE, content_type)], self.body(request.api(), streamed)).into_response()
    }

    pub fn body(&self, api: Api, streamed: bool) -> String {
        let (whole, events) = match api {
            Api::Messages => self.messages(),
            Api::Responses => self.responses(),
            Api::Chat => self.chat(),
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
        };
        let usage =
            json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens });
        let message = |content: Value, stop: Option<&str>| {
            json!({ "id": format!("msg_{}", self.serial), "type": "message", "role": "assistant", "model": "scripted",
                    "content": content, "stop_reason": stop, "usage": usage })
        };
        let events = vec![
            json!({ "type": "message_start", "message": message(json!([]), None) }),
            json!({ "type": "content_block_start", "index": 0, "content_block": empty }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ];
        (message(json!([block]), Some(stop)), events)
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
            Say::Call(name, Value::String(input)) => {
                json!({ "type": "custom_tool_call", "id": id, "call_id": call_id, "name": name, "input": input })
            }
            Say::Call(name, input) => {
                json!({ "type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": input.to_string() })
            }
        };
        let total = self.input_tokens + self.output_tokens;
        let usage = json!({ "input_tokens": self.input_tokens, "output_tokens": self.output_tokens, "total_tokens": total });
        let whole = json!({ "id": format!("resp_{}", self.serial), "status": "completed", "output": [item], "usage": usage });
        events
            .push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
        events.push(json!({ "type": "response.completed", "response": whole }));
        (whole, events)
    }

    fn chat(&self) -> (Value, Vec<Value>) {
        let text = if let Say::Text(text) = &self.say { text } else { "" };
        let usage =
            json!({ "prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens });
        let with = |choice: Value| json!({ "id": format!("chatcmpl-{}", self.serial), "model": "scripted", "choices": [choice], "usage": usage });
        let message = json!({ "role": "assistant", "content": text });
        let events = vec![
            with(json!({ "index": 0, "delta": message, "finish_reason": null })),
            with(json!({ "index": 0, "delta": {}, "finish_reason": "stop" })),
        ];
        (with(json!({ "index": 0, "message": message, "finish_reason": "stop" })), events)
    }
}
