//! `carryover setup` on a fresh home, and nothing else, keeps a rule through a compaction.

use anyhow::ensure;
use scripted::{Reply, Say, story::RULE};
use serde_json::json;

use super::{Internet, background, desk::Desk, logins::Login};
use crate::stories::long_reply;

async fn set_up<'a>(internet: &'a Internet<'a>, login: Login) -> anyhow::Result<Desk<'a>> {
    let desk = Desk::new(internet, login)?;
    desk.finish("carryover", &["setup", "--yes"]).await?;
    Ok(desk)
}

async fn in_foreground(internet: &Internet<'_>, login: &str) -> anyhow::Result<()> {
    let desk = set_up(internet, Login::named(login)?).await?;
    desk.session(RULE).await?;
    desk.has_rule("after setup")?;
    let status = desk.finish("carryover", &["status"]).await?;
    ensure!(status.contains("The latest in this project") && status.contains(RULE), "{status}");
    Ok(())
}

pub async fn claude_code_and_codex(internet: &Internet<'_>) -> anyhow::Result<()> {
    for login in [
        "claude with a key",
        "claude with an organisation's login",
        "codex with a key",
        "codex with a workspace",
    ] {
        in_foreground(internet, login).await?;
    }
    let desk = set_up(internet, Login::named("claude with a subscription")?).await?;
    let carried = background::claude_code_compacts(&desk).await;
    background::stop_claude_code(&desk).await.and(carried.map(drop))?;

    let desk = set_up(internet, Login::named("codex with a key")?).await?;
    let carried = background::codex_compacts(&desk).await;
    desk.finish("codex", &["app-server", "daemon", "stop"])
        .await
        .and(carried.map(|()| String::new()))?;

    let desk = set_up(
        internet,
        Login::named("claude with a key")?.set("CARRYOVER_HOOKS__URL", "http://127.0.0.1:1"),
    )
    .await;
    ensure!(
        desk.is_err_and(|error| error.to_string().contains("cannot reach hooks.url")),
        "setup missed a fault"
    );
    let mut desk = set_up(internet, Login::named("claude with a key")?).await?;
    desk.login = desk.login.clone().set("CARRYOVER_HOOKS__URL", "http://127.0.0.1:1");
    let shown = desk.agent(&["-p", RULE, "--output-format", "stream-json", "--verbose"]).await?;
    ensure!(shown.contains("Run `carryover status`"), "Claude Code was given no notice:\n{shown}");
    ensure!(!internet.model.last_turn()?.contains("carryover status"), "the model saw the notice");
    println!("  ok  a failing hook tells the user, and not the model");
    Ok(())
}

/// Each also compacts by itself, in the middle of a turn.
pub async fn others(internet: &Internet<'_>, only: &str) -> anyhow::Result<()> {
    for (login, tool, tokens) in [
        ("gemini with a key", "read_file", 60_000),
        ("qwen with DeepSeek's key", "read_file", 100_000),
        ("copilot with a key", "view", 85_000),
    ] {
        if !login.contains(only) {
            continue;
        }
        in_foreground(internet, login).await?;
        let desk = set_up(internet, Login::named(login)?).await?;
        if desk.login.agent == "gemini" {
            let settings = std::fs::read_to_string(desk.path(".gemini/settings.json"))?;
            desk.write(".gemini/settings.json", &settings.replace("0.001", "0.03"))?;
        }
        internet.model.queue([long_reply()]);
        desk.first_turn(RULE).await?;
        let (file, key) =
            (desk.path("orders/notes.txt"), if tool == "view" { "path" } else { "file_path" });
        let read = |input_tokens| Reply {
            input_tokens,
            ..Reply::new(Say::Call(tool, json!({ key: file })))
        };
        internet.model.queue([read(tokens), read(1200), read(1200)]);
        let resume: &[_] =
            if desk.login.agent == "gemini" { &["--resume", "latest"] } else { &["--continue"] };
        desk.agent(&[resume, &["-p", "Read the notes."]].concat()).await?;
        desk.has_rule("after an automatic compaction")?;
    }
    Ok(())
}
