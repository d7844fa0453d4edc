//! Starts real servers and real Carryover processes on free loopback ports, in temporary folders.
//! A server that is not installed is an error, never a reason to skip.

mod company_proxy;
mod deployment;
mod laptop;
mod output;
mod postgres;
mod process;
mod provider;
mod servers;
mod socket;
mod strict;
mod tls;

use std::time::Duration;

pub use company_proxy::CompanyProxy;
pub use deployment::{Deployment, Kind, SECRET, Service, route};
pub use laptop::Laptop;
pub use output::Output;
pub use postgres::{Postgres, postgres_database};
pub use process::{Process, free_port, kill_holder};
pub use provider::Provider;
use serde_json::Value;
pub use servers::{Server, find, nats_at, redis_at, run};
pub use socket::Socket;
pub use strict::Strict;
pub use tls::{Authority, TlsFront, TlsOptions};

/// Long enough for a slow machine, and only ever reached by a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until there is an answer.
pub async fn eventually<T>(
    what: &str,
    mut ask: impl AsyncFnMut() -> Option<T>,
) -> anyhow::Result<T> {
    let asking = async {
        loop {
            if let Some(answer) = ask().await {
                return answer;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, asking)
        .await
        .map_err(|_| anyhow::anyhow!("gave up waiting for {what}"))
}

/// A reply's body with `block` taken out again: the event that only carries it, and its copies.
pub fn without_block(body: &[u8], block: &str) -> String {
    let quoted = Value::from(format!("\n\n{block}")).to_string();
    let body = String::from_utf8_lossy(body);
    let frames = body
        .split_inclusive(if body.starts_with('{') { "\n" } else { "\n\n" })
        .filter(|frame| !frame.contains(&quoted));
    frames.collect::<String>().replace(&quoted[1..quoted.len() - 1], "")
}

/// Every string in `json`, one a line.
pub fn strings(json: &Value) -> String {
    match json {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(members) => members.values().map(strings).collect(),
        _ => String::new(),
    }
}

/// Every block in `text`, from tag to tag.
pub fn blocks(text: &str) -> Vec<&str> {
    let starts = text.match_indices("<carryover ").map(|(at, _)| &text[at..]);
    starts.filter_map(|rest| rest.split_inclusive("</carryover>").next()).collect()
}
