//! One branch of a chat, as the store keeps it. `sends` has the steps of its turns, and `tasks` those
//! of its compactions.

mod sends;
mod tasks;

use capsule::{BranchBinding, Label, Version};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use self::sends::Send;
use crate::{About, Change, Continued, Fill, Task, Unkept};

pub use self::{
    sends::{Admitted, Completed, SendId},
    tasks::NotAsked,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    schema_version: Version<1>,
    pub about: Option<About>,
    /// The branch that it was declared the child of.
    pub continues: Option<BranchBinding>,
    pub continued: Option<Continued>,
    /// At the latest turn.
    pub fill: Fill,
    /// Below this count, the threshold triggers nothing.
    pub rests_until: Option<u32>,
    /// When the stored conversation expires.
    kept_until: Option<DateTime<Utc>>,
    /// Why there is none, where that is so.
    pub unkept: Unkept,
    /// Its parent was full again at the first turn after a compaction.
    follows_relapse: bool,
    turns: u32,
    /// Sends are numbered as they are admitted, and one that ends after a later one changes nothing.
    last_serial: u32,
    kept_serial: u32,
    counted_serial: u32,
    sends: Vec<Send>,
    changes: Vec<Change>,
}

impl Chat {
    /// The child that the summary of this chat, on `branch`, opens under `session`.
    pub fn child(&self, branch: BranchBinding, session: &Label) -> Self {
        let about =
            self.about.clone().map(|about| About { session: Some(session.clone()), ..about });
        let follows_relapse = self.continues.is_some() && self.turns == 1 && self.fill.is_reached();
        Self { about, continues: Some(branch), follows_relapse, ..Self::default() }
    }

    /// The newest, oldest first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn seq(&self) -> u32 {
        self.changes.last().map_or(0, |last| last.seq)
    }

    /// The latest one.
    pub fn task(&self) -> Option<&Task> {
        self.changes.last().map(|last| &last.task)
    }

    pub fn open_task(&self) -> Option<&Task> {
        self.task().filter(|task| task.state.is_open())
    }

    pub fn is_locked(&self) -> bool {
        self.task().is_some_and(|task| task.state.locks())
    }

    /// Turns of this branch that a continuation does not know of.
    pub fn turns_after(&self, continued: &Continued) -> u32 {
        self.turns.saturating_sub(continued.covers)
    }
}
