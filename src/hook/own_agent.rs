//! Whether a session's agent may be its model tier. A fresh run of the agent goes to the provider in
//! the user's own settings. If the session may be at another, its words must not go there.

use std::{fs, os::unix::process::parent_id, process::Command};

use wire::hook::Agent;

use super::install::own_folder;
use crate::agent_settings::{self as settings, members, text, var};

/// The hook's parent may be a shell, and Codex's own a launcher.
const ANCESTORS: usize = 3;
const CODEX_FLAGS: [&str; 7] = [
    " --oss",
    " --local-provider",
    " -p",
    " --profile",
    " --ignore-user-config",
    "model_provider",
    "base_url",
];

pub(super) fn is_at_usual_provider(agent: Agent) -> bool {
    match agent {
        Agent::Claude => claude_code().unwrap_or(false),
        Agent::Codex => codex().unwrap_or(false),
        _ => false,
    }
}

/// A hook inherits the variables that its session has, and hands them on. But the user's settings
/// would outrank them in a fresh run.
fn claude_code() -> anyhow::Result<bool> {
    let own = settings::json(own_folder(Agent::Claude).join("settings.json"))?;
    let chooses = |name: &str| {
        name.starts_with("CLAUDE_CODE_USE_")
            || name.starts_with("ANTHROPIC_") && name.ends_with("_URL")
    };
    Ok(members(&own["env"]).all(|(name, value)| !chooses(name) || text(value) == var(name)))
}

/// Codex tells a hook nothing of its provider. So its settings must offer only one, and its command
/// line must choose no other.
fn codex() -> anyhow::Result<bool> {
    let folder = own_folder(Agent::Codex);
    let config = settings::toml(&folder.join("config.toml"))?;
    let has_other =
        members(&config["model_providers"]).any(|(name, _)| config["model_provider"] != name);
    let is_profile =
        |file: fs::DirEntry| file.file_name().as_encoded_bytes().ends_with(b".config.toml");
    if has_other
        || config["profiles"].is_object()
        || fs::read_dir(folder)?.flatten().any(is_profile)
    {
        return Ok(false);
    }
    let mut process = parent_id().to_string();
    for _ in 0..ANCESTORS {
        let listed = Command::new("ps")
            .args(["-ww", "-o", "ppid=", "-o", "args=", "-p", &process])
            .output()?;
        let listed = String::from_utf8_lossy(&listed.stdout);
        let Some((parent, line)) = listed.trim().split_once(' ') else { break };
        if line.contains("codex") && CODEX_FLAGS.iter().any(|flag| line.contains(flag)) {
            return Ok(false);
        }
        process = parent.into();
    }
    Ok(true)
}
