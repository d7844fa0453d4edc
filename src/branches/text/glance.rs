//! A session in a few lines, for `carryover status`.

use capsule::Section;
use console::views::{BranchSummary, RevisionInFull};

use super::{count, line, named, short};
use crate::terminal::inert;

const MAX_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 110;

pub fn glance(branch: &BranchSummary, RevisionInFull { lines, .. }: &RevisionInFull) -> String {
    let mut text = format!("The latest in this project is {}.\n", inert(&named(branch)));
    if lines.is_empty() {
        return text
            + match branch.compactions {
                0 => {
                    "It has not compacted yet. What you type is being kept for its first compaction.\n"
                }
                _ => "It carries nothing.\n",
            };
    }
    let unsure = lines.iter().filter(|line| line.section == Section::SaidEarlier).count();
    let (all, compactions) =
        (count(lines.len() as u64, "line"), count(branch.compactions, "compaction"));
    let of_them = if unsure > 0 {
        format!(", of which the last {unsure} may no longer apply")
    } else {
        String::new()
    };
    text += &format!("After {compactions} it carries {all}{of_them}:\n");
    text.extend(lines.iter().take(MAX_LINES).map(line).map(|line| {
        match line.chars().count() > MAX_LINE_CHARS {
            true => format!("  {line:.MAX_LINE_CHARS$}…\n"),
            false => format!("  {line}\n"),
        }
    }));
    let id = short(branch.id);
    text += &if lines.len() > MAX_LINES {
        format!("`carryover show {id}` lists them all. ")
    } else {
        String::new()
    };
    text + &format!("To take a line out: carryover forget --session {id} WORDS\n")
}

pub fn elsewhere(branch: &BranchSummary) -> String {
    let (latest, id) = (inert(&named(branch)), short(branch.id));
    format!(
        "No session is known to be of this project. Your latest is {latest}.\n`carryover show {id}` lists what it carries.\n"
    )
}
