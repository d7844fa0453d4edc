//! The settings with which a user or an organisation turns an agent's hooks off.

use std::path::PathBuf;

use wire::hook::Agent;

use super::own_folder;
use crate::agent_settings::{self as settings, CLAUDE_MANAGED};

/// Which setting does so for this folder, and where. A file that cannot be read sets nothing.
pub fn turned_off(agent: Agent) -> Option<String> {
    let own = |name: &str| own_folder(agent).join(name);
    let with_own = |name: &str, others: &[&str]| -> Vec<PathBuf> {
        [own(name)].into_iter().chain(others.iter().map(Into::into)).collect()
    };
    let claude_managed =
        || CLAUDE_MANAGED.iter().map(Into::into).chain([own("remote-settings.json")]);
    let switches = match agent {
        Agent::Claude => {
            let users = with_own(
                "settings.json",
                &[".claude/settings.json", ".claude/settings.local.json"],
            );
            vec![
                ("disableAllHooks", true, users.into_iter().chain(claude_managed()).collect()),
                ("allowManagedHooksOnly", true, claude_managed().collect()),
            ]
        }
        Agent::Codex => vec![
            ("features.hooks", false, vec!["/etc/codex/config.toml".into(), own("config.toml")]),
            ("allow_managed_hooks_only", true, vec!["/etc/codex/requirements.toml".into()]),
        ],
        Agent::Copilot => {
            vec![("disableAllHooks", true, vec![own("config.json"), own("settings.json")])]
        }
        Agent::Gemini => {
            let files = [".gemini/settings.json", "/etc/gemini-cli/settings.json"];
            vec![("hooksConfig.enabled", false, with_own("settings.json", &files))]
        }
        Agent::Qwen => {
            vec![("disableAllHooks", true, with_own("settings.json", &[".qwen/settings.json"]))]
        }
        Agent::Cursor | Agent::OpenCode | Agent::Pi => Vec::new(),
    };
    switches.into_iter().find_map(|(key, off, files)| {
        // The last file that sets it wins.
        let (value, file) = files.iter().rev().find_map(|file| {
            let read =
                if agent == Agent::Codex { settings::toml(file) } else { settings::json(file) };
            Some((read.ok()?.pointer(&format!("/{}", key.replace('.', "/")))?.as_bool()?, file))
        })?;
        (value == off).then(|| format!("`{key} = {off}` in {} turns its hooks off", file.display()))
    })
}
