//! The agents that have hooks, and all that differs between them.

use std::str::FromStr;

use capsule::{Allowance, Unit};

use super::CompactionSignal;
use crate::rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Cursor,
    /// Our plugins for these two send what Claude Code would.
    Pi,
    OpenCode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EventKind {
    Start,
    Prompt,
    Tool,
    Batch,
    Reply,
    Compaction(CompactionSignal),
}

/// One of an agent's events.
#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    pub name: &'static str,
    pub kind: EventKind,
    /// What the hook answers reaches the model.
    pub injects: bool,
}

const fn injects(name: &'static str, kind: EventKind) -> Point {
    Point { name, kind, injects: true }
}

const fn observes(name: &'static str, kind: EventKind) -> Point {
    Point { name, kind, injects: false }
}

const START: Point = injects("SessionStart", EventKind::Start);
const PROMPT: Point = injects("UserPromptSubmit", EventKind::Prompt);
const TOOL: Point = injects("PostToolUse", EventKind::Tool);
const BATCH: Point = injects("PostToolBatch", EventKind::Batch);
const STOP: Point = observes("Stop", EventKind::Reply);
const COMPACTED: Point = observes("PostCompact", EventKind::Compaction(CompactionSignal::After));
/// The plugins put the block in the summary.
const SUMMARISED: Point = Point { injects: true, ..COMPACTED };
const PLUGIN_START: Point = Point { injects: false, ..START };
const PLUGIN_PROMPT: Point = Point { injects: false, ..PROMPT };

const CURSOR: [Point; 4] = [
    observes("beforeSubmitPrompt", EventKind::Prompt),
    injects("postToolUse", EventKind::Tool),
    observes("afterAgentResponse", EventKind::Reply),
    observes("preCompact", EventKind::Compaction(CompactionSignal::Before)),
];

impl Agent {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Cursor, Self::Pi, Self::OpenCode];

    /// As its command is called.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Claude Code and Codex cut what is longer. The others document no limit.
    pub fn allowance(self) -> Allowance {
        match self {
            Self::Codex => Allowance { most: 2500, unit: Unit::Tokens },
            _ => Allowance { most: 10_000, unit: Unit::Characters },
        }
    }

    /// The events that its settings must send.
    pub fn events(self) -> impl Iterator<Item = &'static str> {
        self.points().iter().map(|point| point.name)
    }

    fn points(self) -> &'static [Point] {
        match self {
            Self::Claude => &[START, PROMPT, BATCH, STOP, COMPACTED],
            Self::Codex => &[START, PROMPT, TOOL, STOP, COMPACTED],
            Self::Cursor => &CURSOR,
            Self::Pi => &[PLUGIN_START, PLUGIN_PROMPT, BATCH, STOP, SUMMARISED],
            Self::OpenCode => &[PLUGIN_START, PLUGIN_PROMPT, TOOL, STOP, SUMMARISED],
        }
    }

    pub(super) fn point(self, name: &str) -> Option<Point> {
        self.points().iter().find(|point| point.name == name).copied()
    }

    /// The first of the ids that name each of its branches.
    pub fn first_id(self) -> &'static str {
        match self {
            Self::Cursor => self.name(),
            _ => self.on_the_wire().into(),
        }
    }

    /// Whose requests would hold the same words and tools.
    pub(super) fn on_the_wire(self) -> rules::Agent {
        match self {
            Self::Claude => rules::Agent::ClaudeCode,
            Self::Codex => rules::Agent::Codex,
            Self::Cursor => rules::Agent::Unknown,
            Self::Pi => rules::Agent::Pi,
            Self::OpenCode => rules::Agent::OpenCode,
        }
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_ascii_lowercase().replace("claude-code", "claude");
        let known =
            || format!("the agents with hooks are {}", Self::ALL.map(Self::name).join(", "));
        Self::ALL.into_iter().find(|agent| agent.name() == name).ok_or_else(known)
    }
}
