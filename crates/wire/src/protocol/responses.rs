//! OpenAI Responses.

use capsule::Digest;
use contracts::Usage;
use serde_json::{Value, json};

use super::{Format, Prompt, last_opaque, openai_usage};
use crate::{
    json::{Json, Object},
    reply::{Edit, Held, Signal},
    transcript::{Message, Part, Role, opaque_id, texts},
};

/// A stream repeats the finished text in each of these, and clients differ in which they keep.
const REPEATS: [&str; 4] = [
    "response.output_text.done",
    "response.content_part.done",
    "response.output_item.done",
    "response.completed",
];

pub(super) struct Responses;

impl Format for Responses {
    fn history_key(&self) -> &'static str {
        "input"
    }

    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>> {
        // A bare string, or nothing beside a stored prompt, is valid and has no history.
        request.get("input").filter(|input| !input.is_string()).map_or(Some(Vec::new()), Json::list)
    }

    fn system<'a>(&self, request: &Object<'a>) -> Option<Json<'a>> {
        request.get("instructions")
    }

    fn message<'a>(&self, item: &Object<'a>) -> Message<'a> {
        let call = |input| Part::Call { id: item.text("call_id"), name: item.text("name"), input };
        let (role, parts) = match &item.word("type")[..] {
            "message" | "" => {
                let parts = texts(item.get("content")).into_iter().filter_map(Part::text);
                (Role::named(&item.word("role")), parts.collect())
            }
            "function_call" => (Role::Assistant, vec![call(item.text("arguments"))]),
            "custom_tool_call" => (Role::Assistant, vec![call(item.text("input"))]),
            "function_call_output" | "custom_tool_call_output" => {
                let (id, content) = (item.text("call_id"), item.get("output"));
                (Role::Tool, vec![Part::Result { id, content, is_error: false }])
            }
            "reasoning" => (Role::Assistant, vec![Part::Signed]),
            "compaction_trigger" => (Role::Tool, vec![Part::Trigger]),
            "compaction" | "compaction_summary" => {
                (Role::Tool, vec![Part::Opaque(opaque_id(&item.text("encrypted_content"), ""))])
            }
            // Tools of the provider's own, which a pin must not come between either.
            kind if kind.ends_with("_call") => (Role::Assistant, vec![call(String::new())]),
            kind if kind.ends_with("_output") => (
                Role::Tool,
                vec![Part::Result { id: item.text("call_id"), content: None, is_error: false }],
            ),
            _ => (Role::Harness, Vec::new()),
        };
        Message { role, parts }
    }

    fn user_message(&self, text: &str) -> Value {
        json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": text }] })
    }

    fn output<'a>(&self, reply: &Object<'a>) -> Vec<Part<'a>> {
        reply.objects("output").flat_map(|item| self.message(&item).parts).collect()
    }

    /// Clients differ in which copy they keep, and the two need not be encrypted alike.
    fn opaque(&self, event: &Object<'_>, _: &mut Option<[String; 3]>) -> Option<Digest> {
        match &event.word("type")[..] {
            "response.output_item.done" => last_opaque(self.message(&event.object("item")).parts),
            "response.completed" => last_opaque(self.output(&event.object("response"))),
            _ => None,
        }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        reply.objects("output").rev().find_map(|item| message_text(&item))
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let output_text =
            |part: Object<'a>| part.get("text").filter(|_| part.word("type") == "output_text");
        match &event.word("type")[..] {
            // Such as a notice of rate limits, which may come before a refusal.
            kind if !kind.starts_with("response.") => (Signal::Quiet, None),
            "response.output_item.added" | "response.content_part.added" => (Signal::Begin, None),
            "response.output_text.delta" => (Signal::Delta, event.get("delta")),
            "response.output_text.done" => (Signal::Stop, event.get("text")),
            "response.content_part.done" => (Signal::Stop, output_text(event.object("part"))),
            "response.output_item.done" => (Signal::Stop, message_text(&event.object("item"))),
            "response.completed" => (Signal::End, self.last_text(&event.object("response"))),
            _ => (Signal::Other, None),
        }
    }

    fn append<'a>(&self, held: &Held<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
        let last_text = |kind: &&str| {
            let events = held.events.iter().enumerate().rev();
            let mut events = events.filter(|(_, event)| event.word("type") == *kind);
            events.find_map(|(at, event)| Some(Edit::Extend(at, self.signal(event).1?)))
        };
        let mut edits: Vec<_> = REPEATS.iter().filter_map(last_text).collect();
        if held.had_deltas {
            let done = held.events.first()?;
            let event = json!({
                "type": "response.output_text.delta",
                "sequence_number": done.count("sequence_number").unwrap_or(0),
                "item_id": done.get("item_id").or(done.object("item").get("id")).and_then(Json::text),
                "output_index": done.count("output_index").unwrap_or(0),
                "content_index": done.count("content_index").unwrap_or(0),
                "delta": text,
                "logprobs": [],
            });
            edits.push(Edit::Before(0, event));
        }
        Some(edits)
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

    fn usage(&self, reply: &Object<'_>) -> Usage {
        openai_usage(&reply.object("usage"), "input_tokens", "output_tokens")
    }
}

fn message_text<'a>(item: &Object<'a>) -> Option<Json<'a>> {
    item.objects("content").rfind(|part| part.word("type") == "output_text")?.get("text")
}
