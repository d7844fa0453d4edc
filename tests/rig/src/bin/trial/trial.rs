//! A deployment in front of the strict provider, whose next replies a story can script.

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, ensure};
use axum::{
    body::to_bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use contracts::Outcome;
use rig::{Deployment, Kind, Provider, Strict};
use scripted::{Reply, Say, Seen, story};
use serde_json::Value;

use crate::{accounts, pipe::Home};

/// Only a request for a summary has one of these.
const SUMMARISERS: [&str; 5] = [
    "You are the component that summarizes",
    "Please create a detailed summary of the conversation so far",
    "You are a context summarization",
    "responsible for distilling chat history",
    "compaction_trigger",
];

#[derive(Clone)]
pub struct Programs {
    pub carryover: PathBuf,
    pub installed: PathBuf,
}

pub struct Model {
    next: Arc<Mutex<VecDeque<Reply>>>,
    pub strict: Strict,
    pub provider: Provider,
}

pub struct Trial {
    pub model: Model,
    pub deployment: Deployment,
    pub programs: Programs,
}

impl std::ops::Deref for Trial {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

impl Model {
    pub async fn start(has_sockets: bool) -> anyhow::Result<Self> {
        let (next, strict) = (Arc::new(Mutex::new(VecDeque::new())), Strict::default());
        let (queued, memory) = (next.clone(), strict.clone());
        let provider = Provider::start(move |request| {
            let request = &plain(request);
            let mut queued = queued.lock().unwrap_or_else(PoisonError::into_inner);
            let usual = || match SUMMARISERS.iter().any(|marker| request.mentions(marker)) {
                true => Reply::text(format!(
                    "<state_snapshot>An orders service, part {}.</state_snapshot>",
                    memory.contexts().len()
                )),
                false => story::reply(request),
            };
            with_namespace(match accounts::answer(request) {
                Some(answer) => answer,
                None if request.opens_socket() && !has_sockets => {
                    StatusCode::UPGRADE_REQUIRED.into_response()
                }
                None => memory.answer(
                    request,
                    queued.pop_front_if(|_| is_turn(request)).unwrap_or_else(usual),
                    false,
                ),
            })
        })
        .await?;
        Ok(Self { next, strict, provider })
    }

    pub fn queue(&self, replies: impl IntoIterator<Item = Reply>) {
        self.next.lock().unwrap_or_else(PoisonError::into_inner).extend(replies);
    }

    /// How many of the queued replies have yet to be given.
    pub fn waiting(&self) -> usize {
        self.next.lock().unwrap_or_else(PoisonError::into_inner).len()
    }

    pub fn is_done(&self) -> bool {
        self.waiting() == 0
    }

    /// The blocks that the model read in the newest turn.
    pub fn blocks(&self) -> anyhow::Result<Vec<String>> {
        Ok(rig::blocks(&self.last_turn()?).into_iter().map(str::to_owned).collect())
    }

    /// All that it read in that turn.
    pub fn last_turn(&self) -> anyhow::Result<String> {
        ensure!(
            self.strict.refusals().is_empty(),
            "the provider refused: {:?}",
            self.strict.refusals()
        );
        let (_, context) = self.turns().pop().context("no turn")?;
        // Qwen Code escapes what a hook gives it.
        Ok(rig::strings(&context.into()).replace("&lt;", "<").replace("&gt;", ">"))
    }

    /// Each, with the whole history that the model read.
    pub fn turns(&self) -> Vec<(Seen, Vec<Value>)> {
        self.strict.contexts().into_iter().filter(|(request, _)| is_turn(request)).collect()
    }

    /// The newest turn has each text just so many times.
    pub fn has_read(&self, when: &str, counts: &[(&str, usize)]) -> anyhow::Result<()> {
        has_counts(&self.last_turn()?, when, counts)
    }

    pub fn start_afresh(&self) {
        self.next.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.strict.forget_contexts();
        self.provider.forget();
    }

    pub async fn check_ledger(&self, deployment: &Deployment) -> anyhow::Result<()> {
        let calls = self.provider.extractions().len();
        let legs = deployment.settled_legs(calls).await?;
        let billed =
            legs.iter().filter(|leg| leg.outcome == Some(Outcome::Winner) && leg.cost.is_some());
        ensure!(
            legs.len() == calls && billed.count() == calls,
            "{calls} calls made these legs: {legs:#?}"
        );
        println!("  ok  {calls} extraction calls, {calls} settled legs");
        Ok(())
    }

    pub fn extracting(&self) -> String {
        format!(
            "[extractor]\nenabled = true\n{}",
            rig::route("small", "openai-chat", &self.provider.url)
        )
    }
}

impl Trial {
    pub async fn start(kind: Kind, programs: &Programs, has_sockets: bool) -> anyhow::Result<Self> {
        let model = Model::start(has_sockets).await?;
        let deployment =
            Deployment::start(kind, &programs.carryover, &model.provider, &model.extracting())?;
        Ok(Self { model, deployment, programs: programs.clone() })
    }

    /// On a laptop the agent is set up for its provider, and `carryover run` launches it. With a
    /// fleet it is set up for the gateway.
    pub fn home(&self) -> anyhow::Result<Home> {
        match self.deployment.nats {
            None => Home::new(&self.programs, &self.provider.url, Some(self.deployment.data_dir())),
            Some(_) => Home::new(&self.programs, self.deployment.url(), None),
        }
    }

    pub async fn compactions(&self) -> u64 {
        let gateway = self.deployment.gateway();
        gateway.count("requests", "compaction").await
            + gateway.count("requests", "opaque_compaction").await
    }

    pub async fn check_ledger(&self) -> anyhow::Result<()> {
        self.model.check_ledger(&self.deployment).await
    }
}

pub fn has_counts(read: &str, when: &str, counts: &[(&str, usize)]) -> anyhow::Result<()> {
    for &(text, wanted) in counts {
        let found = read.matches(text).count();
        let lines: Vec<_> = read.lines().map(|line| format!("{line:.200}")).collect();
        ensure!(found == wanted, "{when}: {text:?} is there {found} times:\n{}", lines.join("\n"));
    }
    println!("  ok  {when}");
    Ok(())
}

/// Codex's tools for subagents are in a namespace, which a story writes before the tool's name.
async fn with_namespace(reply: Response) -> Response {
    let (mut head, body) = reply.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let named = r#""namespace":"collaboration","name":""#;
    let body = String::from_utf8_lossy(&body).replace(r#""name":"collaboration."#, named);
    head.headers.remove("content-length");
    Response::from_parts(head, body.into())
}

pub fn is_turn(request: &Seen) -> bool {
    let is_summary = matches!(story::reply(request).say, Say::Text(text) if text == story::SUMMARY);
    let asks_for_summary = is_summary || SUMMARISERS.iter().any(|marker| request.mentions(marker));
    let is_warm_up = request.json()["generate"] == false;
    (request.is_message || request.mentions("\"tools\"") || request.mentions("previous_message_id"))
        && !asks_for_summary
        && !is_warm_up
        && !request.mentions("Write the title in")
        && !request.target.contains("count")
}

/// Without the compression that Codex uses with a login.
pub fn plain(mut request: Seen) -> Seen {
    if let Ok(body) = zstd::decode_all(&request.body[..]) {
        request.body = body.into();
    }
    request
}
