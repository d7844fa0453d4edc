//! `carryover demo --serve`: more sessions and a month of made-up spend, so that each page of the
//! console has something to show.

use capsule::{Hasher, Hex};
use chrono::{Datelike, Days};
use ledger::{Ledger, Posted};
use runtime::server::stop_signal;
use scripted::{Agent, Api, Session, send};
use serde_json::json;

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

/// A tenant, a model with its prices, and its calls on a working day.
const SPEND: [(&str, &str, [&str; 2], u8); 4] = [
    ("example-a", "scripted", ["0.15", "0.60"], 14),
    ("example-a", "scripted-large", ["1", "5"], 3),
    ("example-b", "scripted", ["0.15", "0.60"], 9),
    ("example-c", "scripted-large", ["1", "5"], 2),
];
const DAYS: u64 = 30;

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
    spend(&sandbox.running.ledger).await
}

async fn spend(ledger: &Ledger) -> anyhow::Result<()> {
    let mut legs = Vec::new();
    for day in (1..DAYS).map(|back| ledger.now() - Days::new(back)) {
        for (tenant, model, [input, output], calls) in SPEND {
            let is_weekend = day.weekday().number_from_monday() > 5;
            for call in 0..if is_weekend { calls / 4 } else { calls } {
                let id: Hex<16> = [tenant, model, &day.date_naive().to_string(), &call.to_string()]
                    .iter()
                    .fold(Hasher::new("demo"), Hasher::part)
                    .finish();
                let usage = json!({ "input_tokens": 1000 + 30 * u32::from(id.0[0]), "output_tokens": 60 + u32::from(id.0[1]) });
                legs.push(json!({
                    "call_id": id, "b_leg_id": id, "attempt_seq": 1, "outcome": "winner", "usage": usage,
                    "source": "provider_reported", "authority": "authoritative", "tenant": tenant, "principal": tenant,
                    "role": "compaction_continuity_extractor", "route": model, "model": model, "provider_account": "scripted",
                    "started_at": day, "price": { "input": input, "output": output },
                }));
            }
        }
    }
    // The same leg with other figures, and one that was never admitted, are each kept for review.
    let mut conflicting = legs[0].clone();
    conflicting["usage"]["output_tokens"] = json!(999);
    let id = Hex([1; 16]);
    let unadmitted = json!({
        "call_id": id, "b_leg_id": id, "attempt_seq": 1, "outcome": "failed", "usage": {},
        "source": "unavailable", "authority": "unavailable",
    });
    for batch in [json!(legs), json!([conflicting]), json!([unadmitted])] {
        ledger.post(&serde_json::from_value::<Vec<Posted>>(batch)?).await?;
    }
    Ok(())
}

pub async fn until_stopped(sandbox: Sandbox) -> anyhow::Result<()> {
    let (stop, hint) = (stop_signal()?, sandbox.running.token_hint());
    let url = format!("http://{}", sandbox.running.admin);
    terminal::print(&format!(
        "\nThe console is open at {url}/console/{hint}\n\
         It has this session and a few more. The example tenants' spend and reviews are made up.\n\
         The commands work on it too:  CARRYOVER_ADMIN__URL={url} carryover sessions\n\
         Press Ctrl-C to stop, which deletes it all.\n"
    ))?;
    stop.await;
    sandbox.stop().await;
    Ok(())
}
