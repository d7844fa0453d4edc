//! The providers' protocols, one module each.

mod anthropic;
mod chat;
mod responses;

use contracts::Usage;
use http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Insertion, Provider,
    json::{Json, Object},
    summary::{Held, Signal, Verdict},
    transcript::Message,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Protocol {
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "openai-responses")]
    Responses,
    #[serde(rename = "openai-chat")]
    Chat,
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

pub(crate) trait Rules {
    /// The end of the path of its requests.
    fn path(&self) -> &'static str;
    fn history<'a>(&self, request: &Object<'a>) -> Option<Vec<Json<'a>>>;
    fn message(&self, message: &Object<'_>) -> Message;
    /// The last piece of the assistant's text in a whole reply.
    fn last_text<'a>(&self, reply: &Object<'a>) -> Option<Json<'a>>;
    fn signal<'a>(&self, event: &Object<'a>) -> (Signal, Option<Json<'a>>);
    /// Makes the held end of a stream say `text` after the summary.
    fn append(&self, held: &Held<'_>, text: &str) -> Option<Vec<Insertion>>;
    fn request(&self, prompt: Prompt<'_>) -> Value;
    fn usage(&self, usage: &Object<'_>) -> Usage;
}

impl Protocol {
    pub fn of_path(path: &str) -> Option<Self> {
        let path = path.trim_end_matches('/');
        // OpenAI has paths of its own that end like Anthropic's.
        if path.contains("/threads/") || path.contains("/chat/completions/") {
            return None;
        }
        [Self::Anthropic, Self::Responses, Self::Chat]
            .into_iter()
            .find(|p| path.ends_with(p.path()))
    }

    pub fn path(self) -> &'static str {
        self.rules().path()
    }

    pub fn provider(self) -> Provider {
        match self {
            Self::Anthropic => Provider::Anthropic,
            Self::Responses | Self::Chat => Provider::OpenAi,
        }
    }

    /// The headers that a call needs besides its credential.
    pub fn call_headers(self) -> &'static [(&'static str, &'static str)] {
        const JSON: (&str, &str) = ("content-type", "application/json");
        match self {
            Self::Anthropic => &[JSON, ("anthropic-version", "2023-06-01")],
            Self::Responses | Self::Chat => &[JSON],
        }
    }

    pub fn request(self, prompt: Prompt<'_>) -> Vec<u8> {
        self.rules().request(prompt).to_string().into_bytes()
    }

    pub fn answer(self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Answer {
        let reply = Object::parse(body).unwrap_or_default();
        let header = ["request-id", "x-request-id"].iter().find_map(|name| headers.get(*name));
        let id = header.and_then(|id| id.to_str().ok()).map(str::to_owned);
        Answer {
            status: Some(status.as_u16()),
            id: id.or_else(|| reply.get("id")?.text()),
            text: self.rules().last_text(&reply).and_then(Json::text),
            usage: self.rules().usage(&reply.object("usage")),
            is_error: !status.is_success() || is_error(&reply),
        }
    }

    /// Whether a reply that is not streamed accepts the request, if it can be read at all.
    pub fn verdict(self, body: &[u8]) -> Option<Verdict> {
        let reply = Object::parse(body).ok()?;
        Some(if is_error(&reply) { Verdict::Refused } else { Verdict::Accepted })
    }

    /// Adds `text` to the summary in a reply that is not streamed.
    pub fn append(self, body: &[u8], text: &str) -> Option<Vec<Insertion>> {
        let summary = self.rules().last_text(&Object::parse(body).ok()?)?;
        (!summary.is_blank()).then(|| Some(vec![summary.append(body, text)?]))?
    }

    pub(crate) fn rules(self) -> &'static dyn Rules {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::Responses => &responses::Responses,
            Self::Chat => &chat::Chat,
        }
    }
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
    use serde_json::json;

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
        ] {
            let body = json!({ "usage": usage }).to_string();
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
