//! OpenAI Chat Completions.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Edit, Format, HeldEvents, OwnReply, Prompt, Signal, openai_usage};
use crate::{
    json::{Json, Object},
    message::{Message, Part, Role, texts},
};

pub(super) struct Chat;

impl Format for Chat {
    fn system<'a>(&self, _: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    fn message<'a>(&self, message: &Object<'a>) -> Message<'a> {
        let (role, content) = (Role::named(&message.word("role")), message.get("content"));
        if role == Role::Tool {
            let id = message.text("tool_call_id");
            return Message { role, parts: vec![Part::Result { id, content, is_error: false }] };
        }
        let calls = message.objects("tool_calls").map(|call| {
            let function = call.object("function");
            Part::Call {
                id: call.text("id"),
                name: function.text("name"),
                input: function.text("arguments"),
            }
        });
        // A proxy in front of Anthropic passes its thinking through under this name.
        let signed = message.list("thinking_blocks").into_iter().map(|_| Part::Signed);
        let texts = texts(content).into_iter().filter_map(Part::text);
        Message { role, parts: signed.chain(texts).chain(calls).collect() }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        first_choice(reply).object("message").get("content")
    }

    fn output<'a>(&self, reply: &Object<'a>) -> Vec<Part<'a>> {
        self.message(&first_choice(reply).object("message")).parts
    }

    fn pieces<'a>(&self, event: &Object<'a>) -> Vec<Part<'a>> {
        self.message(&first_choice(event).object("delta")).parts
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let choice = first_choice(event);
        let signal =
            if choice.text("finish_reason").is_empty() { Signal::Delta } else { Signal::End };
        (signal, choice.object("delta").get("content"))
    }

    fn append<'a>(&self, held: &HeldEvents<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
        let (at, last) = held.events.iter().enumerate().next_back()?;
        if let Some(content) = self.signal(last).1.filter(|content| content.raw() != "\"\"") {
            return Some(vec![Edit::Extend(at, content)]);
        }
        let chunk = json!({
            "id": last.text("id"),
            "object": "chat.completion.chunk",
            "created": last.count("created").unwrap_or(0),
            "model": last.text("model"),
            "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": null }],
        });
        Some(vec![Edit::Before(at, chunk)])
    }

    fn request(&self, prompt: Prompt<'_>) -> Value {
        let mut request = json!({
            "model": prompt.model,
            "max_completion_tokens": prompt.max_output_tokens,
            "messages": [
                { "role": "system", "content": prompt.instructions },
                { "role": "user", "content": prompt.input },
            ],
        });
        if let Some(schema) = prompt.schema {
            let schema = json!({ "name": "facts", "strict": true, "schema": schema });
            request["response_format"] = json!({ "type": "json_schema", "json_schema": schema });
        }
        request
    }

    fn is_cut_short(&self, reply: &Object<'_>) -> bool {
        matches!(
            &first_choice(reply).text("finish_reason")[..],
            "length" | "model_length" | "error" | "content_filter"
        )
    }

    fn own_reply(&self, reply: &OwnReply) -> (Value, Vec<Value>) {
        let with = |object: &str, key: &str, message: &Value, finish: Option<&str>| {
            json!({
                "id": format!("chatcmpl-{}", reply.id), "object": object, "created": reply.created,
                "model": reply.model, "choices": [{ "index": 0, key: message, "finish_reason": finish }],
                "usage": finish.map(|_| json!({ "prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0 })),
            })
        };
        let message = json!({ "role": "assistant", "content": reply.text });
        let chunk = |delta, finish| with("chat.completion.chunk", "delta", delta, finish);
        let nothing = json!({});
        let events = vec![chunk(&message, None), chunk(&nothing, Some("stop"))];
        (with("chat.completion", "message", &message, Some("stop")), events)
    }

    fn usage(&self, reply: &Object<'_>) -> Usage {
        openai_usage(&reply.object("usage"), "prompt_tokens", "completion_tokens")
    }
}

/// A stream of several choices has each in chunks of its own.
fn first_choice<'a>(reply: &Object<'a>) -> Object<'a> {
    let is_first = |choice: &Object<'_>| choice.count("index").unwrap_or(0) == 0;
    reply.objects("choices").find(is_first).unwrap_or_default()
}
