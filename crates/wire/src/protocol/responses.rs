//! OpenAI Responses.

use capsule::Digest;
use contracts::Usage;
use serde_json::{Value, json};

use super::{Edit, Format, HeldEvents, OwnReply, Prompt, Signal, last_opaque, openai_usage};
use crate::{
    json::{Json, Object},
    message::{Message, Part, Role, opaque_id, texts},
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
        // A stored prompt needs no input, and a bare string is one message of the user's.
        let Some(input) = request.get("input") else { return Some(Vec::new()) };
        if input.is_string() { Some(vec![input]) } else { input.list() }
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

    fn pieces<'a>(&self, event: &Object<'a>) -> Vec<Part<'a>> {
        match &event.word("type")[..] {
            "response.output_item.done" => self.message(&event.object("item")).parts,
            _ => Vec::new(),
        }
    }

    fn is_last(&self, event: &Object<'_>) -> bool {
        matches!(&event.word("type")[..], "response.completed" | "response.incomplete")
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

    fn append<'a>(&self, held: &HeldEvents<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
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
        let mut request = json!({
            "model": prompt.model,
            "max_output_tokens": prompt.max_output_tokens,
            "instructions": prompt.instructions,
            "input": [{ "role": "user", "content": prompt.input }],
            "store": false,
        });
        if let Some(schema) = prompt.schema {
            let format =
                json!({ "type": "json_schema", "name": "facts", "strict": true, "schema": schema });
            request["text"] = json!({ "format": format });
        }
        request
    }

    fn is_cut_short(&self, reply: &Object<'_>) -> bool {
        reply.word("status") == "incomplete"
    }

    fn own_reply(&self, reply: &OwnReply) -> (Value, Vec<Value>) {
        let (id, text) = (format!("msg_{}", reply.id), &reply.text[..]);
        let part = |text| json!({ "type": "output_text", "text": text, "annotations": [] });
        let item = |status, content: &[Value]| json!({ "type": "message", "id": id, "role": "assistant", "status": status, "content": content });
        let response = |status, output: &[Value]| {
            json!({
                "id": format!("resp_{}", reply.id), "object": "response", "created_at": reply.created,
                "model": reply.model, "status": status, "output": output,
                "parallel_tool_calls": false, "tool_choice": "none", "tools": [],
                "usage": {
                    "input_tokens": 0, "input_tokens_details": { "cached_tokens": 0 }, "total_tokens": 0,
                    "output_tokens": 0, "output_tokens_details": { "reasoning_tokens": 0 },
                },
            })
        };
        let done = item("completed", &[part(text)]);
        let whole = response("completed", std::slice::from_ref(&done));
        let of_item = |item| json!({ "output_index": 0, "item": item });
        let of_part = |key: &str, value: Value| json!({ "item_id": id, "output_index": 0, "content_index": 0, "logprobs": [], key: value });
        let events = [
            ("created", json!({ "response": response("in_progress", &[]) })),
            ("output_item.added", of_item(item("in_progress", &[]))),
            ("content_part.added", of_part("part", part(""))),
            ("output_text.delta", of_part("delta", text.into())),
            ("output_text.done", of_part("text", text.into())),
            ("content_part.done", of_part("part", part(text))),
            ("output_item.done", of_item(done)),
            ("completed", json!({ "response": whole })),
        ];
        let numbered = events.into_iter().enumerate().map(|(number, (name, mut event))| {
            (event["type"], event["sequence_number"]) =
                (format!("response.{name}").into(), number.into());
            event
        });
        (whole, numbered.collect())
    }

    fn usage(&self, reply: &Object<'_>) -> Usage {
        openai_usage(&reply.object("usage"), "input_tokens", "output_tokens")
    }
}

fn message_text<'a>(item: &Object<'a>) -> Option<Json<'a>> {
    item.objects("content").rfind(|part| part.word("type") == "output_text")?.get("text")
}
