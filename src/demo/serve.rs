//! `carryover demo --serve`: more sessions and made-up spend, so that each page of the
//! console has something to show.

use runtime::server::stop_signal;
use scripted::{Agent, Api, Session, send};

use super::books;
use crate::{sandbox::Sandbox, terminal};

/// Each session's agent, id and project, and what its user types in each window, a message to a line.
/// The last window is still open.
const SESSIONS: [(Agent, &str, &str, &[&str]); 4] = [
    (Agent::ClaudeCode, "release-notes", "handbook", &["Draft the release notes."]),
    (
        Agent::Codex(Api::Responses),
        "billing-migration",
        "billing",
        &[
            "Move the invoices to their own tables.\n\
             Never run migrations against production. Use PostgreSQL for the new tables.",
            "We ruled out a dual write, because it doubles the risk. Always keep the old columns readable.",
            "Ask before you drop an index.",
        ],
    ),
    (
        Agent::ClaudeCode,
        "docs-site",
        "handbook",
        &["Always write headings in sentence case. Use tabs for indentation.", "Carry on."],
    ),
    (
        Agent::Codex(Api::Responses),
        "flaky-tests",
        "billing",
        &["Don't retry a test to make it pass. Ask before you delete a test.", "Go on."],
    ),
];

pub async fn prepare(sandbox: &Sandbox) -> anyhow::Result<()> {
    for (agent, id, project, windows) in SESSIONS {
        let project = sandbox.running.data_dir.0.join("projects").join(project);
        std::fs::create_dir_all(&project)?;
        let mut session = Session::new(agent, id).working_in(&project);
        for (window, typed) in (1..).zip(windows) {
            for message in typed.lines() {
                let reply = send(session.user(message).turn(&sandbox.running.url)).await?;
                session.assistant(&reply.text());
            }
            if window < windows.len() {
                session.compact(&sandbox.running.url).await?;
            }
        }
    }
    books::fill(&sandbox.running.ledger, &sandbox.running.data_dir.0).await
}

pub async fn until_stopped(sandbox: Sandbox) -> anyhow::Result<()> {
    let (stop, hint) = (stop_signal()?, sandbox.running.token_hint());
    let url = format!("http://{}", sandbox.running.admin);
    let report = sandbox.running.data_dir.0.join(books::REPORT).display().to_string();
    terminal::print(&format!(
        "\nThe console is open at {url}/console/{hint}\n\
         It has this session and a few more. The example tenants' spend and reviews are made up.\n\
         To try last month's close, compare it with this made-up report:  {report}\n\
         The commands work on it too, after:  export CARRYOVER_ADMIN__URL={url}\n\
         Press Ctrl-C to stop, which deletes it all.\n"
    ))?;
    stop.await;
    sandbox.stop().await;
    Ok(())
}
