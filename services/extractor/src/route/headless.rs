//! A route that runs the user's own agent once, with no terminal, in an empty folder. The agent
//! signs in by itself, so its credentials never pass through Carryover.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use capsule::{Digest, Hasher, Label};
use config::{OwnAgent, RoutePrice};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};
use wire::{Protocol, hook::Agent};

use super::{Ended, Prepared, Route, Way, claude_code, codex, cut_off, unsent};

const MAX_OUTPUT_BYTES: u64 = 4 * 1024 * 1024;
/// What an agent may add to our instructions, with Codex's global `AGENTS.md` at its limit.
const MAX_ADDED_BYTES: usize = 48 * 1024;

pub(crate) struct Headless {
    own: OwnAgent,
    pub model: Label,
    pub price: RoutePrice,
}

/// An agent's program, and a folder that goes when the call has ended.
pub(super) struct Program {
    path: PathBuf,
    folder: TempDir,
}

impl Headless {
    pub fn route(own: &OwnAgent) -> Option<Route> {
        let model = if own.agent == Agent::Claude { claude_code::MODEL } else { codex::MODEL };
        // The list price of both models, as LiteLLM's price list 1.108 has it.
        let price = json!({ "input": "0.10", "cache_read": "0.01", "cache_write": "0.125", "output": "0.50" });
        let (name, price) = (own.agent.first_id(), serde_json::from_value(price).ok()?);
        let headless = Self { own: own.clone(), model: model.parse().ok()?, price };
        Some(Route {
            name: name.parse().ok()?,
            account: format!("{name}-login").parse().ok()?,
            print: Digest(Hasher::new("carryover/route/1").part(name).finish()),
            way: Way::OwnAgent(Box::new(headless)),
        })
    }

    pub fn protocol(&self) -> Protocol {
        if self.own.agent == Agent::Claude { Protocol::Anthropic } else { Protocol::Responses }
    }

    /// Codex sends the instructions twice.
    pub fn added_bytes(instructions: &str) -> usize {
        2 * instructions.len() + MAX_ADDED_BYTES
    }

    pub async fn call(&self, call: Prepared<'_>) -> Ended {
        let prepare = async {
            let program = self.program()?;
            let command = match self.own.agent {
                Agent::Claude => claude_code::command(&program, &call),
                _ => codex::command(&program, &call).await?,
            };
            io::Result::Ok((start(command)?, program))
        };
        let (child, _program) = match prepare.await {
            Ok(started) => started,
            Err(error) => return unsent(format!("cannot run {}: {error}", self.own.agent)),
        };
        match (output(child, &call.body).await, self.own.agent) {
            (Ok(output), Agent::Claude) => claude_code::read(&output),
            (Ok(output), _) => codex::read(&output),
            (Err(error), _) => cut_off(error.to_string()),
        }
    }

    /// The one that `setup` found or, if an upgrade has moved that, the one on the `PATH`.
    fn program(&self) -> io::Result<Program> {
        let found = std::fs::read_to_string(&self.own.consent);
        let found = found.map_err(|_| io::Error::other("`carryover setup` no longer allows it"))?;
        let path = Some(Path::new(&found)).filter(|it| it.exists());
        let path = path.unwrap_or(self.own.agent.name().as_ref()).into();
        let folder = tempfile::tempdir()?;
        std::fs::create_dir(folder.path().join("empty"))?;
        Ok(Program { path, folder })
    }
}

impl Program {
    pub fn command(&self) -> Command {
        let (mut command, folder) = (Command::new(&self.path), self.folder.path().join("empty"));
        command.current_dir(&folder).env("PWD", folder);
        command
    }

    /// A file for the agent to read, outside its working folder.
    pub fn file(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let file = self.folder.path().join(name);
        std::fs::write(&file, text).map(|()| file)
    }

    /// The JSON that a command prints which calls no model.
    pub async fn ask(&self, arguments: &[&str]) -> io::Result<serde_json::Value> {
        let mut command = self.command();
        command.args(arguments);
        let printed = output(start(command)?, b"").await?;
        let unread = |_| io::Error::other(format!("`{}` printed no JSON", arguments.join(" ")));
        serde_json::from_slice(&printed).map_err(unread)
    }
}

/// What the agent says on its standard error may quote the prompt, and is not kept.
fn start(mut command: Command) -> io::Result<tokio::process::Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.process_group(0).spawn()
}

/// If this is dropped, the agent ends, and so does whatever it has started.
async fn output(mut child: tokio::process::Child, input: &[u8]) -> io::Result<Vec<u8>> {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (Some(group), Some(mut stdin), Some(stdout)) =
        (group, child.stdin.take(), child.stdout.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let _ends = scopeguard::guard(group, |group| _ = kill_process_group(group, Signal::KILL));
    let (mut printed, mut stdout) = (Vec::new(), stdout.take(MAX_OUTPUT_BYTES));
    // An agent that refuses its arguments never reads its input.
    let (_, read) =
        tokio::join!(async move { stdin.write_all(input).await }, stdout.read_to_end(&mut printed));
    read.map(|_| printed)
}
