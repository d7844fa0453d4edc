//! OpenAI Chat Completions.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Format, Prompt, openai_usage};
use crate::{
    json::{Json, Object},
    reply::{Edit, Held, Signal},
    transcript::{Message, Part, Role, texts},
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
        reply.objects("choices").next()?.object("message").get("content")
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let choice = event.objects("choices").next().unwrap_or_default();
        let signal =
            if choice.text("finish_reason").is_empty() { Signal::Delta } else { Signal::End };
        (signal, choice.object("delta").get("content"))
    }

    fn append<'a>(&self, held: &Held<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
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

    fn usage(&self, reply: &Object<'_>) -> Usage {
        openai_usage(&reply.object("usage"), "prompt_tokens", "completion_tokens")
    }
}
