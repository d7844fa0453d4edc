//! Where each agent's requests go.

use std::fs;

use super::Laptop;

#[tokio::test]
async fn each_agent_keeps_the_upstream_that_it_had() {
    let laptop = Laptop::new().await;
    let keeper = laptop.launch("claude");
    let provider = "model_provider = 'a'\n[model_providers.a]\nbase_url = 'URL/own'\n[model_providers.b]\nbase_url = 'URL/b'";
    for (line, file, text, marker, expected) in [
        ("claude -p hi", "", "", "ANTHROPIC_BASE_URL=", "/anthropic/x"),
        ("ANTHROPIC_BASE_URL=URL/own/ claude", "", "", "ANTHROPIC_BASE_URL=", "/own/x"),
        (
            "ANTHROPIC_BASE_URL=URL/no claude",
            ".claude/settings.json",
            "\u{feff}{\"env\":{\"ANTHROPIC_BASE_URL\":\"URL/own\"}}",
            "--settings",
            "/own/x",
        ),
        ("codex", "", "", "openai_base_url=", "/openai/v1/x"),
        ("codex exec hi", ".codex/config.toml", provider, "model_providers.a.base_url=", "/own/x"),
        (
            "codex exec -c model_provider=b",
            ".codex/config.toml",
            provider,
            "model_providers.b.base_url=",
            "/b/x",
        ),
        (
            "codex -p work",
            ".codex/work.config.toml",
            "openai_base_url = 'URL/own'",
            "openai_base_url=",
            "/own/x",
        ),
        ("ANTHROPIC_API_KEY=k opencode", "", "", "OPENCODE_CONFIG_CONTENT=", "/anthropic/v1/x"),
        (
            "OWN=URL/own opencode",
            "project/opencode.jsonc",
            "// Mine\n{\"provider\":{\"openai\":{\"options\":{\"baseURL\":\"{env:OWN}/v1\",}}}}",
            "OPENCODE_CONFIG_CONTENT=",
            "/own/v1/x",
        ),
        ("pi", "", "", "(\"google\"", "/gemini/v1beta/x"),
        (
            "pi",
            ".pi/agent/models.json",
            r#"{"providers":{"anthropic":{"baseUrl":"URL/own"}}}"#,
            "(\"anthropic\"",
            "/own/x",
        ),
        ("gemini", "", "", "GOOGLE_GEMINI_BASE_URL=", "/gemini/x"),
        (
            "gemini",
            ".gemini/.env",
            "GOOGLE_GEMINI_BASE_URL=\"URL/own\"\r\n",
            "GOOGLE_GEMINI_BASE_URL=",
            "/own/x",
        ),
        (
            "qwen",
            "project/.env",
            "NOTE=it's mine\rOPENAI_BASE_URL=URL/own",
            "OPENAI_BASE_URL=",
            "/own/x",
        ),
        ("qwen --openai-base-url=URL/own", "", "", "--openai-base-url=", "/own/x"),
        ("aider", "", "", "OPENAI_API_BASE=", "/openai/v1/x"),
        (
            "aider",
            ".aider.conf.yml",
            "openai-api-base: 'URL/own' # Mine",
            "--openai-api-base",
            "/own/x",
        ),
        ("aider", "project/.env", "ANTHROPIC_API_BASE=URL/own", "--set-env", "/own/x"),
        (
            "codex exec -cmodel_provider=b",
            ".codex/config.toml",
            provider,
            "model_providers.b.base_url=",
            "/b/x",
        ),
        (
            "OPENAI_BASE_URL=URL/no codex exec --ignore-user-config",
            ".codex/config.toml",
            provider,
            "openai_base_url=",
            "/openai/v1/x",
        ),
        (
            "claude",
            ".claude.json",
            r#"{"env":{"ANTHROPIC_BASE_URL":"URL/own"}}"#,
            "--settings",
            "/own/x",
        ),
        (
            "opencode run --dir ../other",
            "other/opencode.json",
            r#"{"provider":{"a":{"options":{"baseURL":"URL/own"}}}}"#,
            "OPENCODE_CONFIG_CONTENT=",
            "/own/x",
        ),
    ] {
        let path = laptop.home.path().join(file);
        let written = (!file.is_empty())
            .then(|| laptop.write(file, text))
            .and_then(|()| fs::read(&path).ok());
        let agent = laptop.launch(line);
        assert_eq!(laptop.arrival(&agent, marker, "accept").await, expected, "{line}");
        assert_eq!((agent.exit(), fs::read(&path).ok()), (Some(7), written));
        let _ = fs::remove_file(path);
    }
    let unconfigured =
        laptop.launch("CARRYOVER_UPSTREAMS__anthropic=https://api.anthropic.com claude");
    assert!(unconfigured.shown.contains("/u/run-127.0.0.1-"), "the gateway's upstream");
    assert!(!unconfigured.shown.contains("/u/run-api"), "the gateway's upstream");
    unconfigured.exit();
    let codex = laptop.launch("codex");
    assert_eq!(
        laptop.arrival(&codex, "openai_base_url=", "chatgpt-account-id").await,
        "/chatgpt/x"
    );
    assert_eq!((codex.exit(), keeper.exit()), (Some(7), Some(7)));
}
