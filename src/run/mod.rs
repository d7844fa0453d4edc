//! `carryover run`: launches an agent through the embedded gateway.
//!
//! Each agent's module finds out where that agent would have sent its requests, and returns the
//! arguments and variables that send them there by way of the gateway. None writes to the agent's
//! files, and one that cannot be sure of the upstream refuses.

mod aider;
mod claude_code;
mod codex;
mod gemini_cli;
mod opencode;
mod pi;
mod qwen_code;
mod routes;
mod shared;

use std::{os::unix::process::CommandExt, path::Path, process};

use anyhow::{Context, ensure};
use config::{Command, Config};

use self::routes::Routes;
use crate::{
    agent_settings::{self as settings, var},
    data_dir::DataDir,
};

pub use shared::{start_for_agents, until_unused};

type Wire = fn(&mut Launch, &mut Routes<'_>) -> anyhow::Result<()>;

const AGENTS: [(&str, Wire); 7] = [
    ("claude", claude_code::wire),
    ("codex", codex::wire),
    ("opencode", opencode::wire),
    ("pi", pi::wire),
    ("gemini", gemini_cli::wire),
    ("qwen", qwen_code::wire),
    ("aider", aider::wire),
];

/// The agent's arguments, and the variables to add to its environment.
struct Launch {
    arguments: Vec<String>,
    variables: Vec<(&'static str, String)>,
}

/// Becomes the agent, so signals and the exit code are the agent's own. Returns only on failure.
pub fn launch(config: &Config, file: Option<&Path>, command: &[String]) -> anyhow::Result<()> {
    let (program, arguments) = command.split_first().context("name an agent")?;
    let name = Path::new(program).file_stem().unwrap_or_default();
    let (_, wire) = AGENTS.iter().find(|(known, _)| name == *known).with_context(|| {
        let known = AGENTS.map(|(known, _)| known).join(", ");
        format!("`run` knows {known}, but not `{program}`; start `carryover up` and set that agent's base URL to it")
    })?;
    config.check(Command::Up)?;
    ensure!(
        config.tenants.is_empty(),
        "`run` is for a gateway without tenants; give the agent the gateway's URL and its key"
    );
    ensure!(which::which(program).is_ok(), "cannot find `{program}`; install it, or give its path");

    let mut launch = Launch { arguments: arguments.to_vec(), variables: Vec::new() };
    wire(&mut launch, &mut Routes::new(config, file)?)
        .with_context(|| format!("did not launch {program}"))?;
    launch.bypass_proxies();
    // Its hooks must look in the gateway's store to see that the gateway carries the session.
    launch.set("CARRYOVER_DATA_DIR", DataDir::locate(config)?.0.display().to_string());
    let error = process::Command::new(program).args(launch.arguments).envs(launch.variables).exec();
    Err(error).with_context(|| format!("cannot start {program}"))
}

impl Launch {
    fn set(&mut self, name: &'static str, value: String) {
        self.variables.push((name, value));
    }

    /// Each value given to a flag with one of `names`, and the index of the argument that holds it.
    ///
    /// It reads `--flag value`, `--flag=value` and, for a short flag, `-fvalue` too.
    fn values(&self, names: &[&str]) -> Vec<(usize, &str)> {
        let (mut options, mut values) = (self.options().enumerate(), Vec::new());
        while let Some((at, argument)) = options.next() {
            match split_flag(argument) {
                (flag, _) if !names.contains(&flag) => {}
                (_, Some(joined)) => values.push((at, joined)),
                (_, None) => values.extend(options.next()),
            }
        }
        values
    }

    fn value(&self, names: &[&str]) -> Option<String> {
        self.values(names).pop().map(|(_, value)| value.to_owned())
    }

    fn has(&self, names: &[&str]) -> bool {
        self.options().any(|argument| names.contains(&argument))
    }

    /// The arguments before any `--`.
    fn options(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).take_while(|argument| *argument != "--")
    }

    /// Gives a flag once more, after the user's last, so that ours wins.
    fn add(&mut self, names: &[&str], value: String) {
        let at = self.values(names).pop().map_or(0, |(at, _)| at + 1);
        self.arguments.splice(at..at, [names[0].to_owned(), value]);
    }

    /// Gives a flag that may be given only once.
    fn replace(&mut self, name: &str, value: String) {
        match self.values(&[name]).pop() {
            Some((at, old)) if self.arguments[at] == old => self.arguments[at] = value,
            Some((at, _)) => self.arguments[at] = format!("{name}={value}"),
            None => self.add(&[name], value),
        }
    }

    /// A proxy elsewhere could not reach the gateway, and must not be sent its requests.
    fn bypass_proxies(&mut self) {
        let proxies =
            ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
        if proxies.iter().any(|name| var(name).is_some()) {
            eprintln!(
                "carryover: the gateway connects to providers directly, not through the proxy in your environment"
            );
            let listed = var("NO_PROXY").or(var("no_proxy")).map(|hosts| hosts + ",");
            let hosts = listed.unwrap_or_default() + "127.0.0.1,::1";
            self.variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, hosts.clone())));
        }
    }
}

/// The flag, and any value that is joined to it.
fn split_flag(argument: &str) -> (&str, Option<&str>) {
    let split = match argument.split_at_checked(2) {
        Some(("--", _)) => argument.split_once('='),
        Some((_, "")) | None => None,
        Some((short, rest)) => Some((short, rest.strip_prefix('=').unwrap_or(rest))),
    };
    split.map_or((argument, None), |(flag, value)| (flag, Some(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_known_only_by_its_whole_name() {
        for (line, expected) in [
            ("--model a -m b", &[(1, "a"), (3, "b")][..]),
            ("--model=a=b -mc=d -m=e --model=", &[(0, "a=b"), (1, "c=d"), (2, "e"), (3, "")]),
            ("--models a --model-file=b --mode c model -é", &[]),
            ("--model -mini", &[(1, "-mini")]),
            ("--model -- -m a", &[]),
            ("--model", &[]),
        ] {
            let arguments = line.split(' ').map(Into::into).collect();
            let launch = Launch { arguments, variables: Vec::new() };
            assert_eq!(launch.values(&["-m", "--model"]), expected, "{line}");
        }
    }
}
