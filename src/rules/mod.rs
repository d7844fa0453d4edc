//! `carryover rules`, and the reading and writing of a project's rules, which it shares with hooks and `keep`.

mod every_session;
mod explain;
mod folder;
mod keep;
mod lint;
mod paths;
mod touched;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use config::Config;
use scoped::FOLDER;
use wire::hook::Agent;

use crate::failure::refused;

pub use self::{
    every_session::ForEverySession,
    keep::{Kept, keep, keep_in},
    paths::has_rules as are_in,
    touched::Touched,
};

#[derive(Subcommand)]
pub enum Action {
    /// Name each rule that is broken or too large, and each glob that is too broad or matches nothing
    Lint {
        /// Check against this agent's budget alone
        #[arg(long)]
        agent: Option<Agent>,
    },
    /// Rank the rules that apply to a file, and show what each agent would get of them
    Explain {
        /// The file, which need not exist
        path: PathBuf,
        /// Also print the text that this agent would get
        #[arg(long)]
        agent: Option<Agent>,
    },
}

pub fn run(action: &Action, config: &Config) -> anyhow::Result<()> {
    let (Action::Lint { agent } | Action::Explain { agent, .. }) = action;
    let agents = Agent::ALL.into_iter().filter(|known| agent.is_none_or(|it| it == *known));
    let rooms: Vec<_> = agents.map(|agent| (agent.name(), config.hooks.allowance(agent))).collect();
    let beside = if let Action::Explain { path, .. } = action { Some(&**path) } else { None };
    let mut roots = [Path::new(".")].into_iter().chain(beside).map(|it| paths::roots_of(&[it]));
    let missing =
        format!("there is no {FOLDER} here or in a folder above; put Markdown files in one");
    let roots = roots.find(|roots| !roots.is_empty()).ok_or_else(|| refused(missing))?;
    match action {
        Action::Lint { .. } => lint::run(roots, &rooms),
        Action::Explain { path, .. } => explain::run(roots, path, &rooms),
    }
}
