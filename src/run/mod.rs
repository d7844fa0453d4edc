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
    fn values(&self, names: &[&str]) -> Vec<(usize, &str)> {
        let options = self.arguments.iter().take_while(|argument| *argument != "--").enumerate();
        let value = |(at, argument): (usize, &String)| {
            let name = names.iter().find(|name| argument.starts_with(**name))?;
            match &self.arguments[at][name.len()..] {
                "" => Some((at + 1, &self.arguments.get(at + 1)?[..])),
                // A short flag may have its value joined to it.
                rest => rest
                    .strip_prefix('=')
                    .or(Some(rest).filter(|_| name.len() == 2))
                    .map(|value| (at, value)),
            }
        };
        options.filter_map(value).collect()
    }

    fn value(&self, names: &[&str]) -> Option<String> {
        self.values(names).pop().map(|(_, value)| value.to_owned())
    }

    fn has(&self, names: &[&str]) -> bool {
        self.arguments
            .iter()
            .take_while(|argument| *argument != "--")
            .any(|argument| names.contains(&&argument[..]))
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
        if ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
            .iter()
            .any(|name| var(name).is_some())
        {
            eprintln!(
                "carryover: the gateway connects to providers directly, not through the proxy in your environment"
            );
            let hosts = var("NO_PROXY")
                .or(var("no_proxy"))
                .into_iter()
                .chain(["127.0.0.1,::1".into()])
                .collect::<Vec<_>>()
                .join(",");
            self.variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, hosts.clone())));
        }
    }
}
