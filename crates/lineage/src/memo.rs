//! What the model is told between two compactions. Each tag's name has `carryover` in it, which is how
//! a later request's reader knows that the user did not type it.

use capsule::{Allowance, Section};
use serde::{Deserialize, Serialize};

use crate::{Change, Line};

const EDITS_OPEN: &str = "<carryover-update>\nThe user has edited what Carryover carries for this conversation. \
    This is not a new request, and the user's newest message takes precedence.\n";
const EDITS_CLOSE: &str = "</carryover-update>";
const TAKEN_OUT: &str = "Taken out, so do not rely on them";
const RULES_OPEN: &str = "<carryover-parent>\nThe user's rules in the session that started you. \
    Keep to those that bear on your work. They are not your task.\n";
const RULES_CLOSE: &str = "</carryover-parent>";

/// The edits that the model has not been told of.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UntoldEdits {
    pub changes: Vec<Change>,
    /// How many compactions the branch had had at the last of them.
    compactions: u32,
}

impl UntoldEdits {
    /// More than a block holds. Past it the oldest go, and wait for the next block.
    const MAX: usize = 1000;

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The branch has now had this many compactions. A new block has the lines that were added, but the
    /// agent's summary may still have those that were taken out.
    pub fn catch_up(&mut self, compactions: u32) {
        if std::mem::replace(&mut self.compactions, compactions) < compactions {
            self.changes.retain(|change| matches!(change, Change::Removed { .. }));
        }
    }

    /// A line that comes and goes before the model has heard of it is not told at all.
    pub fn add(&mut self, change: Change) {
        let earlier = self.changes.iter().position(|earlier| earlier.line().id == change.line().id);
        match (earlier.map(|at| self.changes.remove(at)), change) {
            (Some(Change::Added { .. }), Change::Removed { .. }) => {}
            (Some(Change::Removed { line: was }), Change::Added { line }) if was == line => {}
            (Some(Change::Added { .. }), Change::Changed { line, .. }) => {
                self.changes.push(Change::Added { line })
            }
            (_, change) => self.changes.push(change),
        }
        self.changes.drain(..self.changes.len().saturating_sub(Self::MAX));
    }

    /// Takes as many as fit in `room`, and returns their text.
    pub fn tell(&mut self, room: Allowance) -> Option<String> {
        let section = |change: &Change| match change {
            Change::Removed { .. } => None,
            _ => Some(change.line().section),
        };
        self.changes.sort_by_key(section);
        let lines = self.changes.iter().map(|change| (section(change), change.line()));
        let (text, count) = fitted([EDITS_OPEN, EDITS_CLOSE], lines, room)?;
        self.changes.drain(..count);
        Some(text)
    }
}

/// For a subagent: as many of the rules among its parent's `lines` as fit in `room`.
pub fn parents_rules(lines: &[Line], room: Allowance) -> Option<String> {
    let rules = lines.iter().filter(|line| line.section.has_rules());
    Some(fitted([RULES_OPEN, RULES_CLOSE], rules.map(|it| (Some(it.section), it)), room)?.0)
}

/// The first lines under their headings, and how many those are. A line with no section was taken out.
fn fitted<'a>(
    [open, close]: [&str; 2],
    lines: impl Iterator<Item = (Option<Section>, &'a Line)>,
    room: Allowance,
) -> Option<(String, usize)> {
    let mut left = room.capacity().checked_sub(room.cost(open) + room.cost(close))?;
    let (mut text, mut count, mut last) = (open.to_owned(), 0, None);
    for (section, line) in lines {
        let heading = (last.replace(section) != Some(section))
            .then(|| format!("{}:\n", section.map_or(TAKEN_OUT, Section::title)));
        let piece = format!("{}- {line}\n", heading.unwrap_or_default());
        let Some(rest) = left.checked_sub(room.cost(&piece)) else { break };
        (left, count) = (rest, count + 1);
        text += &piece;
    }
    (count > 0).then(|| (text + close, count))
}

#[cfg(test)]
mod tests {
    use capsule::{FactId, Unit};

    use super::*;

    /// Written as `+words` or `-words`.
    fn untold(changes: &[&str]) -> UntoldEdits {
        let mut edits = UntoldEdits::default();
        for (sign, text) in changes.iter().map(|change| change.split_at(1)) {
            let (id, section) = (FactId::of(text), Section::Constraints);
            let line = Line { id, section, text: text.into(), rationale: None, status: None };
            edits.add(if sign == "+" { Change::Added { line } } else { Change::Removed { line } });
        }
        edits
    }

    #[test]
    fn the_model_is_told_only_what_is_different_in_the_end() {
        for (changes, expected) in [
            (&["+a", "-a"][..], None),
            (&["-a", "+a"], None),
            (&["+a", "-b"], Some(format!("{TAKEN_OUT}:\n- b\nConstraints:\n- a\n"))),
            (&["-a", "+a", "-a"], Some(format!("{TAKEN_OUT}:\n- a\n"))),
        ] {
            let expected = expected.map(|lines| format!("{EDITS_OPEN}{lines}{EDITS_CLOSE}"));
            assert_eq!(untold(changes).tell(Allowance::ANY), expected, "{changes:?}");
        }
    }

    #[test]
    fn what_does_not_fit_waits_for_the_next_time() {
        let lines: Vec<_> = (0..40).map(|n| format!("+Never edit the folder part{n}/.")).collect();
        let mut edits = untold(&lines.iter().map(String::as_str).collect::<Vec<_>>());
        let room = Allowance { most: 500, unit: Unit::Characters };
        let parts: Vec<_> = std::iter::from_fn(|| edits.tell(room)).collect();
        assert!(parts.iter().all(|part| part.len() <= 500), "{parts:?}");
        assert_eq!(parts.concat().matches("Never edit").count(), 40);
    }
}
