//! Anthropic Messages.

use capsule::Digest;
use contracts::Usage;
use serde_json::{Value, json};

use super::{Edit, Format, HeldEvents, OwnReply, Prompt, Signal};
use crate::{
    json::{Json, Object},
    message::{Message, Part, Role, opaque_id},
};

const COMPACTION_FIELDS: [&str; 3] = ["content", "signature", "encrypted_content"];

pub(super) struct Messages;

impl Format for Messages {
    fn system<'a>(&self, request: &Object<'a>) -> Option<Json<'a>> {
        request.get("system")
    }

    fn message<'a>(&self, message: &Object<'a>) -> Message<'a> {
        let parts = match message.get("content").and_then(Part::text) {
            Some(text) => vec![text],
            None => message.objects("content").filter_map(|block| part(&block)).collect(),
        };
        Message { role: Role::named(&message.word("role")), parts }
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        reply.objects("content").rfind(|block| block.word("type") == "text")?.get("text")
    }

    fn output<'a>(&self, reply: &Object<'a>) -> Vec<Part<'a>> {
        self.message(reply).parts
    }

    fn pieces<'a>(&self, event: &Object<'a>) -> Vec<Part<'a>> {
        let (mut start, delta) = (part(&event.object("content_block")), event.object("delta"));
        if let Some(Part::Call { input, .. }) = &mut start {
            input.clear();
        }
        let input = delta.get("partial_json").and_then(Json::text);
        let call = input.map(|input| Part::Call { id: String::new(), name: String::new(), input });
        start.into_iter().chain(delta.get("text").and_then(Part::text)).chain(call).collect()
    }

    fn starts_call(&self, event: &Object<'_>) -> bool {
        event.object("content_block").word("type") == "tool_use"
    }

    fn is_last(&self, event: &Object<'_>) -> bool {
        event.word("type") == "message_stop"
    }

    fn opaque(&self, event: &Object<'_>, pieces: &mut Option<[String; 3]>) -> Option<Digest> {
        let piece = match &event.word("type")[..] {
            "content_block_start" => {
                let block = event.object("content_block");
                *pieces = (block.word("type") == "compaction").then(Default::default);
                block
            }
            "content_block_delta" => event.object("delta"),
            "content_block_stop" => return compaction_id(pieces.take()?),
            _ => return None,
        };
        for (so_far, field) in pieces.as_mut()?.iter_mut().zip(COMPACTION_FIELDS) {
            *so_far += &piece.text(field);
        }
        None
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        match &event.word("type")[..] {
            "ping" => (Signal::Quiet, None),
            "content_block_start" => (Signal::Begin, event.object("content_block").get("text")),
            "content_block_delta" => (Signal::Delta, event.object("delta").get("text")),
            "content_block_stop" => (Signal::Stop, None),
            "message_delta" | "message_stop" => (Signal::End, None),
            _ => (Signal::Other, None),
        }
    }

    fn append<'a>(&self, held: &HeldEvents<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
        let stop = held.events.first()?;
        let delta = json!({ "type": "text_delta", "text": text });
        let event =
            json!({ "type": "content_block_delta", "index": stop.count("index")?, "delta": delta });
        Some(vec![Edit::Before(0, event)])
    }

    fn request(&self, prompt: Prompt<'_>) -> Value {
        let mut request = json!({
            "model": prompt.model,
            "max_tokens": prompt.max_output_tokens,
            "system": prompt.instructions,
            "messages": [{ "role": "user", "content": prompt.input }],
        });
        if let Some(schema) = prompt.schema {
            request["output_config"] =
                json!({ "format": { "type": "json_schema", "schema": schema } });
        }
        request
    }

    fn is_cut_short(&self, reply: &Object<'_>) -> bool {
        let reason = reply.text("stop_reason") + &reply.object("delta").text("stop_reason");
        matches!(&reason[..], "max_tokens" | "model_context_window_exceeded" | "refusal")
    }

    fn own_reply(&self, OwnReply { id, model, text, .. }: &OwnReply) -> (Value, Vec<Value>) {
        let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
        let message = |content: Value, stop: Option<&str>| {
            json!({
                "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
                "content": content, "stop_reason": stop, "stop_sequence": null, "usage": usage,
            })
        };
        let (empty, delta) =
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }));
        let stop = json!({ "stop_reason": "end_turn", "stop_sequence": null });
        let events = vec![
            json!({ "type": "message_start", "message": message(json!([]), None) }),
            json!({ "type": "content_block_start", "index": 0, "content_block": empty }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": stop, "usage": usage }),
            json!({ "type": "message_stop" }),
        ];
        (message(json!([{ "type": "text", "text": text }]), Some("end_turn")), events)
    }

    fn usage(&self, reply: &Object<'_>) -> Usage {
        let usage = reply.object("usage");
        let written = usage.count("cache_creation_input_tokens");
        let for_an_hour = usage.object("cache_creation").count("ephemeral_1h_input_tokens");
        Usage {
            input_tokens: usage.count("input_tokens"),
            cache_read_tokens: usage.count("cache_read_input_tokens"),
            cache_write_tokens: written,
            cache_write_1h_tokens: for_an_hour.filter(|_| for_an_hour <= written),
            output_tokens: usage.count("output_tokens"),
            reasoning_tokens: None,
        }
    }
}

fn part<'a>(block: &Object<'a>) -> Option<Part<'a>> {
    match &block.word("type")[..] {
        "text" => Part::text(block.get("text")?),
        "thinking" | "redacted_thinking" => Some(Part::Signed),
        "compaction" => {
            compaction_id(COMPACTION_FIELDS.map(|field| block.text(field))).map(Part::Opaque)
        }
        "tool_use" => Some(Part::Call {
            id: block.text("id"),
            name: block.text("name"),
            input: block.get("input").map_or("{}", Json::raw).to_owned(),
        }),
        "tool_result" => Some(Part::Result {
            id: block.text("tool_use_id"),
            content: block.get("content"),
            is_error: block.is_true("is_error"),
        }),
        _ => None,
    }
}

/// A block with no content is a compaction that failed. Some clients drop the encrypted part.
fn compaction_id([content, signature, encrypted]: [String; 3]) -> Option<Digest> {
    let content = [content, encrypted].into_iter().find(|text| !text.is_empty())?;
    Some(opaque_id(&content, &signature))
}
