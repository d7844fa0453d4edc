//! `carryover rules explain`.

use std::path::Path;

use anyhow::ensure;
use capsule::Allowance;
use itertools::Itertools;
use scoped::{Detail, Match, Rule, Specificity};

use super::{Touched, paths::Root};
use crate::{
    failure::refused,
    terminal::{self, inert},
};

/// With one of `rooms`, it also prints that agent's text.
pub(super) fn run(
    roots: Vec<Root>,
    path: &Path,
    rooms: &[(&str, Allowance)],
) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), refused(format!("{} is a folder; name a file", path.display())));
    let outside = format!("{} is not in {}", path.display(), roots[0].path.display());
    let touched = Touched::of(roots, &[path.into()], |_, _| true);
    let (_, files) = touched.0.first().ok_or_else(|| refused(outside))?;
    let file = files.concat() + if path.exists() { "" } else { " (not there yet)" };
    let ranked = touched.ranked();
    let mut lines = vec![match ranked.len() {
        0 => format!("No rule applies to {file}."),
        _ => format!("The rules for {file}, the most specific first, at a first touch:"),
    }];
    let texts: Vec<_> = rooms
        .iter()
        .filter_map(|(name, room)| Some((*name, scoped::first_touch(&ranked, *room)?)))
        .collect();
    for (index, found) in ranked.iter().enumerate() {
        let outcome = |(shown, words): (Detail, &str)| {
            let agents = texts.iter().filter(|(_, (_, all))| all[index] == shown).map(|it| it.0);
            let agents = agents.collect::<Vec<_>>().join(", ");
            (!agents.is_empty()).then(|| format!("   {words}: {agents}"))
        };
        let ways = [
            (Detail::Full, "in full"),
            (Detail::Index, "as an index line"),
            (Detail::Counted, "only counted"),
        ];
        lines.extend([String::new(), format!("{}. {}", index + 1, found.rule.name), why(found)]);
        lines.extend(ways.into_iter().filter_map(outcome));
    }
    for (project, files) in &touched.0 {
        let for_all = project.rules.iter().filter(|rule| rule.is_for_every_session());
        lines.extend(for_all.map(|rule| format!("In every session: {}", rule.name)).sorted());
        lines.extend(project.rules.iter().filter_map(|rule| exclusion(rule, &files[0])));
    }
    lines.extend(touched.faults().map(|fault| format!("Left out {fault}")));
    if let [(_, (text, _))] = &texts[..] {
        lines.extend([""].into_iter().chain(text.lines()).map(|line| line.replace('\t', "    ")));
    }
    terminal::print(&lines.iter().map(|line| inert(line) + "\n").collect::<String>())
}

fn exclusion(rule: &Rule, file: &str) -> Option<String> {
    let by = |excludes| {
        rule.globs.iter().find(|it| it.excludes == excludes && it.matches(file).is_some())
    };
    by(false).and(by(true)).map(|glob| format!("Excluded from {} by !{}", rule.name, glob.pattern))
}

fn why(Match { glob, specificity, .. }: &Match<'_>) -> String {
    let Specificity { is_exact, depth, globstars, fixed, wildcards } = specificity;
    let measures = match is_exact {
        true => "the exact path".into(),
        false => format!(
            "depth {depth}, `**` {}, fixed characters {fixed}, other wildcards {}",
            globstars.0, wildcards.0
        ),
    };
    format!("   by {} (line {}): {measures}", glob.pattern, glob.line)
}
