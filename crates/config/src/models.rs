//! The context sizes of common models, in input tokens, for where no one has given them. The figures
//! are those of LiteLLM's price list 1.115.

/// By the start of a model's name. The longest that matches counts.
const SIZES: &[(u32, &str)] = &[
    (8192, "gpt-4-0613"),
    (16_385, "gpt-3.5-turbo"),
    (
        128_000,
        "gpt-4o gpt-4-turbo gpt-5-chat gpt-5.1-chat gpt-5.2-chat gpt-5.3-chat codestral glm-4.5",
    ),
    (131_072, "deepseek-chat deepseek-reasoner gemma-3"),
    (163_840, "deepseek-v3.2"),
    (200_000, "claude- o1 o3 o4-mini glm-4.6 glm-4.7 glm-5"),
    (256_000, "devstral grok-code"),
    (258_048, "qwen3-max"),
    (262_144, "kimi-k2.5 kimi-k2.6 kimi-k2.7 gemma-4 mistral-medium mistral-large-3"),
    (272_000, "gpt-5 gpt-5.4-mini gpt-5.4-nano"),
    (400_000, "gpt-5-pro gpt-5.1-codex"),
    (500_000, "grok-4.5 grok-4.6 grok-4.7"),
    (922_000, "gpt-5.6 gpt-6"),
    (991_808, "qwen3.5-plus qwen3.6-plus qwen3.7 qwen3.8 qwen4"),
    (997_952, "qwen3-coder-plus qwen3-coder-flash"),
    (
        1_000_000,
        "claude-opus-4-6 claude-opus-4-7 claude-opus-4-8 claude-sonnet-4-6 claude-opus-5 claude-sonnet-5 \
         claude-haiku-5 claude-fable claude-mythos deepseek-v4 glm-5.2 glm-5.3 glm-5.4 grok-4.20",
    ),
    (1_047_576, "gpt-4.1"),
    (1_048_576, "gemini-2.5 gemini-3 gemini-4 gemini-flash gemini-pro-latest kimi-k3"),
    (1_050_000, "gpt-5.4 gpt-5.5"),
];

/// A router's or a cloud's prefix, as in `openai/gpt-5` and `us.anthropic.claude-opus-5`, is ignored.
pub fn usual_context_window(model: &str) -> Option<u32> {
    let model = model.to_ascii_lowercase();
    let name = model.rsplit('/').next()?.rsplit("anthropic.").next()?;
    let starts =
        SIZES.iter().flat_map(|(size, names)| names.split_whitespace().map(move |it| (it, *size)));
    let (_, size) =
        starts.filter(|(start, _)| name.starts_with(start)).max_by_key(|(it, _)| it.len())?;
    // Claude Code's name for a model with its long context turned on.
    Some(if name.ends_with("[1m]") { 1_000_000 } else { size })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_known_by_the_longest_start_of_its_name() {
        for (model, size) in [
            ("claude-sonnet-4-5-20250929", Some(200_000)),
            ("claude-sonnet-4-5[1m]", Some(1_000_000)),
            ("us.anthropic.claude-opus-5-5-v1:0", Some(1_000_000)),
            ("openai/GPT-4o-mini", Some(128_000)),
            ("gpt-5.4-mini", Some(272_000)),
            ("gpt-5.4", Some(1_050_000)),
            ("house-model", None),
        ] {
            assert_eq!(super::usual_context_window(model), size, "{model}");
        }
    }
}
