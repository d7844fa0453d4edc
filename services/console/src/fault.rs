//! Why a request is not answered, as a status and a message.

use axum::{
    extract::rejection::{JsonRejection, PathRejection, QueryRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use runtime::admin::Refusal;

/// A refusal that the store's errors can become too.
#[derive(Debug)]
pub(crate) struct Fault(Refusal);

impl Fault {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(Refusal(status, why.into()))
    }

    /// The same words whether it does not exist or is someone else's.
    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn unfit(why: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, why)
    }
}

impl From<store::Error> for Fault {
    fn from(error: store::Error) -> Self {
        if matches!(error, store::Error::Corrupt(_) | store::Error::Unreadable) {
            return Self::new(
                StatusCode::CONFLICT,
                format!("the branch cannot be read: {error}; `erase` clears it"),
            );
        }
        if matches!(error, store::Error::Lost) {
            return Self::new(StatusCode::CONFLICT, "the branch keeps changing; try again");
        }
        tracing::error!(%error, "could not answer");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the store is not available; `carryover doctor` may say why",
        )
    }
}

macro_rules! from_refusals {
    ($($refusal:ty),*) => {$(
        impl From<$refusal> for Fault {
            fn from(refusal: $refusal) -> Self {
                Self(refusal.into())
            }
        }
    )*};
}
from_refusals!(Refusal, JsonRejection, PathRejection, QueryRejection);

impl From<Fault> for Refusal {
    fn from(Fault(refusal): Fault) -> Self {
        refusal
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
