//! Quotations and handoffs.

use console::views::{Fate, Preview, Quotation, Recalled, WaitingHandoff};
use itertools::Itertools;

use super::{ago, clipped, count, glance::holdings, named, short};
use crate::terminal::{inert, path};

const MAX_TITLE_CHARS: usize = 40;

/// `place` is what was searched.
pub fn recalled(Recalled { data, has_every_word, has_more }: &Recalled, place: &str) -> String {
    let opening = match (data.is_empty(), has_every_word) {
        (true, _) => return format!("Nothing that was typed in {place} has those words.\n"),
        (false, true) => format!("Typed in {place}, the newest first:"),
        (false, false) => {
            format!("No sentence in {place} has all of those words. These have some:")
        }
    };
    let more = if *has_more { "\nMore sentences match. Add a word to find fewer.\n" } else { "" };
    format!("{opening}\n\n{}{more}", data.iter().map(quotation).join("\n"))
}

fn quotation(said: &Quotation) -> String {
    let branch = &said.branch;
    let title = branch.title.as_ref().map(|it| format!(" “{}”", clipped(it, MAX_TITLE_CHARS)));
    let window = match (said.compaction, branch.compactions) {
        (Some(compaction), _) => format!(" before compaction {compaction}"),
        (None, 0) => String::new(),
        (None, last) => format!(" after compaction {last}"),
    };
    let when = said.compacted_at.or(branch.last_used_at).map(|at| format!(", {}", ago(at)));
    let fate = match (said.fate, &said.replaced_by) {
        (Fate::Carried, _) => "Carried.".into(),
        (Fate::LeftOut, _) => "Not carried.".into(),
        (Fate::Replaced, None) => "LATER REPLACED, or taken back.".into(),
        (Fate::Replaced, Some(by)) => format!("LATER REPLACED by: {by}"),
    };
    let place = format!(
        "Session {}{}, message {}{window}{}",
        short(branch.id),
        title.unwrap_or_default(),
        said.message,
        when.unwrap_or_default()
    );
    format!("“{}”\n  {}. {}\n", inert(&said.text), inert(&place), inert(&fate))
}

pub fn handed_off(WaitingHandoff { project, from }: &WaitingHandoff, preview: &Preview) -> String {
    let others =
        preview.lines.iter().filter(|it| !it.section.has_rules() && it.status.is_none()).count();
    format!(
        "Handing off {}.\nIt has {}, and {}.\nThe next new session in {} starts with what it then carries, in any agent.\n\
        Type /clear or start an agent. `carryover handoff --cancel` calls this off.\n",
        inert(&from.iter().map(named).join("")),
        holdings(preview),
        count(others as u64, "other line"),
        path(project.as_str().as_ref()),
    )
}

pub fn called_off(handoff: &WaitingHandoff) -> String {
    match &handoff.from {
        Some(from) => format!("Called off the handoff of {}.\n", inert(&named(from))),
        None => "No handoff waits in this project.\n".into(),
    }
}

pub fn waiting(handoff: &WaitingHandoff) -> String {
    let said = |from| {
        format!("\nThe next new session here starts from the handoff of {}.\n", inert(&named(from)))
    };
    handoff.from.as_ref().map(said).unwrap_or_default()
}
