//! Words an audit for the terminal.

use itertools::Itertools;

use super::{
    judge::{Fate, Outcome},
    report::{Audited, Report},
};
use crate::terminal;

/// `--json` lists them all.
const MAX_UNREAD_LINES: usize = 10;

const NOT_JUDGED: [(Outcome, &str); 4] = [
    (
        Outcome::Encrypted,
        "Codex's summary is encrypted. It keeps your newest messages beside that.",
    ),
    (Outcome::Partial, "only a part of the conversation was summarised."),
    (Outcome::NoSummary, "the transcript does not hold the summary."),
    (Outcome::NoHistory, "no transcript holds what was said before."),
];

pub fn of(report: &Report) -> String {
    let losses = report.with_outcome(Outcome::Judged).map(losses);
    let rest = [carried(report), not_judged(report), unread(report), next_step(report)];
    let paragraphs = [vec![total(report), extent(report)]].into_iter().chain(losses).chain(rest);
    let written =
        |lines: Vec<String>| lines.iter().map(|line| terminal::inert(line) + "\n").join("");
    paragraphs.filter(|lines| !lines.is_empty()).map(written).join("\n")
}

fn total(report: &Report) -> String {
    let judged = report.with_outcome(Outcome::Judged).count();
    let (rules, compactions) = (count(report.rules, "rule"), count(judged, "compaction"));
    match report.lost {
        _ if report.transcripts == 0 => "Found no session of Claude Code or Codex.".into(),
        _ if report.compactions.is_empty() => {
            "No session has been compacted, so no summary has lost anything.".into()
        }
        _ if judged == 0 => "Found no compaction to judge.".into(),
        _ if report.rules == 0 => format!("Found no rule of yours to lose in {compactions}."),
        0 => format!("In {compactions}, your agent seems to have lost none of your {rules}."),
        lost => format!(
            "In {compactions}, your agent seems to have lost {lost} of your {rules}. Carryover would have kept {}.",
            if lost == 1 { "it" } else { "them" }
        ),
    }
}

fn extent(report: &Report) -> String {
    let project = report.project.as_ref().map(|it| format!(" of {it}")).unwrap_or_default();
    let read = match report.transcripts {
        0 => format!("Looked for transcripts{project} in {}.", report.searched.join(", ")),
        read => format!("Read {}{project}.", count(read, "transcript")),
    };
    let skipped =
        [(report.subagents, "of subagents"), (report.in_other_projects, "of other projects")];
    let skipped = skipped.iter().filter(|(files, _)| *files > 0);
    match skipped.map(|(files, whose)| format!("{files} {whose}")).join(" and ") {
        skipped if skipped.is_empty() => read,
        skipped => format!("{read} Skipped {skipped}."),
    }
}

fn losses(compaction: &Audited) -> Vec<String> {
    let Audited { agent, project, time, file, rules, .. } = compaction;
    let with_fate = |fate| rules.iter().filter(move |rule| rule.fate == fate);
    let (lost, earlier) = (with_fate(Fate::Lost).count(), with_fate(Fate::LostEarlier).count());
    if lost == 0 {
        return Vec::new();
    }
    let time = time.map(|time| time.to_rfc3339()[..16].replace('T', " ") + " UTC");
    let place = [project.clone(), time, Some(agent.to_string())].into_iter().flatten().join(", ");
    let mut lines = vec![format!("{place}: lost {lost} of {}", count(rules.len(), "rule"))];
    lines.extend(with_fate(Fate::Lost).map(|rule| format!("  - {}", rule.text)));
    lines.extend((earlier > 0).then(|| format!("  Still missing from before: {earlier}")));
    lines.push(format!("  In {file}"));
    lines
}

fn carried(report: &Report) -> Vec<String> {
    let compactions = report.with_outcome(Outcome::Carried).count();
    let saved = match report.different_rules(Outcome::Carried, Fate::is_missing) {
        0 => String::new(),
        rules => format!(" There it kept {} that the agent had lost.", count(rules, "rule")),
    };
    let line =
        format!("Not counted: {} that Carryover carried.{saved}", count(compactions, "compaction"));
    Vec::from_iter((compactions > 0).then_some(line))
}

fn not_judged(report: &Report) -> Vec<String> {
    let line = |(outcome, why): &(Outcome, &str)| {
        let compactions = report.with_outcome(*outcome).count();
        (compactions > 0)
            .then(|| format!("Could not judge {}: {why}", count(compactions, "compaction")))
    };
    NOT_JUDGED.iter().filter_map(line).collect()
}

fn unread(report: &Report) -> Vec<String> {
    if report.unread.is_empty() {
        return Vec::new();
    }
    let listed = report.unread.iter().take(MAX_UNREAD_LINES);
    let mut lines = vec!["Could not read, or not in full:".to_owned()];
    lines.extend(listed.map(|unread| format!("  {}: {}", unread.file, unread.why)));
    let more = report.unread.len().saturating_sub(MAX_UNREAD_LINES);
    lines.extend((more > 0).then(|| format!("  and {more} more, which --json lists")));
    lines
}

fn next_step(report: &Report) -> Vec<String> {
    let lines: &[&str] = match report.lost {
        _ if report.transcripts == 0 && report.in_other_projects > 0 => {
            &["Leave out --project to read the sessions of every project."]
        }
        _ if report.transcripts == 0 => {
            &["If your transcripts are elsewhere, name their folder: carryover audit FOLDER"]
        }
        _ if report.compactions.is_empty() => &[
            "Run this again after a long session, or after /compact. `carryover demo` shows a loss now.",
        ],
        0 => &[
            "`carryover audit --json` lists each compaction, with its rules and where they survived.",
        ],
        _ => &[
            "Rules are matched by their words, with no model. A line above may be a one-off, or be in the",
            "summary in other words, and some losses go unnoticed.",
            "To keep your rules from now on, run `carryover setup`.",
        ],
    };
    lines.iter().map(|line| (*line).to_owned()).collect()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
