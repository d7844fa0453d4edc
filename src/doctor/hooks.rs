//! Whether each agent's hooks are installed, whole and turned on, and whether their command works.

use std::process::{Command, Stdio};

use config::Config;
use wire::hook::Agent;

use super::{Check, Lines};
use crate::{
    data_dir::DataDir,
    hook::{
        self,
        install::{self, Change},
    },
    terminal::{self, IF_DAMAGED},
};

const SET_UP: &str = "run `carryover setup`";
const IF_NO_TEAM: &str =
    "check your network, and hooks.url in the configuration or in CARRYOVER_HOOKS__URL";

/// Of every agent that is on this machine.
pub fn of_present(config: &Config) -> Lines {
    let present = Agent::ALL.into_iter().filter(|agent| install::is_present(*agent));
    let uncovered = || Check::doubtful("not covered, unless `carryover run` launches it", SET_UP);
    let lines = present.map(|agent| (agent.title().into(), of(agent).unwrap_or_else(uncovered)));
    lines.chain(log(config)).collect()
}

pub(super) fn of_installed(config: &Config) -> Lines {
    let lines = Agent::ALL.into_iter().filter_map(|agent| Some((agent.title().into(), of(agent)?)));
    lines.chain(log(config)).collect()
}

/// `None` if it has no hooks of ours.
pub fn of(agent: Agent) -> Option<Check> {
    let unreadable = |error| {
        Check::faulty(terminal::causes(&error), "correct that file, and run `carryover setup`")
    };
    match install::installed(agent) {
        Ok(command) => Some(of_command(agent, &command?).unwrap_or_else(unreadable)),
        Err(error) => Some(unreadable(error)),
    }
}

fn of_command(agent: Agent, command: &[String]) -> anyhow::Result<Check> {
    if install::changes(agent, Some(command))?.iter().any(Change::is_needed) {
        return Ok(Check::faulty(
            "some of its hooks are missing, untrusted or out of date",
            SET_UP,
        ));
    }
    if let Some(switch) = install::turned_off(agent) {
        return Ok(Check::faulty(switch, "take that setting out, or ask whoever manages it"));
    }
    let (program, arguments) = (&command[0], &command[1..]);
    let output = Command::new(program).args(arguments).arg("--check").stdin(Stdio::null()).output();
    Ok(match output {
        Err(error) => Check::faulty(format!("its hooks cannot run {program}: {error}"), SET_UP),
        Ok(output) if output.stdout == hook::WORKS.as_bytes() => Check::fine("covered by hooks"),
        Ok(output) if output.status.success() => {
            Check::faulty("its hooks run an older Carryover", SET_UP)
        }
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.trim().trim_start_matches("carryover: ").replace('\n', " ");
            let (found, fix) = match said.split_once("; ") {
                _ if said.contains(IF_DAMAGED) => ("carryover.db is damaged", IF_DAMAGED),
                Some(parts) => parts,
                None if said.contains("hooks.url") => (&said[..], IF_NO_TEAM),
                None => (&said[..], "correct that, and start your agent again"),
            };
            Check::faulty(format!("its hooks fail: {found}"), fix)
        }
    })
}

fn log(config: &Config) -> Option<(String, Check)> {
    let data_dir = DataDir::locate(config).ok()?;
    let (count, last) = hook::recent_faults(&data_dir)?;
    let fix = match last.contains(hook::job::WHO) {
        true => "`carryover doctor --call` tries the model tier".into(),
        false => format!(
            "if all passes now, restart any agent that still shows a fault; see {}",
            data_dir.0.join("hook.log").display()
        ),
    };
    Some((
        "hook.log".into(),
        Check::doubtful(format!("faults in the last day: {count}; the newest: {last}"), fix),
    ))
}
