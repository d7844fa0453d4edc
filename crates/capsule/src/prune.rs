//! Pruning: keeps a capsule within its budget by dropping whole facts, the least useful first.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Contents, Fact, FactId, Kind, Origin, Step, StepStatus, block, local};

/// Replaced facts, removed steps and completed steps are each kept up to this many.
const MAX_HISTORY: usize = 32;
pub(crate) const BYTES_PER_TOKEN: usize = 4;

/// What a capsule may hold: a size in tokens, estimated as four bytes of UTF-8 each, and the
/// categories that are kept at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub tokens: u32,
    kept: [bool; Category::ALL.len()],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Constraints,
    Decisions,
    RejectedAlternatives,
    OpenQuestions,
    Plan,
}

impl Category {
    pub const ALL: [Self; 5] = [
        Self::Constraints,
        Self::Decisions,
        Self::RejectedAlternatives,
        Self::OpenQuestions,
        Self::Plan,
    ];

    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Constraint => Self::Constraints,
            Kind::Decision => Self::Decisions,
            Kind::RejectedAlternative => Self::RejectedAlternatives,
            Kind::OpenQuestion => Self::OpenQuestions,
        }
    }
}

impl Budget {
    /// Below this, a block's frame leaves no room for facts.
    pub const MIN_TOKENS: u32 = 250;

    pub const fn of(tokens: u32) -> Self {
        Self { tokens, kept: [true; _] }
    }

    #[must_use]
    pub fn keeping(self, categories: &[Category]) -> Self {
        Self { kept: Category::ALL.map(|category| categories.contains(&category)), ..self }
    }

    fn keeps(self, category: Category) -> bool {
        self.kept[category as usize]
    }

    pub fn bytes(self) -> usize {
        self.tokens as usize * BYTES_PER_TOKEN
    }
}

impl Contents {
    pub(crate) fn prune(&mut self, budget: Budget) {
        let mut facts = self.take_facts();
        facts.retain(|fact| budget.keeps(Category::of(fact.kind)));
        self.awaiting.take_if(|_| !budget.keeps(Category::Decisions));
        self.plan.take_if(|_| !budget.keeps(Category::Plan));
        facts.sort_by_key(|fact| (fact.evidence.position, fact.id));
        let mut no_steps = Vec::new();
        let steps = self.plan.as_mut().map_or(&mut no_steps, |plan| &mut plan.steps);
        keep_newest(steps, MAX_HISTORY, |step| step.status == StepStatus::Completed);

        let used = block::FRAME_BYTES
            + facts.iter().filter(|fact| fact.is_active()).map(block::fact_bytes).sum::<usize>()
            + steps.iter().map(block::step_bytes).sum::<usize>();
        let mut excess = Excess { bytes: used.saturating_sub(budget.bytes()), dropped: 0 };

        let history = if excess.bytes == 0 { MAX_HISTORY } else { 0 };
        keep_newest(&mut facts, history, |fact| !fact.is_active());
        keep_newest(steps, history, |step| step.status == StepStatus::Removed);

        let mut doubtful = if excess.bytes == 0 { Vec::new() } else { least_sure_first(&facts) };
        excess.drop_doubtful(&mut facts, &mut doubtful, local::STANDS);
        excess.drop_rationales(&mut facts);
        excess.drop_oldest(steps, |step| step.status == StepStatus::Completed, block::step_bytes);
        excess.drop_doubtful(&mut facts, &mut doubtful, local::SURE);
        for kind in [Kind::RejectedAlternative, Kind::OpenQuestion, Kind::Decision] {
            excess.drop_oldest(
                &mut facts,
                |fact| fact.kind == kind && !is_told(fact),
                block::fact_bytes,
            );
        }
        excess.drop_furthest_steps(steps);
        excess.drop_oldest(&mut facts, |fact| !is_told(fact), block::fact_bytes);
        excess.drop_oldest(&mut facts, |_| true, block::fact_bytes);
        excess.drop_oldest(steps, |_| true, block::step_bytes);

        self.left_out = self.left_out.saturating_add(excess.dropped);
        self.put_facts(facts);
    }
}

fn least_sure_first(facts: &[Fact]) -> Vec<Doubt> {
    let doubt = |fact: &Fact| (local::confidence(&fact.text), fact.id);
    let mut doubts: Vec<_> = facts.iter().filter(|fact| !is_told(fact)).map(doubt).collect();
    doubts.sort_by(|one, other| one.0.total_cmp(&other.0));
    doubts
}

/// A person gave it by hand, so there is no doubt that it is wanted.
fn is_told(fact: &Fact) -> bool {
    fact.evidence.origin == Origin::Remembered
}

