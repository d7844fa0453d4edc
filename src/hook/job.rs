//! The model tier with no server. A hook hands its job to a process of its own, which outlives the
//! hook and has the session's environment, and so the session's login and network.

use std::{
    io::{self, Write, stdin},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use capsule::Label;
use config::Config;
use queue::{Direct, Queue};
use runtime::client::Connector;
use wire::hook::Agent;

use super::{Log, notice::Notice};
use crate::{data_dir::DataDir, embedded::Parts, terminal};

/// Its name in the hooks' log.
pub const WHO: &str = "model tier";
const MAX_JOB_MIB: u64 = 1;

pub(super) fn queue(file: Option<&Path>, branch: &[Label]) -> Queue {
    let (file, branch): (Option<PathBuf>, _) = (file.map(Into::into), branch.to_vec());
    Queue::new(Direct(move |job: &[u8]| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(file.iter().flat_map(|file| ["--config".as_ref(), file.as_os_str()]));
        command.args(["job", "--"]).args(branch.iter().map(Label::as_str)).process_group(0);
        // The agent waits until the hook's own output is closed.
        let worker = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        worker.spawn()?.stdin.ok_or(io::ErrorKind::BrokenPipe)?.write_all(job)
    }))
}

/// Works on the job on standard input, which is of the session `branch`.
pub async fn work(file: Option<&Path>, branch: &[Label]) {
    let config = Config::load_without_unknown_variables(file).0;
    let log = Log::new(WHO, config.as_ref().ok());
    log.take_tracing();
    let attempt = async {
        let (config, job) = (config?, terminal::read_at_most(stdin(), MAX_JOB_MIB)?);
        Connector::set_usual(&config.network);
        let data_dir = DataDir::open(&config)?;
        let is_sessions =
            |agent: &Agent| branch.first().is_some_and(|id| id.as_str() == agent.first_id());
        let config =
            data_dir.with_own_agents(config, Agent::ALL.into_iter().find(is_sessions).as_slice());
        let parts = Parts::open(&config, &data_dir).await?;
        parts.worker(&config)?.handle(&job, 1).await;
        parts.settle().await
    };
    attempt.await.unwrap_or_else(|error| log.failed(&error));
    if let Some(why) = log.first_line() {
        Notice::of(&log, branch)
            .keep(format!("carried your rules, but its model tier had a fault: {why}"));
    }
}
