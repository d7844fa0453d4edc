//! Why a request is not answered, as a status and a message.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use derive_more::{From, Into};
use runtime::admin::Refusal;

/// A refusal that the store's errors can become too.
#[derive(Debug, From, Into)]
pub struct Fault(Refusal);

impl Fault {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self(Refusal(status, why.into()))
    }

    /// The same words whether it does not exist or is someone else's.
    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn refused(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, why)
    }

    pub fn unfit(why: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, why)
    }
}

impl From<store::Error> for Fault {
    fn from(error: store::Error) -> Self {
        if matches!(error, store::Error::Corrupt(_) | store::Error::Unreadable) {
            return Self::conflict(format!(
                "the session cannot be read: {error}; `erase` clears it"
            ));
        }
        if matches!(error, store::Error::Lost) {
            return Self::conflict("the session keeps changing; try again");
        }
        tracing::error!(%error, "could not answer");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the store is not available; `carryover doctor` may say why",
        )
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
