//! `carryover compact`.

use std::time::Duration;

use anyhow::ensure;
use axum::http::Method;
use chrono::Utc;
use console::views::ChatFacts;
use managed::State;

use super::{arguments::Compact, client::Client, names, text};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// For a gateway's sweep.
const PAST_DUE: Duration = Duration::from_secs(5);

pub async fn run(client: &Client, options: Compact) -> anyhow::Result<()> {
    let Compact { pick, status, approve, cancel, no_wait, output } = options;
    let path = format!("{}/compaction", names::branch(client, &pick).await?);
    let (method, action) = match (status, approve, cancel) {
        (true, ..) => (Method::GET, ""),
        (_, true, _) => (Method::POST, "/approve"),
        (.., true) => (Method::POST, "/cancel"),
        _ => (Method::POST, ""),
    };
    let mut chat: ChatFacts = client.ask(method, &format!("{path}{action}"), None).await?;
    let is_asking = !(status || cancel);
    let due = |chat: &ChatFacts| chat.task.as_ref()?.due.filter(|_| chat.compacting);
    let waits = is_asking && !no_wait;
    if waits && chat.compacting && !output.json {
        let id = chat.branch.to_string();
        eprintln!(
            "Compacting. Ctrl-C leaves it running, and `carryover compact {id:.8} --cancel` ends it."
        );
    }
    if cancel && chat.task.as_ref().is_none_or(|task| task.state != State::Canceled) {
        eprintln!("No task was open, so nothing was canceled.");
    }
    while waits && due(&chat).is_some_and(|due| Utc::now() < due + PAST_DUE) {
        tokio::time::sleep(LOOK_EVERY).await;
        chat = client.get(&path).await?;
    }
    output.print(&chat, text::chat)?;
    ensure!(!(waits && chat.compacting), "nothing took the task; is Carryover running?");
    let is_fine = |state: State| state.is_open() || state == State::Completed;
    ensure!(!is_asking || chat.task.iter().all(|task| is_fine(task.state)), "it was not compacted");
    Ok(())
}