fn keep_newest<T>(items: &mut Vec<T>, most: usize, counts: impl Fn(&T) -> bool) {
    let mut excess = items.iter().filter(|item| counts(item)).count().saturating_sub(most);
    items.retain(|item| {
        let goes = excess > 0 && counts(item);
        excess -= usize::from(goes);
        !goes
    });
}

/// How sure the local tier is of a fact.
type Doubt = (f32, FactId);

/// How far the block is over its budget. Each method stops once it fits.
struct Excess {
    bytes: usize,
    dropped: u32,
}

impl Excess {
    /// Open steps that stay while there is a constraint left to drop.
    const NEXT_STEPS: usize = 10;

    /// Drops the facts that are less sure than `bar`, the least sure first.
    fn drop_doubtful(&mut self, facts: &mut Vec<Fact>, doubts: &mut Vec<Doubt>, bar: f32) {
        let bytes: HashMap<_, _> =
            facts.iter().map(|fact| (fact.id, block::fact_bytes(fact))).collect();
        let before = doubts.clone();
        self.drop_oldest(doubts, |(confidence, _)| *confidence < bar, |(_, id)| bytes[id]);
        let gone: HashSet<_> =
            before[..before.len() - doubts.len()].iter().map(|(_, id)| id).collect();
        facts.retain(|fact| !gone.contains(&fact.id));
    }

    fn drop_rationales(&mut self, facts: &mut [Fact]) {
        for fact in facts {
            if self.bytes == 0 {
                return;
            }
            let before = block::fact_bytes(fact);
            fact.rationale = None;
            self.bytes = self.bytes.saturating_sub(before - block::fact_bytes(fact));
        }
    }

    fn drop_oldest<T>(
        &mut self,
        items: &mut Vec<T>,
        may_go: impl Fn(&T) -> bool,
        bytes: impl Fn(&T) -> usize,
    ) {
        items.retain(|item| {
            let goes = self.bytes > 0 && may_go(item);
            if goes {
                self.bytes = self.bytes.saturating_sub(bytes(item));
                self.dropped = self.dropped.saturating_add(1);
            }
            !goes
        });
    }

    /// A very long plan loses its far end before the user loses a rule.
    fn drop_furthest_steps(&mut self, steps: &mut Vec<Step>) {
        let next: HashSet<_> = steps.iter().take(Self::NEXT_STEPS).map(|step| step.id).collect();
        let may_go =
            |step: &Step| step.status != StepStatus::InProgress && !next.contains(&step.id);
        steps.reverse();
        self.drop_oldest(steps, may_go, block::step_bytes);
        steps.reverse();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evidence, Origin, Position, Status, local::Tie};

    #[test]
    fn a_doubtful_fact_goes_before_a_sure_one_of_any_age_or_kind() {
        let said = [
            (Kind::Decision, "From now on, always use tabs."),
            (Kind::Constraint, "The build is slow today."),
        ];
        let fact = |(ordinal, (kind, text))| {
            Fact::new(
                kind,
                text,
                Evidence { origin: Origin::Typed, position: Position { window: 1, ordinal } },
            )
        };
        let mut contents = Contents::default();
        contents.put_facts((0..).zip(said).map(fact).collect());
        contents.prune(Budget::of((block::FRAME_BYTES as u32 + 40) / 4));
        assert_eq!(contents.facts().map(|fact| &fact.text[..]).collect::<Vec<_>>(), [said[0].1]);
    }

    #[test]
    fn history_goes_first_and_constraints_last() {
        let kinds = [Kind::Constraint, Kind::Decision, Kind::RejectedAlternative, Kind::Decision];
        let mut facts: Vec<_> = (0..)
            .zip(kinds)
            .map(|(ordinal, kind)| {
                let position = Position { window: 1, ordinal };
                let text = format!("{ordinal} {}", Tie::Agreed.between(&"x".repeat(371), "yes"));
                Fact::new(kind, &text, Evidence { origin: Origin::Typed, position })
            })
            .collect();
        facts[0].rationale = Some("y".repeat(400));
        facts[3].status = Status::Superseded;

        for (room_bytes, kept, has_rationale, left_out) in [
            (1700, "0132", true, 0),
            (1300, "012", false, 0),
            (900, "01", false, 1),
            (500, "0", false, 2),
        ] {
            let mut contents = Contents::default();
            contents.put_facts(facts.clone());
            contents.prune(Budget::of((block::FRAME_BYTES as u32 + room_bytes) / 4));
            assert_eq!(contents.facts().map(|fact| &fact.text[..1]).collect::<String>(), kept);
            assert_eq!(contents.constraints[0].rationale.is_some(), has_rationale);
            assert_eq!(contents.left_out, left_out);
        }
    }
}
