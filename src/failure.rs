//! How a command fails: what it prints, and its exit code.

use std::process::ExitCode;

use axum::http::StatusCode;
use config::Invalid;
use runtime::admin::Refusal;

use crate::{run::gateway::StillNeeded, terminal};

/// The command did its work, and what it found needs a person.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Finding(pub &'static str);

/// What was asked for is at fault.
pub fn refused(why: String) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, why)
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    if error.is::<Invalid>() {
        eprintln!("carryover: bad configuration: {error}");
        return ExitCode::from(2);
    }
    let lines: Vec<_> = terminal::causes(error).lines().map(terminal::inert).collect();
    eprintln!("carryover: {}", lines.join("\n"));
    let is_refused = |Refusal(status, _): &Refusal| status.is_client_error();
    match error.downcast_ref::<ledger::Error>() {
        Some(error) if error.is_callers() => ExitCode::from(2),
        _ if error.downcast_ref().is_some_and(is_refused) => ExitCode::from(2),
        _ if error.is::<Finding>() || error.is::<StillNeeded>() => ExitCode::from(3),
        _ => ExitCode::FAILURE,
    }
}
