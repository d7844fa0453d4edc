//! Sessions that an agent runs in its own background service.

use std::fs;

use anyhow::{Context, ensure};
use scripted::{Reply, Say, story::RULE};
use serde_json::{Value, json};

use super::{
    Internet,
    desk::{DATA_DIR, Desk},
    logins::Login,
};
use crate::stories::long_reply;

const LAST_WORDS: &str = "All done here.";

fn sleep(seconds: u32, input_tokens: u32) -> Reply {
    Reply {
        input_tokens,
        ..Reply::new(Say::Call("Bash", json!({ "command": format!("sleep {seconds}") })))
    }
}

async fn has_answered_all(desk: &Desk<'_>) -> anyhow::Result<()> {
    let model = &desk.internet.model;
    rig::eventually("the session's last turn", async || model.is_done().then_some(())).await
}

/// It works on for longer than an unused gateway stays, and then compacts. Returns its two ids.
pub async fn claude_code_compacts(desk: &Desk<'_>) -> anyhow::Result<[String; 2]> {
    desk.internet.model.queue([
        sleep(1, 1200),
        sleep(8, 1200),
        sleep(0, 194_000),
        Reply::text(LAST_WORDS),
    ]);
    desk.agent(&[
        "--bg",
        "--autocompact",
        "200000",
        "--permission-mode",
        "manual",
        "--allowedTools=Bash",
        RULE,
    ])
    .await?;
    has_answered_all(desk).await?;
    desk.has_rule("in the background")?;
    let listed: Value =
        serde_json::from_str(&desk.finish("claude", &["agents", "--json", "--all"]).await?)?;
    let id = |key: &str| listed[0][key].as_str().map(str::to_owned).context("no session is listed");
    Ok([id("id")?, id("sessionId")?])
}

pub async fn stop_claude_code(desk: &Desk<'_>) -> anyhow::Result<()> {
    desk.finish("claude", &["daemon", "stop", "--any"]).await.map(drop)
}

/// Its terminal only shows a session that its shared server runs.
pub async fn codex_compacts(desk: &Desk<'_>) -> anyhow::Result<()> {
    let settings = fs::read_to_string(desk.path(".codex/config.toml"))?;
    let trusted = format!("[projects.{:?}]\ntrust_level = 'trusted'", desk.path("orders"));
    desk.write(
        ".codex/config.toml",
        &format!("model_auto_compact_token_limit = 30000\n{settings}\n{trusted}\n"),
    )?;
    desk.finish("codex", &["app-server", "daemon", "start"]).await?;
    let call = Say::Call("exec", "text(1);".into());
    // Its request for a title may take one of them.
    let (model, full) = (&desk.internet.model, Reply { input_tokens: 40_000, ..Reply::new(call) });
    model.queue([full.clone(), full]);
    desk.tmux(&["new", "-d", "codex", "--no-alt-screen", RULE]).await?;
    let has_block = async || (model.is_done() && !model.blocks().ok()?.is_empty()).then_some(());
    let answered = rig::eventually("a turn after the compaction", has_block).await;
    let screen = desk.tmux(&["capture-pane", "-p"]).await?;
    desk.tmux(&["kill-server"]).await?;
    answered.with_context(|| screen.clone())?;
    ensure!(!screen.contains("without the shared background server"), "{screen}");
    desk.has_rule("in its background server").map(drop)
}

pub async fn under_run(internet: &Internet<'_>) -> anyhow::Result<()> {
    let desk = Desk::under_run(internet, Login::named("claude with a subscription")?)?;
    let carried = claude_code_compacts(&desk).await;
    stop_claude_code(&desk).await.and(carried.map(drop))?;

    let mut desk = Desk::under_run(internet, Login::named("claude with a company's gateway")?)?;
    desk.launcher.insert(1, "--gateway".into());
    let carried = outlives_its_gateway(&desk).await;
    stop_claude_code(&desk).await.and(carried)?;
    desk.gateway_stops().await?;

    internet.model.queue([sleep(4, 1200), long_reply()]);
    let kill = async {
        rig::eventually("the first turn", async || internet.model.waiting().eq(&1).then_some(()))
            .await?;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        rig::kill_holder(&desk.path(DATA_DIR).join("lock"), "KILL")
    };
    tokio::try_join!(desk.agent(&["--allowedTools=Bash", "-p", "Wait a moment."]), kill)?;
    ensure!(internet.model.is_done(), "the turn did not go on");
    println!("  ok  a session goes on after its gateway is killed");
    desk.gateway_stops().await
}

async fn outlives_its_gateway(desk: &Desk<'_>) -> anyhow::Result<()> {
    let [id, session] = claude_code_compacts(desk).await?;
    desk.finish("claude", &["stop", &id]).await?;
    stop_claude_code(desk).await?;
    desk.gateway_stops().await?;
    desk.internet.model.queue([Reply::text(LAST_WORDS)]);
    desk.finish("claude", &["--bg", "--resume", &session, "Go on."]).await?;
    has_answered_all(desk).await?;
    desk.has_rule("started again without `run`, after the gateway had stopped")?;
    let lock = fs::File::open(desk.path(DATA_DIR).join("lock"))?;
    ensure!(lock.try_lock().is_err(), "the session did not bring the gateway back");
    Ok(())
}
