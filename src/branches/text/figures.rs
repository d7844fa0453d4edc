//! Lists and figures.

use capsule::Owner;
use console::views::{BranchFacts, BranchSummary, Erased, ExtractionFacts, Lifetime, Unavailable};
use contracts::Page;
use itertools::Itertools;
use ledger::table::{Column, Table};
use serde_json::json;

use super::{UNAVAILABLE, ago, chats::standing, clipped, count, or_why, rows, short};
use crate::terminal::{inert, path};

const MAX_TITLE_CHARS: usize = 50;

pub fn named(branch: &BranchSummary) -> String {
    let owner = Owner { tenant: branch.tenant.clone(), principal: branch.principal.clone() };
    let details =
        [
            (owner != Owner::local()).then(|| format!("{} of {}", owner.principal, owner.tenant)),
            branch.agent.as_ref().map(ToString::to_string),
            Some(branch.project.as_ref().map_or("no known project".into(), |it| {
                format!("in {}", path(it.as_str().as_ref()))
            })),
            standing(branch),
            branch.last_used_at.map(|at| format!("last used {}", ago(at))),
        ];
    let title = branch
        .title
        .as_ref()
        .map(|it| format!(" “{}”", clipped(it, MAX_TITLE_CHARS)))
        .unwrap_or_default();
    format!("session {}{title} ({})", short(branch.id), details.into_iter().flatten().join(", "))
}

/// The same, to open a line.
pub fn heading(branch: &BranchSummary) -> String {
    format!("S{}\n", inert(&named(branch)[1..]))
}

pub fn branches(page: &Page<BranchSummary>, is_all: bool) -> String {
    let row = |branch: &BranchSummary| {
        let kind = if branch.is_subagent { " subagent" } else { "" };
        let standing = standing(branch).map(|it| format!(", {it}")).unwrap_or_default();
        let agent = branch.agent.as_ref().map(|agent| format!("{agent}{kind}{standing}"));
        json!({
            "id": short(branch.id), "tenant": branch.tenant, "principal": branch.principal, "agent": agent,
            "project": branch.project.as_ref().map(|project| clipped(project.name(), 24)),
            "last used": branch.last_used_at.map(ago), "compactions": branch.compactions,
            "title": branch.title.as_ref().map(|it| clipped(it, MAX_TITLE_CHARS)),
        })
    };
    let is_local = page.data.iter().all(|branch| branch.tenant == Owner::local().tenant);
    let mut columns = Column::list(
        if is_local { "id project agent" } else { "id tenant principal project agent" },
        "",
    );
    columns.extend([
        Column::Text("last used"),
        Column::Number("compactions"),
        Column::Text("title"),
    ]);
    match (&page.data[..], &page.next_cursor) {
        ([], None) if !is_all => "No session matches.\n".into(),
        ([], None) => {
            "There is no session yet. With hooks, one appears once you type. Through a gateway,\n\
            any agent but Claude Code, Codex and OpenCode appears only at its first compaction.\n"
                .into()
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
    let counts = [("Sessions kept", lifetime.branches), ("Compactions", lifetime.compactions)];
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
        ("Agent's own id", summary.session.as_ref().map_or("none".into(), ToString::to_string)),
        (
            "Tokens used",
            or_why(window.tokens.map(|tokens| format!("{tokens}{model}")), "tokens", why),
        ),
        ("Context", or_why(share, "share", why)),
        ("Block", or_why(block, "block_tokens", why)),
        (
            "Compactions",
            summary.compactions.to_string()
                + &summary
                    .tally
                    .map(|it| format!("; at the last, Carryover {it}"))
                    .unwrap_or_default(),
        ),
    ];
    let lost = why.get("facts").map(|why| ("Facts", format!("{UNAVAILABLE}: {why}")));
    heading(summary) + &rows(figures.into_iter().chain(lost).chain(extraction(work, why)))
}

pub fn erased(what: &str, erased: &Erased) -> String {
    if erased.records == 0 {
        return format!(
            "Nothing was stored for {what}. If you expected some, check the spelling.\n"
        );
    }
    let (branches, records) = (count(erased.branches, "session"), count(erased.records, "record"));
    format!("Erased {what}: {branches}, in {records}. The ledger is unchanged.\n")
}
