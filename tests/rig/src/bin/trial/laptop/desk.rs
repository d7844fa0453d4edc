//! A fresh home with one login in it, and what its user types into a terminal there.

use std::{
    fs,
    path::PathBuf,
    process::{Output, Stdio},
};

use anyhow::{Context, ensure};
use scripted::story::RULE;
use tempfile::TempDir;
use tokio::process::Command;

use super::{
    Internet,
    logins::{Login, PLAIN_URL, Way},
};
use crate::{
    stories::long_reply,
    trial::{is_turn, plain},
};

pub const DATA_DIR: &str = ".local/share/carryover";

pub struct Desk<'a> {
    pub internet: &'a Internet<'a>,
    pub login: Login,
    /// The words before the agent's name, such as `run --`.
    pub launcher: Vec<String>,
    /// The folder of the home in which its user works.
    project: &'static str,
    home: TempDir,
}

impl<'a> Desk<'a> {
    pub fn new(internet: &'a Internet<'a>, login: Login) -> anyhow::Result<Self> {
        let desk = Self {
            internet,
            login,
            launcher: Vec::new(),
            project: "orders",
            home: tempfile::tempdir()?,
        };
        fs::create_dir(desk.path("orders"))?;
        let trusted = serde_json::json!({ desk.path("orders").display().to_string(): { "hasTrustDialogAccepted": true } });
        let state = serde_json::json!({ "hasCompletedOnboarding": true, "projects": trusted });
        desk.write(".claude.json", &state.to_string())?;
        desk.write("orders/notes.txt", "Notes\n")?;
        desk.login.files.iter().try_for_each(|(file, text)| {
            desk.write(file, &text.replace(PLAIN_URL, &internet.model.provider.url))
        })?;
        Ok(desk)
    }

    pub fn under_run(internet: &'a Internet<'a>, login: Login) -> anyhow::Result<Self> {
        let mut desk = Self::new(internet, login)?;
        desk.launcher = vec!["run".into(), "--".into()];
        Ok(desk)
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.home.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) -> anyhow::Result<()> {
        fs::create_dir_all(self.path(file).parent().context("no folder")?)?;
        Ok(fs::write(self.path(file), text)?)
    }

    pub fn move_to(&mut self, project: &'static str) -> anyhow::Result<()> {
        self.project = project;
        Ok(fs::create_dir_all(self.path(project))?)
    }

