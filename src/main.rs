//! The `carryover` command: its arguments, and the wiring of the services.

mod agent_settings;
mod branches;
mod connections;
mod data_dir;
mod demo;
mod doctor;
mod embedded;
mod eval;
mod export;
mod failure;
mod finance;
mod fleet;
mod hook;
mod key;
mod reload;
mod rules;
mod run;
mod sandbox;
mod services;
mod terminal;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use capsule::Label;
use clap::{CommandFactory, Parser, Subcommand};
use config::{Command, Config};
use futures_util::future::OptionFuture;
use runtime::{
    client::Connector,
    server::{Tasks, allow_many_files, stop_signal},
    telemetry,
};
use tracing::Level;

use crate::reload::WatchedFile;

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
    Demo {
        /// Then leave the console open on its data
        #[arg(long)]
        serve: bool,
    },
    /// Launch an agent through the gateway, which is started if it is not running
    Run {
        /// claude, codex, opencode, pi, gemini, qwen or aider, and its arguments
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "AGENT"
        )]
        command: Vec<String>,
    },
    /// Handle one event of an agent's hooks, or install them: continuity and rules with no proxy
    Hook(hook::Options),
    /// Check the project's scoped rules, in .carryover/rules
    #[command(subcommand)]
    Rules(rules::Action),
    /// Run everything in one process, with no server and no configuration
    Up {
        /// Stop once no agent of `carryover run` is left
        #[arg(long, hide = true)]
        while_used: bool,
    },
    #[command(flatten)]
    Branches(branches::Action),
    /// Write a branch as JSON, for `import`; or the journal, or its FOCUS 1.2 form, as CSV
    Export(export::Options),
    /// Play labelled conversations through the gateway, and score what their blocks keep
    Eval(eval::Options),
    /// Check the configuration and the servers that it names, and say how to fix each fault
    Doctor {
        /// Check only what this service needs; the default is all that the configuration is for
        service: Option<Command>,
    },
    /// Make keys for tenants
    #[command(subcommand)]
    Key(KeyAction),
    /// Run a fleet's proxy, which agents connect to
    Gateway,
    /// Run a fleet's worker, which calls the extraction models
    Extractor,
    /// Run a fleet's ledger, which admits and settles those calls; or close, verify and review
    Ledger {
        #[command(subcommand)]
        action: Option<finance::BooksAction>,
    },
    #[command(flatten)]
    Finance(finance::Action),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum KeyAction {
    /// Print a new key, and the lines of configuration that hold its hash
    New {
        /// The tenant's id, to print its entry too
        #[arg(long, value_name = "ID")]
        tenant: Option<Label>,
        /// The user whose key it is; the default is the tenant
        #[arg(long, value_name = "NAME")]
        principal: Option<Label>,
    },
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) if hook::excuses(&words, &error) => return ExitCode::SUCCESS,
        Err(error) => error.exit(),
    };
    // An agent waits for this at each of its tools, so it goes without a runtime.
    if let Action::Hook(hook::Options { agent: Some(agent), .. }) = arguments.action {
        hook::answer(agent, arguments.config.as_deref());
        return ExitCode::SUCCESS;
    }
    act(arguments).map_or_else(|error| failure::report(&error), |()| ExitCode::SUCCESS)
}

#[tokio::main]
async fn act(Arguments { action, config: file }: Arguments) -> anyhow::Result<()> {
    let config = || Config::load(file.as_deref()).inspect(|it| Connector::set_usual(&it.network));
    match action {
        Action::Demo { serve } => {
            telemetry::init(Level::ERROR);
            demo::play(config()?, serve).await
        }
        Action::Eval(options) => {
            telemetry::init(Level::WARN);
            eval::run(config()?, &options).await
        }
        Action::Branches(action) => {
            telemetry::init(Level::WARN);
            branches::run(action, &config()?).await
        }
        Action::Export(options) => export::run(options, &config()?).await,
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "carryover", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))
        }
        Action::Doctor { service } => doctor::run(config()?, service).await,
        Action::Run { command } => run::launch(&config()?, file.as_deref(), &command),
        Action::Hook(options) => {
            hook::set_up(&options.action.context("name an agent")?, file.as_deref())
        }
        Action::Rules(action) => rules::run(&action, &config()?),
        Action::Key(KeyAction::New { tenant, principal }) => {
            key::new(tenant.as_ref(), principal.as_ref())
        }
        Action::Up { while_used } => serve(Command::Up, file.as_deref(), while_used).await,
        Action::Gateway => serve(Command::Gateway, file.as_deref(), false).await,
        Action::Extractor => serve(Command::Extractor, file.as_deref(), false).await,
        Action::Ledger { action: None } => serve(Command::Ledger, file.as_deref(), false).await,
        Action::Ledger { action: Some(action) } => {
            finance::run(finance::Action::Books(action), &config()?).await
        }
        Action::Finance(action) => finance::run(action, &config()?).await,
    }
}

async fn serve(command: Command, file: Option<&Path>, while_used: bool) -> anyhow::Result<()> {
    let (config, watched) = match file {
        Some(file) => WatchedFile::load(file).map(|(config, watched)| (config, Some(watched)))?,
        None => (Config::load(None)?, None),
    };
    let config = config.checked_for(command)?;
    Connector::set_usual(&config.network);
    let traces = telemetry::init_service(command.into(), &config.telemetry)?;
    if config.secret.as_ref().is_some_and(config::Secret::is_short_enough_to_guess) {
        tracing::warn!("`secret` is short enough to guess; use `openssl rand -hex 32`");
    }
    allow_many_files();
    runtime::allocator::return_large_buffers();
    let (tasks, stop) = (Tasks::default(), stop_signal()?);
    let serving = async {
        let mut services = match command {
            Command::Up if while_used => run::start_for_agents(&config, &tasks).await?,
            Command::Up => {
                embedded::start(&config, &tasks).await.inspect(|up| up.greet(&config))?.services
            }
            Command::Gateway => fleet::gateway(&config, &tasks).await?,
            Command::Extractor => fleet::extractor(&config, &tasks).await?,
            Command::Ledger => fleet::ledger(&config, &tasks).await?,
        };
        let follow = watched.map(|file| file.follow(command, &config, &mut services));
        tokio::select! {
            Some(never) = OptionFuture::from(follow) => match never {},
            ended = run::until_unused(&config), if while_used => ended,
            else => std::future::pending().await,
        }
    };
    tokio::select! {
        ended = serving => ended?,
        () = stop => {}
    }
    tracing::info!("finishing the work in hand; signal again to stop at once");
    tokio::select! {
        () = tasks.stop(config.drain()) => traces.flush().await,
        () = stop_signal().context("cannot listen for signals")? => {}
    }
    Ok(())
}
