//! The facts and the plan of a capsule, apart from its identity.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fact, FactId, Kind, Plan, Step, text::one_line};

/// Each list is in the order of the conversation, and holds history beside the active facts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Contents {
    pub plan: Option<Plan>,
    pub decisions: Vec<Fact>,
    pub constraints: Vec<Fact>,
    pub rejected_alternatives: Vec<Fact>,
    pub open_questions: Vec<Fact>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub said_earlier: Vec<Fact>,
    /// How many standing facts pruning has dropped, in this revision and its ancestors.
    pub left_out: u32,
    /// What the user's next words may be a reply to. It is never in the block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub awaiting: Option<Awaiting>,
}

/// What the assistant had put forward when a window closed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Awaiting {
    /// The end of its message, with a question or options.
    Proposal(Vec<String>),
    /// The proposed plan.
    Plan,
}

impl Contents {
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        [
            &self.constraints,
            &self.decisions,
            &self.rejected_alternatives,
            &self.open_questions,
            &self.said_earlier,
        ]
        .into_iter()
        .flatten()
    }

    pub fn active(&self) -> impl Iterator<Item = &Fact> {
        self.facts().filter(|fact| fact.is_active())
    }

    /// The standing constraints, decisions and rejected alternatives.
    pub fn rules(&self) -> impl Iterator<Item = &Fact> {
        self.active().filter(|fact| fact.kind.is_rule())
    }

    /// The active facts, in the order in which they were said.
    pub fn in_order(&self) -> Vec<&Fact> {
        let mut facts: Vec<_> = self.active().collect();
        facts.sort_by_key(|fact| fact.evidence.position);
        facts
    }

    /// The steps that a block shows.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.plan.iter().flat_map(Plan::live_steps)
    }

    /// Whether it is a fact here, standing or not, or a step that a block shows.
    pub fn has(&self, id: FactId) -> bool {
        self.facts().any(|fact| fact.id == id) || self.steps().any(|step| step.id == id)
    }

    /// Whether a fact with these words is here, standing or not.
    pub fn has_said(&self, text: &str) -> bool {
        let id = FactId::of(&one_line(text));
        self.facts().any(|fact| fact.id == id)
    }

    pub(crate) fn take_facts(&mut self) -> Vec<Fact> {
        [
            &mut self.constraints,
            &mut self.decisions,
            &mut self.rejected_alternatives,
            &mut self.open_questions,
            &mut self.said_earlier,
        ]
        .into_iter()
        .flat_map(std::mem::take)
        .collect()
    }

    /// Files facts by kind, in order. `supersedes` keeps only the facts that are among them.
    pub(crate) fn put_facts(&mut self, mut facts: Vec<Fact>) {
        facts.sort_by_key(|fact| (fact.evidence.position, fact.id));
        let replaced: std::collections::HashSet<_> =
            facts.iter().filter(|fact| !fact.is_active()).map(|fact| fact.id).collect();
        for mut fact in facts {
            fact.supersedes.retain(|id| replaced.contains(id));
            fact.supersedes.sort();
            fact.supersedes.dedup();
            match fact.kind {
                Kind::Constraint => self.constraints.push(fact),
                Kind::Decision => self.decisions.push(fact),
                Kind::RejectedAlternative => self.rejected_alternatives.push(fact),
                Kind::OpenQuestion => self.open_questions.push(fact),
                Kind::SaidEarlier => self.said_earlier.push(fact),
            }
        }
    }
}
