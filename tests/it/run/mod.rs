//! `carryover run`. A shell script stands in for each agent, and shows what it was launched with.

mod gateway;
mod hooks;
mod networks;
mod upstreams;

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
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
        for name in ["claude", "codex", "opencode", "pi", "gemini", "qwen", "copilot", "aider"] {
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
        command.arg("run").args(line.split(' ').skip_while(|word| word.contains('=')));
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

    /// What an agent that ends at once was launched with, what `run` said, and the exit code.
    fn try_launch(&self, line: &str) -> (String, String, Option<i32>) {
        let output = self.command(line).output().unwrap();
        let [shown, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        (shown, said, output.status.code())
    }

    fn data(&self, file: &str) -> PathBuf {
        self.home.path().join(".local/share/carryover").join(file)
    }

    /// Whether any file of `data_dir` holds `text`.
    fn has_stored(&self, text: &str) -> bool {
        let mut search = Command::new("grep");
        search
            .args(["-rqF", "--exclude-dir=bin", text])
            .arg(self.data(""))
            .status()
            .unwrap()
            .success()
    }

    async fn gateway_stops(&self) {
        let lock = fs::File::open(self.data("lock")).unwrap();
        rig::eventually("the gateway to stop", async || lock.try_lock().ok()).await.unwrap();
    }

    /// Where a request arrives that is sent to the first URL after `marker`.
    async fn arrival(&self, agent: &Launched, marker: &str, header: &str) -> String {
        let url = agent.url(marker);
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
    /// The first after `marker`.
    fn url(&self, marker: &str) -> &str {
        let (_, rest) = self
            .shown
            .split_once(marker)
            .unwrap_or_else(|| panic!("no {marker} in {}", self.shown));
        rest[rest.find("http://").unwrap()..].split(['"', '\n']).next().unwrap()
    }

    fn exit(mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code()
    }
}
