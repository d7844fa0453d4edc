//! The providers' protocols, one module each.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use capsule::Digest;
use contracts::Usage;
use http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Insertion, Provider,
    json::{Json, Object},
    reply::{Edit, Held, Signal, Verdict},
    transcript::{Message, Part, Role},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Protocol {
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "openai-chat")]
    Chat,
    #[serde(rename = "gemini")]
    Gemini,
}

/// What the end of a request's path says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Endpoint {
    pub protocol: Protocol,
    pub(crate) compacts: bool,
    pub(crate) streams: bool,
}

impl Endpoint {
    pub fn of(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        // OpenAI has paths of its own that end like Anthropic's.
        if path.contains("/threads/") || path.contains("/chat/completions/") {
            return None;
        }
        let endings = [
            ("/messages", Protocol::Anthropic, false, false),
            ("/responses", Protocol::Responses, false, false),
            ("/responses/compact", Protocol::Responses, true, false),
            ("/chat/completions", Protocol::Chat, false, false),
            (":generateContent", Protocol::Gemini, false, false),
            (":streamGenerateContent", Protocol::Gemini, false, true),
        ];
        let (_, protocol, compacts, streams) =
            endings.into_iter().find(|(end, ..)| path.ends_with(end))?;
        Some(Self { protocol, compacts, streams })
    }

    /// Whether it also takes its requests as the messages of a WebSocket.
    pub fn has_socket(self) -> bool {
        self.protocol == Protocol::Responses && !self.compacts
    }
}

/// A call of our own: no tools, no stream, and an answer held to a schema.
pub struct Prompt<'a> {
    pub model: &'a str,
    pub instructions: &'a str,
    pub input: &'a str,
    pub schema: Value,
    pub max_output_tokens: u32,
}

/// What could be read from the reply to a [`Prompt`].
#[derive(Debug, Default)]
pub struct Answer {
    /// The HTTP status, if a reply came.
    pub status: Option<u16>,
    pub id: Option<String>,
    pub text: Option<String>,
    pub usage: Usage,
    pub is_error: bool,
}

