//! The API's answers as text for a terminal. Whatever came from a conversation goes through `inert`.

use std::fmt::Display;

use capsule::{Origin, Owner, StepStatus};
use chrono::{DateTime, Utc};
use console::views::{
    BranchFacts, BranchSummary, Cause, Change, Diff, Edge, Edited, Erased, Explanation,
    ExtractionFacts, Lifetime, Line, Replay, Revision, RevisionInFull, Section, Standing,
    Unavailable,
};
use contracts::Page;
use ledger::table::{Column, Table};
use serde_json::json;

use crate::terminal::inert;

const UNAVAILABLE: &str = "unavailable";

fn short(id: impl Display) -> String {
    format!("{:.8}", id.to_string())
}

fn count(number: impl Into<u64>, noun: &str) -> String {
    match (number.into(), noun) {
        (1, _) => format!("1 {noun}"),
        (number, "branch") => format!("{number} branches"),
        (number, _) => format!("{number} {noun}s"),
    }
}

fn ago(time: DateTime<Utc>) -> String {
    let since = Utc::now() - time;
    let units =
        [(since.num_days(), "day"), (since.num_hours(), "hour"), (since.num_minutes(), "minute")];
    let unit = units.into_iter().find(|(number, _)| *number > 0);
    unit.map_or("just now".into(), |(number, unit)| count(number.unsigned_abs(), unit) + " ago")
}

/// Labels and values in two columns.
fn rows<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    rows.into_iter().map(|(label, value)| format!("  {label:<17}{}\n", inert(&value))).collect()
}

fn or_why(figure: Option<String>, field: &str, unavailable: &Unavailable) -> String {
    figure.unwrap_or_else(|| {
        unavailable.get(field).map_or(UNAVAILABLE.into(), |why| format!("{UNAVAILABLE}: {why}"))
    })
}

pub fn named(branch: &BranchSummary) -> String {
    let owner = Owner { tenant: branch.tenant.clone(), principal: branch.principal.clone() };
    let details = [
        (owner != Owner::local()).then(|| format!("{} of {}", owner.principal, owner.tenant)),
        branch.agent.as_ref().map(ToString::to_string),
        branch.session.as_ref().map(|session| format!("session {session}")),
        branch.last_used_at.map(|at| format!("last used {}", ago(at))),
    ];
    format!(
        "branch {} ({})",
        short(branch.id),
        details.into_iter().flatten().collect::<Vec<_>>().join(", ")
    )
}

pub fn branches(page: &Page<BranchSummary>) -> String {
    let row = |branch: &BranchSummary| {
        let agent = branch
            .agent
            .as_ref()
            .map(|agent| format!("{agent}{}", if branch.is_subagent { " subagent" } else { "" }));
        json!({
            "id": short(branch.id), "tenant": branch.tenant, "principal": branch.principal, "agent": agent,
            "last used": branch.last_used_at.map(ago), "compactions": branch.compactions,
            "facts": branch.facts.map_or(UNAVAILABLE.into(), |facts| facts.to_string()), "first fact": branch.title,
        })
    };
    let is_local = page.data.iter().all(|branch| branch.tenant == Owner::local().tenant);
    let mut columns =
        Column::list(if is_local { "id agent" } else { "id tenant principal agent" }, "");
    columns.extend([
        Column::Text("last used"),
        Column::Number("compactions"),
        Column::Number("facts"),
        Column::Text("first fact"),
    ]);
    match (&page.data[..], &page.next_cursor) {
        ([], None) => {
            "There is no branch yet. One appears once an agent talks through the gateway.\n".into()
        }
        (data, cursor) => {
            let more = cursor
                .as_ref()
                .map(|cursor| format!("\nFor more, add --cursor {}\n", inert(cursor)));
            Table::new(columns, data.iter().map(row)).text() + &more.unwrap_or_default()
        }
    }
}

