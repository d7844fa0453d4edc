//! Pruning: keeps a capsule within its budget by dropping whole facts, the least useful first.

use std::collections::HashSet;

use strum::VariantArray;

use crate::{Contents, Fact, FactId, Kind, Origin, Score, Section, StepStatus, block, local};

/// Replaced facts, removed steps and completed steps are each kept up to this many.
const MAX_HISTORY: usize = 32;
/// Open steps that stay while there is a rule left to drop.
const NEXT_STEPS: usize = 10;
/// A line of "Said earlier" below this goes before anything else.
const UNLIKELY: Score = Score(40);
pub(crate) const BYTES_PER_TOKEN: usize = 4;

/// What a capsule may hold: a size in tokens, estimated as four bytes of UTF-8 each, and the
/// sections that are kept at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub tokens: u32,
    kept: [bool; Section::VARIANTS.len()],
}

impl Budget {
    /// Below this, a block's frame leaves no room for facts.
    pub const MIN_TOKENS: u32 = 250;
    pub const DEFAULT_TOKENS: u32 = 8000;
    const PERCENT_OF_CONTEXT: u32 = 4;

    pub const fn of(tokens: u32) -> Self {
        Self { tokens, kept: [true; _] }
    }

    /// Keeps only `sections`, if they are given.
    #[must_use]
    pub fn keeping(self, sections: Option<&[Section]>) -> Self {
        let sections = sections.unwrap_or(Section::VARIANTS);
        Self { kept: std::array::from_fn(|at| sections.contains(&Section::VARIANTS[at])), ..self }
    }

    /// No more than its share of a model's context.
    #[must_use]
    pub fn for_context(self, context_tokens: u32) -> Self {
        let share = context_tokens / (100 / Self::PERCENT_OF_CONTEXT);
        Self { tokens: self.tokens.min(share.max(Self::MIN_TOKENS)), ..self }
    }

    fn keeps(self, section: Section) -> bool {
        self.kept[section as usize]
    }

    pub fn bytes(self) -> usize {
        self.tokens as usize * BYTES_PER_TOKEN
    }
}

impl Contents {
    pub(crate) fn prune(&mut self, budget: Budget) {
        let mut facts = self.take_facts();
        facts.retain(|fact| budget.keeps(fact.kind.into()));
        facts.sort_by_key(|fact| (fact.evidence.position, fact.id));
        keep_newest(&mut facts, |fact| !fact.is_active());
        self.put_facts(facts);
        self.awaiting.take_if(|_| !budget.keeps(Section::Decisions));
        self.plan.take_if(|_| !budget.keeps(Section::Plan));
        if let Some(plan) = &mut self.plan {
            for status in [StepStatus::Completed, StepStatus::Removed] {
                keep_newest(&mut plan.steps, |step| step.status == status);
            }
        }
        if block::block_bytes(self) > budget.bytes() {
            self.cut(&self.least_useful_first(), budget);
        }
    }

    /// Makes the fewest of `cuts` that bring the block within its budget.
    fn cut(&mut self, cuts: &[Cut], budget: Budget) {
        // No more lines can stay than the budget has room for, however many there are.
        let mut room = budget.bytes();
        let has_room = |cut: &&Cut| room.checked_sub(cut.bytes).map(|rest| room = rest).is_some();
        let fewest = cuts.len() - cuts.iter().rev().take_while(has_room).count();
        let possible = self.without(&cuts[..fewest]);
        let after = |count: usize| possible.without(&cuts[fewest..count]);
        let counts = Vec::from_iter(fewest..cuts.len());
        let count =
            fewest + counts.partition_point(|it| block::block_bytes(&after(*it)) > budget.bytes());
        let dropped = cuts[..count].iter().filter(|cut| cut.of != Of::Rationale).count();
        *self = Self { left_out: self.left_out.saturating_add(dropped as u32), ..after(count) };
    }

    fn without(&self, cuts: &[Cut]) -> Self {
        let gone: HashSet<_> = cuts.iter().map(|cut| (cut.of, cut.id)).collect();
        let kept = self.facts().filter(|fact| !gone.contains(&(Of::Fact, fact.id))).map(|fact| {
            let rationale =
                fact.rationale.clone().filter(|_| !gone.contains(&(Of::Rationale, fact.id)));
            Fact { rationale, ..fact.clone() }
        });
        let (mut plan, awaiting) = (self.plan.clone(), self.awaiting.clone());
        plan.iter_mut().for_each(|plan| plan.steps.retain(|it| !gone.contains(&(Of::Step, it.id))));
        let mut contents = Self { plan, awaiting, left_out: self.left_out, ..Self::default() };
        contents.put_facts(kept.collect());
        contents
    }

