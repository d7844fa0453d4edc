//! `carryover run`. A shell script stands in for each agent, and shows what it was launched with.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
};

use axum::http::Request;
use rig::Provider;
use scripted::{send, story};
use tempfile::TempDir;

use crate::stage::BINARY;

/// Prints its arguments, the files among them and its environment, and then waits.
const AGENT: &str = r#"#!/bin/sh
for argument; do echo "$argument"; [ -f "$argument" ] && cat "$argument"; done
env; echo; echo READY; read -r _; exit 7
"#;

struct Laptop {
    home: TempDir,
    provider: Provider,
}

struct Launched {
    child: Child,
    shown: String,
}

impl Laptop {
    async fn new() -> Self {
        let laptop = Self {
            home: tempfile::tempdir().unwrap(),
            provider: Provider::start(story::provide).await.unwrap(),
        };
        for name in ["claude", "codex", "opencode", "pi", "gemini", "qwen", "aider"] {
            laptop.write(&format!("bin/{name}"), AGENT);
            fs::set_permissions(
                laptop.home.path().join("bin").join(name),
                fs::Permissions::from_mode(0o755),
            )
            .unwrap();
        }
        laptop.write("project/.git/HEAD", "");
        laptop
    }

    /// `URL` stands for the provider's.
    fn write(&self, file: &str, text: &str) {
        let path = self.home.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("URL/", &format!("{}/", self.provider.url))).unwrap();
    }

    /// Words with `=` before the agent's name are variables.
    fn command(&self, line: &str) -> Command {
        let (line, home) =
            (line.replace("URL/", &format!("{}/", self.provider.url)), self.home.path());
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .env("HOME", home)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", home.display()));
        for name in ["anthropic", "openai", "gemini", "chatgpt"] {
            command.env(
                format!("CARRYOVER_UPSTREAMS__{name}"),
                format!("{}/{name}", self.provider.url),
            );
        }
        command.envs(
            ["CARRYOVER_GATEWAY__LISTEN", "CARRYOVER_ADMIN__LISTEN"]
                .map(|name| (name, "127.0.0.1:0")),
        );
        command.envs(line.split(' ').map_while(|word| word.split_once('=')));
        command.args(["run", "--"]).args(line.split(' ').skip_while(|word| word.contains('=')));
        command.current_dir(home.join("project"));
        command
    }

    fn launch(&self, line: &str) -> Launched {
        let mut child =
            self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        Launched {
            child,
            shown: lines.take_while(|line| line != "READY").collect::<Vec<_>>().join("\n"),
        }
    }

    /// Where a request arrives that is sent to the first URL after `marker`.
    async fn arrival(&self, agent: &Launched, marker: &str, header: &str) -> String {
        let rest = agent
            .shown
            .split_once(marker)
            .unwrap_or_else(|| panic!("no {marker} in {}", agent.shown))
            .1;
        let url = rest[rest.find("http://").unwrap()..].split(['"', '\n']).next().unwrap();
        assert!(url.contains("/u/run-"), "{url} is not the gateway's");
        assert!(
            send((Request::get(format!("{url}/x")).header(header, "1"), ()))
                .await
                .unwrap()
                .status
                .is_success()
        );
        self.provider.seen().pop().unwrap().target
    }
}

impl Launched {
    fn exit(mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code()
    }
}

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

#[tokio::test]
async fn an_agent_that_cannot_be_redirected_is_not_launched() {
    let laptop = Laptop::new().await;
    for (line, file, text, expected) in [
        ("CLAUDE_CODE_USE_BEDROCK=1 claude", "", "", "Bedrock"),
        (
            "claude",
            ".claude/settings.json",
            r#"{"env":{"CLAUDE_CODE_USE_VERTEX":"true"}}"#,
            "Vertex",
        ),
        ("claude", ".claude/settings.json", r#"{"env":{},}"#, "settings.json is not valid JSON"),
        (
            "claude",
            "project/.claude/settings.json",
            r#"{"env":{"ANTHROPIC_BASE_URL":"URL/"}}"#,
            "not trusted",
        ),
        ("ANTHROPIC_BASE_URL=http://me:hunter2@127.0.0.1:1 claude", "", "", "no user name"),
        ("codex -c model_provider=amazon-bedrock", "", "", "Bedrock"),
        ("opencode -m amazon-bedrock/m", "", "", "`amazon-bedrock`"),
        ("pi --provider google-vertex", "", "", "`google-vertex`"),
        ("GOOGLE_GENAI_USE_VERTEXAI=true gemini", "", "", "Vertex"),
        ("qwen --auth-type qwen-oauth", "", "", "qwen-oauth"),
        ("aider --model bedrock/m", "", "", "`bedrock`"),
        ("cline", "", "", "knows claude, codex"),
        ("/nowhere/claude", "", "", "cannot find"),
    ] {
        if !file.is_empty() {
            laptop.write(file, text);
        }
        let output = laptop.command(line).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1), "{line}: {said}");
        assert!(output.stdout.is_empty(), "{line}: {said}");
        assert!(said.contains(expected), "{line}: {said}");
        assert!(!said.contains("hunter2"), "{line}: {said}");
        let _ = fs::remove_file(laptop.home.path().join(file));
    }
    assert!(!laptop.home.path().join(".local/share/carryover/address").exists());
}

#[tokio::test]
async fn agents_share_one_gateway_which_outlives_all_but_the_last() {
    let laptop = Laptop::new().await;
    let [mut first, second] = std::thread::scope(|scope| {
        ["ANTHROPIC_BASE_URL=URL/one claude", "ANTHROPIC_BASE_URL=URL/two claude"]
            .map(|line| scope.spawn(|| laptop.launch(line)))
            .map(|launch| launch.join().unwrap())
    });
    let data_dir = laptop.home.path().join(".local/share/carryover");
    assert_eq!(laptop.arrival(&first, "ANTHROPIC_BASE_URL=", "accept").await, "/one/x");
    first.child.kill().unwrap();
    first.exit();
    let agents = || fs::read_dir(data_dir.join("agents")).unwrap().count();
    rig::eventually("the gateway to see the exit", async || (agents() == 1).then_some(()))
        .await
        .unwrap();
    assert_eq!(laptop.arrival(&second, "ANTHROPIC_BASE_URL=", "accept").await, "/two/x");

    second.exit();
    let lock = fs::File::open(data_dir.join("lock")).unwrap();
    rig::eventually("the gateway to stop", async || lock.try_lock().ok()).await.unwrap();
}