    /// It inherits nothing but `PATH`, to which the installed agents are added.
    pub fn command(&self, program: &str) -> Command {
        let Internet { programs, authority, .. } = self.internet;
        let (bin, path) =
            (programs.installed.join("bin"), std::env::var("PATH").unwrap_or_default());
        let mut command = Command::new(if program == "carryover" {
            programs.carryover.clone()
        } else {
            bin.join(program)
        });
        command
            .env_clear()
            .env("PATH", format!("{}:{path}", bin.display()))
            .env("HOME", self.home.path());
        let trusts = match self.login.agent {
            "codex" => "CODEX_CA_CERTIFICATE",
            "aider" => "SSL_CERT_FILE",
            _ => "NODE_EXTRA_CA_CERTS",
        };
        command.env(trusts, &authority.ca_file).envs(self.login.variables.clone());
        command.envs([("npm_config_offline", "true"), ("OPENCODE_DISABLE_MODELS_FETCH", "1")]);
        command.current_dir(self.path(self.project)).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// All that it printed.
    pub async fn finish(&self, program: &str, arguments: &[&str]) -> anyhow::Result<String> {
        let output =
            tokio::time::timeout(rig::PATIENCE * 2, self.command(program).args(arguments).output());
        let Output { status, stdout, stderr } =
            output.await.with_context(|| format!("{program} {arguments:?} hangs"))??;
        let said = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        ensure!(status.success(), "{program} {arguments:?} failed:\n{said}");
        Ok(said)
    }

    /// A server of this desk's own, whose terminals have the agent's environment.
    pub async fn tmux(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let (agent, mut tmux) = (self.command(self.login.agent), Command::new("tmux"));
        let variables = agent.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
        tmux.env_clear().envs(variables).current_dir(self.path(self.project));
        let output = tmux.arg("-S").arg(self.path("tmux")).args(arguments).output().await?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The agent, by way of any launcher.
    pub async fn agent(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let Login { agent, arguments: own, .. } = &self.login;
        let arguments = [arguments, own].concat();
        if self.launcher.is_empty() {
            return self.finish(agent, &arguments).await;
        }
        let launcher = self.launcher.iter().map(String::as_str).chain([*agent]);
        self.finish("carryover", &launcher.chain(arguments).collect::<Vec<_>>()).await
    }

    pub async fn first_turn(&self, text: &str) -> anyhow::Result<String> {
        self.agent(&match self.login.agent {
            "codex" => vec!["exec", "--skip-git-repo-check", text],
            "opencode" => vec!["run", "--title", "Orders", text],
            "pi" => vec!["--offline", "-p", text],
            "aider" => vec![
                "--no-git",
                "--no-check-update",
                "--no-analytics",
                "--yes-always",
                "--message",
                text,
            ],
            _ => vec!["-p", text],
        })
        .await
    }

    /// In the project's latest session.
    pub async fn next_turn(&self, options: &[&str], text: &str) -> anyhow::Result<String> {
        let resume: &[_] = match self.login.agent {
            "codex" => &["exec", "--skip-git-repo-check", "resume", "--last"],
            "opencode" => &["run", "--continue"],
            "pi" => &["--offline", "--continue", "-p"],
            "gemini" => &["--resume", "latest", "-p"],
            _ => &["--continue", "-p"],
        };
        // Codex takes its options before its command, and OpenCode after.
        let words = if self.login.agent == "codex" { [options, resume] } else { [resume, options] };
        self.agent(&[&words.concat()[..], &[text]].concat()).await
    }

    /// Whether its command line can make it compact.
    pub fn can_compact(&self) -> bool {
        !["opencode", "pi", "aider"].contains(&self.login.agent)
    }

    /// The user states a rule and, if it can, the agent compacts and takes another turn. Returns what
    /// the first command printed.
    pub async fn session(&self, first: &str) -> anyhow::Result<String> {
        let reply = scripted::Reply { input_tokens: 40_000, ..long_reply() };
        self.internet.model.queue(self.can_compact().then_some(reply));
        let said = self.first_turn(first).await?;
        let limit = "model_auto_compact_token_limit=30000";
        let commands: &[&[&str]] = match self.login.agent {
            "claude" | "copilot" => {
                &[&["--continue", "-p", "/compact"], &["--continue", "-p", "Go on."]]
            }
            "qwen" => &[&["--continue", "-p", "/compress"], &["--continue", "-p", "Go on."]],
            "codex" => {
                &[&["-c", limit, "exec", "--skip-git-repo-check", "resume", "--last", "Go on."]]
            }
            "gemini" => &[&["--resume", "latest", "-p", "Go on."]],
            _ => &[],
        };
        for command in commands {
            self.agent(command).await?;
        }
        Ok(said)
    }

    /// The last turn must have had one block, and the rule in it.
    pub fn has_rule(&self, when: &str) -> anyhow::Result<String> {
        let turn = self.internet.model.provider.seen().into_iter().map(plain).rfind(is_turn);
        let turn = rig::strings(&turn.context("no turn")?.json());
        // Qwen Code escapes what a hook gives it.
        let turn = turn.replace("&lt;", "<").replace("&gt;", ">");
        let (blocks, log) =
            (rig::blocks(&turn), fs::read_to_string(self.path(DATA_DIR).join("hook.log")));
        let [block] = blocks[..] else {
            anyhow::bail!("{}, {when}: the blocks are {blocks:#?}; {log:?}", self.login.name())
        };
        ensure!(
            block.contains(RULE),
            "{}, {when}: the block lacks the rule:\n{block}",
            self.login.name()
        );
        println!("  ok  {}, {when}", self.login.name());
        Ok(block.into())
    }

    /// `said` is what `run` printed.
    pub fn went_its_way(&self, said: &str) -> anyhow::Result<()> {
        let way =
            if said.contains("carrying this session by hooks") { Way::Hooks } else { Way::Gateway };
        ensure!(way == self.login.way, "{} went by {way:?}:\n{said}", self.login.name());
        Ok(())
    }

    pub async fn gateway_stops(&self) -> anyhow::Result<()> {
        let Ok(lock) = fs::File::open(self.path(DATA_DIR).join("lock")) else { return Ok(()) };
        rig::eventually("the gateway to stop", async || lock.try_lock().ok()).await
    }
}
