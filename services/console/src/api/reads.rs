//! The routes that change nothing.

use axum::Json;
use capsule::{FactId, Owner};
use contracts::Page;
use runtime::admin::{PathParameters, QueryParameters};

use super::Answer;
use crate::{
    desk::Desk,
    fault::Fault,
    views::{
        AtRevision, Between, BranchFacts, BranchSummary, Bundle, ChatFacts, Diff, Explanation,
        Lifetime, Listing, OfSession, Replay, Revision, RevisionInFull, Whose,
    },
};

pub(super) async fn branches(
    desk: Desk,
    query: QueryParameters<Listing>,
) -> Answer<Page<BranchSummary>> {
    desk.branches(query?.0).await.map(Json)
}

pub(super) async fn latest(desk: Desk, query: QueryParameters<Whose>) -> Answer<BranchSummary> {
    desk.latest(query?.0).await.map(Json)
}

pub(super) async fn lifetime(desk: Desk, query: QueryParameters<Whose>) -> Answer<Lifetime> {
    desk.lifetime(query?.0).await.map(Json)
}

pub(super) async fn branch(desk: Desk, branch: PathParameters<String>) -> Answer<BranchFacts> {
    Ok(Json(desk.branch_facts(desk.open_named(&branch?).await?).await))
}

pub(super) async fn timeline(desk: Desk, branch: PathParameters<String>) -> Answer<Page<Revision>> {
    Ok(Json(Page { data: desk.open_named(&branch?).await?.timeline()?, next_cursor: None }))
}

pub(super) async fn capsule(
    desk: Desk,
    branch: PathParameters<String>,
    query: QueryParameters<AtRevision>,
) -> Answer<RevisionInFull> {
    let (revision, opened) = (query?.revision, desk.open_named(&branch?).await?);
    opened.in_full(revision.unwrap_or(opened.current)).map(Json)
}

pub(super) async fn diff(
    desk: Desk,
    branch: PathParameters<String>,
    query: QueryParameters<Between>,
) -> Answer<Diff> {
    let between = query?.0;
    desk.open_named(&branch?).await?.diff(between).map(Json)
}

pub(super) async fn replay(desk: Desk, branch: PathParameters<String>) -> Answer<Replay> {
    Ok(Json(desk.open_named(&branch?).await?.replay()))
}

pub(super) async fn export(
    desk: Desk,
    branch: PathParameters<String>,
    query: QueryParameters<AtRevision>,
) -> Answer<Bundle> {
    let revision = query?.revision;
    desk.open_named(&branch?).await?.export(revision).map(Json)
}

pub(super) async fn explain(
    desk: Desk,
    path: PathParameters<(String, String)>,
) -> Answer<Explanation> {
    let (branch, fact) = path?.0;
    let fact = fact.parse().map(FactId).map_err(|_| Fault::missing("fact"))?;
    desk.explain(desk.open_named(&branch).await?, fact).await.map(Json)
}

pub(super) async fn chat(desk: Desk, branch: PathParameters<String>) -> Answer<ChatFacts> {
    desk.chat_facts(&desk.chat(&branch?).await?).await.map(Json)
}

pub(super) async fn chat_of_session(
    desk: Desk,
    query: QueryParameters<OfSession>,
) -> Answer<ChatFacts> {
    let OfSession { session, tenant, principal } = query?.0;
    if session.is_empty() {
        return Err(Fault::refused("session: must not be empty"));
    }
    let owner = desk.owner(tenant, principal)?;
    // A misspelt one would look like a chat that is never compacted.
    if owner != Owner::local() && desk.console.config.tenant(&owner.tenant).is_none() {
        return Err(Fault::missing("tenant"));
    }
    let binding = owner.bind(&contracts::declared_ids(&session));
    desk.chat_facts(&desk.store.chat(&owner, binding)).await.map(Json)
}
