//! Fits a call of our own to the provider and the model that it goes to. Providers that share a
//! protocol refuse different parts of it, and a model that thinks can spend the whole limit on that.
//!
//! A host or a model that is not known here gets the protocol's plain form.

use serde_json::{Value, json};

use super::Protocol;

/// Hosts that refuse or ignore `max_completion_tokens`.
const TAKE_MAX_TOKENS: &str = "deepseek.com mistral.ai x.ai aliyuncs.com moonshot.ai moonshot.cn z.ai bigmodel.cn together.ai together.xyz";
/// Hosts that take no schema, or take one for few of their models.
const TAKE_ANY_JSON: &str =
    "deepseek.com aliyuncs.com moonshot.ai moonshot.cn z.ai bigmodel.cn groq.com";
/// Other hosts that refuse bounds in a schema. A local server needs them, to stop a model that rambles.
const REFUSE_BOUNDS: &str = "googleapis.com anthropic.com azure.com x.ai openrouter.ai";
const BOUNDS: [&str; 3] = ["maxItems", "maxLength", "minimum"];

#[derive(Clone, Copy)]
enum Thinking {
    /// The model does not think unless it is asked to, or cannot be told to think less.
    AsItIs,
    Effort(&'static str),
    Disabled,
    Tokens(u32),
    NotEnabled,
}

/// A host, or any; the starts of models' names; and the least thinking that those models take. The
/// first row that fits counts.
#[rustfmt::skip]
const LEAST_THINKING: &[(&str, &str, Thinking)] = {
    use Thinking::*;
    &[
        ("", "o1-mini o1-preview gpt-5-pro gpt-5.2-pro gpt-5.4-pro gpt-5.5-pro", AsItIs),
        ("", "gpt-5-chat gpt-5.1-chat gpt-5.2-chat gpt-5.3-chat gpt-5-search", AsItIs),
        ("", "gpt-5-codex gpt-5.1-codex gpt-5.2-codex gpt-5.3-codex", Effort("low")),
        ("", "gpt-5.1 gpt-5.2 gpt-5.4 gpt-5.5 gpt-5.6 gpt-6-sol gpt-6-luna", Effort("none")),
        ("", "o1 o3 o4 gpt-5 gpt-6 gpt-oss", Effort("low")),
        ("", "claude-sonnet-5-5 claude-opus-5-5 claude-fable claude-mythos", Effort("low")),
        ("", "claude-sonnet-5 claude-opus-5 claude-haiku-5", Disabled),
        ("", "gemini-2.5-flash", Tokens(0)),
        ("", "gemini-2.5-pro", Tokens(128)),
        ("", "gemini-3 gemini-4", Effort("low")),
        ("deepseek.com", "deepseek", Disabled),
        ("mistral.ai", "mistral-small-latest mistral-small-2603 mistral-medium-latest", Effort("none")),
        ("groq.com", "qwen3", Effort("none")),
        ("x.ai", "grok-3-mini grok-4.5 grok-4.6 grok-4.7", Effort("low")),
        ("aliyuncs.com", "qwen3.5 qwen3.6 qwen3.7 qwen3.8 qwen-plus qwen-flash", NotEnabled),
        ("moonshot.ai", "kimi-k3", Effort("low")),
        ("z.ai", "glm-4.5 glm-4.6 glm-4.7 glm-5.1", Disabled),
        ("z.ai", "glm-5.3", Effort("low")),
    ]
};

pub(super) fn fit(protocol: Protocol, host: &str, model: &str, request: &mut Value) {
    let is_at = |hosts: &str| {
        let rests = || hosts.split(' ').filter_map(|known| host.strip_suffix(known));
        hosts.is_empty() || rests().any(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let model = model.rsplit('/').next().unwrap_or(model).to_ascii_lowercase();
    let is_one_of = |starts: &str| starts.split(' ').any(|start| model.starts_with(start));
    let keeps_bounds = matches!(protocol, Protocol::Chat | Protocol::Responses)
        && !is_at(REFUSE_BOUNDS)
        && !is_one_of("claude gemini");
    simplify(request, keeps_bounds);
    if let (Protocol::Chat, Some(members)) = (protocol, request.as_object_mut()) {
        if is_at(TAKE_MAX_TOKENS) {
            members
                .remove("max_completion_tokens")
                .map(|it| members.insert("max_tokens".into(), it));
        }
        if is_at(TAKE_ANY_JSON) {
            members
                .entry("response_format")
                .and_modify(|it| *it = json!({ "type": "json_object" }));
        }
    }
    let row = LEAST_THINKING.iter().find(|(hosts, starts, _)| is_at(hosts) && is_one_of(starts));
    let Some(&(own_host, _, thinking)) = row else { return };
    match (protocol, thinking) {
        (Protocol::Chat, Thinking::Effort(_) | Thinking::Tokens(_)) if is_at("openrouter.ai") => {
            request["reasoning"] = json!({ "effort": "low" });
        }
        (Protocol::Chat, Thinking::Effort(effort)) => request["reasoning_effort"] = effort.into(),
        (Protocol::Chat, Thinking::Tokens(tokens)) => {
            request["reasoning_effort"] = if tokens == 0 { "none" } else { "low" }.into();
        }
        (Protocol::Chat, Thinking::NotEnabled) => request["enable_thinking"] = false.into(),
        (Protocol::Chat, Thinking::Disabled) if own_host.is_empty() => {}
        (Protocol::Chat | Protocol::Anthropic, Thinking::Disabled) => {
            request["thinking"] = json!({ "type": "disabled" });
        }
        (Protocol::Responses, Thinking::Effort(effort)) => {
            request["reasoning"] = json!({ "effort": effort })
        }
        (Protocol::Anthropic, Thinking::Effort(effort)) if is_one_of("claude") => {
            request["output_config"]["effort"] = effort.into();
        }
        (Protocol::Gemini, Thinking::Effort(level)) => {
            request["generationConfig"]["thinkingConfig"] = json!({ "thinkingLevel": level });
        }
        (Protocol::Gemini, Thinking::Tokens(tokens)) => {
            request["generationConfig"]["thinkingConfig"] = json!({ "thinkingBudget": tokens });
        }
        _ => {}
    }
}

/// Takes out of a schema what providers refuse. A number's `format` is Rust's name for its type.
fn simplify(json: &mut Value, keeps_bounds: bool) {
    let Value::Object(members) = json else { return };
    members.retain(|key, value| match &key[..] {
        "format" => !value.is_string(),
        key => keeps_bounds || !BOUNDS.contains(&key),
    });
    members.values_mut().for_each(|member| simplify(member, keeps_bounds));
}

#[cfg(test)]
mod tests {
    use contracts::ExtractorOutput;

    use super::Protocol::*;
    use crate::Prompt;

    #[test]
    fn each_provider_gets_only_what_it_takes() {
        for (protocol, host, model, has, lacks) in [
            (
                Chat,
                "api.openai.com",
                "gpt-4.1-mini",
                "max_completion_tokens json_schema",
                "reasoning uint32",
            ),
            (Chat, "api.openai.com", "gpt-5-mini", r#""reasoning_effort":"low""#, "\"max_tokens"),
            (Chat, "api.openai.com", "gpt-5.4-mini", r#""reasoning_effort":"none""#, "uint32"),
            (Chat, "api.openai.com", "gpt-5-chat-latest", "json_schema", "reasoning"),
            (
                Responses,
                "api.openai.com",
                "o4-mini",
                r#""reasoning":{"effort":"low"} "format":{"#,
                "uint32",
            ),
            (
                Chat,
                "api.deepseek.com",
                "deepseek-v4-flash",
                r#"json_object "max_tokens" "disabled""#,
                "json_schema max_completion",
            ),
            (
                Chat,
                "api.mistral.ai",
                "ministral-8b",
                "\"max_tokens json_schema",
                "max_completion reasoning",
            ),
            (
                Chat,
                "openrouter.ai",
                "google/gemini-3-flash",
                r#""reasoning":{"effort":"low"}"#,
                "maxItems reasoning_effort",
            ),
            (
                Chat,
                "dashscope-intl.aliyuncs.com",
                "qwen-plus",
                r#""enable_thinking":false json_object"#,
                "json_schema",
            ),
            (Chat, "notx.ai", "grok-4.5", "max_completion_tokens", "reasoning"),
            (Chat, "127.0.0.1", "smol", "maxItems maxLength", "reasoning thinking"),
            (
                Anthropic,
                "api.anthropic.com",
                "claude-haiku-4-5",
                "json_schema",
                "maxItems maxLength minimum thinking",
            ),
            (
                Anthropic,
                "api.anthropic.com",
                "claude-haiku-5-5",
                r#""thinking":{"type":"disabled"}"#,
                "effort",
            ),
            (
                Anthropic,
                "api.anthropic.com",
                "claude-opus-5-5",
                r#""effort":"low" json_schema"#,
                "thinking",
            ),
            (
                Gemini,
                "example.com",
                "models/gemini-2.5-flash",
                r#""thinkingBudget":0 responseJsonSchema"#,
                "maxItems maxLength minimum",
            ),
            (Gemini, "example.com", "gemini-3-pro", r#""thinkingLevel":"low""#, "thinkingBudget"),
        ] {
            let schema = Some(ExtractorOutput::strict_schema());
            let prompt =
                Prompt { model, instructions: "", input: "", schema, max_output_tokens: 9 };
            let request = protocol.request(host, prompt).to_string();
            for part in has.split(' ') {
                assert!(request.contains(part), "{model} lacks {part}: {request}");
            }
            for part in lacks.split(' ') {
                assert!(!request.contains(part), "{model} has {part}: {request}");
            }
        }
    }
}