pub(crate) trait Format {
    /// What is inside any envelope around a request, a reply or an event.
    fn unwrap<'a>(&self, document: Object<'a>) -> Object<'a> {
        document
    }
    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>>;
    /// Instructions that stand outside the history.
    fn system<'a>(&self, request: &Object<'a>) -> Option<Json<'a>>;
    fn message<'a>(&self, message: &Object<'a>) -> Message<'a>;
    /// A message in the user's role.
    fn user_message(&self, text: &str) -> Value {
        json!({ "role": "user", "content": [{ "type": "text", "text": text }] })
    }
    /// The last piece of the assistant's text in a whole reply.
    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>>;
    /// What a whole reply holds, where that can be an opaque summary.
    fn output<'a>(&self, _reply: &Object<'a>) -> Vec<Part<'a>> {
        Vec::new()
    }
    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>);
    /// The opaque summary that `event` completes. `pieces` keeps what earlier events said of it.
    fn opaque(&self, _event: &Object<'_>, _pieces: &mut Option<[String; 3]>) -> Option<Digest> {
        None
    }
    /// Makes the held end of a stream say `text` after the summary.
    fn append<'a>(&self, held: &Held<'a>, text: &str) -> Option<Vec<Edit<'a>>>;
    fn request(&self, prompt: Prompt<'_>) -> Value;
    fn usage(&self, reply: &Object<'_>) -> Usage;
}

impl Protocol {
    /// The path of a call of our own: the API's version, and what follows it.
    pub fn call_path(self, model: &str) -> (&'static str, String) {
        match self {
            Self::Anthropic => ("/v1", "/messages".into()),
            Self::Responses => ("/v1", "/responses".into()),
            Self::Chat => ("/v1", "/chat/completions".into()),
            Self::Gemini => (
                "/v1beta",
                format!("/models/{}:generateContent", model.trim_start_matches("models/")),
            ),
        }
    }

    pub fn provider(self) -> Provider {
        match self {
            Self::Anthropic => Provider::Anthropic,
            Self::Responses | Self::Chat => Provider::OpenAi,
            Self::Gemini => Provider::Gemini,
        }
    }

    /// The headers that a call needs besides its credential.
    pub fn call_headers(self) -> &'static [(&'static str, &'static str)] {
        const JSON: (&str, &str) = ("content-type", "application/json");
        match self {
            Self::Anthropic => &[JSON, ("anthropic-version", "2023-06-01")],
            Self::Responses | Self::Chat | Self::Gemini => &[JSON],
        }
    }

    pub fn request(self, prompt: Prompt<'_>) -> Vec<u8> {
        self.format().request(prompt).to_string().into_bytes()
    }

    pub fn answer(self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Answer {
        let reply = Object::parse(body).unwrap_or_default();
        let header = ["request-id", "x-request-id"].iter().find_map(|name| headers.get(*name));
        let id = header.and_then(|id| id.to_str().ok()).map(str::to_owned);
        Answer {
            status: Some(status.as_u16()),
            id: id.or_else(|| reply.get("id").or(reply.get("responseId"))?.text()),
            text: self.format().last_text(&reply).and_then(Json::text),
            usage: self.format().usage(&reply),
            is_error: !status.is_success() || is_error(&reply),
        }
    }

    /// Whether a reply that is not streamed accepts the request, if it can be read at all.
    pub fn verdict(self, body: &[u8]) -> Option<Verdict> {
        let reply = Object::parse(body).ok()?;
        Some(if is_error(&reply) { Verdict::Refused } else { Verdict::Accepted })
    }

    /// The summary in a reply that is not streamed.
    pub fn summary(self, body: &[u8]) -> Option<String> {
        self.last_text(body)?.text()
    }

    /// The opaque summary in a reply that is not streamed.
    pub fn opaque_summary(self, body: &[u8]) -> Option<Digest> {
        last_opaque(self.format().output(&Object::parse(body).ok()?))
    }

    /// `/responses/compact` gives back the user's messages, and so the pin among them, which the
    /// agent would then keep beside the next one.
    pub fn without_echo(self, body: &[u8], block: &str) -> Option<Vec<u8>> {
        let items = Object::parse(body).ok()?.list("output");
        let (at, text, json) = items.iter().enumerate().find_map(|(at, item)| {
            let message = self.format().message(&item.object()?);
            let mut parts = message.parts.into_iter().filter(|_| message.role == Role::User);
            parts.find_map(|part| match part {
                Part::Text(text, json) if text.ends_with(block) => Some((at, text, json)),
                _ => None,
            })
        })?;
        let (cut, kept) = match text.strip_suffix(&format!("\n\n{block}")) {
            Some(summary) => (json.span(body)?, json!(summary).to_string()),
            // The summary comes after it.
            None => {
                (items[at].span(body)?.start..items.get(at + 1)?.span(body)?.start, String::new())
            }
        };
        Some([&body[..cut.start], kept.as_bytes(), &body[cut.end..]].concat())
    }

    fn last_text(self, body: &[u8]) -> Option<Json<'_>> {
        let reply = self.format().unwrap(Object::parse(body).ok()?);
        self.format().last_text(&reply).filter(|text| !text.is_blank())
    }

    /// Adds `text` to the summary in a reply that is not streamed.
    pub fn append(self, body: &[u8], text: &str) -> Option<Vec<Insertion>> {
        Some(vec![self.last_text(body)?.append(body, text)?])
    }

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::Responses => &responses::Responses,
            Self::Chat => &chat::Chat,
            Self::Gemini => &gemini::Gemini,
        }
    }
}

fn last_opaque(parts: Vec<Part<'_>>) -> Option<Digest> {
    parts
        .into_iter()
        .rev()
        .find_map(|part| if let Part::Opaque(id) = part { Some(id) } else { None })
}

