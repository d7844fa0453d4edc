//! Finds the provider's count of a prompt's tokens in a reply that goes by, without reading the
//! rest of it.

use memchr::memmem;
use serde_json::{Deserializer, value::RawValue};

use crate::{Protocol, json::Object};

/// No provider's `usage` is longer.
const MAX_USAGE_BYTES: usize = 4096;

pub struct Gauge {
    protocol: Protocol,
    /// The end of the last chunk, where a count may have begun.
    unread: Vec<u8>,
}

impl Gauge {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, unread: Vec::new() }
    }

    /// The count, with what was cached, once a chunk completes it. Some proxies open a stream with
    /// a count of 0 and correct it at the end, so that is not one.
    pub fn see(&mut self, chunk: &[u8]) -> Option<u32> {
        // Inside a string its closing quote would be escaped, so this is a member's name.
        let name =
            if self.protocol == Protocol::Gemini { "\"usageMetadata\"" } else { "\"usage\"" };
        let text = [&self.unread[..], chunk].concat();
        let mut keep_from = text.len().saturating_sub(name.len() - 1);
        for at in memmem::find_iter(&text, name) {
            let after = text[at + name.len()..].trim_ascii_start();
            let value = after.strip_prefix(b":").or(after.is_empty().then_some(after));
            match value.map(|json| Deserializer::from_slice(json).into_iter::<&RawValue>().next()) {
                Some(Some(Ok(usage))) if let Some(tokens) = self.prompt_tokens(name, usage) => {
                    return Some(tokens);
                }
                Some(None) => keep_from = at,
                Some(Some(Err(error))) if error.is_eof() => keep_from = at,
                _ => {}
            }
        }
        self.unread = text[keep_from.max(text.len().saturating_sub(MAX_USAGE_BYTES))..].into();
        None
    }

    fn prompt_tokens(&self, name: &str, usage: &RawValue) -> Option<u32> {
        let reply = format!("{{{name}:{usage}}}");
        let usage = self.protocol.format().usage(&Object::parse(reply.as_bytes())?);
        usage.prompt_tokens().filter(|tokens| *tokens > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_found_however_the_reply_is_cut() {
        use Protocol::*;
        for (protocol, reply, expected) in [
            (
                Anthropic,
                r#"data: {"message":{"usage":{"input_tokens":3,"cache_read_input_tokens":40,"cache_creation_input_tokens":500}}}"#,
                Some(543),
            ),
            (Anthropic, r#"{"usage":{"input_tokens":0}} {"usage" : {"input_tokens":7}}"#, Some(7)),
            (
                Chat,
                r#"{"usage":null} {"usage":{"prompt_tokens":90,"prompt_tokens_details":{"cached_tokens":80}}}"#,
                Some(90),
            ),
            (
                Responses,
                r#"{"text":"\"usage\":{\"input_tokens\":1}","kind":"usage","usage":null}"#,
                None,
            ),
            (Gemini, r#"[{"usageMetadata": {"promptTokenCount": 12}}]"#, Some(12)),
        ] {
            for size in 1..=reply.len() {
                let mut gauge = Gauge::new(protocol);
                let found = reply.as_bytes().chunks(size).find_map(|chunk| gauge.see(chunk));
                assert_eq!(found, expected, "{reply} in pieces of {size}");
            }
        }
    }
}
