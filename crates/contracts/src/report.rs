//! What a hook tells the store of its session, itself or through a gateway, and what it gets back.

use capsule::{Allowance, Event, FactId, Hex, Label, Verbatim, Version};
use serde::{Deserialize, Serialize};

/// What has happened in one session since its last report was taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: Version<1>,
    /// The branch's ids, as the gateway would read them from a request. The first names the agent.
    pub branch: Vec<Label>,
    pub is_subagent: bool,
    pub model: Option<Label>,
    /// Where `happenings` start.
    pub from: Serial,
    pub happenings: Vec<Happening>,
    /// For how long each of the first of them has waited for the store. The others have just happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waited_seconds: Vec<u32>,
    /// Asks for the block of the session's last compaction, in no more than this.
    pub block_within: Option<Allowance>,
    /// The lines of that block that the session has had, as the last receipt gave them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<FactId>,
    /// What the session's window holds without the block.
    #[serde(default, skip_serializing_if = "Verbatim::is_empty")]
    pub verbatim: Verbatim,
}

/// Numbers what has happened, so that a report may be sent again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Serial {
    /// Chosen at random by a hook that finds no record of its session.
    pub series: Hex<8>,
    pub number: u64,
}

/// Each `block` is the last thing in the window's summary that looks like one, if the agent shows
/// that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// The session was started or resumed, perhaps with another base URL.
    Started {
        block: Option<String>,
    },
    Said(Event),
    Compacted {
        block: Option<String>,
    },
    /// The user has gone back to an earlier turn, or forked the session. This is now the window.
    Rewound {
        block: Option<String>,
        /// No compaction came before it.
        is_first: bool,
        said: Vec<Event>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// There is none if nothing is carried, or if a gateway has given the model its block.
    pub block: Option<String>,
    /// Unless it is empty, there is more of the block, which a report with these gets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<FactId>,
}

impl Report {
    /// On a gateway's listener for agents.
    pub const PATH: &str = "/carryover/v1/reports";
    /// Of one happening.
    pub const MAX_TEXT_BYTES: usize = 1 << 20;
    /// Of a report's happenings, and of a window's.
    pub const MAX_BYTES: usize = 4 << 20;
    /// What a happening counts against that besides its text.
    pub const FRAME_BYTES: usize = 256;
    const MAX_HAPPENINGS: usize = 2000;
    /// Starts, rewinds and compactions, each of which is work for the store.
    const MAX_BOUNDARIES: usize = 64;

    pub fn has_room_for(happenings: &[Happening]) -> bool {
        let bytes = happenings.iter().map(|happening| happening.bytes() + Self::FRAME_BYTES);
        let unsaid = happenings.iter().filter(|it| !matches!(it, Happening::Said(_)));
        happenings.len() <= Self::MAX_HAPPENINGS
            && bytes.sum::<usize>() <= Self::MAX_BYTES
            && unsaid.count() <= Self::MAX_BOUNDARIES
    }
}

impl Happening {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Said(event) => event.bytes(),
            Self::Rewound { block, said, .. } => {
                let said = said.iter().map(|event| event.bytes() + Report::FRAME_BYTES);
                said.sum::<usize>() + block.as_ref().map_or(0, String::len)
            }
            Self::Started { block } | Self::Compacted { block } => {
                block.as_ref().map_or(0, String::len)
            }
        }
    }
}
