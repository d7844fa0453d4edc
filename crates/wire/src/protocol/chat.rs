//! OpenAI Chat Completions.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Prompt, Rules, openai_usage};
use crate::{
    Insertion,
    json::{Json, Object},
    summary::{Held, Signal},
    transcript::{Message, Part, Role, texts},
};

pub(super) struct Chat;

impl Rules for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>> {
        request.get("messages")?.list()
    }

    fn message(&self, message: &Object<'_>) -> Message {
        let (role, texts) = (Role::named(&message.text("role")), texts(message.get("content")));
        if role == Role::Tool {
            let (id, text) = (message.text("tool_call_id"), texts.join("\n"));
            return Message { role, parts: vec![Part::Result { id, text, is_error: false }] };
        }
        let calls = message.objects("tool_calls").map(|call| {
            let function = call.object("function");
            Part::Call {
                id: call.text("id"),
                name: function.text("name"),
                input: function.text("arguments"),
            }
        });
        Message { role, parts: texts.into_iter().map(Part::Text).chain(calls).collect() }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        reply.objects("choices").next()?.object("message").get("content")
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let choice = event.objects("choices").next().unwrap_or_default();
        let signal =
            if choice.text("finish_reason").is_empty() { Signal::Delta } else { Signal::End };
        (signal, choice.object("delta").get("content"))
    }

    fn append(&self, held: &Held<'_>, text: &str) -> Option<Vec<Insertion>> {
        let (at, last) = held.events.last()?;
        if let Some(content) = self.signal(last).1.filter(|content| content.raw() != "\"\"") {
            return Some(vec![content.append(held.bytes, text)?]);
        }
        let chunk = json!({
            "id": last.text("id"),
            "object": "chat.completion.chunk",
            "created": last.count("created").unwrap_or(0),
            "model": last.text("model"),
            "choices": [{ "index": 0, "delta": { "content": text }, "finish_reason": null }],
        });
        Some(vec![Insertion { at: *at, text: format!("data: {chunk}\n\n") }])
    }

    fn request(&self, prompt: Prompt<'_>) -> Value {
        let schema = json!({ "name": "facts", "strict": true, "schema": prompt.schema });
        json!({
            "model": prompt.model,
            "max_completion_tokens": prompt.max_output_tokens,
            "messages": [
                { "role": "system", "content": prompt.instructions },
                { "role": "user", "content": prompt.input },
            ],
            "response_format": { "type": "json_schema", "json_schema": schema },
        })
    }

    fn usage(&self, usage: &Object<'_>) -> Usage {
        openai_usage(usage, "prompt_tokens", "completion_tokens")
    }
}
