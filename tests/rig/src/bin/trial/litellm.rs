//! Runs the shipped configurations of `examples/litellm` with the real LiteLLM and real agents.
//! Only their addresses and the key's hash are filled in.

use std::process::Command;

use anyhow::{Context, ensure};
use rig::{Deployment, Process, free_port};
use scripted::{
    Agent, Api, Session, block_in, send,
    story::{RULE, UNDERSTOOD},
};
use tempfile::TempDir;

use crate::{
    claude_code::ClaudeCode,
    codex::{Codex, Compaction},
    pipe::Home,
    stories,
    trial::{Model, Programs, Trial},
};

macro_rules! example {
    ($file:literal) => {
        include_str!(concat!("../../../../../examples/litellm/", $file))
    };
}

const KEYS: [&str; 2] = ["sk-virtual-one", "sk-virtual-two"];

pub async fn behind(programs: &Programs) -> anyhow::Result<()> {
    for agent in ["claude", "codex"] {
        println!("\nlitellm-behind, {agent}");
        let (model, port) = (Model::start(false).await?, free_port());
        let url = &model.provider.url;
        let variables = [
            ("ANTHROPIC_API_BASE", url.clone()),
            ("OPENAI_API_BASE", format!("{url}/v1")),
            ("LITELLM_MASTER_KEY", "sk-dummy".into()),
        ];
        let _litellm = start(programs, port, example!("behind/litellm.yaml"), &variables)?;
        let toml = example!("behind/carryover.toml").replace(":4000", &format!(":{port}"))
            + &model.extracting();
        let deployment = Deployment::of_file(&programs.carryover, &toml, &[])?;
        let (home, trial) = (
            Home::new(programs, deployment.url(), None)?,
            Trial { model, deployment, programs: programs.clone() },
        );
        match agent {
            "claude" => {
                stories::with_ids(&trial, &ClaudeCode { home, hints: false, key: "sk-dummy" })
                    .await?
            }
            _ => {
                stories::with_ids(&trial, &Codex::new(home, Some("gpt-5.5"), Compaction::Local))
                    .await?
            }
        }
        let seen = trial.provider.seen();
        ensure!(
            seen.iter().all(|request| !format!("{:?}", request.headers).contains("sk-dummy")),
            "a request went around LiteLLM"
        );
    }
    Ok(())
}

pub async fn in_front(programs: &Programs) -> anyhow::Result<()> {
    println!("\nlitellm-in-front");
    let (model, port) = (Model::start(false).await?, free_port());
    let printed =
        String::from_utf8(Command::new(&programs.carryover).args(["key", "new"]).output()?.stdout)?;
    let (key, hash) = printed.lines().next().zip(printed.rsplit('"').nth(1)).context("no key")?;
    let toml = ["https://api.anthropic.com", "https://api.openai.com"]
        .iter()
        .fold(example!("in-front/carryover.toml").replace("HASH", hash), |toml, url| {
            toml.replace(url, &model.provider.url)
        });
    let toml = format!(
        "{toml}[[admin.keys]]\nrole = 'finance'\nkey_sha256 = '{hash}'\n{}",
        model.extracting()
    );
    let mut deployment = Deployment::of_file(
        &programs.carryover,
        &toml,
        &[("ANTHROPIC_API_KEY", "operator"), ("OPENAI_API_KEY", "operator")],
    )?;
    deployment.admin_key = Some(key.into());
    // With this, an end user's own headers would pass but for the hook.
    let yaml = example!("in-front/litellm.yaml").replace("http://127.0.0.1:8787", deployment.url())
        + "  custom_auth: litellm_keys.authenticate\n  forward_client_headers_to_llm_api: true\n";
    let _litellm = start(
        programs,
        port,
        &yaml,
        &[("GATEWAY_KEY", key.into()), ("LITELLM_MASTER_KEY", "sk-master".into())],
    )?;
    let (url, trial) = (
        format!("http://127.0.0.1:{port}"),
        Trial { model, deployment, programs: programs.clone() },
    );

    stories::with_ids(
        &trial,
        &ClaudeCode { home: Home::new(programs, &url, None)?, hints: true, key: KEYS[0] },
    )
    .await?;
    let first = trial.deployment.legs().await?.remove(0).principal;
    for agent in [Agent::ClaudeCode, Agent::Codex(Api::Responses), Agent::Codex(Api::Chat)] {
        keeps_apart(&url, agent, first.as_str()).await.with_context(|| format!("{agent:?}"))?;
    }
    let legs = trial.deployment.settled_legs(trial.provider.extractions().len()).await?;
    let principals: std::collections::HashSet<_> = legs.iter().map(|leg| &leg.principal).collect();
    ensure!(principals.len() == 2, "two keys were billed as {principals:?}");
    let is_clean = |request: &scripted::Seen| {
        !["x-carryover", key, KEYS[0]]
            .iter()
            .any(|ours| format!("{:?}", request.headers).contains(ours))
    };
    ensure!(
        trial.provider.seen().iter().all(is_clean),
        "a key or a header of ours reached the provider"
    );
    println!(
        "  ok  two keys are two principals, subagents stay apart, and an end user's header is ignored"
    );
    Ok(())
}

