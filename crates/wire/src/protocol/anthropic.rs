//! Anthropic Messages.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Prompt, Rules};
use crate::{
    Insertion,
    json::{Json, Object},
    summary::{Held, Signal},
    transcript::{Message, Part, Role, texts},
};

pub(super) struct Messages;

impl Rules for Messages {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>> {
        request.get("messages")?.list()
    }

    fn message(&self, message: &Object<'_>) -> Message {
        let parts = match message.get("content").and_then(Json::text) {
            Some(text) => vec![Part::Text(text)],
            None => message.objects("content").filter_map(|block| part(&block)).collect(),
        };
        Message { role: Role::named(&message.text("role")), parts }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        reply.objects("content").rfind(|block| block.text("type") == "text")?.get("text")
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        match &event.text("type")[..] {
            "ping" => (Signal::Quiet, None),
            "content_block_start" => (Signal::Begin, event.object("content_block").get("text")),
            "content_block_delta" => (Signal::Delta, event.object("delta").get("text")),
            "content_block_stop" => (Signal::Stop, None),
            "message_delta" | "message_stop" => (Signal::End, None),
            _ => (Signal::Other, None),
        }
    }

    fn append(&self, held: &Held<'_>, text: &str) -> Option<Vec<Insertion>> {
        let (at, stop) = held.events.first()?;
        let delta = json!({ "type": "text_delta", "text": text });
        let event =
            json!({ "type": "content_block_delta", "index": stop.count("index")?, "delta": delta });
        Some(vec![Insertion {
            at: *at,
            text: format!("event: content_block_delta\ndata: {event}\n\n"),
        }])
    }

    fn request(&self, mut prompt: Prompt<'_>) -> Value {
        remove_length_limits(&mut prompt.schema);
        json!({
            "model": prompt.model,
            "max_tokens": prompt.max_output_tokens,
            "system": prompt.instructions,
            "messages": [{ "role": "user", "content": prompt.input }],
            "output_config": { "format": { "type": "json_schema", "schema": prompt.schema } },
        })
    }

    fn usage(&self, usage: &Object<'_>) -> Usage {
        Usage {
            input_tokens: usage.count("input_tokens"),
            cache_read_tokens: usage.count("cache_read_input_tokens"),
            cache_write_tokens: usage.count("cache_creation_input_tokens"),
            output_tokens: usage.count("output_tokens"),
            reasoning_tokens: None,
        }
    }
}

fn part(block: &Object<'_>) -> Option<Part> {
    match &block.text("type")[..] {
        "text" => Some(Part::Text(block.text("text"))),
        "tool_use" => Some(Part::Call {
            id: block.text("id"),
            name: block.text("name"),
            input: block.get("input").map_or("{}", Json::raw).to_owned(),
        }),
        "tool_result" => Some(Part::Result {
            id: block.text("tool_use_id"),
            text: texts(block.get("content")).join("\n"),
            is_error: block.is_true("is_error"),
        }),
        _ => None,
    }
}

/// Anthropic's structured output does not support them.
fn remove_length_limits(schema: &mut Value) {
    if let Value::Object(members) = schema {
        members.retain(|key, _| key != "maxItems" && key != "maxLength");
        members.values_mut().for_each(remove_length_limits);
    }
}
