//! What a tenant may ask of a provider: which paths with the operator's credential, and which models.

use bytes::Bytes;
use config::ModelPattern;
use http::{HeaderMap, Method, request::Parts};
use runtime::server::compute;
use wire::Inference;

use crate::{body, refusal::Refusal, room::Quota, tenants::Tenant, upstreams::Upstream};

/// What is left to do about a request whose method and path are allowed.
pub(crate) struct Allowed<'a> {
    pub has_credential: bool,
    /// Its body may name only these.
    pub models: Option<Models<'a>>,
}

pub(crate) struct Models<'a> {
    listed: &'a [ModelPattern],
    in_body: InBody,
}

/// What a request's body must show of its model.
#[derive(Clone, Copy)]
enum InBody {
    AtLeastOne,
    /// The path has named it, and the body is JSON that may name more.
    Any,
    /// The operator has listed the path, whose body need not be JSON.
    AnyIfJson,
}

impl Tenant {
    /// `path` is what follows the upstream's URL.
    pub fn allows(
        &self,
        upstream: &Upstream,
        Parts { method, .. }: &Parts,
        path: &str,
        is_socket: bool,
    ) -> Result<Allowed<'_>, Refusal> {
        let is_guarded = upstream.has_credential() && !self.is_operator();
        if !is_guarded && self.models.is_none() {
            return Ok(Allowed { has_credential: true, models: None });
        }
        let inference = Inference::of(method, path, is_socket);
        let is_listed = upstream.paths.iter().any(|listed| listed.matches(method, path));
        let (listed, named, in_body) = match (inference, &self.models) {
            // Agents send one to see whether the provider is there.
            (None, _) if !is_listed && method == Method::HEAD => {
                return Ok(Allowed { has_credential: false, models: None });
            }
            (None, _) if !is_listed => return Err(Refusal::NotInference(upstream.name.clone())),
            (None, Some(listed)) => (listed, None, InBody::AnyIfJson),
            (Some(Inference::Call(None)), Some(listed)) => (listed, None, InBody::AtLeastOne),
            (Some(Inference::Call(named)), Some(listed)) => (listed, named, InBody::Any),
            _ => return Ok(Allowed { has_credential: true, models: None }),
        };
        let models = Models { listed, in_body };
        match is_socket {
            true => Err(Refusal::SocketWithModels),
            false => {
                models.check(named).map(|()| Allowed { has_credential: true, models: Some(models) })
            }
        }
    }
}

impl Models<'_> {
    /// `body` is `None` if it could not be held.
    pub async fn check_body(
        &self,
        headers: &HeaderMap,
        body: Option<&Bytes>,
        quota: &Quota,
    ) -> Result<(), Refusal> {
        let (headers, body, quota) = (headers.clone(), body.cloned(), quota.clone());
        let in_body = self.in_body;
        let read = move || {
            let body = body::decode(&headers, &body?, &quota)?;
            Some(match in_body {
                InBody::AnyIfJson if !body.trim_ascii_start().starts_with(b"{") => Some(Vec::new()),
                InBody::AnyIfJson | InBody::Any => wire::models_in(&body),
                InBody::AtLeastOne => wire::models_in(&body).filter(|named| !named.is_empty()),
            })
        };
        let named = compute(read).await.ok_or(Refusal::ModelUnread)?;
        self.check(named.ok_or(Refusal::UnlistedModel)?.iter().map(String::as_str))
    }

    fn check<'a>(&self, named: impl IntoIterator<Item = &'a str>) -> Result<(), Refusal> {
        let is_listed = |model: &str| {
            self.listed.iter().any(|it| it.matches(model.strip_prefix("models/").unwrap_or(model)))
        };
        named.into_iter().all(is_listed).then_some(()).ok_or(Refusal::UnlistedModel)
    }
}