async fn keeps_apart(url: &str, agent: Agent, first_principal: &str) -> anyhow::Result<()> {
    let session = |key: &str| {
        let mut session = Session::new(agent, "one-session-id");
        session.headers.push(("authorization", format!("Bearer {key}")));
        session.fields = serde_json::json!({ "model": if agent == Agent::ClaudeCode { "claude-sonnet-4-5" } else { "gpt-4.1" } });
        if agent == Agent::ClaudeCode {
            session.fields["max_tokens"] = 1000.into();
        }
        session
    };
    let mut owner = session(KEYS[0]);
    ensure!(
        owner.user(RULE).user(UNDERSTOOD).compact(url).await?.contains(RULE),
        "the first key got no block"
    );

    // The other key holds that very block, and claims to be its owner.
    let mut other =
        Session { history: owner.history[owner.history.len() - 1..].to_vec(), ..session(KEYS[1]) };
    other.headers.push(("x-carryover-principal", first_principal.into()));
    other.fields["extra_headers"] = serde_json::json!({ "X-Carryover-Principal": first_principal });
    let summary = other.user("Always use tabs.").compact(url).await?;
    ensure!(
        summary.contains("Always use tabs.") && !summary.contains(RULE),
        "the second key got:\n{summary}"
    );

    let mut subagent = session(KEYS[0]);
    subagent.headers.push((
        if agent == Agent::ClaudeCode {
            "x-claude-code-agent-id"
        } else {
            "x-codex-parent-thread-id"
        },
        "a1".into(),
    ));
    let turn = send(subagent.user("Never report back.").turn(url)).await?;
    ensure!(
        turn.status.is_success() && block_in(&subagent.compact(url).await?).is_none(),
        "the subagent got a block"
    );
    ensure!(owner.user("Go on.").compact(url).await?.contains(RULE), "the first key lost its rule");
    Ok(())
}

fn start(
    programs: &Programs,
    port: u16,
    yaml: &str,
    variables: &[(&str, String)],
) -> anyhow::Result<(Process, TempDir)> {
    let folder = tempfile::tempdir()?;
    for (name, text) in [
        ("litellm.yaml", yaml),
        ("carryover_headers.py", example!("in-front/carryover_headers.py")),
        ("litellm_keys.py", include_str!("../../../litellm_keys.py")),
    ] {
        std::fs::write(folder.path().join(name), text)?;
    }
    let mut command = Command::new(programs.installed.join("bin/litellm"));
    command
        .args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port.to_string()])
        .current_dir(&folder);
    command.env_clear().env("HOME", folder.path()).env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
        .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].map(|name| (name, "operator")))
        .envs(variables.iter().cloned());
    Ok((Process::start(&mut command, &folder.path().join("litellm.log"), port)?, folder))
}
