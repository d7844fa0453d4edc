//! Revisions, their changes, and where a fact came from.

use capsule::{Origin, Section};
use console::views::{
    Cause, Change, Diff, Edge, Edited, Explanation, Line, Replay, Revision, RevisionInFull,
    Standing,
};
use contracts::Page;
use itertools::Itertools;
use ledger::table::{Column, Table};
use serde_json::json;

use super::{ago, count, or_why, rows, short};
use crate::terminal::inert;

fn cause(cause: Cause) -> String {
    match cause {
        Cause::Compacted { .. } => "compaction".into(),
        Cause::Extracted { .. } => "the model's result".into(),
        Cause::Remembered => "remember".into(),
        Cause::Forgotten => "forget".into(),
        Cause::Restored { revision } => format!("restore {revision}"),
        Cause::Imported => "import".into(),
        Cause::Started => "the start".into(),
    }
}

fn heading(entry: &Revision) -> String {
    let what = match entry.cause {
        Cause::Compacted { .. } => format!("compaction {}", entry.compaction),
        Cause::Extracted { .. } => {
            format!("the model's result for compaction {}", entry.compaction)
        }
        other => cause(other),
    };
    let current = if entry.is_current { " (current)" } else { "" };
    format!("Revision {}{current}: {what}, {}\n", entry.revision, ago(entry.at))
}

pub fn line(line: &Line) -> String {
    let mark = line.status.map(|step| format!("[{step}] ")).unwrap_or_default();
    let why = line.rationale.as_ref().map(|why| format!(" — why: {why}")).unwrap_or_default();
    inert(&format!("{}  {mark}{}{why}", short(line.id), line.text))
}

fn section(section: Section) -> &'static str {
    match section {
        Section::Constraints => "Constraints",
        Section::Decisions => "Decisions",
        Section::RejectedAlternatives => "Rejected alternatives",
        Section::OpenQuestions => "Open questions",
        Section::Plan => "Plan",
        Section::SaidEarlier => "Said earlier",
    }
}

pub fn revision(RevisionInFull { entry, lines, capsule, .. }: &RevisionInFull) -> String {
    let mut text = heading(entry);
    for lines in lines.chunk_by(|one, next| one.section == next.section) {
        text += &format!("\n{}\n", section(lines[0].section));
        text.extend(lines.iter().map(|one| format!("  {}\n", line(one))));
    }
    match (capsule.contents().left_out, entry.cause) {
        (0, Cause::Started) if lines.is_empty() => {
            text + "\nNothing yet. Facts are picked up at the first compaction.\n"
        }
        (0, _) if lines.is_empty() => text + "\nIt carries nothing.\n",
        (0, _) => text,
        (left_out, _) => text + &format!("\nOlder facts left out to fit: {left_out}\n"),
    }
}

fn changes(changes: &[Change]) -> String {
    let change = |change: &Change| match change {
        Change::Added { line: new } => format!("  + {}\n", line(new)),
        Change::Removed { line: old } => format!("  - {}\n", line(old)),
        Change::Changed { line: new, was } => {
            let earlier = match was.status {
                Some(earlier) => earlier.to_string(),
                None if was.section != new.section => format!("under {}", section(was.section)),
                None => "with another reason".into(),
            };
            format!("  ~ {} (was {earlier})\n", line(new))
        }
    };
    if changes.is_empty() {
        "  No change to the block.\n".into()
    } else {
        changes.iter().map(change).collect()
    }
}

pub fn diff(diff: &Diff) -> String {
    format!(
        "Session {}, from revision {} to {}\n{}",
        short(diff.branch),
        diff.from,
        diff.to,
        changes(&diff.changes)
    )
}

pub fn timeline(page: &Page<Revision>) -> String {
    page.data.iter().map(|entry| heading(entry) + &changes(&entry.changes)).join("\n")
}

