//! One embedded gateway for every agent that `run` launches.
//!
//! It is a process of its own, so no agent's exit ends it, and a shell starts it again if it dies.
//! Each agent leaves its process id in a folder, and the gateway stops once none of those is alive.
//! Joining and stopping take turns on one lock, so an agent never gets a gateway that is about to stop.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use config::Config;
use gateway::{Launched, Session};
use runtime::server::Tasks;
use rustix::process::setsid;

use super::{Place, settings::var};
use crate::{
    data_dir::{DataDir, Listening},
    embedded, program,
    services::Services,
};

const TURNS: &str = "run.lock";
const LOG: &str = "gateway.log";
/// The configured address, and the one that the gateway last had in its place.
const LAST_ADDRESS: &str = "run.address";
/// Longer than a gateway that is stopping takes to finish.
const MAX_WAIT_FOR_GATEWAY: Duration = Duration::from_secs(40);
const POLL_FOR_GATEWAY: Duration = Duration::from_millis(10);
const POLL_FOR_AGENTS: Duration = Duration::from_secs(1);
/// It outlasts its last agent by this many polls, for scripts that launch one after another.
const IDLE_POLLS: u32 = 5;
/// The outer shell leaves at once, so the gateway is in no agent's tree of processes. A first start
/// that fails has the exit code 1 or 2, and is not repeated.
const KEEPER: &str = r#"trap '' HUP
( "$@"; [ $? -gt 2 ] || exit; exec >/dev/null; until "$@"; do [ -x "$1" ] || exit; sleep 1; done ) &"#;

/// It gives the gateway an exit code at which its keeper starts it again.
#[derive(Debug, thiserror::Error)]
#[error("stopped by a signal, and starting again if any session still needs it")]
pub struct StillNeeded;

/// Counts `process` among the gateway's sessions, and starts the gateway if none is running. It also
/// returns the file that counts it. A session that is under way must have the `address` that it knows.
pub(super) fn join(
    place: Place<'_>,
    process: u32,
    (name, session): (&str, &Session),
    address: Option<SocketAddr>,
) -> anyhow::Result<(Listening, PathBuf)> {
    let data_dir = place.data_dir;
    let turn = data_dir.file(TURNS).context("cannot write in data_dir")?;
    turn.lock()?;
    let file = Launched::in_data_dir(&data_dir.0).join(process, name, session)?;
    let listening = reach(place, address).inspect_err(|_| drop(fs::remove_file(&file)))?;
    Ok((listening, file))
}

fn reach(place: Place<'_>, address: Option<SocketAddr>) -> anyhow::Result<Listening> {
    let (data_dir, deadline) = (place.data_dir, Instant::now() + MAX_WAIT_FOR_GATEWAY);
    loop {
        let is_free = data_dir.try_lock()?.is_some();
        if is_free {
            start(place, address)?;
        }
        if let Some(up) = data_dir.listening() {
            ensure!(!up.has_tenants, "the `carryover up` on {} has tenants", data_dir.0.display());
            ensure!(
                address.is_none_or(|it| it == up.address),
                "the gateway is now at {}",
                up.address
            );
            return Ok(up);
        }
        ensure!(
            Instant::now() < deadline,
            "the `carryover up` on {} does not answer, or is of an older release",
            data_dir.0.display()
        );
        std::thread::sleep(POLL_FOR_GATEWAY);
    }
}

fn start(
    Place { config, file, data_dir }: Place<'_>,
    address: Option<SocketAddr>,
) -> anyhow::Result<()> {
    let [gateway, admin] = addresses(config, data_dir, address)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", KEEPER, "sh"]).arg(program::keep(data_dir)?).args(["up", "--while-used"]);
    command.env(DataDir::VARIABLE, &data_dir.0).current_dir(&data_dir.0).process_group(0);
    command.env("CARRYOVER_GATEWAY__LISTEN", gateway.to_string());
    command.env("CARRYOVER_ADMIN__LISTEN", admin.to_string());
    // These would replace the system's authorities for every later launch, so only workers get this one's.
    command.env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    let authority = var("SSL_CERT_FILE").and_then(|file| fs::canonicalize(file).ok());
    command.envs(
        authority.filter(|_| var("CURL_CA_BUNDLE").is_none()).map(|it| ("CURL_CA_BUNDLE", it)),
    );
    if let Some(file) = file {
        command.arg("--config").arg(std::path::absolute(file)?);
    }
    let log = data_dir.file(LOG)?;
    log.set_len(0)?;
    let mut shell = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
    let ready = shell.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    shell.wait()?;
    // With an empty log, another gateway's keeper was first.
    let log = fs::read_to_string(data_dir.0.join(LOG))?;
    match log.lines().next_back().filter(|_| ready.is_none()) {
        Some(reason) => {
            bail!("the gateway did not start: {}", reason.trim_start_matches("carryover: "))
        }
        None => Ok(()),
    }
}

/// For the gateway and for its admin listener. The gateway keeps the address that it last had, which
/// a background session may still hold. Any free port stands in for a default that is taken.
fn addresses(
    config: &Config,
    data_dir: &DataDir,
    fixed: Option<SocketAddr>,
) -> anyhow::Result<[SocketAddr; 2]> {
    let (usual, wanted) = (Config::default(), config.gateway.listen);
    let last = fs::read_to_string(data_dir.0.join(LAST_ADDRESS)).unwrap_or_default();
    let last = last.strip_prefix(&format!("{wanted} ")).and_then(|last| last.parse().ok());
    let mut held = Vec::new();
    let mut choose = |last: Option<SocketAddr>, wanted: SocketAddr, usual: SocketAddr| {
        let any = (wanted == usual).then(|| SocketAddr::new(wanted.ip(), 0));
        let free = [last, Some(wanted), any]
            .into_iter()
            .flatten()
            .find_map(|it| TcpListener::bind(it).ok());
        let address = free.as_ref().and_then(|free| free.local_addr().ok());
        held.push(free);
        address.unwrap_or(wanted)
    };
    let gateway = fixed.unwrap_or_else(|| choose(last, wanted, usual.gateway.listen));
    data_dir.write(LAST_ADDRESS, &format!("{wanted} {gateway}"))?;
    Ok([gateway, choose(None, config.admin.listen, usual.admin.listen)])
}

/// Whether a gateway that its keeper is starting has anything to do. It needs no configuration, so
/// that one which has gone bad cannot keep the keeper going for ever.
pub fn is_needed() -> bool {
    let Some(data_dir) = std::env::var_os(DataDir::VARIABLE).map(|it| DataDir(it.into())) else {
        return false;
    };
    Launched::in_data_dir(&data_dir.0).sweep() > 0
        && data_dir.try_lock().is_ok_and(|it| it.is_some())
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
        idle = if Launched::in_data_dir(&data_dir.0).sweep() > 0 { 0 } else { idle + 1 };
        if idle == IDLE_POLLS {
            // Held until the process ends.
            std::mem::forget(turn);
            return Ok(());
        }
        turn.unlock()?;
    }
}
