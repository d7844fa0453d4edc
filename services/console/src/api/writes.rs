//! The routes that change a branch, or erase.

use axum::{
    Json,
    extract::{FromRequestParts, Path, Query},
    http::request::Parts,
};
use runtime::admin::{JsonBody, PathParameters, QueryParameters, finish};

use super::Answer;
use crate::{
    desk::Desk,
    edits::Target,
    fault::Fault,
    views::{
        Bundle, ChatFacts, Condition, Edited, Erase, Erased, Forget, OfTask, Remember, Restore,
    },
};

impl<S: Send + Sync> FromRequestParts<S> for Target {
    type Rejection = Fault;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Fault> {
        let Path(branch) = Path::from_request_parts(request, state).await?;
        let Query(Condition { if_revision }) = Query::try_from_uri(&request.uri)?;
        Ok(Self { branch, if_revision })
    }
}

pub(super) async fn remember(
    desk: Desk,
    target: Target,
    body: JsonBody<Remember>,
) -> Answer<Edited> {
    desk.remember(target, body?.0).await.map(Json)
}

pub(super) async fn forget(desk: Desk, target: Target, body: JsonBody<Forget>) -> Answer<Edited> {
    desk.forget(target, body?.fact).await.map(Json)
}

pub(super) async fn restore(desk: Desk, target: Target, body: JsonBody<Restore>) -> Answer<Edited> {
    desk.restore(target, body?.revision).await.map(Json)
}

pub(super) async fn import(desk: Desk, target: Target, body: JsonBody<Bundle>) -> Answer<Edited> {
    desk.import(target, body?.0).await.map(Json)
}

pub(super) async fn compact(desk: Desk, branch: PathParameters<String>) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.compact(branch?.0)).await?))
}

pub(super) async fn approve(
    desk: Desk,
    branch: PathParameters<String>,
    of: QueryParameters<OfTask>,
) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.approve(branch?.0, of?.if_task)).await?))
}

pub(super) async fn cancel(
    desk: Desk,
    branch: PathParameters<String>,
    of: QueryParameters<OfTask>,
) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.cancel(branch?.0, of?.if_task)).await?))
}

pub(super) async fn erase_branch(desk: Desk, branch: PathParameters<String>) -> Answer<Erased> {
    Ok(Json(finish(desk.erase_branch(branch?.0)).await?))
}

pub(super) async fn erase(desk: Desk, body: JsonBody<Erase>) -> Answer<Erased> {
    Ok(Json(finish(desk.erase(body?.0)).await?))
}
