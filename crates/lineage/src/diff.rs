//! A capsule as the lines of its block, and the difference between two.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use capsule::{Contents, Fact, FactId, Section, Step, StepStatus, local::Tie};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A standing fact, or a step of the plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub id: FactId,
    pub section: Section,
    pub text: String,
    pub rationale: Option<String>,
    /// Of a step.
    pub status: Option<StepStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Change {
    Added {
        line: Line,
    },
    /// It was replaced, forgotten or pruned.
    Removed {
        line: Line,
    },
    /// The same words, with another status or reason.
    Changed {
        line: Line,
        was: Line,
    },
}

impl Change {
    pub fn line(&self) -> &Line {
        let (Self::Added { line } | Self::Removed { line } | Self::Changed { line, .. }) = self;
        line
    }
}

impl Line {
    /// Its words as a rule of a project, where they stand under no heading.
    pub fn as_rule(&self) -> Result<String, &'static str> {
        let line = self.to_string();
        let line = match Tie::split(&line) {
            Some((earlier, Tie::Followed | Tie::Amended, later)) => {
                format!("{}. Correction: {later}", earlier.trim_end_matches('.'))
            }
            _ => line,
        };
        match self.section {
            Section::Plan => Err(
                "a step of the plan is no rule; `carryover handoff` takes the plan to the next session",
            ),
            Section::RejectedAlternatives => Ok(format!("Rejected: {line}")),
            Section::OpenQuestions => Ok(format!("Still open: {line}")),
            _ => Ok(line),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.iter().try_for_each(|status| write!(out, "[{status}] "))?;
        out.write_str(&self.text)?;
        self.rationale.iter().try_for_each(|why| write!(out, " — why: {why}"))
    }
}

impl From<&Fact> for Line {
    fn from(fact: &Fact) -> Self {
        let (text, rationale) = (fact.text.clone(), fact.rationale.clone());
        Self { id: fact.id, section: fact.kind.into(), text, rationale, status: None }
    }
}

impl From<&Step> for Line {
    fn from(step: &Step) -> Self {
        let (text, status) = (step.text.clone(), Some(step.status));
        Self { id: step.id, section: Section::Plan, text, rationale: None, status }
    }
}

/// In the block's order.
pub fn lines(contents: &Contents) -> Vec<Line> {
    let mut lines: Vec<_> =
        contents.active().map(Line::from).chain(contents.steps().map(Line::from)).collect();
    lines.sort_by_key(|line| line.section);
    lines
}

/// By section, and in each what went before what came.
pub fn diff(from: &Contents, to: &Contents) -> Vec<Change> {
    let (from, to) = (lines(from), lines(to));
    let key = |line: &Line| (line.id, line.section == Section::Plan);
    let (earlier, later): (HashMap<_, _>, HashSet<_>) =
        (from.iter().map(|line| (key(line), line)).collect(), to.iter().map(key).collect());
    let removed = from.iter().filter(|line| !later.contains(&key(line)));
    let mut changes: Vec<_> = removed.cloned().map(|line| Change::Removed { line }).collect();
    changes.extend(to.into_iter().filter_map(|line| match earlier.get(&key(&line)) {
        None => Some(Change::Added { line }),
        Some(was) => (**was != line).then(|| Change::Changed { line, was: (*was).clone() }),
    }));
    changes.sort_by_key(|change| change.line().section);
    changes
}
