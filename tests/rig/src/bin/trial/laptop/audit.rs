//! `carryover audit` reads the transcripts that the real Claude Code and Codex have just written.

use anyhow::{Context, ensure};
use scripted::{Reply, story::RULE};
use serde_json::{Value, json};

use super::{
    Internet,
    desk::{DATA_DIR, Desk},
    logins::{Login, PLAIN_URL, codex_at},
};

const LATER: &str = "Never push to main.";
const IN_FILE: &str = "Do not add new dependencies.";
/// Codex keeps about 80 kB of the user's messages, so three logs push an older message out.
const LOG_LINES: usize = 2500;

pub async fn both(internet: &Internet<'_>) -> anyhow::Result<()> {
    claude_code(internet).await?;
    codex(internet).await?;

    let desk = Desk::new(internet, Login::named("codex with a key")?)?;
    desk.session(RULE).await?;
    finds(&desk, "with an encrypted summary", json!(["encrypted"])).await?;
    for login in ["claude with a key", "codex with a key"] {
        let desk = Desk::new(internet, Login::named(login)?)?;
        desk.finish("carryover", &["setup", "--yes"]).await?;
        desk.session(RULE).await?;
        finds(&desk, "already carried", json!(["carried"])).await?;
    }
    Ok(())
}

async fn claude_code(internet: &Internet<'_>) -> anyhow::Result<()> {
    let desk = Desk::new(internet, Login::named("claude with a key")?)?;
    desk.write("orders/CLAUDE.md", IN_FILE)?;
    desk.session(&format!("{RULE} {IN_FILE}")).await?;
    let first = json!({ RULE: "lost", IN_FILE: "beside_summary" });
    model_agrees(&desk, &first)?;
    finds(&desk, "after a compaction", json!([first])).await?;

    desk.agent(&["--continue", "--fork-session", "-p", LATER]).await?;
    for prompt in ["/compact", "Go on."] {
        desk.agent(&["--continue", "-p", prompt]).await?;
    }
    let second = json!({ RULE: "lost_earlier", IN_FILE: "beside_summary", LATER: "lost" });
    model_agrees(&desk, &second)?;
    finds(&desk, "in a fork", json!([first, second])).await?;
    ensure!(!desk.path(DATA_DIR).exists(), "the audit made a data folder");
    Ok(())
}

async fn codex(internet: &Internet<'_>) -> anyhow::Result<()> {
    let login = Login::named("codex with a key")?.set("OWN_KEY", "sk-dummy");
    let desk = Desk::new(internet, login.file(".codex/config.toml", codex_at(PLAIN_URL)))?;
    desk.session(RULE).await?;
    let first = json!({ RULE: "beside_summary" });
    model_agrees(&desk, &first)?;
    finds(&desk, "in a short session", json!([first])).await?;

    let limit = "model_auto_compact_token_limit=100000";
    let resume = ["-c", limit, "exec", "--skip-git-repo-check", "resume", "--last"];
    let log = format!("```\n{}```", "line of a log\n".repeat(LOG_LINES));
    for (prompt, input_tokens) in
        [(&log[..], 1), (&log, 1), (&log, 1), (LATER, 150_000), ("Go on.", 1)]
    {
        internet.model.queue([Reply { input_tokens, ..Reply::text("Done.") }]);
        desk.agent(&[&resume[..], &[prompt]].concat()).await?;
    }
    let second = json!({ RULE: "lost", LATER: "beside_summary" });
    model_agrees(&desk, &second)?;
    finds(&desk, "in a long session", json!([first, second])).await
}

/// A rule is lost if, and only if, the model did not get it in its last turn.
fn model_agrees(desk: &Desk<'_>, fates: &Value) -> anyhow::Result<()> {
    let turn = desk.internet.model.last_turn()?;
    for (rule, fate) in fates.as_object().context("no fates")? {
        ensure!(turn.contains(rule) == (fate == "beside_summary"), "{rule:?} was not {fate}");
    }
    Ok(())
}

/// `expected` has, for each compaction, each rule's fate or else why it was not judged.
async fn finds(desk: &Desk<'_>, when: &str, expected: Value) -> anyhow::Result<()> {
    let report: Value =
        serde_json::from_str(&desk.finish("carryover", &["audit", "--json"]).await?)?;
    let listed = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
    let fate =
        |rule: Value| (rule["text"].as_str().unwrap_or_default().to_owned(), rule["fate"].clone());
    let verdict = |compaction: Value| match compaction["outcome"] == "judged" {
        true => listed(&compaction["rules"]).map(fate).collect(),
        false => compaction["outcome"].clone(),
    };
    let (found, name): (Value, _) =
        (listed(&report["compactions"]).map(verdict).collect(), desk.login.agent);
    ensure!(found == expected && report["unread"] == json!([]), "{name}, {when}: {report:#}");
    println!("  ok  {name}, {when}");
    Ok(())
}
