//! A home folder with a project in it, and the calls that an agent there would make of its hooks.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::TempDir;

pub struct Laptop {
    home: TempDir,
    binary: PathBuf,
    environment: Vec<(String, String)>,
}

impl Laptop {
    pub fn new(binary: &Path) -> anyhow::Result<Self> {
        let this = Self { home: tempfile::tempdir()?, binary: binary.into(), environment: vec![] };
        std::fs::create_dir(this.path("orders"))?;
        Ok(this)
    }

    /// The project is `orders`, and the data folder `data` unless another is set.
    pub fn path(&self, file: &str) -> PathBuf {
        self.home.path().join(file)
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
        std::fs::create_dir_all(self.path(file).parent().context("no folder")?)?;
        Ok(std::fs::write(self.path(file), bytes)?)
    }

    pub fn rule(&self, name: &str, paths: &str, text: &str) -> anyhow::Result<()> {
        let file = format!("orders/.carryover/rules/{name}.md");
        self.write(&file, format!("---\npaths: {paths}\n---\n{text}\n"))
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.export(&format!("CARRYOVER_{key}"), value);
    }

    pub fn export(&mut self, variable: &str, value: &str) {
        self.environment.push((variable.into(), value.into()));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(self.path("orders")).env_clear();
        command.env("HOME", self.home.path()).env("CARRYOVER_DATA_DIR", self.path("data"));
        command.envs(self.environment.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts a hook with its whole event, which it begins on once its input is closed.
    pub fn start(&self, agent: &str, event: &Value) -> anyhow::Result<Child> {
        let mut child = self.command(&["hook", agent]).spawn()?;
        child.stdin.as_mut().context("no input")?.write_all(event.to_string().as_bytes())?;
        Ok(child)
    }

    /// What it gives the model.
    pub fn finish(hook: Child) -> anyhow::Result<String> {
        let output = hook.wait_with_output()?;
        ensure!(output.status.success(), "a hook failed: {output:?}");
        let answer = if output.stdout.is_empty() { b"{}" } else { &output.stdout[..] };
        let answer: Value = serde_json::from_slice(answer)?;
        let texts = [
            &answer["hookSpecificOutput"]["additionalContext"],
            &answer["additional_context"],
            &answer["additionalContext"],
        ];
        Ok(texts.into_iter().filter_map(Value::as_str).collect())
    }

    pub fn hook(&self, agent: &str, event: &Value) -> anyhow::Result<String> {
        Self::finish(self.start(agent, event)?)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("data/hook.log")).unwrap_or_default()
    }
}