pub fn edited(edited: &Edited) -> String {
    let (branch, revision) = (short(edited.branch), edited.revision);
    let done = match (edited.is_new, &edited.changes[..]) {
        (false, _) => format!("Session {branch} stays at revision {revision}.\n"),
        (true, []) => format!(
            "Session {branch} is now at revision {revision}, whose block has the same lines.\n"
        ),
        (true, all) => format!(
            "Session {branch} is now at revision {revision}.\n{}The model sees this after the agent's next compaction.\n",
            changes(all)
        ),
    };
    match edited.kept_out {
        0 => done,
        lines => format!(
            "{done}Left out, as forgotten or at odds with the session: {}. `carryover remember` brings one in.\n",
            count(lines as u64, "line")
        ),
    }
}

pub fn replay(replay: &Replay) -> String {
    let edge = |edge: &Edge| match edge {
        Edge::Summarizes { source_revision } => format!("summarizes source {source_revision}"),
        Edge::Refines(link) => link
            .revision
            .map_or("refines one that is not logged".into(), |of| format!("refines {of}")),
        Edge::Reuses(link) => {
            format!("reuses session {}", short(link.capsule.boundary.branch_binding))
        }
        Edge::DependsOn { call_id } => format!("job {} depends on it", short(call_id)),
        Edge::HappensBefore { revision } => format!("{revision} happens before it"),
    };
    let rows = replay.data.iter().map(|one| {
        json!({
            "revision": one.revision, "cause": cause(one.cause), "edges": one.edges.iter().map(edge).join("; "),
            "digest": format!("{} {}", short(one.digest), if one.confirmed { "confirmed" } else { "DIFFERS" }),
        })
    });
    let columns =
        [vec![Column::Number("revision")], Column::list("cause digest edges", "")].concat();
    let confirmed = replay.data.iter().filter(|one| one.confirmed).count();
    let all = count(replay.data.len() as u64, "revision");
    format!(
        "{}\nRebuilt {all} of session {} from its log, and confirmed {confirmed}.\n",
        Table::new(columns, rows).text(),
        short(replay.branch)
    )
}

pub fn explanation(fact: &Explanation) -> String {
    let why = &fact.unavailable;
    let standing = match fact.standing {
        Standing::Active => "carried",
        Standing::Superseded => "replaced, or taken back",
        Standing::Rejected => "never carried, since a fact that outranks it was there",
        Standing::Forgotten => "forgotten; `carryover remember` would bring it back",
        Standing::Gone => "only in earlier revisions",
    };
    let evidence = match fact.origin {
        Origin::Typed => "the user typed it",
        Origin::Answer => "the user answered or accepted",
        Origin::PlanTool => "the agent's plan tool",
        Origin::Assistant => "the assistant proposed it",
        Origin::Carried => "read back from a signed block",
        Origin::Remembered => "given by hand",
        Origin::Pasted => "in the user's message, but perhaps pasted",
    };
    let turn = fact.turn.zip(fact.compaction).map(|(turn, window)| {
        format!("message {turn} of the window that compaction {window} closed")
    });
    let came = fact.revision.zip(fact.cause).map(|(revision, by)| {
        format!("revision {revision} of session {}, by {}", short(fact.branch), cause(by))
    });
    let paid = fact.leg.as_ref().map(|leg| {
        let cost = leg.cost.as_ref().map_or("cost unknown".into(), |usd| format!("{usd} USD"));
        format!("leg {} to {} on route {}, {cost}", leg.dedupe_key, leg.model, leg.route)
    });
    let free =
        (fact.call_id.is_none() && came.is_some()).then(|| "nothing; no model was needed".into());
    let mut all = vec![
        ("Under", section(fact.line.section).into()),
        ("Standing", standing.into()),
        ("Evidence", evidence.into()),
    ];
    all.extend(
        (fact.origin != Origin::Remembered && fact.line.status.is_none())
            .then(|| ("Turn", or_why(turn, "turn", why))),
    );
    all.push(("Came in at", or_why(came, "revision", why)));
    all.extend(fact.replaced.iter().map(|old| ("Replaced", line(old))));
    all.extend(fact.replaced_by.iter().map(|new| ("Replaced by", line(new))));
    all.push(("Paid by", or_why(paid.or(free), "leg", why)));
    format!("{}\n{}", line(&fact.line), rows(all))
}
