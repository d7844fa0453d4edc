//! Memos: what the model is told between two compactions. That is an edit, a handoff, a project's
//! rules or, for a subagent, its parent's rules.

use capsule::{BranchBinding, Digest, FactId, Hasher, Hex, Project, Redactor, Version};
use chrono::{DateTime, Utc};
use contracts::MemoPlace;
use lineage::{Change, UntoldEdits};
use serde::{Deserialize, Serialize};

use super::Holds;

/// What one branch's model has yet to be told, and what must be told again. Its id is its note's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memos {
    schema_version: Version<1>,
    pub edits: UntoldEdits,
    /// While a handoff is being told: the lines of it that have been.
    pub handoff: Option<Vec<FactId>>,
    is_handed: bool,
    /// What a hook was last given, with its number, until a later report shows that it arrived.
    pub given: Option<(u32, String)>,
    /// What a gateway adds to the requests of the open window.
    pub placed: PlacedMemos,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedMemos {
    /// The summary that opens their window, unless that is the first.
    pub window: Option<Digest>,
    /// When the gateway first saw that window.
    pub opened_at: Option<DateTime<Utc>>,
    /// The hash of the project's rules, as the window has had them.
    pub rules: Option<Hex<8>>,
    /// The branch that a handoff made for a session whose agent names none.
    pub handed_to: Option<BranchBinding>,
    pub memos: Vec<PlacedMemo>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedMemo {
    pub text: String,
    /// `None` if it goes into a reply, and so into the agent's own history.
    pub place: Option<MemoPlace>,
    /// The parent whose rules it holds.
    pub of_parent: Option<BranchBinding>,
}

impl Memos {
    /// The branch has been handed a capsule, which the model is told of once.
    pub fn hand(&mut self) {
        if !std::mem::replace(&mut self.is_handed, true) {
            self.handoff = Some(Vec::new());
        }
    }

    pub fn are_due(&self) -> bool {
        !self.edits.is_empty() || self.handoff.is_some()
    }
}

impl Holds for Memos {
    fn redact(&mut self, redactor: &Redactor) {
        self.given.iter_mut().for_each(|(_, text)| _ = redactor.clean(text));
        self.placed.memos.iter_mut().for_each(|memo| _ = redactor.clean(&mut memo.text));
        for change in &mut self.edits.changes {
            let lines = match change {
                Change::Added { line } | Change::Removed { line } => vec![line],
                Change::Changed { line, was } => vec![line, was],
            };
            let texts =
                lines.into_iter().flat_map(|it| it.rationale.iter_mut().chain([&mut it.text]));
            texts.for_each(|text| _ = redactor.clean(text));
        }
    }

    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        self.placed.memos.retain(|memo| memo.of_parent != Some(branch));
        self.placed.handed_to != Some(branch)
    }
}

/// The user has asked that the next session in a project start with what `from` then carries.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handoff {
    pub schema_version: Version<1>,
    /// `None` once the user has called it off.
    pub from: Option<BranchBinding>,
    /// The session that has taken it.
    pub to: Option<BranchBinding>,
}

impl Handoff {
    pub fn id(project: &Project) -> Digest {
        Digest(Hasher::new("carryover/handoff/1").part(project.as_str()).finish())
    }

    /// The branch that it is from, while no session has taken it.
    pub fn waiting(&self) -> Option<BranchBinding> {
        self.from.filter(|_| self.to.is_none())
    }
}

impl Holds for Handoff {
    fn stays_without(&mut self, branch: BranchBinding) -> bool {
        self.from != Some(branch) && self.to != Some(branch)
    }
}
