//! Replays recordings of real agents through `carryover up`.
//!
//! A recording has one exchange a line: `method` (`WS` for a socket's message), `path`, `headers`,
//! `body`, `status`, `response_content_type`, `response` and `label`. It was made with no gateway,
//! so each is played twice: as an agent that keeps each block after its summary, and as one that
//! cuts it off and so needs a pin.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, anyhow, ensure};
use axum::{
    http::{Request, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use rig::{Deployment, Kind, Provider, Socket, blocks, strings, without_block};
use scripted::{Received, Seen, block_in, send};
use serde_json::Value;

/// These belong to a connection, and are not the agent's to keep.
const CONNECTION_HEADERS: [&str; 4] =
    ["connection", "content-length", "host", "sec-websocket-extensions"];
/// The word by which the user's standing rule is found.
const RULE: &str = "vendor";

pub async fn run(carryover: &Path, files: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    let mut failed = 0;
    for file in files {
        let lines =
            Command::new("xz").args(["--decompress", "--force", "--stdout"]).arg(&file).output()?;
        ensure!(lines.status.success(), "cannot read {}", file.display());
        let exchanges = serde_json::Deserializer::from_slice(&lines.stdout)
            .into_iter()
            .collect::<Result<Vec<Value>, _>>()?;
        let name = file.file_name().unwrap_or_default().display();
        for (keeps_blocks, way) in [(true, "blocks kept"), (false, "blocks cut")] {
            match Replay::start(carryover, keeps_blocks).await?.play(&exchanges).await {
                Ok(report) => println!("ok  {name}, {way}: {report}"),
                Err(error) => {
                    failed += 1;
                    println!("FAILED  {name}, {way}: {error:#}");
                }
            }
        }
    }
    ensure!(failed == 0, "{failed} replays failed");
    Ok(())
}

struct Replay {
    current: Arc<Mutex<Value>>,
    provider: Provider,
    deployment: Deployment,
    keeps_blocks: bool,
    /// Each block, with the line of its summary that it follows.
    kept: Vec<(String, String)>,
    /// Each open socket by its key, with the blocks that its provider holds.
    sockets: HashMap<String, (Socket, String)>,
}

impl Replay {
    async fn start(carryover: &Path, keeps_blocks: bool) -> anyhow::Result<Self> {
        let current = Arc::new(Mutex::new(Value::Null));
        let recorded = current.clone();
        let provider = Provider::start(move |_| {
            let exchange = recorded.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let status = serde_json::from_value(exchange["status"].clone())
                .ok()
                .and_then(|code| StatusCode::from_u16(code).ok());
            let content_type =
                [(CONTENT_TYPE, field(&exchange, "response_content_type").to_owned())];
            std::future::ready(
                (status.unwrap_or_default(), content_type, field(&exchange, "response").to_owned())
                    .into_response(),
            )
        })
        .await?;
        let settings = format!("continuity.pin_with_thinking = {}", !keeps_blocks);
        let deployment = Deployment::start(Kind::Embedded, carryover, &provider, &settings)?;
        Ok(Self {
            current,
            provider,
            deployment,
            keeps_blocks,
            kept: Vec::new(),
            sockets: HashMap::new(),
        })
    }

    async fn play(mut self, exchanges: &[Value]) -> anyhow::Result<String> {
        let (mut compactions, mut turns, mut last) = (0, 0, String::new());
        for (line, exchange) in (1..).zip(exchanges) {
            let before = self.deployment.gateway().metrics().await;
            let carried = self.exchange(exchange).await.with_context(|| format!("line {line}"))?;
            let after = self.deployment.gateway().metrics().await;
            let counted: String =
                after.lines().filter(|count| !before.lines().any(|old| old == *count)).collect();
            let label = field(exchange, "label");
            ensure!(
                is_as_labelled(label, &counted),
                "line {line} is labelled {label}, but was counted as {counted}"
            );
            compactions += usize::from(label == "compaction_request");
            if label.ends_with("after_compaction") {
                let times = carried.matches(RULE).count();
                ensure!(
                    times == 1,
                    "line {line}: the rule is in the blocks {times} times:\n{carried}"
                );
                (turns, last) = (turns + 1, carried);
            } else {
                ensure!(
                    label != "turn" || carried.is_empty(),
                    "line {line} has a block:\n{carried}"
                );
            }
        }
        let metrics = self.deployment.gateway().metrics().await;
        let faults = ["carryover_uninspected", "carryover_fail_open"];
        let fault = metrics
            .lines()
            .find(|line| faults.iter().any(|name| line.starts_with(name)) && !line.ends_with(" 0"));
        ensure!(fault.is_none(), "the gateway counted {fault:?}");
        let pinned = self.deployment.gateway().count("pins", "inserted").await;
        let shown = if std::env::var_os("SHOW_BLOCKS").is_some() {
            format!("\n{last}\n")
        } else {
            String::new()
        };
        Ok(format!(
            "{} exchanges, {compactions} compaction requests, {turns} turns with the rule, {pinned} pinned{shown}",
            exchanges.len()
        ))
    }

    /// Checks that every byte but a block passed both ways, and returns the blocks that the
    /// provider then has in this history.
    async fn exchange(&mut self, exchange: &Value) -> anyhow::Result<String> {
        exchange.clone_into(&mut self.current.lock().unwrap_or_else(PoisonError::into_inner));
        let body =
            self.kept.iter().fold(field(exchange, "body").to_owned(), |body, (summary, block)| {
                spellings(summary).iter().fold(body, |body, summary| {
                    body.replace(summary, &format!("{summary}{}", escaped(&format!("\n\n{block}"))))
                })
            });
        let reply = self.send(exchange, &body).await?;
        let seen = self.provider.seen().pop().context("nothing reached the provider")?;
        let mut carried = blocks(&strings(&seen.json())).concat();
        check_request(exchange, &body, &seen, &carried)?;
        if let Some((_, held)) =
            self.sockets.get_mut(field(&exchange["headers"], "sec-websocket-key"))
        {
            if seen.json()["previous_response_id"].is_string() {
                carried.insert_str(0, held);
            }
            held.clone_from(&carried);
        }
        let Some(reply) = reply else { return Ok(carried) };
        let text = reply.text();
        let block = block_in(&text);
        let rest = block.map_or_else(
            || String::from_utf8_lossy(&reply.body).into_owned(),
            |block| without_block(&reply.body, block),
        );
        let is_same = if seen.is_message {
            rest == field(exchange, "response").trim_end()
        } else {
            exchange["status"] == reply.status.as_u16() && rest == field(exchange, "response")
        };
        ensure!(is_same, "the reply changed");
        ensure!(
            block.is_none() || exchange["label"] == "compaction_request",
            "the reply gained a block"
        );
        let summary =
            text.lines().find(|line| line.contains("-SUMMARY-")).filter(|_| self.keeps_blocks);
        self.kept.extend(summary.zip(block).map(|(summary, block)| (summary.into(), block.into())));
        Ok(carried)
    }

    /// `None` for a request that opens a socket.
    async fn send(&mut self, exchange: &Value, body: &str) -> anyhow::Result<Option<Received>> {
        let key = field(&exchange["headers"], "sec-websocket-key");
        if exchange["method"] == "WS" {
            return self
                .sockets
                .get_mut(key)
                .context("no such socket")?
                .0
                .exchange(body)
                .await
                .map(Some);
        }
        let head = Request::builder().method(field(exchange, "method")).uri(format!(
            "{}{}",
            self.deployment.url(),
            field(exchange, "path")
        ));
        let head = headers(exchange).fold(head, |head, (name, value)| head.header(name, value));
        if key.is_empty() {
            return send((head, body.to_owned())).await.map(Some);
        }
        Ok(Socket::connect(head)
            .await?
            .map(|socket| self.sockets.insert(key.into(), (socket, String::new())))
            .err())
    }
}

/// A pin is the one thing that a request may gain: a message of its own, or the end of a text.
fn check_request(exchange: &Value, body: &str, seen: &Seen, carried: &str) -> anyhow::Result<()> {
    let kept = seen.headers.keys().filter(|name| !CONNECTION_HEADERS.contains(&name.as_str()));
    let same_headers = kept.count() == headers(exchange).count()
        && headers(exchange)
            .all(|(name, value)| seen.headers.get(name).is_some_and(|sent| sent == value));
    ensure!(same_headers && seen.target == field(exchange, "path"), "the request's head changed");
    let sent = str::from_utf8(&seen.body)?;
    let pin = escaped(carried);
    let forms = [
        format!("\\n\\n{pin}"),
        format!(r#",{{"content":[{{"text":"{pin}","type":"text"}}],"role":"user"}}"#),
        format!(
            r#",{{"content":[{{"text":"{pin}","type":"input_text"}}],"role":"user","type":"message"}}"#
        ),
        format!(r#",{{"parts":[{{"text":"{pin}"}}],"role":"user"}}"#),
    ];
    let is_same = sent == body || forms.iter().any(|form| sent.replacen(form, "", 1) == body);
    is_same.then_some(()).ok_or_else(|| anyhow!("the request changed"))
}

/// `counted` is the lines of the metrics that the request changed.
fn is_as_labelled(label: &str, counted: &str) -> bool {
    let is_kind = |kind| counted.contains(&format!("requests_total{{kind=\"{kind}\"}}"));
    let (was_read, is_subagent) =
        (counted.contains("requests_total{"), counted.contains(".subagent"));
    match label {
        "compaction_request" => is_kind("compaction") || is_kind("opaque_compaction"),
        // Cline's subagent has nothing of Cline about it, so it is nobody's thread.
        "subagent" => is_kind("turn") && (is_subagent || !counted.contains("rules_total{")),
        "side_request" => is_kind("side") || !was_read,
        "other" => !was_read,
        _ => is_kind("turn") && !is_subagent && counted.contains("rules_total{"),
    }
}

fn headers(exchange: &Value) -> impl Iterator<Item = (&str, &str)> {
    let headers = exchange["headers"].as_object().into_iter().flatten();
    let headers = headers.map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default()));
    headers.filter(|(name, _)| !CONNECTION_HEADERS.contains(name))
}

fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Python writes all but ASCII as escapes.
fn spellings(text: &str) -> Vec<String> {
    let plain = escaped(text);
    let unit = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii)
            .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    let mut spellings = vec![plain.encode_utf16().map(unit).collect(), plain];
    spellings.dedup();
    spellings
}
