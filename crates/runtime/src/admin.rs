//! The admin listener: probes, metrics, and the keys that guard the `/v1` API.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::Request,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use capsule::Label;
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use serde_json::json;
use tower_service::Service;

use crate::{
    config::{AdminKey, AdminRole, Config, KeyHash},
    live::Live,
    loopback, metrics,
};

const WAITING: &str = "the ledger has not reached PostgreSQL yet";

/// Serves whichever router `live` holds when a request comes.
pub fn serving(live: Live<Router>) -> Router {
    Router::new()
        .fallback(async move |request: Request| Router::clone(&live.get()).call(request).await)
}

/// A process is ready once it has an `api`, whatever its servers do: a gateway whose store is down
/// still proxies.
pub fn router(config: &Config, api: Option<Router>) -> Router {
    let is_local = config.tenants.is_empty();
    let api = api.map(|api| api.route("/readyz", get(async || "ok\n"))).unwrap_or_else(|| {
        let waits = any(async || error(StatusCode::SERVICE_UNAVAILABLE, WAITING));
        Router::new().route("/readyz", waits.clone()).route("/v1/{*rest}", waits)
    });
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(async || metrics::render()))
        .merge(api)
        .fallback(async || error(StatusCode::NOT_FOUND, "there is nothing at this path"))
        .method_not_allowed_fallback(async || {
            error(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method; see `Allow`")
        })
        .layer(middleware::from_fn(move |request: Request, next: Next| async move {
            if is_local && loopback::is_foreign(request.headers()) {
                return error(StatusCode::FORBIDDEN, loopback::FOREIGN);
            }
            next.run(request).await
        }))
}

pub fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "error": { "message": message } }))).into_response()
}

/// Who sent a request that [`guard`] let in. It is in the request's extensions.
#[derive(Debug, Clone)]
pub struct Caller {
    /// For the record of who did what: the start of its key's hash.
    pub name: String,
    /// The one tenant that it may see, if its key is a tenant's.
    pub tenant: Option<Label>,
}

/// Opens `routes` only to keys with one of `roles`, and to an admin's.
pub fn guard(routes: Router, config: &Config, roles: &'static [AdminRole]) -> Router {
    if config.admin_is_open() {
        return routes.route_layer(Extension(Caller { name: "local".into(), tenant: None }));
    }
    let keys: Arc<[AdminKey]> = config.admin.keys.clone().into();
    routes.route_layer(middleware::from_fn(move |mut request: Request, next: Next| {
        let sent = key_of(&keys, request.headers()).cloned();
        async move {
            match sent {
                Some(key) if key.role == AdminRole::Admin || roles.contains(&key.role) => {
                    let name = format!("key {:.8}", key.key_sha256.to_string());
                    request.extensions_mut().insert(Caller { name, tenant: key.tenant });
                    next.run(request).await
                }
                Some(key) => {
                    let allowed = [roles, &[AdminRole::Admin]].concat();
                    let why = format!(
                        "this key's role may not do that: it is {:?}, and not one of {allowed:?}",
                        key.role
                    );
                    error(StatusCode::FORBIDDEN, &why.to_lowercase())
                }
                None => error(
                    StatusCode::UNAUTHORIZED,
                    "send a key of admin.keys as `Authorization: Bearer KEY`",
                ),
            }
        }
    }))
}

fn key_of<'a>(keys: &'a [AdminKey], headers: &HeaderMap) -> Option<&'a AdminKey> {
    let sent = KeyHash::of(headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Bearer ")?);
    keys.iter().find(|key| key.key_sha256.matches(&sent))
}
