//! Figures of a window, a branch, a lifetime and the queues.

use std::collections::BTreeMap;

use capsule::{BranchBinding, Label, Project};
use chrono::{DateTime, Utc};
use config::AdminRole;
use contracts::{Amount, Tally};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Continuation, Unavailable};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BranchSummary {
    pub id: BranchBinding,
    pub tenant: Label,
    pub principal: Label,
    pub agent: Option<Label>,
    /// The agent's own id for the session.
    pub session: Option<Label>,
    pub is_subagent: bool,
    pub last_used_at: Option<DateTime<Utc>>,
    /// The current one. It is 0 until the first compaction or edit.
    pub revision: u32,
    pub compactions: u32,
    /// The standing facts and the steps of the plan.
    pub facts: Option<u32>,
    /// The start of what the user first typed or, where that is not kept, of its first fact.
    pub title: Option<String>,
    /// It is null if the agent has not said where it works.
    pub project: Option<Project>,
    /// Of its last compaction.
    pub tally: Option<Tally>,
    /// A managed compaction has the lock.
    #[serde(default)]
    pub compacting: bool,
    /// Of its latest managed compaction.
    pub task_state: Option<managed::State>,
    pub continued_in: Option<Continuation>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BranchFacts {
    #[serde(flatten)]
    pub summary: BranchSummary,
    pub window: WindowFacts,
    pub extraction: ExtractionFacts,
    pub unavailable: Unavailable,
}

/// The open window, as of the last turn that a gateway looked at.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WindowFacts {
    pub seen_at: Option<DateTime<Utc>>,
    pub model: Option<Label>,
    /// The prompt, with what was cached, as the provider counted it.
    pub tokens: Option<u32>,
    /// From `context_windows`, or else from the price list, or else the model's usual size.
    pub context_tokens: Option<u32>,
    /// `tokens` over `context_tokens`.
    pub share: Option<f64>,
    /// Of the block in its context, at four bytes a token. It is 0 where there is none.
    pub block_tokens: Option<u32>,
}

/// The model tier's work.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExtractionFacts {
    /// Those that a worker has seen through.
    pub jobs: u64,
    pub time_ms: Option<u64>,
    pub cost: Option<Cost>,
}

/// At the provider.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// Of the legs whose cost is known. With `unknown_legs`, the whole is at least this.
    pub usd: Amount,
    pub legs: u64,
    /// Those that are open, or ended with no count.
    pub unknown_legs: u64,
}

/// Since the store first counted, with branches that have expired.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lifetime {
    /// Those that are still kept.
    pub branches: u64,
    pub compactions: u64,
    pub extraction: ExtractionFacts,
    pub unavailable: Unavailable,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Queues {
    pub model_tier: bool,
    pub data: Vec<QueueFacts>,
    /// The jobs that this process has offered since it started, by what became of them.
    pub publications: BTreeMap<String, u64>,
    /// Its summaries, by whether their boundary's work ended before the barrier.
    pub barriers: BTreeMap<String, u64>,
    pub unavailable: Unavailable,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct QueueFacts {
    pub topic: String,
    /// Waiting, or in hand.
    pub messages: Option<u64>,
    /// The default limit, past which new ones are refused.
    pub capacity: u64,
}

/// The caller, and what this process can show.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub roles: Vec<AdminRole>,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub has_branches: bool,
    pub has_ledger: bool,
    /// It runs on its user's machine, and so can write a rule into a project.
    #[serde(default)]
    pub has_projects: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    pub branches: u64,
    pub records: u64,
}
