//! Gemini's `generateContent`, bare or in the envelope that a Google login's endpoint uses.

use contracts::Usage;
use serde_json::{Value, json};

use super::{Edit, Format, HeldEvents, OwnReply, Prompt, Signal};
use crate::{
    json::{Json, Object},
    message::{Message, Part, Role},
};

pub(super) struct Gemini;

impl Format for Gemini {
    fn unwrap<'a>(&self, document: Object<'a>) -> Object<'a> {
        document
            .get("request")
            .or(document.get("response"))
            .and_then(Json::object)
            .unwrap_or(document)
    }

    fn envelope_key(&self) -> Option<&'static str> {
        Some("request")
    }

    fn history_key(&self) -> &'static str {
        "contents"
    }

    fn system<'a>(&self, request: &Object<'a>) -> Option<Json<'a>> {
        request
            .get("systemInstruction")
            .or(request.get("system_instruction"))?
            .object()?
            .get("parts")
    }

    fn message<'a>(&self, content: &Object<'a>) -> Message<'a> {
        let role =
            content.get("role").and_then(Json::text).map_or(Role::User, |role| Role::named(&role));
        let parts = content.objects("parts").flat_map(|sent| {
            [sent.get("thoughtSignature").map(|_| Part::Signed), part(&sent)].into_iter().flatten()
        });
        Message { role, parts: parts.collect() }
    }

    fn user_message(&self, text: &str) -> Value {
        json!({ "role": "user", "parts": [{ "text": text }] })
    }

    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>> {
        let parts = first_candidate(reply).object("content").objects("parts");
        let mut texts =
            parts.filter(|part| !part.is_true("thought")).filter_map(|part| part.get("text"));
        texts.rfind(|text| text.raw() != "\"\"")
    }

    fn output<'a>(&self, reply: &Object<'a>) -> Vec<Part<'a>> {
        self.message(&first_candidate(reply).object("content")).parts
    }

    fn pieces<'a>(&self, event: &Object<'a>) -> Vec<Part<'a>> {
        self.output(&self.unwrap(event.clone()))
    }

    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>) {
        let event = self.unwrap(event.clone());
        let finish = first_candidate(&event).text("finishReason");
        (if finish.is_empty() { Signal::Delta } else { Signal::End }, self.last_text(&event))
    }

    fn append<'a>(&self, held: &HeldEvents<'a>, text: &str) -> Option<Vec<Edit<'a>>> {
        let (at, last) = held.events.iter().enumerate().next_back()?;
        if let Some(summary) = self.signal(last).1 {
            return Some(vec![Edit::Extend(at, summary)]);
        }
        let content = json!({ "role": "model", "parts": [{ "text": text }] });
        let chunk = json!({ "candidates": [{ "index": 0, "content": content }] });
        let in_envelope = last.get("response").is_some();
        Some(vec![Edit::Before(at, if in_envelope { json!({ "response": chunk }) } else { chunk })])
    }

    fn request(&self, prompt: Prompt<'_>) -> Value {
        let mut config = json!({ "maxOutputTokens": prompt.max_output_tokens });
        if let Some(schema) = prompt.schema {
            (config["responseMimeType"], config["responseJsonSchema"]) =
                ("application/json".into(), schema);
        }
        json!({
            "systemInstruction": { "parts": [{ "text": prompt.instructions }] },
            "contents": [self.user_message(prompt.input)],
            "generationConfig": config,
        })
    }

    fn is_cut_short(&self, reply: &Object<'_>) -> bool {
        !matches!(&first_candidate(reply).text("finishReason")[..], "" | "STOP")
    }

    fn own_reply(&self, OwnReply { id, model, text, .. }: &OwnReply) -> (Value, Vec<Value>) {
        let content = json!({ "role": "model", "parts": [{ "text": text }] });
        let whole = json!({
            "responseId": id, "modelVersion": model,
            "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }],
            "usageMetadata": { "promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0 },
        });
        (whole.clone(), vec![whole])
    }

    /// The prompt's count includes what was cached, and the answer's leaves out the thoughts.
    fn usage(&self, reply: &Object<'_>) -> Usage {
        let usage = reply.object("usageMetadata");
        let cached = usage.count("cachedContentTokenCount");
        let (answer, thoughts) =
            (usage.count("candidatesTokenCount"), usage.count("thoughtsTokenCount"));
        Usage {
            input_tokens: usage
                .count("promptTokenCount")
                .and_then(|all| all.checked_sub(cached.unwrap_or(0))),
            cache_read_tokens: cached,
            cache_write_tokens: None,
            cache_write_1h_tokens: None,
            output_tokens: [answer, thoughts].into_iter().flatten().reduce(u32::saturating_add),
            reasoning_tokens: thoughts,
        }
    }
}

/// A stream of several candidates has each in chunks of its own.
fn first_candidate<'a>(reply: &Object<'a>) -> Object<'a> {
    let is_first = |candidate: &Object<'_>| candidate.count("index").unwrap_or(0) == 0;
    reply.objects("candidates").find(is_first).unwrap_or_default()
}

/// A call is matched with its result by name, since ids are optional and change on a resume.
fn part<'a>(part: &Object<'a>) -> Option<Part<'a>> {
    if let Some(call) = part.get("functionCall").and_then(Json::object) {
        let input = call.get("args").map_or("{}", Json::raw).to_owned();
        return Some(Part::Call { id: call.text("name"), name: call.text("name"), input });
    }
    if let Some(result) = part.get("functionResponse").and_then(Json::object) {
        let response = result.object("response");
        let (content, is_error) =
            (response.get("output").or(result.get("response")), response.get("error").is_some());
        return Some(Part::Result { id: result.text("name"), content, is_error });
    }
    Part::text(part.get("text").filter(|_| !part.is_true("thought"))?)
}
