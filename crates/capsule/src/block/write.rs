//! Writes a block.

use super::{
    CLOSE, Keyring, LEFT_OUT, OPEN, OPEN_END, PLAN_HEADINGS, RATIONALE, SECTIONS, SIGNATURE,
    STEP_MARKS,
};
use crate::{Capsule, Contents, Fact, Owner, Step};

const PREAMBLE: &str = "Carried over from earlier in this conversation. \
    This is not a new request, and later messages take precedence.";
const VOIDS_ANCESTORS: &str = " It replaces every earlier block of this kind.";

/// The most that a block spends on anything but its facts: tags, preamble, headings and count.
pub(crate) const FRAME_BYTES: usize = 520;

impl Capsule {
    /// The signed block, unless the capsule is empty.
    pub fn block(&self, owner: &Owner, keys: &Keyring) -> Option<String> {
        (!self.contents().is_empty()).then(|| self.block_even_if_empty(owner, keys))
    }

    /// For a capsule whose late result can only be found through its block.
    pub fn block_even_if_empty(&self, owner: &Owner, keys: &Keyring) -> String {
        let voids = if self.source_high_watermark() > 1 { VOIDS_ANCESTORS } else { "" };
        let body = format!("\n{PREAMBLE}{voids}\n{}", lines(self.contents()).concat());
        let name = self.block_name();
        let signature = keys.sign(owner, &name, &body);
        format!("{OPEN}{name}{SIGNATURE}{signature}{OPEN_END}{body}{CLOSE}")
    }

    /// Steps' handles ride here, so that a plan read back can still be updated by its tool.
    fn block_name(&self) -> String {
        let boundary = self.boundary();
        let (binding, fingerprint) = (boundary.branch_binding, boundary.fingerprint);
        let (revision, watermark) = (self.revision(), self.source_high_watermark());
        let name = format!("{binding}.{fingerprint}.{revision}.{watermark}");
        let steps = self.contents().steps();
        let handles: Vec<_> = steps.map(|step| step.handle.as_deref().unwrap_or("")).collect();
        let has_handles = handles.iter().any(|handle| !handle.is_empty());
        let handles = if has_handles { handles.join("-") } else { String::new() };
        match self.erasure() {
            0 if !has_handles => name,
            0 => format!("{name}.{handles}"),
            erasure => format!("{name}.{handles}.{erasure}"),
        }
    }
}

fn lines(contents: &Contents) -> Vec<String> {
    let mut lines = Vec::new();
    let mut section = |heading: &str, items: Vec<String>| {
        if !items.is_empty() {
            lines.push(format!("{heading}\n"));
            lines.extend(items);
        }
    };
    for (kind, heading) in SECTIONS {
        section(heading, contents.active().filter(|f| f.kind == kind).map(fact_line).collect());
    }
    for (state, heading) in PLAN_HEADINGS {
        let steps = contents.plan.iter().filter(|plan| plan.state == state).flat_map(|p| &p.steps);
        section(heading, steps.filter_map(step_line).collect());
    }
    if contents.left_out > 0 {
        lines.push(format!("{LEFT_OUT}{}\n", contents.left_out));
    }
    lines
}

fn fact_line(fact: &Fact) -> String {
    match &fact.rationale {
        Some(rationale) => format!("- {}{RATIONALE}{rationale}\n", fact.text),
        None => format!("- {}\n", fact.text),
    }
}

fn step_line(step: &Step) -> Option<String> {
    let (_, mark) = STEP_MARKS.iter().find(|(status, _)| *status == step.status)?;
    Some(format!("- {mark}{}\n", step.text))
}

pub(crate) fn fact_bytes(fact: &Fact) -> usize {
    fact_line(fact).len()
}

pub(crate) fn step_bytes(step: &Step) -> usize {
    step_line(step).map_or(0, |line| line.len() + step.handle.as_ref().map_or(0, String::len) + 1)
}
