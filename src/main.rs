//! The `carryover` command: its arguments, and the wiring of the services.

mod demo;
mod embedded;
mod fleet;
mod listeners;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Parser, Subcommand};
use runtime::{
    config::{Command, Config, Invalid},
    server::{Tasks, stop_signal},
    telemetry,
};
use tracing::Level;

const MIN_SECRET_BYTES: usize = 16;

/// Carries a coding agent's decisions, constraints and plan across every compaction.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// A TOML file; CARRYOVER_* variables override it
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// Play a short session against a scripted provider, without and with Carryover
    Demo,
    /// Run everything in one process, with no server and no configuration
    Up,
    /// Run a fleet's proxy, which agents connect to
    Gateway,
    /// Run a fleet's worker, which calls the extraction models
    Extractor,
    /// Run a fleet's ledger, which admits and settles those calls
    Ledger,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Invalid>() => {
            eprintln!("carryover: bad configuration: {error}");
            ExitCode::from(2)
        }
        Err(error) => {
            // Our errors each repeat their cause, so the two outermost say everything.
            let causes: Vec<_> = error.chain().take(2).map(ToString::to_string).collect();
            eprintln!("carryover: {}", causes.join(": "));
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut config = Config::load(arguments.config.as_deref())?;
    let command = match arguments.action {
        Action::Demo => {
            telemetry::init(Level::ERROR);
            return demo::play(config).await;
        }
        Action::Up => Command::Up,
        Action::Gateway => Command::Gateway,
        Action::Extractor => Command::Extractor,
        Action::Ledger => Command::Ledger,
    };
    config.continuity.enabled.get_or_insert(command == Command::Up);
    config.check(command)?;
    telemetry::init(Level::INFO);
    if config.secret.as_ref().is_some_and(|secret| secret.reveal().len() < MIN_SECRET_BYTES) {
        tracing::warn!("`secret` is short enough to guess; use `openssl rand -hex 32`");
    }
    let (tasks, stop) = (Tasks::default(), stop_signal()?);
    tokio::select! {
        Err(error) = start(command, &config, &tasks) => return Err(error),
        () = stop => {}
    }
    tracing::info!("finishing the work in hand; signal again to stop at once");
    tokio::select! {
        () = tasks.stop() => {}
        () = stop_signal().context("cannot listen for signals")? => {}
    }
    Ok(())
}

async fn start(command: Command, config: &Config, tasks: &Tasks) -> anyhow::Result<()> {
    match command {
        Command::Up => embedded::start(config, tasks).await.map(|running| running.greet(config)),
        Command::Gateway => fleet::gateway(config, tasks).await,
        Command::Extractor => fleet::extractor(config, tasks).await,
        Command::Ledger => fleet::ledger(config, tasks).await,
    }
}
