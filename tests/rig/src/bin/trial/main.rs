//! Trials that need more than the tests may assume: real agents, or recordings of them.
//! `scripts/test-agents` and `scripts/replay` run them.

mod accounts;
mod claude_code;
mod codex;
mod drivers;
mod gemini_cli;
mod hooks;
mod laptop;
mod launches;
mod litellm;
mod opencode;
mod pi;
mod pipe;
mod replay;
mod rewinds;
mod stories;
mod trial;
mod typed;

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use rig::Kind;
use scripted::Api;

use crate::{
    claude_code::ClaudeCode,
    codex::{Codex, Compaction},
    gemini_cli::GeminiCli,
    opencode::OpenCode,
    pi::Pi,
    trial::{Programs, Trial},
};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["agents", carryover, installed, only @ ..] => {
            agents(&Programs { carryover: carryover.into(), installed: installed.into() }, only)
                .await
        }
        ["replay", carryover, files @ ..] if !files.is_empty() => {
            replay::run(Path::new(carryover), files.iter().map(PathBuf::from)).await
        }
        _ => bail!(
            "usage: trial agents CARRYOVER INSTALLED [NAME...] | trial replay CARRYOVER RECORDING..."
        ),
    }
}

const TRIALS: [&str; 21] = [
    "claude",
    "claude-hints",
    "codex",
    "codex-gpt-5.5",
    "codex-remote-sse",
    "codex-remote-websocket",
    "opencode",
    "pi",
    "pi-threads",
    "gemini",
    "hooks-claude",
    "hooks-codex",
    "hooks-pi",
    "hooks-opencode",
    "rewinds-pi",
    "rewinds-opencode",
    "typed-claude",
    "typed-codex",
    "launches",
    "litellm-behind",
    "litellm-in-front",
];

/// With `only`, just the trials of those names.
async fn agents(programs: &Programs, only: &[&str]) -> anyhow::Result<()> {
    let all = [&TRIALS[..], &laptop::TRIALS].concat();
    let is_of =
        |name: &str, trials: &[&str]| name.split(':').next().is_some_and(|it| trials.contains(&it));
    ensure!(only.iter().all(|name| is_of(name, &all)), "the trials are {all:?}");
    for &name in if only.is_empty() { &all } else { only } {
        match name {
            _ if is_of(name, &laptop::TRIALS) => laptop::run(name, programs).await?,
            "litellm-behind" => litellm::behind(programs).await?,
            "litellm-in-front" => litellm::in_front(programs).await?,
            "launches" => launches::qwen_and_aider(programs).await?,
            _ if let Some(agent) = name.strip_prefix("hooks-") => {
                hooks::of(agent, programs).await?
            }
            _ if let Some(agent) = name.strip_prefix("typed-") => {
                typed::of(agent, programs).await?
            }
            _ if let Some(agent) = name.strip_prefix("rewinds-") => {
                rewinds::of(agent, programs).await?
            }
            "pi-threads" => pi_at_anthropic(programs).await?,
            "opencode" | "pi" => in_every_protocol(name, programs).await?,
            _ => {
                for kind in [Kind::Embedded, Kind::Fleet] {
                    println!("\n{name}, {kind:?}");
                    agent(name, &Trial::start(kind, programs, name != "codex-remote-sse").await?)
                        .await?;
                }
            }
        }
    }
    println!("\nEvery trial passed.");
    Ok(())
}

async fn in_every_protocol(name: &str, programs: &Programs) -> anyhow::Result<()> {
    let apis = [Api::Chat, Api::Messages, Api::Responses, Api::Gemini];
    for (api, kind) in apis.into_iter().zip([Kind::Embedded, Kind::Fleet].into_iter().cycle()) {
        println!("\n{name}, {api:?}, {kind:?}");
        let trial = Trial::start(kind, programs, true).await?;
        match name {
            "pi" => stories::with_a_tail(&trial, Pi::open(trial.home()?, api)?).await?,
            _ => stories::with_a_tail(&trial, OpenCode::open(trial.home()?, api).await?).await?,
        }
    }
    Ok(())
}

/// Pi sends only its new messages if its base URL has Anthropic's host name in it.
async fn pi_at_anthropic(programs: &Programs) -> anyhow::Result<()> {
    const HOST: &str = "api.anthropic.com";
    println!("\npi under `run`, at {HOST}");
    let mut addresses = tokio::net::lookup_host((HOST, 80)).await?;
    ensure!(addresses.all(|it| it.ip().is_loopback()), "{HOST} must be mapped to loopback");
    let trial = Trial::start(Kind::Embedded, programs, true).await?;
    let mut home = trial.home()?;
    home.base_url = home.base_url.replace("127.0.0.1", HOST);
    stories::with_a_tail(&trial, Pi::open(home, Api::Messages)?).await?;
    let seen = trial.provider.seen();
    let continued = seen.iter().filter(|it| it.mentions("previous_message_id")).count();
    ensure!(continued > 0, "Pi used no thread");
    println!("  ok  {continued} requests held only their new messages");
    Ok(())
}

async fn agent(name: &str, trial: &Trial) -> anyhow::Result<()> {
    let home = trial.home()?;
    match name {
        "claude" | "claude-hints" => {
            stories::with_ids(
                trial,
                &ClaudeCode { home, hints: name == "claude-hints", key: "sk-ant-dummy" },
            )
            .await
        }
        "codex" => stories::with_ids(trial, &Codex::new(home, None, Compaction::Local)).await,
        "codex-gpt-5.5" => {
            stories::with_ids(trial, &Codex::new(home, Some("gpt-5.5"), Compaction::Local)).await
        }
        "gemini" => stories::with_a_tail(trial, GeminiCli::new(home)).await,
        _ => {
            stories::with_ids(trial, &Codex::new(home, None, Compaction::Remote)).await?;
            let over_socket = trial.strict.contexts().iter().all(|(request, _)| request.is_message);
            let pinned = trial.deployment.gateway().count("pins", "chosen").await;
            ensure!(
                (over_socket, pinned) == (name.ends_with("websocket"), 6),
                "{pinned} pins; over a socket: {over_socket}"
            );
            Ok(())
        }
    }
}
