//! Replays recordings of real agents through `carryover up`.
//!
//! A recording has one exchange a line: `method`, `path`, `headers`, `body`, `status`,
//! `response_content_type`, `response` and `label`. It was made with no gateway, so the replay
//! does what the agent would have: it keeps each block after its summary in later requests.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, ensure};
use axum::{
    http::{Request, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use rig::{Deployment, Kind, without_block};
use scripted::{Provider, block_in, send};
use serde_json::Value;

/// These belong to a connection, and are not the agent's to keep.
const CONNECTION_HEADERS: [&str; 3] = ["connection", "content-length", "host"];

pub async fn run(carryover: &Path, files: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    for file in files {
        let lines =
            Command::new("xz").args(["--decompress", "--force", "--stdout"]).arg(&file).output()?;
        ensure!(lines.status.success(), "cannot read {}", file.display());
        let exchanges = serde_json::Deserializer::from_slice(&lines.stdout)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()?;
        let name = file.file_name().unwrap_or_default().display();
        let (compactions, blocks) =
            replay(carryover, &exchanges).await.with_context(|| name.to_string())?;
        println!(
            "ok  {name}: {} exchanges, {compactions} compactions, {} blocks",
            exchanges.len(),
            blocks.len()
        );
        if let Some((_, block)) =
            blocks.last().filter(|_| std::env::var_os("SHOW_BLOCKS").is_some())
        {
            println!("{block}\n");
        }
    }
    Ok(())
}

/// Returns the number of compactions, and each block after the last line of its summary.
async fn replay(
    carryover: &Path,
    exchanges: &[Value],
) -> anyhow::Result<(u64, Vec<(String, String)>)> {
    let current = Arc::new(Mutex::new(Value::Null));
    let recorded = current.clone();
    let provider = Provider::start(move |_| {
        let exchange = recorded.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let status = serde_json::from_value(exchange["status"].clone())
            .ok()
            .and_then(|code| StatusCode::from_u16(code).ok());
        let content_type = [(CONTENT_TYPE, field(&exchange, "response_content_type").to_owned())];
        std::future::ready(
            (status.unwrap_or_default(), content_type, field(&exchange, "response").to_owned())
                .into_response(),
        )
    })
    .await?;
    let deployment = Deployment::start(Kind::Embedded, carryover, &provider, "")?;
    let (mut compactions, mut blocks) = (0, Vec::new());
    for (line, exchange) in (1..).zip(exchanges) {
        exchange.clone_into(&mut current.lock().unwrap_or_else(PoisonError::into_inner));
        let is_compaction = exchange["label"] == "compaction_request";
        compactions += u64::from(is_compaction);
        let block = play(&deployment, &provider, exchange, &blocks)
            .await
            .with_context(|| format!("line {line}"))?;
        let seen = deployment.gateway().count("requests", "compaction").await;
        ensure!(
            seen == compactions,
            "line {line}: {seen} compactions were recognised, not {compactions}"
        );
        // Only a subagent's window may hold nothing of the user's.
        let is_subagent = exchange["headers"].get("x-claude-code-agent-id").is_some();
        ensure!(
            block.is_some() == is_compaction || (is_compaction && is_subagent),
            "line {line}: wrong reply"
        );
        blocks.extend(block);
    }
    let metrics = deployment.gateway().metrics().await;
    ensure!(!metrics.contains("uninspected") && !metrics.contains("fail_open"), "{metrics}");
    Ok((compactions, blocks))
}

/// Checks that every byte but a block passed both ways, and returns that block.
async fn play(
    deployment: &Deployment,
    provider: &Provider,
    exchange: &Value,
    blocks: &[(String, String)],
) -> anyhow::Result<Option<(String, String)>> {
    let body = blocks.iter().fold(field(exchange, "body").to_owned(), |body, (summary, block)| {
        body.replace(&escaped(summary), &escaped(&format!("{summary}\n\n{block}")))
    });
    let headers = exchange["headers"].as_object().context("no headers")?.iter();
    let headers = headers.filter(|(name, _)| !CONNECTION_HEADERS.contains(&name.as_str()));
    let headers: Vec<_> =
        headers.map(|(name, value)| (name, value.as_str().unwrap_or_default())).collect();
    let head = Request::builder().method(field(exchange, "method")).uri(format!(
        "{}{}",
        deployment.url(),
        field(exchange, "path")
    ));
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    let reply = send((head, body.clone())).await?;

    let mut seen = provider.seen().pop().context("nothing reached the provider")?;
    for name in CONNECTION_HEADERS {
        seen.headers.remove(name);
    }
    let same_headers = seen.headers.len() == headers.len()
        && headers
            .iter()
            .all(|(name, value)| seen.headers.get(*name).is_some_and(|sent| sent == value));
    ensure!(
        seen.body == body && seen.target == field(exchange, "path") && same_headers,
        "the request changed"
    );

    let text = reply.text();
    let block = block_in(&text);
    let rest = block.map_or_else(
        || String::from_utf8_lossy(&reply.body).into_owned(),
        |block| without_block(&reply.body, block),
    );
    ensure!(
        exchange["status"] == reply.status.as_u16() && rest == field(exchange, "response"),
        "the reply changed"
    );
    let summary = text.lines().find(|line| line.contains("-SUMMARY-"));
    Ok(summary.zip(block).map(|(summary, block)| (summary.into(), block.into())))
}

fn field<'a>(exchange: &'a Value, name: &str) -> &'a str {
    exchange[name].as_str().unwrap_or_default()
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