    fn least_useful_first(&self) -> Vec<Cut> {
        let mut cuts = Vec::new();
        for fact in self.in_order() {
            let (id, bytes) = (fact.id, block::fact_bytes(fact));
            let (score, reason) =
                (fact.score.unwrap_or_else(|| local::score_of(fact)), bytes - fact.text.len() - 3);
            let stage = match fact.kind {
                kind if kind.is_firm() && fact.evidence.origin == Origin::Remembered => {
                    Stage::Remembered
                }
                _ if score == Score::CERTAIN => Stage::Certain,
                Kind::SaidEarlier if score < UNLIKELY => Stage::Unlikely,
                _ => Stage::Likely,
            };
            let worth = if stage < Stage::Certain { worth(score, bytes) } else { 0.0 };
            if reason > 0 {
                cuts.push((Stage::Rationale, 0.0, Cut { of: Of::Rationale, id, bytes: reason }));
            }
            cuts.push((stage, worth, Cut { of: Of::Fact, id, bytes: bytes - reason }));
        }
        let mut open = 0;
        for step in self.steps() {
            open += usize::from(step.status != StepStatus::Completed);
            let (stage, worth) = match step.status {
                StepStatus::Completed => (Stage::CompletedStep, 0.0),
                StepStatus::InProgress => (Stage::NextStep, 1.0),
                _ if open > NEXT_STEPS => (Stage::FarStep, -(open as f32)),
                _ => (Stage::NextStep, -(open as f32)),
            };
            let cut = Cut { of: Of::Step, id: step.id, bytes: block::step_bytes(step) };
            cuts.push((stage, worth, cut));
        }
        cuts.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
        cuts.into_iter().map(|(.., cut)| cut).collect()
    }
}

/// What goes from a full block, in this order. Within a stage the least worth goes first, and then the oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Unlikely,
    Rationale,
    CompletedStep,
    Likely,
    /// A very long plan loses its far end before the user loses a rule.
    FarStep,
    Certain,
    Remembered,
    NextStep,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Of {
    Fact,
    Rationale,
    Step,
}

/// One thing that can go, and what that saves.
struct Cut {
    of: Of,
    id: FactId,
    bytes: usize,
}

/// A long line must be likelier than a short one to earn its room. It often says more than one thing,
/// so its length counts less than in full.
fn worth(score: Score, bytes: usize) -> f32 {
    let root = (bytes as f32).sqrt();
    f32::from(score.0) / (root * root.sqrt())
}

fn keep_newest<T>(items: &mut Vec<T>, counts: impl Fn(&T) -> bool) {
    let excess = items.iter().filter(|item| counts(item)).count().saturating_sub(MAX_HISTORY);
    items.extract_if(.., |item| counts(item)).take(excess).for_each(drop);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Evidence, Position};

    #[test]
    fn the_least_useful_goes_first() {
        let said = [
            (Kind::Constraint, Score::CERTAIN),
            (Kind::Decision, Score(70)),
            (Kind::Decision, Score(90)),
            (Kind::SaidEarlier, Score(30)),
            (Kind::SaidEarlier, Score(10)),
        ];
        let fact = |(ordinal, (kind, score))| {
            let evidence =
                Evidence { origin: Origin::Typed, position: Position { window: 1, ordinal } };
            Fact::new(kind, &format!("{ordinal}{}", "x".repeat(396)), evidence).scored(score)
        };
        let mut facts: Vec<_> = (0..).zip(said).map(fact).collect();
        facts[0].rationale = Some("y".repeat(390));
        for (bytes, kept, has_rationale, left_out) in [
            (3200, "01234", true, 0),
            (2800, "0123", true, 1),
            (2200, "012", true, 2),
            (1800, "012", false, 2),
            (1400, "02", false, 3),
            (1000, "0", false, 4),
        ] {
            let mut contents = Contents::default();
            contents.put_facts(facts.clone());
            contents.prune(Budget::of(bytes / 4));
            assert_eq!(contents.facts().map(|fact| &fact.text[..1]).collect::<String>(), kept);
            assert_eq!(contents.constraints[0].rationale.is_some(), has_rationale);
            assert_eq!(contents.left_out, left_out);
        }
    }

    #[test]
    fn a_small_context_lowers_the_budget() {
        let tokens = |context| Budget::of(8000).for_context(context).tokens;
        assert_eq!([1_000_000, 200_000, 128_000, 4096].map(tokens), [8000, 8000, 5120, 250]);
    }
}
