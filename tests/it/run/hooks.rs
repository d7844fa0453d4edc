//! Launches that a redirect would change, which go by hooks or not at all.

use std::fs;

use super::Laptop;

const AT_ANTHROPIC: &str = "CARRYOVER_UPSTREAMS__anthropic=https://api.anthropic.com";
const CLAUDE_LOGIN: (&str, &str) = (".claude.json", r#"{"oauthAccount":{}}"#);
const NO_FILE: (&str, &str) = ("", "");

/// Launches with one more file, which is then removed.
fn with_file(
    laptop: &Laptop,
    line: &str,
    (file, text): (&str, &str),
) -> (String, String, Option<i32>) {
    if !file.is_empty() {
        laptop.write(file, text);
    }
    let launched = laptop.try_launch(line);
    let _ = fs::remove_file(laptop.home.path().join(file));
    launched
}

#[tokio::test]
async fn an_agent_that_a_redirect_would_change_is_carried_by_hooks_and_says_why_in_one_line() {
    let laptop = Laptop::new().await;
    laptop.write(".local/share/carryover/claude-0123456789abcdef.json", "A copy with hunter2");
    let at_openai = "CARRYOVER_UPSTREAMS__openai=https://api.openai.com codex";
    let project = "project/.claude/settings.json";
    for (line, file, why, hooks) in [
        (&format!("{AT_ANTHROPIC} claude")[..], NO_FILE, "policy", "hook claude"),
        ("claude", CLAUDE_LOGIN, "policy", "hook claude"),
        ("CLAUDE_CODE_OAUTH_TOKEN=t claude", NO_FILE, "policy", "hook claude"),
        ("ANTHROPIC_BASE_URL=URL/own claude --bg", NO_FILE, "background", "hook claude"),
        ("CLAUDE_CODE_USE_BEDROCK=1 claude", NO_FILE, "Bedrock", "hook claude"),
        (
            "claude",
            (".claude/settings.json", r#"{"env":{"CLAUDE_CODE_USE_VERTEX":"true"}}"#),
            "Vertex",
            "hook claude",
        ),
        (
            "claude",
            (".claude/settings.json", r#"{"env":{},}"#),
            "settings.json is not valid JSON",
            "hook claude",
        ),
        (
            "claude",
            (project, r#"{"env":{"ANTHROPIC_BASE_URL":"URL/"}}"#),
            "not trusted",
            "hook claude",
        ),
        ("claude", (project, r#"{"env":{"HTTPS_PROXY":"URL/"}}"#), "not trusted", "hook claude"),
        (
            "ANTHROPIC_BASE_URL=http://me:hunter2@127.0.0.1:1 claude",
            NO_FILE,
            "no user name",
            "hook claude",
        ),
        (
            r#"claude --settings {"env":{"ANTHROPIC_BASE_URL":"URL/","ANTHROPIC_AUTH_TOKEN":"hunter2"}}"#,
            NO_FILE,
            "--settings",
            "--plugin-dir",
        ),
        (at_openai, NO_FILE, "provider's models", "hooks.state="),
        (
            "codex -c openai_base_url=https://example.com",
            NO_FILE,
            "provider's models",
            "hook codex",
        ),
        ("codex", (".codex/auth.json", r#"{"tokens":{}}"#), "residency", "hook codex"),
        ("codex -c model_provider=amazon-bedrock", NO_FILE, "Bedrock", "hook codex"),
        ("opencode -m amazon-bedrock/m", NO_FILE, "`amazon-bedrock`", r#"{"plugin":["#),
        ("pi --provider google-vertex", NO_FILE, "`google-vertex`", r#""hook","pi""#),
        (
            "pi",
            (".pi/agent/auth.json", r#"{"openai":{"type":"oauth"}}"#),
            "ChatGPT login",
            r#""hook","pi""#,
        ),
        ("qwen --auth-type qwen-oauth", NO_FILE, "qwen-oauth", "QWEN_CODE_SYSTEM_DEFAULTS_PATH="),
        (
            "OPENAI_BASE_URL=https://api.deepseek.com qwen",
            NO_FILE,
            "this provider",
            "QWEN_CODE_SYSTEM_DEFAULTS_PATH=",
        ),
        ("qwen", NO_FILE, "web search", "QWEN_CODE_SYSTEM_DEFAULTS_PATH="),
        ("copilot", NO_FILE, "Copilot CLI", "--plugin-dir"),
    ] {
        let (shown, said, code) = with_file(&laptop, line, file);
        assert_eq!((code, said.lines().count()), (Some(7), 1), "{line}: {said}");
        assert!(
            said.starts_with("carryover: carrying this session by hooks, since"),
            "{line}: {said}"
        );
        assert!(said.contains(why), "{line}: {said}");
        assert!(!said.contains("hunter2"), "{line}: {said}");
        assert!(shown.contains(hooks), "{line}: {shown}");
        assert!(!shown.contains("/u/run-"), "{line}: {shown}");
    }
    assert!(!laptop.data("gateway.log").exists());
    assert!(!laptop.has_stored("hunter2"));
}

#[tokio::test]
async fn with_no_hooks_either_it_is_not_launched() {
    let laptop = Laptop::new().await;
    let bedrock = "CLAUDE_CODE_USE_BEDROCK=1";
    for (line, file, reasons) in [
        (&format!("{bedrock} claude --bare")[..], NO_FILE, &["Bedrock", "--bare turns"][..]),
        (
            &format!("{bedrock} claude"),
            (".claude/settings.json", r#"{"disableAllHooks":true}"#),
            &["Bedrock", "disableAllHooks"],
        ),
        (&format!("{bedrock} --gateway claude"), NO_FILE, &["Bedrock"]),
        ("claude --bare", CLAUDE_LOGIN, &["policy", "--gateway"]),
        ("codex --oss --disable hooks", NO_FILE, &["--oss", "--disable hooks"]),
        ("GOOGLE_GENAI_USE_VERTEXAI=true gemini", NO_FILE, &["Vertex", "carryover setup"]),
        ("GEMINI_SANDBOX=docker gemini", NO_FILE, &["container", "its sandbox turns"]),
        (
            "gemini",
            (
                ".gemini/settings.json",
                r#"{"tools":{"sandbox":{"enabled":true,"command":"podman"}}}"#,
            ),
            &["container"],
        ),
        ("QWEN_SANDBOX=docker qwen", NO_FILE, &["container", "its sandbox turns"]),
        (
            "CARRYOVER_GATEWAY__URL=http://127.0.0.1:1 claude",
            NO_FILE,
            &["cannot reach 127.0.0.1:1"],
        ),
        ("aider --model bedrock/m", NO_FILE, &["`bedrock`", "aider has none"]),
        ("cline", NO_FILE, &["knows claude, codex"]),
        ("/nowhere/claude", NO_FILE, &["cannot find"]),
    ] {
        let (shown, said, code) = with_file(&laptop, line, file);
        assert_eq!((code, &shown[..]), (Some(1), ""), "{line}: {said}");
        assert!(reasons.iter().all(|reason| said.contains(reason)), "{line}: {said}");
    }
}

#[tokio::test]
async fn installed_hooks_are_not_given_twice_and_a_command_with_no_session_is_left_alone() {
    let laptop = Laptop::new().await;
    let launcher = laptop.command("claude");
    let mut setup = std::process::Command::new(launcher.get_program());
    setup.env_clear().envs(launcher.get_envs().filter_map(|(name, value)| Some((name, value?))));
    rig::run(setup.args(["setup", "--yes"])).unwrap();
    for (line, arguments) in [
        ("CLAUDE_CODE_USE_BEDROCK=1 claude -p", "-p"),
        ("codex --oss", "--oss"),
        ("GOOGLE_GENAI_USE_VERTEXAI=true gemini -p", "-p"),
        ("claude attach", "attach"),
        ("pi install", "install"),
        ("aider --version", "--version"),
    ] {
        let (shown, said, _) = laptop.try_launch(line);
        let given: Vec<_> = shown.lines().take_while(|line| !line.contains('=')).collect();
        assert_eq!(given, [arguments], "{line}: {said}");
    }
    laptop.write(".codex/config.toml", "");
    assert!(
        laptop.try_launch("codex --oss").0.contains("hooks.state="),
        "Codex no longer trusts its own"
    );
}

#[tokio::test]
async fn a_user_who_insists_gets_the_gateway() {
    let laptop = Laptop::new().await;
    laptop.write(CLAUDE_LOGIN.0, CLAUDE_LOGIN.1);
    let agent = laptop.launch("--gateway -- claude");
    assert_eq!(
        laptop.arrival(&agent, "ANTHROPIC_BASE_URL=", "x-claude-code-request-class").await,
        "/anthropic/x"
    );
    let sent = laptop.provider.seen().pop().unwrap().headers;
    assert!(!sent.contains_key("x-claude-code-request-class"), "only `run` asked for it");
    let qwen = laptop.launch("--gateway qwen");
    assert_eq!(qwen.url("DASHSCOPE_PROXY_BASE_URL="), qwen.url("OPENAI_BASE_URL="));
    assert_eq!((agent.exit(), qwen.exit()), (Some(7), Some(7)));
}
