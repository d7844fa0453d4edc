//! Finds the fact that a person means by the start of its id, or by some of its words.

use capsule::FactId;
use console::views::{Line, Revision, RevisionInFull};
use contracts::Page;

use super::{
    client::{Client, refused},
    text,
};

const MIN_DIGITS: usize = 4;
const MAX_LISTED: usize = 10;

/// What stands is tried first, then what the capsule has replaced, and then what has left it.
pub async fn fact(client: &Client, branch: &str, name: &str) -> anyhow::Result<FactId> {
    if let Ok(id) = name.trim().parse() {
        return Ok(FactId(id));
    }
    let current: RevisionInFull = client.get(&format!("{branch}/capsule")).await?;
    let replaced = current.capsule.contents().facts().map(Line::from).collect();
    if let Some(found) = [current.lines, replaced].into_iter().find_map(|lines| only(lines, name)) {
        return found;
    }
    let timeline: Page<Revision> = client.get(&format!("{branch}/revisions")).await?;
    let changes = timeline.data.iter().flat_map(|revision| &revision.changes);
    only(changes.map(|change| change.line().clone()).collect(), name).unwrap_or_else(|| {
        Err(refused(format!(
            "no fact of this branch matches {name:?}; `carryover show` lists them"
        ))
        .into())
    })
}

/// `None` if nothing matches.
fn only(mut lines: Vec<Line>, name: &str) -> Option<anyhow::Result<FactId>> {
    let plain = |text: &str| {
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .trim_end_matches(['.', '!'])
            .to_lowercase()
    };
    let name = Some(plain(name)).filter(|name| !name.is_empty())?;
    lines.sort_by_key(|line| line.id);
    lines.dedup_by_key(|line| line.id);
    let is_exact = |line: &Line| {
        plain(&line.text) == name
            || name.len() >= MIN_DIGITS && line.id.to_string().starts_with(&name)
    };
    let has_exact = lines.iter().any(is_exact);
    lines.retain(|line| if has_exact { is_exact(line) } else { plain(&line.text).contains(&name) });
    match &lines[..] {
        [] => None,
        [line] => Some(Ok(line.id)),
        several => {
            let listed: String = several
                .iter()
                .take(MAX_LISTED)
                .map(|line| format!("\n  {}", text::line(line)))
                .collect();
            Some(Err(refused(format!(
                "{} facts match; name one by its id:{listed}",
                several.len()
            ))
            .into()))
        }
    }
}
