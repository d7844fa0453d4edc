//! One embedded gateway for every agent that `run` launches.
//!
//! It is a process of its own, so no agent's exit ends it. Each agent leaves its process id in a
//! folder, and the gateway stops once none of those is alive. Joining and stopping take turns on
//! one lock, so an agent never gets a gateway that is about to stop.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    process::{self, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use config::Config;
use runtime::{private, server::Tasks};
use rustix::process::{Pid, setsid, test_kill_process};

use crate::{data_dir::DataDir, embedded, services::Services};

const TURNS: &str = "run.lock";
const AGENTS: &str = "agents";
const LOG: &str = "gateway.log";
/// Longer than a gateway that is stopping takes to finish.
const MAX_WAIT_FOR_GATEWAY: Duration = Duration::from_secs(40);
const POLL_FOR_GATEWAY: Duration = Duration::from_millis(10);
const POLL_FOR_AGENTS: Duration = Duration::from_secs(1);
/// It outlasts its last agent by this many polls, for scripts that launch one after another.
const IDLE_POLLS: u32 = 5;

/// Counts this process among the gateway's agents, and starts the gateway if none is running.
pub(super) fn join(data_dir: &DataDir, file: Option<&Path>) -> anyhow::Result<SocketAddr> {
    let turn = data_dir.file(TURNS).context("cannot write in data_dir")?;
    turn.lock()?;
    private::folder(&data_dir.0.join(AGENTS))?;
    agents_remain(data_dir);
    data_dir.file(&format!("{AGENTS}/{}", process::id()))?;
    let deadline = Instant::now() + MAX_WAIT_FOR_GATEWAY;
    loop {
        let is_free = data_dir.try_lock()?.is_some();
        if is_free {
            start(data_dir, file)?;
        }
        if let Some(address) =
            data_dir.address().filter(|address| TcpStream::connect(address).is_ok())
        {
            return Ok(address);
        }
        ensure!(
            Instant::now() < deadline,
            "the `carryover up` on {} does not answer; restart it",
            data_dir.0.display()
        );
        std::thread::sleep(POLL_FOR_GATEWAY);
    }
}

/// The shell leaves at once, so the gateway is in no agent's tree of processes.
fn start(data_dir: &DataDir, file: Option<&Path>) -> anyhow::Result<()> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "\"$@\" &", "sh"]).arg(std::env::current_exe()?);
    command
        .args(["up", "--while-used"])
        .env("CARRYOVER_DATA_DIR", &data_dir.0)
        .current_dir(&data_dir.0);
    if let Some(file) = file {
        command.arg("--config").arg(std::path::absolute(file)?);
    }
    let log = data_dir.file(LOG)?;
    log.set_len(0)?;
    let mut shell = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
    let ready = shell.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    shell.wait()?;
    if ready.is_none() {
        let log = fs::read_to_string(data_dir.0.join(LOG))?;
        let reason = log.lines().next_back().unwrap_or_default();
        bail!("the gateway did not start: {}", reason.trim_start_matches("carryover: "));
    }
    Ok(())
}

/// Starts the embedded services for agents that `run` launches.
pub async fn start_for_agents(config: &Config, tasks: &Tasks) -> anyhow::Result<Services> {
    // Out of reach of the terminal's Ctrl-C and hang-up, which are meant for the agent.
    setsid().context("cannot leave the terminal")?;
    let running = embedded::start(config, tasks).await?;
    writeln!(std::io::stdout(), "ready").context("`carryover run` has gone")?;
    Ok(running.services)
}

/// Returns when no agent needs the services.
pub async fn until_unused(config: &Config) -> anyhow::Result<()> {
    let data_dir = DataDir::locate(config)?;
    let (turn, mut idle) = (data_dir.file(TURNS)?, 0);
    loop {
        tokio::time::sleep(POLL_FOR_AGENTS).await;
        if turn.try_lock().is_err() {
            continue;
        }
        idle = if agents_remain(&data_dir) { 0 } else { idle + 1 };
        if idle == IDLE_POLLS {
            // Held until the process ends.
            std::mem::forget(turn);
            return Ok(());
        }
        turn.unlock()?;
    }
}

/// Forgets the agents that have ended.
fn agents_remain(data_dir: &DataDir) -> bool {
    let agents = fs::read_dir(data_dir.0.join(AGENTS)).into_iter().flatten().flatten();
    let alive = agents.filter(|agent| {
        let id = agent
            .file_name()
            .to_str()
            .and_then(|id| Pid::from_raw(id.parse::<u32>().ok()?.try_into().ok()?));
        let is_alive = id.is_some_and(|id| test_kill_process(id).is_ok());
        if !is_alive {
            let _ = fs::remove_file(agent.path());
        }
        is_alive
    });
    alive.count() > 0
}
