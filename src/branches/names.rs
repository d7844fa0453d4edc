//! Finds the branch and the fact that a person means.

use axum::http::StatusCode;
use capsule::{FactId, Query, Section};
use console::views::{
    BranchFacts, BranchSummary, Line, MAX_LIMIT, Preview, Quotation, Recalled, Revision,
    RevisionInFull,
};
use contracts::Page;
use runtime::admin::{Refusal, with_query};

use super::{
    Pick,
    client::{Client, is_missing},
    here::Here,
    text,
};
use crate::failure::refused;

const MIN_DIGITS: usize = 4;
const MAX_LISTED: usize = 10;

/// The path of the branch: the one with this id or session or, with no name, this project's latest.
pub async fn branch(client: &Client, Pick { branch, whose }: &Pick) -> anyhow::Result<String> {
    let Some(name) = branch.as_ref().map(|name| name.trim().to_lowercase()) else {
        return Ok(format!("/v1/branches/{}", Here::find()?.usual(client, whose).await?.id));
    };
    // Only digits ever go into the path.
    if !name.is_empty() && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let path = format!("/v1/branches/{name}");
        match client.get::<BranchFacts>(&path).await {
            Ok(found) if whose.has(&found.summary.tenant, &found.summary.principal) => {
                return Ok(path);
            }
            // One that cannot be read is there all the same, to be replayed or erased.
            Err(error) if !is_missing(&error) && whose.is_anyone() => return Ok(path),
            Err(error) if !is_missing(&error) => return Err(error),
            _ => {}
        }
    }
    let session =
        |branch: &BranchSummary| branch.session.as_ref().map(|id| id.as_str().to_lowercase());
    let (mut found, mut cursor, mut has_exact) = (Vec::new(), None, false);
    // The whole of an old id counts for more than the start of a new one.
    while !has_exact {
        let paging = [("limit", Some(MAX_LIMIT.to_string())), ("cursor", cursor)];
        let query = [&whose.query()[..], &paging].concat();
        let page: Page<BranchSummary> = client.get(&with_query("/v1/branches", &query)).await?;
        found.extend(
            page.data.into_iter().filter(|it| session(it).is_some_and(|id| id.starts_with(&name))),
        );
        has_exact = found.iter().any(|branch| session(branch).as_ref() == Some(&name));
        cursor = page.next_cursor;
        if cursor.is_none() {
            break;
        }
    }
    let is_meant =
        |id: String| id == name || !has_exact && name.len() >= MIN_DIGITS && id.starts_with(&name);
    found.retain(|branch| {
        session(branch).is_some_and(is_meant) && (has_exact || !branch.is_subagent)
    });
    match &found[..] {
        [] => Err(Refusal(
            StatusCode::NOT_FOUND,
            format!("there is no session {name:?}; `carryover sessions` lists them"),
        )
        .into()),
        [only] => Ok(format!("/v1/branches/{}", only.id)),
        several => Err(ambiguous("sessions", several.iter().map(text::named))),
    }
}

fn ambiguous(things: &str, matches: impl ExactSizeIterator<Item = String>) -> anyhow::Error {
    let count = matches.len();
    let listed: String = matches.take(MAX_LISTED).map(|one| format!("\n  {one}")).collect();
    refused(format!("{count} {things} match; name one by its id:{listed}")).into()
}

/// By the start of its id, or some of its words. What would be carried is tried first, then what that has
/// replaced, then what has left it, and last any other sentence that the user typed.
pub async fn fact(client: &Client, branch: &str, name: &str) -> anyhow::Result<FactId> {
    if let Ok(id) = name.trim().parse() {
        return Ok(FactId(id));
    }
    let preview: Preview = client.get(&format!("{branch}/preview")).await?;
    if let Some(found) = only(preview.lines, name) {
        return Ok(found?.id);
    }
    let current: RevisionInFull = client.get(&format!("{branch}/capsule")).await?;
    let replaced = current.capsule.contents().facts().map(Line::from).collect();
    let timeline: Page<Revision> = client.get(&format!("{branch}/revisions")).await?;
    let changes = timeline.data.iter().flat_map(|revision| &revision.changes);
    let gone = changes.map(|change| change.line().clone()).chain(preview.forgotten).collect();
    if let Some(found) = [replaced, gone].into_iter().find_map(|lines| only(lines, name)) {
        return Ok(found?.id);
    }
    Ok(only(typed(client, branch, name).await?, name).unwrap_or_else(|| Err(no_fact(name)))?.id)
}

/// Among what the session has forgotten. With no `name`, it is left to be the last.
pub async fn forgotten(
    client: &Client,
    branch: &str,
    name: &str,
) -> anyhow::Result<Option<FactId>> {
    if name.is_empty() {
        return Ok(None);
    }
    let preview: Preview = client.get(&format!("{branch}/preview")).await?;
    match only(preview.forgotten, name) {
        Some(found) => Ok(Some(found?.id)),
        None => fact(client, branch, name).await.map(Some),
    }
}

async fn typed(client: &Client, branch: &str, name: &str) -> anyhow::Result<Vec<Line>> {
    if Query::new(name).is_none() {
        return Ok(Vec::new());
    }
    let query =
        [("branch", branch.rsplit('/').next().map(Into::into)), ("words", Some(name.into()))];
    let recalled: Recalled = client.get(&with_query("/v1/recall", &query)).await?;
    // What a handoff's source holds is that session's to forget.
    let own = recalled.data.into_iter().filter(|it| {
        it.branch.id.to_string().starts_with(query[0].1.as_deref().unwrap_or_default())
    });
    let line = |it: Quotation| Line {
        id: it.id,
        section: Section::SaidEarlier,
        text: it.text,
        rationale: None,
        status: None,
    };
    Ok(own.map(line).collect())
}

pub fn no_fact(name: &str) -> anyhow::Error {
    refused(format!("no fact of this session matches {name:?}; `carryover show` lists them")).into()
}

/// `None` if nothing matches.
pub fn only(mut lines: Vec<Line>, name: &str) -> Option<anyhow::Result<Line>> {
    let (query, asked, digits) = (Query::new(name)?, words(name), name.trim().to_lowercase());
    lines.sort_by_key(|line| line.id);
    lines.dedup_by_key(|line| line.id);
    let is_exact = |line: &Line| {
        words(&line.text) == asked
            || digits.len() >= MIN_DIGITS && line.id.to_string().starts_with(&digits)
    };
    let has_exact = lines.iter().any(is_exact);
    lines.retain(|line| if has_exact { is_exact(line) } else { query.is_in(&line.text) });
    match &lines[..] {
        [] => None,
        [line] => Some(Ok(line.clone())),
        several => Some(Err(ambiguous("facts", several.iter().map(text::line)))),
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}
