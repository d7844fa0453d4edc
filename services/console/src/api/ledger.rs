//! Passes finance's routes on to a ledger in another process, since a page can only call its own origin.

use std::time::Duration;

use axum::{
    Router,
    extract::{Request, State},
    http::{
        StatusCode,
        header::{CONTENT_TYPE, VIA},
    },
    response::{IntoResponse, Response},
    routing::{get, post},
};
use config::Config;
use runtime::admin::{Call, Credential, Peer, Refusal, Route, guarded};

use super::ANYONE;

/// A verification or a correction takes time by the leg.
const PATIENCE: Duration = Duration::from_hours(1);
const READS: &str = "/v1/legs /v1/reviews /v1/report /v1/entries /v1/statements /v1/exports/{export} \
    /v1/budgets /v1/prices /v1/verification /v1/closes /v1/closes/{month}";
const CHANGES: &str =
    "/v1/prices /v1/prices/import /v1/reconciliations /v1/corrections /v1/closes/{month}";

/// A ledger with no keys trusts this process, so a caller must have a key that this process knows.
pub(super) fn router(ledger: &Peer, config: &Config) -> Router {
    let reads = READS.split(' ').map(|path| ("get", path, get(forward)));
    let changes = CHANGES.split(' ').map(|path| ("post", path, post(forward)));
    // The ledger's own routes describe them.
    let (tag, id, summary, roles) = ("ledger", "", "", ANYONE);
    let route = |(method, path, handler)| Route {
        method,
        path,
        handler,
        roles,
        tag,
        id,
        summary,
        parts: Vec::new(),
    };
    guarded(reads.chain(changes).map(route).collect(), ledger, config)
}

/// The ledger checks the key's role, and the size of the body.
async fn forward(ledger: State<Peer>, request: Request) -> Result<Response, Refusal> {
    let (credential, (head, body)) = (Credential::of(&request), request.into_parts());
    if head.headers.get(VIA).is_some_and(|via| via == Peer::VIA) {
        return Err(Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "ledger.url names a gateway; set it to the ledger's admin listener".into(),
        ));
    }
    let path = head.uri.path_and_query().map_or("", |path| path.as_str());
    let call =
        Call { method: head.method, path, body: None, credential: &credential, patience: PATIENCE };
    let (mut head, body) = ledger.open(call, Some(body)).await?.into_parts();
    let media_type = head.headers.remove(CONTENT_TYPE).map(|value| [(CONTENT_TYPE, value)]);
    Ok((head.status, media_type, body).into_response())
}
