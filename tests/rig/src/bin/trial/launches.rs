//! Launches the real Qwen Code and aider with `carryover run`, each set up in the place that
//! outranks its environment, and checks that its turn goes through the gateway.

use anyhow::ensure;
use rig::Kind;
use scripted::story::RULE;
use serde_json::json;

use crate::{
    pipe::finish,
    trial::{Programs, Trial},
};

pub async fn qwen_and_aider(programs: &Programs) -> anyhow::Result<()> {
    println!("\nlaunches");
    let trial = Trial::start(Kind::Embedded, programs, true).await?;
    let home = trial.home()?;
    let url = format!("{}/own/v1", home.base_url);

    let auth = json!({ "selectedType": "openai", "baseUrl": url, "apiKey": "sk-dummy" });
    home.write(
        ".qwen/settings.json",
        json!({ "security": { "auth": auth }, "privacy": { "usageStatisticsEnabled": false } }),
    )?;
    finish(home.command("qwen").args(["--model", "scripted", "-p", RULE])).await?;

    home.write("orders/.env", format!("OPENAI_API_BASE={url}\nOPENAI_API_KEY=sk-dummy\n"))?;
    let quiet = [
        "--no-git",
        "--no-check-update",
        "--no-show-model-warnings",
        "--no-analytics",
        "--yes-always",
    ];
    finish(home.command("aider").args(quiet).args([
        "--model",
        "openai/scripted",
        "--message",
        RULE,
    ]))
    .await?;

    for rule in ["qwen-code.client/1", "aider.system/1"] {
        ensure!(
            trial.deployment.gateway().count("rules", rule).await > 0,
            "the gateway saw no request for {rule}"
        );
        println!("  ok  {rule}");
    }
    let seen = trial.provider.seen();
    ensure!(
        seen.iter().all(|request| request.target.starts_with("/own/v1/")),
        "a request left its own upstream"
    );
    Ok(())
}
