//! The requests that the gateway answers itself. The only place where our own errors become HTTP.

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header::CONTENT_TYPE};
use wire::Provider;

use crate::metrics::REFUSALS;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Carryover does not know this key; send a tenant's key in the x-carryover-key header")]
    Unauthenticated,
    #[error(
        "Carryover holds no credential for the upstream `{0}`; send the provider's key as the API \
         key, and Carryover's in the x-carryover-key header"
    )]
    NoCredential(String),
    #[error("{}", runtime::loopback::FOREIGN)]
    Foreign,
    #[error("send x-carryover-principal once, as 1 to 200 characters of text")]
    BadPrincipal,
    #[error("Carryover has no upstream of this name; add it under [upstreams]")]
    UnknownUpstream,
    #[error("Carryover cannot forward this path")]
    BadPath,
    #[error("Carryover could not reach the upstream `{upstream}`: {cause}")]
    Unreachable { upstream: String, cause: String },
    #[error("Carryover's upstream did not answer in time")]
    TimedOut,
}

impl Refusal {
    pub fn in_shape_of(self, provider: Provider) -> Response {
        let (status, reason) = match self {
            Self::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Self::NoCredential(_) => (StatusCode::UNAUTHORIZED, "no_credential"),
            Self::Foreign => (StatusCode::FORBIDDEN, "foreign"),
            Self::BadPrincipal => (StatusCode::BAD_REQUEST, "bad_principal"),
            Self::UnknownUpstream => (StatusCode::NOT_FOUND, "unknown_upstream"),
            Self::BadPath => (StatusCode::BAD_REQUEST, "bad_path"),
            Self::Unreachable { .. } => (StatusCode::BAD_GATEWAY, "unreachable"),
            Self::TimedOut => (StatusCode::GATEWAY_TIMEOUT, "timed_out"),
        };
        REFUSALS.count(reason);
        if status.is_server_error() {
            tracing::warn!("{self}");
        }
        let body = provider.error_body(status, &self.to_string());
        (status, [(CONTENT_TYPE, "application/json")], body).into_response()
    }
}
