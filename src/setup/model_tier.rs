//! Whether Claude Code and Codex may review what is carried, on the user's own login.

use std::{
    fs,
    io::{ErrorKind, IsTerminal, stdin},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use config::Config;
use itertools::Itertools;
use wire::hook::Agent;

use super::Options;
use crate::{
    data_dir::{DataDir, OWN_AGENTS},
    failure::refused,
    terminal,
};

pub(super) fn forbid_own_agents(data_dir: &DataDir) -> anyhow::Result<()> {
    OWN_AGENTS.into_iter().try_for_each(|agent| match fs::remove_file(data_dir.consent(agent)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context("cannot write in data_dir")
        }
        _ => Ok(()),
    })
}

/// It spends the user's allowance, so only the user's own answer turns it on.
pub(super) fn own_agents_to_allow(
    options: &Options,
    config: &Config,
    data_dir: &DataDir,
) -> anyhow::Result<Vec<(Agent, PathBuf)>> {
    let found =
        OWN_AGENTS.into_iter().filter_map(|agent| Some((agent, which::which(agent.name()).ok()?)));
    let found: Vec<_> = found.filter(|_| DataDir::may_use_own_agents(config)).collect();
    let why_not = "the model tier needs `claude` or `codex` on the PATH, and a configuration with no model tier or fleet of its own";
    ensure!(!options.model_tier || !found.is_empty(), refused(why_not.into()));
    let titles = found.iter().map(|(agent, _)| agent.title()).join(" and ");
    let is_new = found.iter().any(|(agent, _)| !data_dir.consent(*agent).exists());
    let question = format!(
        "\nA small model can review what is carried, which keeps out most one-off requests.\n\
         At each compaction, Carryover would run the session's own agent once ({titles}), with no\n\
         tools. It sends your redacted messages to that agent's provider, on your own plan or key.\n\
         Turn that on?"
    );
    let may_ask = is_new && !options.no_model_tier && !options.yes && stdin().is_terminal();
    let is_allowed = options.model_tier || may_ask && terminal::confirms(&question, false)?;
    Ok(if is_allowed { found } else { Vec::new() })
}
