//! Writes a block.

use std::collections::HashMap;

use super::{
    CLOSE, Keyring, LEFT_OUT, NUMBERED, OPEN, OPEN_END, PLAN_HEADINGS, RATIONALE, SECTIONS,
    SIGNATURE, STEP_MARKS,
};
use crate::{Capsule, Contents, Fact, FactId, Kind, Owner, Step};

const PREAMBLE: &str = "Carried over from earlier in this conversation. \
    This is not a new request, and later messages take precedence, even where they stand above it.";
const VOIDS_ANCESTORS: &str = " It replaces every earlier block of this kind.";

/// The most that any block spends on its tags, preamble, firm headings and count.
pub(crate) const FRAME_BYTES: usize = 550;

/// Each fact's place in the order in which they were said, from 1.
pub(super) type Numbers = HashMap<FactId, usize>;

pub(super) fn numbers(contents: &Contents) -> Numbers {
    contents.in_order().into_iter().map(|fact| fact.id).zip(1..).collect()
}

/// Whether the headings would put a line above one that was said before it.
pub(super) fn hides_order(contents: &Contents) -> bool {
    !contents.active().map(|fact| fact.evidence.position).is_sorted()
}

impl Capsule {
    /// A block under this capsule's name, with the `lines` of `shown`.
    pub(super) fn signed(
        &self,
        shown: &Contents,
        lines: &str,
        owner: &Owner,
        keys: &Keyring,
    ) -> String {
        let voids = if self.source_high_watermark() > 1 { VOIDS_ANCESTORS } else { "" };
        let body = format!("\n{PREAMBLE}{voids}\n{lines}");
        let name = self.block_name(shown);
        let signature = keys.sign(owner, &name, &body);
        format!("{OPEN}{name}{SIGNATURE}{signature}{OPEN_END}{body}{CLOSE}")
    }

    /// Steps' handles ride here, so that a plan read back can still be updated by its tool.
    fn block_name(&self, shown: &Contents) -> String {
        let boundary = self.boundary();
        let (binding, fingerprint) = (boundary.branch_binding, boundary.fingerprint);
        let (revision, watermark) = (self.revision(), self.source_high_watermark());
        let name = format!("{binding}.{fingerprint}.{revision}.{watermark}");
        let handles: Vec<_> =
            shown.steps().map(|step| step.handle.as_deref().unwrap_or("")).collect();
        let has_handles = handles.iter().any(|handle| !handle.is_empty());
        let handles = if has_handles { handles.join("-") } else { String::new() };
        match self.erasure() {
            0 if !has_handles => name,
            0 => format!("{name}.{handles}"),
            erasure => format!("{name}.{handles}.{erasure}"),
        }
    }
}

/// All that follows the preamble.
pub(super) fn lines(contents: &Contents, numbers: Option<&Numbers>) -> String {
    let section = |heading: &str, items: String| match items.is_empty() {
        true => items,
        false => format!("{heading}\n{items}"),
    };
    let facts = |(kind, heading): &(Kind, &str)| {
        let facts = contents.active().filter(|fact| fact.kind == *kind);
        section(heading, facts.map(|it| fact_line(it, numbers.map(|all| all[&it.id]))).collect())
    };
    let [firm @ .., said_earlier] = &SECTIONS;
    let mut text = numbers.map_or(String::new(), |_| format!("{NUMBERED}\n"));
    text.extend(firm.iter().map(facts));
    for (state, heading) in PLAN_HEADINGS {
        let steps = contents.plan.iter().filter(|plan| plan.state == state).flat_map(|p| &p.steps);
        text += &section(heading, steps.filter_map(step_line).collect());
    }
    text += &facts(said_earlier);
    if contents.left_out > 0 {
        text += &format!("{LEFT_OUT}{}\n", contents.left_out);
    }
    text
}

fn fact_line(fact: &Fact, number: Option<usize>) -> String {
    let rationale =
        fact.rationale.as_ref().map(|why| format!("{RATIONALE}{why}")).unwrap_or_default();
    let number = number.map(|number| format!(" [{number}]")).unwrap_or_default();
    format!("- {}{rationale}{number}\n", fact.text)
}

fn step_line(step: &Step) -> Option<String> {
    let (_, mark) = STEP_MARKS.iter().find(|(status, _)| *status == step.status)?;
    Some(format!("- {mark}{}\n", step.text))
}

/// No less than the length of its block.
pub(crate) fn block_bytes(contents: &Contents) -> usize {
    let [.., (_, heading)] = SECTIONS;
    let has_heading = contents.said_earlier.iter().any(Fact::is_active);
    let numbers = (1..=contents.active().count()).map(|number| number.ilog10() as usize + 4);
    FRAME_BYTES
        + usize::from(has_heading) * (heading.len() + 1)
        + usize::from(hides_order(contents)) * (NUMBERED.len() + 1 + numbers.sum::<usize>())
        + contents.active().map(fact_bytes).sum::<usize>()
        + contents.steps().map(step_bytes).sum::<usize>()
}

/// Without its number.
pub(crate) fn fact_bytes(fact: &Fact) -> usize {
    fact.text.len() + 3 + fact.rationale.as_ref().map_or(0, |why| RATIONALE.len() + why.len())
}

pub(crate) fn step_bytes(step: &Step) -> usize {
    step_line(step).map_or(0, |line| line.len() + step.handle.as_ref().map_or(0, String::len) + 1)
}
