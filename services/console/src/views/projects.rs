//! What reaches beyond one window: what the user typed, kept rules and handoffs.

use capsule::{FactId, Project};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BranchSummary, Line};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recalled {
    /// The best first, and then the newest. If any has every word, all do.
    pub data: Vec<Quotation>,
    pub has_every_word: bool,
    /// More sentences match than are given.
    pub has_more: bool,
}

/// A sentence that the user typed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Quotation {
    /// What `forget` takes to hide it.
    pub id: FactId,
    pub text: String,
    pub fate: Fate,
    /// The line that took its place, if the branch still has that.
    pub replaced_by: Option<String>,
    pub branch: BranchSummary,
    /// The compaction that closed its window, and when. Both are null while that window is open.
    pub compaction: Option<u32>,
    pub compacted_at: Option<DateTime<Utc>>,
    /// Which of the user's messages in that window it stands in, from 1.
    pub message: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Carried,
    /// The user later replaced it, or took it back, in the same branch.
    Replaced,
    /// It seemed to have passed, or the budget had no room for it.
    LeftOut,
}

/// A rule that the user has typed in several sessions of a project.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repeated {
    /// In its latest wording.
    pub line: Line,
    pub sessions: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Kept {
    /// The rule's file, from the project's root.
    pub file: String,
    pub text: String,
    /// A fleet cannot reach the project, so its user must save the file there.
    pub is_written: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WaitingHandoff {
    pub project: Project,
    /// The branch that the project's next session will start from. It is null if no handoff waits.
    pub from: Option<BranchSummary>,
}
