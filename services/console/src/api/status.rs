//! The routes that are about no branch.

use axum::{
    Extension, Json,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use runtime::admin::Caller;

use crate::{
    Console,
    fault::Fault,
    views::{Me, Queues},
};

pub(super) async fn me(console: State<Console>, Extension(caller): Extension<Caller>) -> Json<Me> {
    let Caller { roles, tenant, principal, .. } = caller;
    Json(Me {
        roles,
        tenant,
        principal,
        has_branches: console.store.is_some(),
        has_projects: console.machine.is_some(),
        has_ledger: console.ledger.is_some(),
    })
}

pub(super) async fn queues(
    console: State<Console>,
    caller: Extension<Caller>,
) -> Result<Json<Queues>, Fault> {
    if caller.tenant.is_some() {
        return Err(Fault::new(
            StatusCode::FORBIDDEN,
            "the queues hold every tenant's work, and this key may see only its own",
        ));
    }
    Ok(Json(console.queues().await))
}

pub(super) async fn document() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], include_str!("../../../../schemas/openapi.json"))
}
