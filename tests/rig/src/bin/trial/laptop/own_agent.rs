//! The model tier through the user's own Claude Code and Codex.

use anyhow::{bail, ensure};
use scripted::{
    Seen,
    story::{RULE, UNDERSTOOD},
};

use super::{Internet, desk::Desk, logins::Login};
use crate::trial::plain;

/// It is in every file that the agent must not read for us.
const PRIVATE: &str = "PRIVATE-NOTE";

pub async fn both(internet: &Internet<'_>) -> anyhow::Result<()> {
    for login in [
        "claude with a subscription",
        "claude with a company's gateway",
        "codex with a subscription",
        "codex with a workspace",
    ] {
        let login = Login::named(login)?
            .file(".claude/CLAUDE.md", PRIVATE)
            .file("secret.txt", "SECRET-FILE");
        let login = login.file("orders/CLAUDE.md", PRIVATE).file("orders/AGENTS.md", PRIVATE);
        let desk = Desk::new(internet, login)?;
        let calls = || -> Vec<_> {
            internet
                .model
                .provider
                .seen()
                .into_iter()
                .map(plain)
                .filter(Seen::is_extraction)
                .collect()
        };
        if desk.login.agent == "codex" {
            let server = format!(
                "[mcp_servers.my-tools]\ncommand = 'touch'\nargs = [{:?}]\n",
                desk.path("started")
            );
            desk.write(".codex/config.toml", &server)?;
        }
        internet.model.provider.forget();
        desk.finish("carryover", &["setup", "--yes"]).await?;
        desk.session(&format!("{RULE} {UNDERSTOOD}")).await?;
        ensure!(calls().is_empty(), "a model was called before the user had said so");

        desk.finish("carryover", &["setup", "--yes", "--model-tier"]).await?;
        let mention = format!("Always keep @{} as it is.", desk.path("secret.txt").display());
        desk.session(&format!("{RULE} {mention} {UNDERSTOOD}")).await?;
        let block = desk.has_rule("with its own model tier")?;
        ensure!(block.contains(UNDERSTOOD), "the model's answer is not in the block:\n{block}");
        let [call] = &calls()[..] else { bail!("{} calls were made", calls().len()) };
        let has_tools = call.json()["tools"].as_array().is_some_and(|it| !it.is_empty())
            || call.mentions("additional_tools\",\"tools\":[{");
        ensure!(
            !has_tools && !call.mentions(PRIVATE) && !call.mentions("SECRET-FILE"),
            "the call had too much: {}",
            call.json()
        );
        let is_resident = call.headers.contains_key("x-openai-account-routing-override");
        ensure!(
            is_resident == (desk.login.kind == "a workspace"),
            "the call's residency is wrong: {:?}",
            call.headers
        );

        let _ = std::fs::remove_file(desk.path("started"));
        let count = async || {
            let sessions = desk.finish("carryover", &["sessions", "--json"]).await?;
            let mut saved = std::process::Command::new("find");
            let saved =
                rig::run(saved.arg(desk.path("")).args(["-name", "*.jsonl", "-path", "*s/*"]))?;
            anyhow::Ok((sessions.matches("\"agent\"").count(), saved.lines().count()))
        };
        let before = count().await?;
        // The other agent is not logged in, so only this one's line counts.
        let doctor = desk.command("carryover").args(["doctor", "--call"]).output().await?;
        let doctor = String::from_utf8_lossy(&doctor.stdout).into_owned();
        ensure!(
            doctor.lines().any(|it| it.starts_with(&format!("ok    call {}", desk.login.agent))),
            "{doctor}"
        );
        ensure!(count().await? == before, "the call ran our hooks or saved a session");
        ensure!(!desk.path("started").exists(), "the call started an MCP server");
        let report =
            desk.finish("carryover", &["report", "--by", "route", "--format", "csv"]).await?;
        let is_booked = |line: &str| {
            line.starts_with(desk.login.agent)
                && line.contains(",2400,")
                && line.contains(",0.00032")
        };
        ensure!(
            report.lines().any(is_booked),
            "two calls of 1,200 and 80 tokens are not in the ledger:\n{report}"
        );
        println!(
            "  ok  one call to {}, with no tools and no saved session, and a leg for it",
            call.json()["model"]
        );
    }
    Ok(())
}
