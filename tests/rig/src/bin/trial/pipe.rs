//! An agent's process, spoken to in lines of JSON.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, anyhow};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

/// A fresh home and an empty project, which outlive one process so that a session can resume.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> anyhow::Result<Self> {
        let home = Self(tempfile::tempdir()?);
        std::fs::create_dir(home.0.path().join("orders"))?;
        Ok(home)
    }

    /// A command that inherits nothing but `PATH`.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.0.path()).current_dir(self.0.path().join("orders"));
        command
    }
}

pub struct Pipe {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    errors: PathBuf,
}

impl Pipe {
    pub fn open(command: &mut Command, home: &Home) -> anyhow::Result<Self> {
        let errors = home.0.path().join("errors.log");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&errors)?);
        let mut child = command.kill_on_drop(true).spawn()?;
        let input = child.stdin.take().context("no input")?;
        let output = BufReader::new(child.stdout.take().context("no output")?).lines();
        Ok(Self { child, input, output, errors })
    }

    pub async fn send(&mut self, message: Value) -> anyhow::Result<()> {
        Ok(self.input.write_all(format!("{message}\n").as_bytes()).await?)
    }

    pub async fn receive(&mut self) -> anyhow::Result<Value> {
        match tokio::time::timeout(rig::PATIENCE, self.output.next_line()).await {
            Ok(Ok(Some(line))) => Ok(serde_json::from_str(&line).unwrap_or_default()),
            _ => Err(anyhow!("the agent fell silent:\n{}", std::fs::read_to_string(&self.errors)?)),
        }
    }

    /// Lets the agent save its session and leave.
    pub async fn close(mut self) -> anyhow::Result<()> {
        drop(self.input);
        while let Ok(Ok(Some(_))) =
            tokio::time::timeout(rig::PATIENCE, self.output.next_line()).await
        {}
        tokio::time::timeout(rig::PATIENCE, self.child.wait()).await??;
        Ok(())
    }
}
