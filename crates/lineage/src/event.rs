//! Why a revision exists, and its edges to what it was made from.

use capsule::{CapsuleRef, Fingerprint, Patch};
use chrono::{DateTime, Utc};
use contracts::CallId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the maker of a revision declares.
#[derive(Debug, Clone)]
pub struct Event {
    pub cause: Cause,
    /// The revisions that it was made from.
    pub parents: Vec<CapsuleRef>,
    /// The revision of the source that it has taken in, if it has read any.
    pub source: Option<u32>,
    /// The ordinal at which each of the human's messages starts in that source, where it is known.
    pub turns: Option<Vec<u32>>,
}

impl Event {
    pub fn new(cause: Cause, parents: impl IntoIterator<Item = CapsuleRef>) -> Self {
        Self { cause, parents: parents.into_iter().collect(), source: None, turns: None }
    }

    pub fn compacted(
        fingerprint: Fingerprint,
        parents: impl IntoIterator<Item = CapsuleRef>,
    ) -> Self {
        Self::new(Cause::Compacted { fingerprint, call_id: None }, parents)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    /// The local tier read a window. With a `call_id`, it left a job for the model tier.
    Compacted {
        fingerprint: Fingerprint,
        call_id: Option<CallId>,
    },
    /// The model tier's answer was merged.
    Extracted {
        call_id: CallId,
    },
    Remembered,
    Forgotten,
    Restored {
        revision: u32,
    },
    Imported,
    /// A `forget` was undone. The fact came back from this revision, if any had it.
    Unforgotten {
        revision: Option<u32>,
    },
    /// The user handed another branch's capsule to this one, before its first turn.
    HandedOff,
    /// Revision 0, which is what the branch carried before it had a log: nothing, its parent's capsule, or one from an
    /// earlier release.
    Started,
}

impl Cause {
    pub fn call_id(self) -> Option<CallId> {
        match self {
            Self::Compacted { call_id, .. } => call_id,
            Self::Extracted { call_id } => Some(call_id),
            _ => None,
        }
    }

    pub fn is_compaction(self) -> bool {
        matches!(self, Self::Compacted { .. })
    }

    pub(crate) fn adds_by_hand(self) -> bool {
        !matches!(
            self,
            Self::Compacted { .. } | Self::Extracted { .. } | Self::Forgotten | Self::Started
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Edge {
    /// This revision summarizes its boundary's source.
    Summarizes { source_revision: u32 },
    /// It was made from a revision of the same branch.
    Refines(Link),
    /// It was made from another branch's, at a fork or a handoff.
    Reuses(Link),
    /// The job with this call depends on this revision's boundary.
    DependsOn { call_id: CallId },
    /// That revision was written before this one, which was made in parallel and not from it.
    HappensBefore { revision: u32 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Link {
    pub capsule: CapsuleRef,
    /// Its number in this branch's log, if it was there.
    pub revision: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// From 1, in the order of writing. It is the number by which people name a revision, since
    /// two boundaries can each have a capsule at one `revision`.
    pub seq: u32,
    /// It is shown, and orders nothing.
    pub at: DateTime<Utc>,
    pub cause: Cause,
    pub edges: Vec<Edge>,
    pub(crate) turns: Option<Vec<u32>>,
    /// On the entry before or, for the oldest, on nothing.
    pub patch: Patch,
}

impl Entry {
    /// The entries of its own log that it was made from.
    pub fn parents(&self) -> impl Iterator<Item = u32> {
        self.edges.iter().filter_map(|edge| match edge {
            Edge::Refines(link) => link.revision,
            _ => None,
        })
    }

    pub fn reused(&self) -> Option<CapsuleRef> {
        self.edges.iter().find_map(|edge| match edge {
            Edge::Reuses(link) => Some(link.capsule),
            _ => None,
        })
    }
}