fn extraction(facts: &ExtractionFacts, why: &Unavailable) -> [(&'static str, String); 2] {
    let time = facts
        .time_ms
        .map(|ms| format!("{:.2} s in {}", ms as f64 / 1000.0, count(facts.jobs, "job")));
    let cost = facts.cost.as_ref().map(|cost| match cost.unknown_legs {
        0 => format!("{} USD in {}", cost.usd, count(cost.legs, "leg")),
        unknown => format!(
            "at least {} USD in {}, {unknown} of unknown cost",
            cost.usd,
            count(cost.legs, "leg")
        ),
    });
    [
        ("Extraction time", or_why(time, "time_ms", why)),
        ("Extraction cost", or_why(cost, "cost", why)),
    ]
}

pub fn lifetime(lifetime: &Lifetime) -> String {
    let counts = [("Branches kept", lifetime.branches), ("Compactions", lifetime.compactions)];
    let counts = counts.map(|(label, number)| (label, number.to_string()));
    "Lifetime\n".to_owned()
        + &rows(counts.into_iter().chain(extraction(&lifetime.extraction, &lifetime.unavailable)))
}

pub fn figures(
    BranchFacts { summary, window, extraction: work, unavailable: why }: &BranchFacts,
) -> String {
    let model = window.model.as_ref().map(|model| format!(" by {model}")).unwrap_or_default();
    let share = window
        .share
        .zip(window.context_tokens)
        .map(|(share, all)| format!("{:.0}% of {all}", share * 100.0));
    let block = window.block_tokens.map(|tokens| {
        if tokens == 0 { "none yet".into() } else { format!("about {tokens} tokens") }
    });
    let figures = [
        (
            "Tokens used",
            or_why(window.tokens.map(|tokens| format!("{tokens}{model}")), "tokens", why),
        ),
        ("Context", or_why(share, "share", why)),
        ("Block", or_why(block, "block_tokens", why)),
        ("Compactions", summary.compactions.to_string()),
        ("Facts", or_why(summary.facts.map(|facts| facts.to_string()), "facts", why)),
    ];
    format!(
        "B{}\n{}",
        inert(&named(summary)[1..]),
        rows(figures.into_iter().chain(extraction(work, why)))
    )
}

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

fn status(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Pending => "pending",
        StepStatus::InProgress => "in progress",
        StepStatus::Completed => "completed",
        StepStatus::Removed => "removed",
        StepStatus::Proposed => "proposed",
    }
}

pub fn line(line: &Line) -> String {
    let mark = line.status.map(|step| format!("[{}] ", status(step))).unwrap_or_default();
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
            format!(
                "  ~ {} (was {})\n",
                line(new),
                was.status.map_or("with another reason", status)
            )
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
        "Branch {}, from revision {} to {}\n{}",
        short(diff.branch),
        diff.from,
        diff.to,
        changes(&diff.changes)
    )
}

pub fn timeline(page: &Page<Revision>) -> String {
    page.data
        .iter()
        .map(|entry| heading(entry) + &changes(&entry.changes))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn edited(edited: &Edited) -> String {
    let (branch, revision) = (short(edited.branch), edited.revision);
    if !edited.is_new {
        return format!("Branch {branch} is already as you asked, at revision {revision}.\n");
    }
    let changes = changes(&edited.changes);
    format!(
        "Branch {branch} is now at revision {revision}.\n{changes}The agent's block follows at its next compaction.\n"
    )
}

pub fn erased(erased: &Erased) -> String {
    format!(
        "Erased {}, in {}. The ledger is unchanged.\n",
        count(erased.branches, "branch"),
        count(erased.records, "record")
    )
}

pub fn replay(replay: &Replay) -> String {
    let edge = |edge: &Edge| match edge {
        Edge::Summarizes { source_revision } => format!("summarizes source {source_revision}"),
        Edge::Refines(link) => link
            .revision
            .map_or("refines one that is not logged".into(), |of| format!("refines {of}")),
        Edge::Reuses(link) => {
            format!("reuses branch {}", short(link.capsule.boundary.branch_binding))
        }
        Edge::DependsOn { call_id } => format!("job {} depends on it", short(call_id)),
        Edge::HappensBefore { revision } => format!("{revision} happens before it"),
    };
    let rows = replay.data.iter().map(|one| {
        json!({
            "revision": one.revision, "cause": cause(one.cause), "edges": one.edges.iter().map(edge).collect::<Vec<_>>().join("; "),
            "digest": format!("{} {}", short(one.digest), if one.confirmed { "confirmed" } else { "DIFFERS" }),
        })
    });
    let columns =
        [vec![Column::Number("revision")], Column::list("cause digest edges", "")].concat();
    let confirmed = replay.data.iter().filter(|one| one.confirmed).count();
    let all = count(replay.data.len() as u64, "revision");
    format!(
        "{}\nRebuilt {all} of branch {} from its log, and confirmed {confirmed}.\n",
        Table::new(columns, rows).text(),
        short(replay.branch)
    )
}

pub fn explanation(fact: &Explanation) -> String {
    let why = &fact.unavailable;
    let standing = match fact.standing {
        Standing::Active => "in the block",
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
    };
    let turn = fact.turn.zip(fact.compaction).map(|(turn, window)| {
        format!("message {turn} of the window that compaction {window} closed")
    });
    let came = fact.revision.zip(fact.cause).map(|(revision, by)| {
        format!("revision {revision} of branch {}, by {}", short(fact.branch), cause(by))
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