/// Whether a reply, or one event of a stream, reports an error.
pub(crate) fn is_error(reply: &Object<'_>) -> bool {
    reply.get("error").is_some()
        || matches!(&reply.text("type")[..], "error" | "response.failed")
        || reply.text("status") == "failed"
}

/// OpenAI's input count includes what was cached, and ours does not. Counts that contradict each
/// other are unknown, and never guessed at.
fn openai_usage(usage: &Object<'_>, input: &str, output: &str) -> Usage {
    let cache = usage.object(&format!("{input}_details"));
    let read = cache.count("cached_tokens").or(usage.count("prompt_cache_hit_tokens"));
    let written = cache.count("cache_write_tokens");
    let cached = read.unwrap_or(0).saturating_add(written.unwrap_or(0));
    let reasoning = usage.object(&format!("{output}_details")).count("reasoning_tokens");
    let (input, mut output) = (usage.count(input), usage.count(output));
    // Some compatible servers leave reasoning out of the output, which their total gives away.
    let all_output = || usage.count("total_tokens")?.checked_sub(input?);
    if let Some(with_reasoning) =
        output.zip(reasoning).and_then(|(output, more)| output.checked_add(more))
        && all_output() == Some(with_reasoning)
    {
        output = Some(with_reasoning);
    }
    let (output_tokens, reasoning_tokens) =
        if reasoning <= output { (output, reasoning) } else { (None, None) };
    Usage {
        input_tokens: input.and_then(|all| all.checked_sub(cached)),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens,
        reasoning_tokens,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_is_read_as_disjoint_counts() {
        let counts = [Some(70), Some(20), Some(10), Some(9), Some(4)];
        for (protocol, usage, expected) in [
            (
                Protocol::Anthropic,
                json!({ "input_tokens": 70, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 10, "output_tokens": 9 }),
                [Some(70), Some(20), Some(10), Some(9), None],
            ),
            (
                Protocol::Responses,
                json!({ "input_tokens": 100, "input_tokens_details": { "cached_tokens": 20, "cache_write_tokens": 10 },
                        "output_tokens": 9, "output_tokens_details": { "reasoning_tokens": 4 } }),
                counts,
            ),
            (
                Protocol::Chat,
                json!({ "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 20, "cache_write_tokens": 10 },
                        "completion_tokens": 9, "completion_tokens_details": { "reasoning_tokens": 4 } }),
                counts,
            ),
            (
                Protocol::Chat,
                json!({ "prompt_tokens": 0, "completion_tokens": 0 }),
                [Some(0), None, None, Some(0), None],
            ),
            (
                Protocol::Chat,
                json!({ "prompt_tokens": -1, "completion_tokens_details": { "reasoning_tokens": 4 } }),
                [None; 5],
            ),
            (
                Protocol::Chat,
                json!({ "prompt_tokens": 100, "prompt_cache_hit_tokens": 90, "completion_tokens": 10,
                        "total_tokens": 160, "completion_tokens_details": { "reasoning_tokens": 50 } }),
                [Some(10), Some(90), None, Some(60), Some(50)],
            ),
            (
                Protocol::Chat,
                json!({ "prompt_tokens": 100, "completion_tokens": 10, "completion_tokens_details": { "reasoning_tokens": 50 } }),
                [Some(100), None, None, None, None],
            ),
            (Protocol::Chat, json!(null), [None; 5]),
            (
                Protocol::Gemini,
                json!({ "promptTokenCount": 90, "cachedContentTokenCount": 20, "candidatesTokenCount": 5, "thoughtsTokenCount": 4 }),
                [Some(70), Some(20), None, Some(9), Some(4)],
            ),
        ] {
            let body = json!({ "usage": usage, "usageMetadata": usage }).to_string();
            let u = protocol.answer(StatusCode::OK, &HeaderMap::new(), body.as_bytes()).usage;
            let read = [
                u.input_tokens,
                u.cache_read_tokens,
                u.cache_write_tokens,
                u.output_tokens,
                u.reasoning_tokens,
            ];
            assert_eq!(read, expected, "{usage}");
        }
    }
}
