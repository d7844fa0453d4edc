//! The routes that are about no branch.

use std::time::Duration;

use axum::{
    Extension, Json,
    body::Body,
    extract::{Request, State},
    http::{
        Method, StatusCode,
        header::{CONTENT_TYPE, VIA},
    },
    response::{IntoResponse, Response},
};
use runtime::admin::{Call, Caller, Credential, Peer, Refusal};

use crate::{
    Console,
    fault::Fault,
    views::{Me, Queues},
};

const WAIT_FOR_LEDGER: Duration = Duration::from_secs(40);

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

/// The ledger checks the key.
pub(super) async fn forward(ledger: State<Peer>, request: Request) -> Result<Response, Refusal> {
    let (credential, (head, _)) = (Credential::of(&request), request.into_parts());
    if head.headers.get(VIA).is_some_and(|via| via == Peer::VIA) {
        return Err(Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "ledger.url names a gateway; set it to the ledger's admin listener".into(),
        ));
    }
    let path = head.uri.path_and_query().map_or("", |path| path.as_str());
    let call = Call {
        method: Method::GET,
        path,
        body: None,
        credential: &credential,
        patience: WAIT_FOR_LEDGER,
    };
    let (mut head, body) = ledger.send(call).await?.into_parts();
    let media_type = head.headers.remove(CONTENT_TYPE).map(|value| [(CONTENT_TYPE, value)]);
    Ok((head.status, media_type, Body::from(body)).into_response())
}
