//! `hook install` and `hook uninstall`. Each works out every change before it makes any, and touches
//! nothing that is not ours.

mod codex_trust;
mod entries;
mod plugin;

use std::{
    env, fs,
    io::Write,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use config::{Command, Config, Invalid};
use wire::hook::Agent;

use crate::{
    agent_settings::{self, folder, home},
    terminal,
};

/// What the agent is told to wait for a hook.
const TIMEOUT_SECONDS: u64 = super::DEADLINE.as_secs() + 5;

/// A file as it is, and as it should be. One that is not there is empty.
struct Change {
    file: PathBuf,
    before: String,
    after: String,
}

pub fn install(agent: Agent, file: Option<&Path>) -> anyhow::Result<()> {
    let config = Config::load(file)?;
    config.check(Command::Up)?;
    if config.data_dir.as_ref().is_some_and(|it| it.is_relative() && !it.starts_with("~")) {
        let fix = "write its full path, since a hook runs in each project's own folder";
        return Err(Invalid::new("data_dir", fix).into());
    }
    let mut command = vec![program()?, "hook".into(), agent.name().into()];
    if let Some(file) = file {
        command.extend(["--config".into(), utf8(path::absolute(file)?)?]);
    }
    let changes = changes(agent, Some(&command))?;
    let mut said = match apply(&changes)? {
        true => format!("Installed {agent}'s hooks. They run from its next start.\n"),
        false => format!("{agent}'s hooks were already installed.\n"),
    };
    said.extend(changes.iter().map(|change| format!("  {}\n", change.file.display())));
    said += &format!("Each event runs: {}\n", command.join(" "));
    if let Some(switch) = turned_off(agent, &changes) {
        said += &format!("But {switch} there turns every hook off, so take that out.\n");
    }
    if agent == Agent::Codex {
        said += "They are marked as trusted, and /hooks in Codex shows them.\n";
    }
    if config.hooks.url.is_none() && matches!(agent, Agent::Claude | Agent::Codex) {
        said += "If its requests go through a team's Carryover, install with a --config that sets hooks.url.\n";
    }
    terminal::print(&said)
}

fn turned_off(agent: Agent, changes: &[Change]) -> Option<&'static str> {
    let settings = &changes.last()?.after;
    match agent {
        Agent::Claude => {
            let settings = agent_settings::parse_json(settings, "").ok()?;
            (settings["disableAllHooks"] == true).then_some("`disableAllHooks`")
        }
        Agent::Codex => {
            let settings = agent_settings::parse_toml(settings)?;
            (settings["features"]["hooks"] == false).then_some("`features.hooks = false`")
        }
        _ => None,
    }
}

pub fn uninstall(agent: Agent) -> anyhow::Result<()> {
    let changes = changes(agent, None)?;
    terminal::print(&match apply(&changes)? {
        true => format!("Removed {agent}'s hooks from {}\n", changes[0].file.display()),
        false => format!("There are no hooks of Carryover's in {}\n", changes[0].file.display()),
    })
}

/// Without a `command`, those that take the hooks out.
fn changes(agent: Agent, command: Option<&[String]>) -> anyhow::Result<Vec<Change>> {
    let file = match agent {
        Agent::Claude => folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        Agent::Codex => codex_trust::home().join("hooks.json"),
        Agent::Cursor => home().join(".cursor/hooks.json"),
        Agent::Pi => folder("PI_CODING_AGENT_DIR", ".pi/agent").join("extensions/carryover.js"),
        Agent::OpenCode => {
            folder("XDG_CONFIG_HOME", ".config").join("opencode/plugins/carryover.js")
        }
    };
    if matches!(agent, Agent::Pi | Agent::OpenCode) {
        return Ok(vec![Change::of(file, |text| plugin::edit(agent, text, command))?]);
    }
    let hooks = Change::of(file, |text| entries::edit(agent, text, command))?;
    let trust = (agent == Agent::Codex).then(|| {
        Change::of(hooks.file.with_file_name("config.toml"), |text| codex_trust::edit(text, &hooks))
    });
    let trust = trust.transpose()?;
    Ok([hooks].into_iter().chain(trust).collect())
}

impl Change {
    fn of(
        file: PathBuf,
        edit: impl FnOnce(&str) -> anyhow::Result<String>,
    ) -> anyhow::Result<Self> {
        let before = agent_settings::read(&file)?;
        let after = edit(&before).with_context(|| format!("left {} as it was", file.display()))?;
        Ok(Self { file, before, after })
    }

    /// Whole or not at all, through any link, and with the permissions that it had.
    fn write(&self) -> anyhow::Result<()> {
        if self.after.is_empty() && !self.file.is_symlink() {
            return Ok(fs::remove_file(&self.file)?);
        }
        let target = self.file.canonicalize().unwrap_or(self.file.clone());
        let folder = target.parent().context("it is in no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.after.as_bytes())?;
        if let Ok(old) = target.metadata() {
            anyhow::ensure!(!old.permissions().readonly(), "it is read-only");
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        Ok(file.persist(target).map(drop)?)
    }
}

/// Says whether there was anything to do.
fn apply(changes: &[Change]) -> anyhow::Result<bool> {
    let real: Vec<_> = changes.iter().filter(|change| change.before != change.after).collect();
    for change in &real {
        change.write().with_context(|| format!("cannot write {}", change.file.display()))?;
    }
    Ok(!real.is_empty())
}

/// In full, since an editor's agent may have another `PATH`. A link on ours outlasts an upgrade that
/// moves the file behind it.
fn program() -> anyhow::Result<String> {
    let own = env::current_exe()?.canonicalize()?;
    let mut links = which::which_all_global("carryover").into_iter().flatten();
    let link = links.find(|it| it.is_absolute() && it.canonicalize().is_ok_and(|file| file == own));
    utf8(link.unwrap_or(own))
}

fn utf8(path: PathBuf) -> anyhow::Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("{} is not UTF-8", path.display()))
}
