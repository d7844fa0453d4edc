//! Puts our hooks into an agent's settings, finds them there, and takes them out. Every change is
//! worked out before any is made, and nothing is touched that is not ours.

mod change;
mod codex_trust;
mod entries;
mod plugin;
pub mod recall;
pub mod status_line;
mod switches;

use std::path::{self, Path, PathBuf};

use anyhow::Context;
use config::{Command, Config, Invalid};
use wire::hook::Agent;

pub use self::{change::Change, switches::turned_off};
use crate::{
    agent_settings::{self, folder, home},
    data_dir::DataDir,
    program, terminal,
};

/// What the agent is told to wait for a hook.
const TIMEOUT_SECONDS: u64 = super::DEADLINE.as_secs() + 1;

pub fn install(agent: Agent, file: Option<&Path>) -> anyhow::Result<()> {
    let config = checked(Config::load(file)?)?;
    let command = command(agent, &program::keep(&DataDir::open(&config)?)?, file)?;
    let changes = changes(agent, Some(&command))?;
    changes.iter().try_for_each(Change::make)?;
    let mut said = match changes.iter().any(Change::is_needed) {
        true => format!("Installed {agent}'s hooks. They run from its next start.\n"),
        false => format!("{agent}'s hooks were already installed.\n"),
    };
    said.extend(changes.iter().map(|change| format!("  {}\n", change.file.display())));
    said += &format!("Each event runs: {}\n", command.join(" "));
    if let Some(switch) = turned_off(agent) {
        said += &format!("But {switch}, so none of them will run.\n");
    }
    if agent == Agent::Codex {
        said += "They are marked as trusted, and /hooks in Codex shows them.\n";
    }
    if config.hooks.url.is_none() && matches!(agent, Agent::Claude | Agent::Codex) {
        said += "If its requests go through a team's Carryover, install with a --config that sets hooks.url.\n";
    }
    terminal::print(&said)
}

pub fn uninstall(agent: Agent) -> anyhow::Result<()> {
    let changes = changes(agent, None)?;
    changes.iter().try_for_each(Change::make)?;
    terminal::print(&match changes.iter().any(Change::is_needed) {
        true => format!("Removed {agent}'s hooks from {}\n", changes[0].file.display()),
        false => format!("There are no hooks of Carryover's in {}\n", changes[0].file.display()),
    })
}

/// `config`, if hooks can work with it.
pub fn checked(config: Config) -> Result<Config, Invalid> {
    config.check(Command::Up)?;
    if config.data_dir.as_ref().is_some_and(|it| it.is_relative() && !it.starts_with("~")) {
        let fix = "write its full path, since a hook runs in each project's own folder";
        return Err(Invalid::new("data_dir", fix));
    }
    Ok(config)
}

/// What each event runs. The paths are in full, since an editor's agent may have another `PATH`.
pub fn command(agent: Agent, program: &Path, file: Option<&Path>) -> anyhow::Result<Vec<String>> {
    command_of(program, &["hook", agent.name()], file)
}

pub fn command_of(
    program: &Path,
    words: &[&str],
    file: Option<&Path>,
) -> anyhow::Result<Vec<String>> {
    let mut command = vec![utf8(program)?];
    command.extend(words.iter().map(ToString::to_string));
    if let Some(file) = file {
        command.extend(["--config".into(), utf8(&path::absolute(file)?)?]);
    }
    Ok(command)
}

/// The command that the agent's settings now have, if they have hooks of ours.
pub fn installed(agent: Agent) -> anyhow::Result<Option<Vec<String>>> {
    let file = file(agent);
    let text = agent_settings::read(&file)?;
    match is_plugin(agent) {
        true => Ok(plugin::command(&text)),
        false => entries::command(agent, &text).with_context(|| file.display().to_string()),
    }
}

/// The `--config` that the agent's hooks were installed with.
pub fn kept_file(agent: Agent) -> Option<PathBuf> {
    installed(agent).ok()??.into_iter().skip_while(|word| word != "--config").nth(1).map(Into::into)
}

/// Whether the agent is on the `PATH`, or has left its settings here, as one in an editor does.
pub fn is_present(agent: Agent) -> bool {
    let used = match agent {
        // Google's other tools keep their files in the same folder.
        Agent::Gemini => own_folder(agent).join("settings.json"),
        _ => own_folder(agent),
    };
    used.exists() || which::which(agent.name()).is_ok()
}

/// Without a `command`, those that take the hooks out.
pub fn changes(agent: Agent, command: Option<&[String]>) -> anyhow::Result<Vec<Change>> {
    let hooks = Change::of(file(agent), |text| edit(agent, text, command))?;
    let trust = (agent == Agent::Codex).then(|| {
        Change::of(hooks.file.with_file_name("config.toml"), |text| codex_trust::edit(text, &hooks))
    });
    let trust = trust.transpose()?;
    Ok([hooks].into_iter().chain(trust).collect())
}

/// The settings or the plugin in `text`, with our hooks added or taken out.
pub fn edit(agent: Agent, text: &str, command: Option<&[String]>) -> anyhow::Result<String> {
    match is_plugin(agent) {
        true => plugin::edit(agent, text, command),
        false => entries::edit(agent, text, command),
    }
}

/// The values of `-c` that give Codex our hooks for one launch.
pub fn codex_overrides(command: &[String]) -> anyhow::Result<Vec<String>> {
    codex_trust::overrides(&edit(Agent::Codex, "", Some(command))?)
}

pub fn own_folder(agent: Agent) -> PathBuf {
    match agent {
        Agent::Claude => folder("CLAUDE_CONFIG_DIR", ".claude"),
        Agent::Codex => codex_trust::home(),
        Agent::Copilot => folder("COPILOT_HOME", ".copilot"),
        Agent::Cursor => home().join(".cursor"),
        Agent::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini"),
        Agent::OpenCode => folder("XDG_CONFIG_HOME", ".config").join("opencode"),
        Agent::Pi => folder("PI_CODING_AGENT_DIR", ".pi/agent"),
        Agent::Qwen => folder("QWEN_HOME", ".qwen"),
    }
}

fn file(agent: Agent) -> PathBuf {
    own_folder(agent).join(match agent {
        Agent::Claude | Agent::Gemini | Agent::Qwen => "settings.json",
        Agent::Codex | Agent::Cursor => "hooks.json",
        Agent::Copilot => "hooks/carryover.json",
        Agent::OpenCode => "plugins/carryover.js",
        Agent::Pi => "extensions/carryover.js",
    })
}

fn is_plugin(agent: Agent) -> bool {
    matches!(agent, Agent::Pi | Agent::OpenCode)
}

fn utf8(path: &Path) -> anyhow::Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()))
}
