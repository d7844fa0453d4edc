//! Forwards one request and its reply. The only place where our own errors become HTTP.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderName, Method, StatusCode, Version, header, request::Parts};
use runtime::client::{self, Client};
use wire::{Protocol, Provider};

use crate::{
    Continuity, body,
    metrics::REFUSALS,
    tenants::{self, Tenants},
    upstreams::{self, Upstream, Upstreams},
};

/// From a request's headers to its reply's. Agents give up long before; this only frees the
/// gateway from one that has vanished. A reply then streams for as long as both sides stay.
const MAX_WAIT_FOR_REPLY: Duration = Duration::from_hours(1);

/// Headers that describe one connection, not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) struct Proxy {
    pub client: Client,
    pub tenants: Tenants,
    pub upstreams: Upstreams,
    pub continuity: Option<Arc<Continuity>>,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("Carryover does not know this key; send a tenant's key in the x-carryover-key header")]
    Unauthenticated,
    #[error("Carryover has no upstream of this name; add it under [upstreams]")]
    UnknownUpstream,
    #[error("Carryover cannot forward this path")]
    BadPath,
    /// Codex takes this status as its cue to use server-sent events.
    #[error("Carryover does not proxy WebSocket; use HTTP")]
    WebSocket,
    #[error("Carryover could not reach the upstream `{upstream}`: {cause}")]
    Unreachable { upstream: String, cause: String },
    #[error("Carryover's upstream did not answer in time")]
    TimedOut,
}

pub(crate) async fn handle(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let uri = head.uri.clone();
    let (name, target) = upstreams::split(&uri);
    let path = target.split('?').next().unwrap_or_default();
    let provider = Provider::of(path, &head.headers);
    let protocol = Protocol::of_path(path).filter(|_| head.method == Method::POST);
    let route = Route { upstream: proxy.upstreams.get(name, provider), target, provider, protocol };
    let forwarded =
        tokio::time::timeout(MAX_WAIT_FOR_REPLY, proxy.forward(route, head, body)).await;
    forwarded
        .unwrap_or(Err(Refusal::TimedOut))
        .unwrap_or_else(|refusal| refusal.in_shape_of(provider))
}

struct Route<'a> {
    upstream: Option<&'a Upstream>,
    target: &'a str,
    provider: Provider,
    protocol: Option<Protocol>,
}

impl Proxy {
    async fn forward(
        &self,
        route: Route<'_>,
        mut head: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        let owner = self.tenants.authenticate(&head.headers).ok_or(Refusal::Unauthenticated)?;
        let upstream = route.upstream.ok_or(Refusal::UnknownUpstream)?;
        if head
            .headers
            .get(header::UPGRADE)
            .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            return Err(Refusal::WebSocket);
        }
        head.uri = upstream.url.join(route.target).ok_or(Refusal::BadPath)?;
        head.version = Version::HTTP_11;
        remove_hop_by_hop(&mut head.headers);
        for name in [header::HOST, header::EXPECT, tenants::KEY] {
            head.headers.remove(name);
        }
        upstream.authorise(route.provider, &mut head.headers);

        let (body, watch) = match self.continuity.as_ref().zip(route.protocol) {
            Some((continuity, protocol)) => match body::hold(body).await {
                Ok(held) => (
                    held.clone().into(),
                    continuity.preview(owner, protocol, head.headers.clone(), held),
                ),
                Err(streaming) => (streaming, None),
            },
            None => (body, None),
        };
        let reply =
            self.client.request(Request::from_parts(head, body)).await.map_err(|error| {
                Refusal::Unreachable {
                    upstream: upstream.name.clone(),
                    cause: client::cause(&error),
                }
            })?;
        let mut reply = reply.map(Body::new);
        *reply.version_mut() = Version::HTTP_11;
        remove_hop_by_hop(reply.headers_mut());
        Ok(match watch {
            Some(watch) => watch.reply(reply).await,
            None => reply,
        })
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<HeaderName> = listed
        .flat_map(|names| names.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .collect();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

impl Refusal {
    fn in_shape_of(self, provider: Provider) -> Response {
        let (status, reason) = match self {
            Self::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Self::UnknownUpstream => (StatusCode::NOT_FOUND, "unknown_upstream"),
            Self::BadPath => (StatusCode::BAD_REQUEST, "bad_path"),
            Self::WebSocket => (StatusCode::UPGRADE_REQUIRED, "websocket"),
            Self::Unreachable { .. } => (StatusCode::BAD_GATEWAY, "unreachable"),
            Self::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "timed_out"),
        };
        REFUSALS.count(reason);
        if status.is_server_error() {
            tracing::warn!("{self}");
        }
        let body = provider.error_body(status, &self.to_string());
        (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}
