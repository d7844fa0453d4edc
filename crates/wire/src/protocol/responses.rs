//! OpenAI Responses.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Prompt, Rules, openai_usage};
use crate::{
    Insertion,
    json::{Json, Object},
    summary::{Held, Signal},
    transcript::{Message, Part, Role, texts},
};

/// A stream repeats the finished text in each of these, and clients differ in which they keep.
const REPEATS: [&str; 4] = [
    "response.output_text.done",
    "response.content_part.done",
    "response.output_item.done",
    "response.completed",
];

pub(super) struct Responses;

impl Rules for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>> {
        // A bare string, or nothing beside a stored prompt, is valid and has no history.
        request
            .get("input")
            .filter(|input| !input.raw().starts_with('"'))
            .map_or(Some(Vec::new()), Json::list)
    }

    fn message(&self, item: &Object<'_>) -> Message {
        let call = |input| Part::Call { id: item.text("call_id"), name: item.text("name"), input };
        let (role, parts) = match &item.text("type")[..] {
            "message" | "" => {
                let parts = texts(item.get("content")).into_iter().map(Part::Text);
                (Role::named(&item.text("role")), parts.collect())
            }
            "function_call" => (Role::Assistant, vec![call(item.text("arguments"))]),
            "custom_tool_call" => (Role::Assistant, vec![call(item.text("input"))]),
            "function_call_output" | "custom_tool_call_output" => {
                let text = texts(item.get("output")).join("\n");
                (Role::Tool, vec![Part::Result { id: item.text("call_id"), text, is_error: false }])
            }
            "compaction_trigger" => (Role::Tool, vec![Part::OpaqueCompaction]),
            _ => (Role::Harness, Vec::new()),
        };
        Message { role, parts }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        reply.objects("output").rev().find_map(|item| message_text(&item))
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let output_text =
            |part: Object<'a>| part.get("text").filter(|_| part.text("type") == "output_text");
        match &event.text("type")[..] {
            "keepalive" | "ping" => (Signal::Quiet, None),
            "response.output_item.added" | "response.content_part.added" => (Signal::Begin, None),
            "response.output_text.delta" => (Signal::Delta, event.get("delta")),
            "response.output_text.done" => (Signal::Stop, event.get("text")),
            "response.content_part.done" => (Signal::Stop, output_text(event.object("part"))),
            "response.output_item.done" => (Signal::Stop, message_text(&event.object("item"))),
            "response.completed" => (Signal::End, self.last_text(&event.object("response"))),
            _ => (Signal::Other, None),
        }
    }

    fn append(&self, held: &Held<'_>, text: &str) -> Option<Vec<Insertion>> {
        let last_text = |kind: &&str| {
            let events = held.events.iter().rev().filter(|(_, event)| event.text("type") == *kind);
            events.filter_map(|(_, event)| self.signal(event).1).next()
        };
        let repeats = REPEATS.iter().filter_map(last_text);
        let mut insertions: Vec<_> =
            repeats.map(|summary| summary.append(held.bytes, text)).collect::<Option<_>>()?;
        if held.had_deltas {
            let (at, done) = held.events.first()?;
            let event = json!({
                "type": "response.output_text.delta",
                "sequence_number": done.count("sequence_number").unwrap_or(0),
                "item_id": done.get("item_id").or(done.object("item").get("id")).and_then(Json::text),
                "output_index": done.count("output_index").unwrap_or(0),
                "content_index": done.count("content_index").unwrap_or(0),
                "delta": text,
                "logprobs": [],
            });
            let text = format!("event: response.output_text.delta\ndata: {event}\n\n");
            insertions.push(Insertion { at: *at, text });
        }
        Some(insertions)
    }

    fn request(&self, prompt: Prompt<'_>) -> Value {
        let format = json!({ "type": "json_schema", "name": "facts", "strict": true, "schema": prompt.schema });
        json!({
            "model": prompt.model,
            "max_output_tokens": prompt.max_output_tokens,
            "instructions": prompt.instructions,
            "input": [{ "role": "user", "content": prompt.input }],
            "text": { "format": format },
            "store": false,
        })
    }

    fn usage(&self, usage: &Object<'_>) -> Usage {
        openai_usage(usage, "input_tokens", "output_tokens")
    }
}

fn message_text<'a>(item: &Object<'a>) -> Option<Json<'a>> {
    item.objects("content").rfind(|part| part.text("type") == "output_text")?.get("text")
}
