//! The branch API: who may call what.

mod events;
mod openapi;
mod reads;
mod status;
mod writes;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, FromRequestParts},
    http::{StatusCode, request::Parts},
    routing::{delete, get, post},
};
pub use openapi::describe;
use runtime::{
    admin::{Caller, Peer, guard, limit_bodies},
    config::AdminRole::{self, Editor, Finance, Tenant, Viewer, Worker},
};

use crate::{Console, desk::Desk, fault::Fault};

const MAX_BODY_BYTES: usize = 16 * 1024;
const MAX_BUNDLE_BYTES: usize = 4 * 1024 * 1024;

const READS: &[AdminRole] = &[Viewer, Editor];
const WRITES: &[AdminRole] = &[Editor];
const QUEUES: &[AdminRole] = &[Finance, Viewer, Editor];
const ANYONE: &[AdminRole] = &[Finance, Tenant, Worker, Viewer, Editor];

type Answer<T> = Result<Json<T>, Fault>;

pub(crate) fn router(console: Console) -> Router {
    let reads = Router::new()
        .route("/v1/branches", get(reads::branches))
        .route("/v1/latest-branch", get(reads::latest))
        .route("/v1/lifetime", get(reads::lifetime))
        .route("/v1/branches/{branch}", get(reads::branch))
        .route("/v1/branches/{branch}/revisions", get(reads::timeline))
        .route("/v1/branches/{branch}/capsule", get(reads::capsule))
        .route("/v1/branches/{branch}/diff", get(reads::diff))
        .route("/v1/branches/{branch}/replay", get(reads::replay))
        .route("/v1/branches/{branch}/export", get(reads::export))
        .route("/v1/branches/{branch}/facts/{fact}", get(reads::explain))
        .route("/v1/compaction", get(reads::chat_of_session))
        .route("/v1/compaction-events", get(events::of_all))
        .route("/v1/branches/{branch}/compaction", get(reads::chat))
        .route("/v1/branches/{branch}/compaction/events", get(events::of_branch));
    let writes = Router::new()
        .route("/v1/branches/{branch}", delete(writes::erase_branch))
        .route("/v1/branches/{branch}/remember", post(writes::remember))
        .route("/v1/branches/{branch}/forget", post(writes::forget))
        .route("/v1/branches/{branch}/restore", post(writes::restore))
        .route(
            "/v1/branches/{branch}/import",
            post(writes::import).layer(DefaultBodyLimit::max(MAX_BUNDLE_BYTES)),
        )
        .route("/v1/branches/{branch}/compaction", post(writes::compact))
        .route("/v1/branches/{branch}/compaction/approve", post(writes::approve))
        .route("/v1/branches/{branch}/compaction/cancel", post(writes::cancel))
        .route("/v1/erasures", post(writes::erase));
    let open_to = |routes: Router<Console>, roles| {
        guard(routes.with_state(console.clone()), &console.config, roles)
    };
    let mut routes = open_to(reads, READS)
        .merge(open_to(writes, WRITES))
        .merge(open_to(Router::new().route("/v1/queues", get(status::queues)), QUEUES))
        .merge(open_to(Router::new().route("/v1/me", get(status::me)), ANYONE))
        .route("/v1/openapi.json", get(status::document));
    if let Some(ledger @ Peer::At(..)) = &console.ledger {
        // A page can only call its own origin.
        for path in ["/v1/report", "/v1/reviews", "/v1/legs"] {
            routes = routes.route(path, get(status::forward).with_state(ledger.clone()));
        }
    }
    let (mib, kib) = (MAX_BUNDLE_BYTES >> 20, MAX_BODY_BYTES >> 10);
    limit_bodies(
        routes,
        MAX_BODY_BYTES,
        format!("send at most {mib} MiB to import, and {kib} KiB elsewhere"),
    )
}

impl FromRequestParts<Console> for Desk {
    type Rejection = Fault;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Fault> {
        let Console { config, store, ledger, queue, keys, tasks, erase_waiting } = console.clone();
        let elsewhere =
            || Fault::new(StatusCode::NOT_FOUND, "branches are on a gateway's admin listener");
        let caller = request.extensions.remove::<Caller>().expect("every route has a guard");
        let store = store.ok_or_else(elsewhere)?;
        Ok(Self { config, store, ledger, queue, keys, tasks, erase_waiting, caller })
    }
}
