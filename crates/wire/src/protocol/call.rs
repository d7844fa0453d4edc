//! Calls of our own to a model, and what they used.

use contracts::Usage;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::{Protocol, is_error};
use crate::json::{Json, Object};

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
}

/// OpenAI's input count includes what was cached, and ours does not. Counts that contradict each
/// other are unknown, and never guessed at.
pub(super) fn openai_usage(usage: &Object<'_>, input: &str, output: &str) -> Usage {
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
