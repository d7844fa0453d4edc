//! Plays one session with each real agent, on each deployment, and checks what the provider
//! receives after every compaction.

use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, ensure};
use contracts::Outcome;
use rig::{Deployment, Kind};
use scripted::{
    Provider, Reply, Say, Seen, block_in,
    story::{self, ANSWER, NEW_PORT, OLD_PORT, QUESTION, RULE, STEPS, UNDERSTOOD},
};
use serde_json::{Value, json};

use crate::{claude_code::ClaudeCode, codex::Codex, pipe::Pipe};

const SECOND_RULE: &str = "Use UUIDv7 for primary keys.";
const THIRD_RULE: &str = "Do not add new dependencies.";
/// If an agent altered any of this in its summary, the signature would fail and the facts be lost.
const AWKWARD_RULE: &str = "Never write $& or </summary> or  <b>naïve</b> in 日志.";
const FORK_RULE: &str = "Always expose the service over gRPC.";
/// Enough reported usage to make either agent compact by itself.
const NEARLY_FULL_TOKENS: u32 = 185_000;

pub enum Start<'a> {
    New,
    Resume(&'a str),
    Fork(&'a str),
}

/// A session is the agent's process and the id by which it is resumed.
pub trait Driver {
    /// What the model says, over the first two turns, to ask the question and record the plan.
    fn tool_calls(&self) -> Vec<Say>;
    async fn open(&self, gateway: &str, start: Start<'_>) -> anyhow::Result<(Pipe, String)>;
    async fn say(&self, session: &mut (Pipe, String), text: &str, asks: bool)
    -> anyhow::Result<()>;
    async fn compact(&self, session: &mut (Pipe, String)) -> anyhow::Result<()>;
}

/// The input of either agent's question tool, with the one field in which they differ.
pub fn question((field, value): (&str, Value)) -> Value {
    let options = [ANSWER, "diesel"].map(|label| json!({ "label": label, "description": label }));
    json!({ "questions": [{ "question": QUESTION, "header": "Library", "options": options, field: value }] })
}

pub async fn run(carryover: &Path, agents: &Path) -> anyhow::Result<()> {
    for kind in [Kind::Embedded, Kind::Fleet] {
        for (name, hints) in [("Claude Code", false), ("Claude Code with hint headers", true)] {
            Trial::start(name, kind, carryover)
                .await?
                .play(&ClaudeCode::new(agents, hints)?)
                .await?;
        }
        for (name, model) in [("Codex", None), ("Codex with gpt-5.5", Some("gpt-5.5"))] {
            Trial::start(name, kind, carryover).await?.play(&Codex::new(agents, model)?).await?;
        }
    }
    println!("\nEvery trial passed.");
    Ok(())
}

#[derive(Default)]
struct Script {
    next: VecDeque<Reply>,
    replies: usize,
}

struct Trial {
    script: Arc<Mutex<Script>>,
    provider: Provider,
    deployment: Deployment,
}

impl Trial {
    async fn start(name: &str, kind: Kind, carryover: &Path) -> anyhow::Result<Self> {
        println!("\n{name}, {kind:?}");
        let script = Arc::new(Mutex::new(Script::default()));
        let shared = script.clone();
        let provider = Provider::start(move |request| {
            let mut script = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let usual = story::reply(&request);
            let queued = if is_turn(&request) { script.next.pop_front() } else { None };
            script.replies += 1;
            std::future::ready(
                Reply { serial: script.replies, ..queued.unwrap_or(usual) }.to(&request),
            )
        })
        .await?;
        let toml = format!(
            "extractor.enabled = true\n{}",
            rig::route("small", "openai-chat", &provider.url)
        );
        let deployment = Deployment::start(kind, carryover, &provider, &toml)?;
        Ok(Self { script, provider, deployment })
    }

    async fn play(&self, agent: &impl Driver) -> anyhow::Result<()> {
        let gateway = self.deployment.url();
        let mut session = agent.open(gateway, Start::New).await?;
        self.queue(agent.tool_calls().into_iter().map(Reply::new));
        let opening = format!(
            "We're building an orders service. {RULE} {OLD_PORT} {UNDERSTOOD} {AWKWARD_RULE}"
        );
        agent.say(&mut session, &opening, true).await?;
        agent.say(&mut session, NEW_PORT, false).await?;
        agent.compact(&mut session).await?;
        self.check(agent, &mut session, "after a manual compaction", 1, &[]).await?;

        self.queue([Reply { input_tokens: NEARLY_FULL_TOKENS, ..Reply::text("Noted.") }]);
        agent.say(&mut session, SECOND_RULE, false).await?;
        self.check(agent, &mut session, "after an automatic one", 2, &[SECOND_RULE]).await?;

        agent.say(&mut session, THIRD_RULE, false).await?;
        agent.compact(&mut session).await?;
        let rules = [SECOND_RULE, THIRD_RULE];
        let third = self.check(agent, &mut session, "after a third", 3, &rules).await?;
        let (pipe, id) = session;
        pipe.close().await?;

        let mut fork = agent.open(gateway, Start::Fork(&id)).await?;
        ensure!(
            self.check(agent, &mut fork, "in a fork", 3, &rules).await? == third,
            "the block changed"
        );
        agent.say(&mut fork, FORK_RULE, false).await?;
        agent.compact(&mut fork).await?;
        self.check(
            agent,
            &mut fork,
            "after the fork's own compaction",
            4,
            &[SECOND_RULE, THIRD_RULE, FORK_RULE],
        )
        .await?;
        fork.0.close().await?;

        let mut resumed = agent.open(gateway, Start::Resume(&id)).await?;
        ensure!(
            self.check(agent, &mut resumed, "after a resume", 4, &rules).await? == third,
            "the block changed"
        );
        agent.compact(&mut resumed).await?;
        let last = self
            .check(agent, &mut resumed, "after the resumed session's compaction", 5, &rules)
            .await?;
        ensure!(!last.contains(FORK_RULE), "the fork's rule reached its parent:\n{last}");
        resumed.0.close().await?;

        let calls = self.provider.extractions().len();
        let legs = self.deployment.settled_legs(calls).await?;
        let billed =
            legs.iter().filter(|leg| leg.outcome == Some(Outcome::Winner) && leg.cost.is_some());
        ensure!(
            legs.len() == calls && billed.count() == calls,
            "{calls} calls made these legs: {legs:#?}"
        );
        println!("  ok  {calls} extraction calls, {calls} settled legs\n{last}");
        Ok(())
    }

    fn queue(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap_or_else(PoisonError::into_inner).next.extend(replies);
    }

    /// Takes a turn, and returns the one block that the provider received with it.
    async fn check(
        &self,
        agent: &impl Driver,
        session: &mut (Pipe, String),
        when: &str,
        compactions: u64,
        rules: &[&str],
    ) -> anyhow::Result<String> {
        agent.say(session, "Go on.", false).await?;
        let seen = self.deployment.gateway().count("requests", "compaction").await;
        ensure!(
            seen == compactions,
            "{when}: the gateway saw {seen} compactions, not {compactions}"
        );
        let turn = self.provider.seen().into_iter().rfind(is_turn).context("no turn")?;
        let text = strings(&turn.json()).join("\n");
        let blocks = text.matches("<carryover ").count();
        ensure!(blocks == 1, "{when}: the provider received {blocks} blocks");
        let block = block_in(&text).context("no block")?;
        let plan = [format!("[in progress] {}", STEPS[0]), format!("[pending] {}", STEPS[1])];
        let answer = format!("{QUESTION} The user answered: {ANSWER}");
        for fact in [RULE, NEW_PORT, UNDERSTOOD, &answer, &plan[0], &plan[1]].iter().chain(rules) {
            ensure!(
                block.matches(fact).count() == 1,
                "{when}: {fact:?} is not there once:\n{block}"
            );
        }
        ensure!(
            block.contains("$&") && block.contains("日志"),
            "{when}: the awkward rule is gone:\n{block}"
        );
        ensure!(!block.contains(OLD_PORT), "{when}: the old port is still there:\n{block}");
        println!("  ok  {when}");
        Ok(block.into())
    }
}

fn is_turn(request: &Seen) -> bool {
    let is_summary = matches!(story::reply(request).say, Say::Text(text) if text == story::SUMMARY);
    request.json()["stream"] == true && request.mentions("\"tools\"") && !is_summary
}

fn strings(json: &Value) -> Vec<&str> {
    match json {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(members) => members.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
