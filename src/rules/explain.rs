//! `carryover rules explain`.

use std::path::Path;

use capsule::Allowance;
use scoped::{Match, Shown, Specificity};

use super::{
    paths,
    project::{Project, describe},
};
use crate::{
    branches::refused,
    terminal::{self, inert},
};

/// With one of `rooms`, it also prints that agent's text.
pub(super) fn run(
    project: &Project,
    path: &Path,
    rooms: &[(&str, Allowance)],
) -> anyhow::Result<()> {
    let outside = format!("{} is not a file of {}", path.display(), project.root.display());
    let file = paths::relative(&project.root, path).filter(|_| !path.is_dir());
    let files = [file.ok_or_else(|| refused(outside))?];
    let ranked = scoped::rank([(&project.rules[..], &files[..])]);
    let mut lines = vec![match ranked.len() {
        0 => format!("No rule applies to {}.", files[0]),
        _ => format!("The rules for {}, the most specific first, at a first touch:", files[0]),
    }];
    let texts: Vec<_> = rooms
        .iter()
        .filter_map(|(name, room)| Some((*name, scoped::first_touch(&ranked, *room)?)))
        .collect();
    for (index, found) in ranked.iter().enumerate() {
        let outcome = |(shown, words): (Shown, &str)| {
            let agents = texts.iter().filter(|(_, (_, all))| all[index] == shown).map(|it| it.0);
            let agents = agents.collect::<Vec<_>>().join(", ");
            (!agents.is_empty()).then(|| format!("   {words}: {agents}"))
        };
        let ways = [
            (Shown::Full, "in full"),
            (Shown::Index, "as an index line"),
            (Shown::Counted, "only counted"),
        ];
        lines.extend([String::new(), format!("{}. {}", index + 1, found.rule.name), why(found)]);
        lines.extend(ways.into_iter().filter_map(outcome));
    }
    for rule in project.rules.iter().filter(|rule| rule.applies_to(&files[0]).is_none()) {
        let mut matching = rule.globs.iter().filter(|glob| glob.matches(&files[0]).is_some());
        if matching.clone().any(|glob| !glob.excludes) {
            let by = matching.find(|glob| glob.excludes).map_or("", |glob| &glob.pattern);
            lines.push(format!("Excluded from {} by !{by}", rule.name));
        }
    }
    lines
        .extend(project.broken.iter().map(|(name, it)| format!("Left out {}", describe(name, it))));
    if let [(_, (text, _))] = &texts[..] {
        lines.extend([""].into_iter().chain(text.lines()).map(|line| line.replace('\t', "    ")));
    }
    terminal::print(&lines.iter().map(|line| inert(line) + "\n").collect::<String>())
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
