//! The routes that change a branch, or erase.

use axum::Json;
use runtime::admin::{Asked, Named, Sent, finish};

use super::Answer;
use crate::{
    desk::Desk,
    edits::Target,
    fault::Fault,
    views::{
        Bundle, ChatFacts, Condition, Edited, Erase, Erased, Forget, OfTask, Remember, Restore,
    },
};

fn target(branch: String, condition: Asked<Condition>) -> Result<Target, Fault> {
    Ok(Target { branch, if_revision: condition?.if_revision })
}

pub(super) async fn remember(
    desk: Desk,
    branch: Named<String>,
    condition: Asked<Condition>,
    body: Sent<Remember>,
) -> Answer<Edited> {
    desk.remember(target(branch?.0, condition)?, body?.0).await.map(Json)
}

pub(super) async fn forget(
    desk: Desk,
    branch: Named<String>,
    condition: Asked<Condition>,
    body: Sent<Forget>,
) -> Answer<Edited> {
    desk.forget(target(branch?.0, condition)?, body?.fact).await.map(Json)
}

pub(super) async fn restore(
    desk: Desk,
    branch: Named<String>,
    condition: Asked<Condition>,
    body: Sent<Restore>,
) -> Answer<Edited> {
    desk.restore(target(branch?.0, condition)?, body?.revision).await.map(Json)
}

pub(super) async fn import(
    desk: Desk,
    branch: Named<String>,
    condition: Asked<Condition>,
    body: Sent<Bundle>,
) -> Answer<Edited> {
    desk.import(target(branch?.0, condition)?, body?.0).await.map(Json)
}

pub(super) async fn compact(desk: Desk, branch: Named<String>) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.compact(branch?.0)).await?))
}

pub(super) async fn approve(
    desk: Desk,
    branch: Named<String>,
    of: Asked<OfTask>,
) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.approve(branch?.0, of?.if_task)).await?))
}

pub(super) async fn cancel(
    desk: Desk,
    branch: Named<String>,
    of: Asked<OfTask>,
) -> Answer<ChatFacts> {
    Ok(Json(finish(desk.cancel(branch?.0, of?.if_task)).await?))
}

pub(super) async fn erase_branch(desk: Desk, branch: Named<String>) -> Answer<Erased> {
    Ok(Json(finish(desk.erase_branch(branch?.0)).await?))
}

pub(super) async fn erase(desk: Desk, body: Sent<Erase>) -> Answer<Erased> {
    Ok(Json(finish(desk.erase(body?.0)).await?))
}
