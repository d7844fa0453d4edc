//! Calls a `/v1` API, in this process or in another.

use std::time::Duration;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::Request,
};
use config::BaseUrl;
use http::{
    Method, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, VIA},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use tower_service::Service;

use super::{Credential, Refusal};
use crate::{
    client::{self, Client},
    telemetry,
};

const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;

#[derive(Clone)]
pub enum Peer {
    Here(Router),
    /// With the key of the configuration that names it.
    At(&'static str, BaseUrl, Box<Client>),
}

/// One request.
pub struct Call<'a> {
    pub method: Method,
    /// With its query.
    pub path: &'a str,
    pub body: Option<Value>,
    pub credential: &'a Credential,
    pub patience: Duration,
}

impl Peer {
    /// Marks a call that is passed on, so that none goes round in a circle.
    pub const VIA: &str = "1.1 carryover";

    pub fn at(key: &'static str, url: &BaseUrl) -> Self {
        Self::At(key, url.clone(), Box::new(client::new()))
    }

    fn unreachable(&self, cause: &str) -> Refusal {
        let place = if let Self::At(key, ..) = self { key } else { "the API" };
        Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("cannot reach {place}: {cause}"))
    }

    /// The reply as it begins, whatever its status. A call that is `passed_on` has that as its body.
    pub async fn open(
        &self,
        call: Call<'_>,
        passed_on: Option<Body>,
    ) -> Result<Response<Body>, Refusal> {
        let head = Request::builder().method(call.method).header(CONTENT_TYPE, "application/json");
        let head = if passed_on.is_some() { head.header(VIA, Self::VIA) } else { head };
        let trace = telemetry::current_traceparent().into_iter();
        let head = trace.fold(head, |head, trace| head.header(telemetry::TRACEPARENT, trace));
        let head = match call.credential {
            Credential::Sent(header) => {
                header.iter().fold(head, |head, value| head.header(AUTHORIZATION, value))
            }
            Credential::SameProcess => head.extension(Credential::SameProcess),
        };
        let body = passed_on.or(call.body.map(|json| json.to_string().into())).unwrap_or_default();
        self.within(call.patience, async {
            Ok(match self {
                Self::Here(router) => router.clone().call(head.uri(call.path).body(body)?).await?,
                Self::At(_, url, client) => {
                    let url = url.join(call.path).ok_or("the path is not one of a URL")?;
                    client.request(head.uri(url).body(body)?).await?.map(Body::new)
                }
            })
        })
        .await
    }

    async fn within<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, client::Failure>>,
    ) -> Result<T, Refusal> {
        let ended = tokio::time::timeout(patience, work).await;
        let ended = ended.map_err(|_| self.unreachable("it did not answer in time"))?;
        ended.map_err(|error| self.unreachable(&client::cause(&*error)))
    }

    /// The whole reply, whatever its status.
    pub async fn send(&self, call: Call<'_>) -> Result<Response<Bytes>, Refusal> {
        let deadline = Instant::now() + call.patience;
        let reply = self.open(call, None).await?;
        self.within(deadline - Instant::now(), client::whole(reply, MAX_REPLY_BYTES)).await
    }

    pub async fn ask<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Refusal> {
        let reply = self.send(call).await?;
        if !reply.status().is_success() {
            return Err(refusal(&reply));
        }
        serde_json::from_slice(reply.body()).map_err(|_| foreign(reply.status()))
    }

    /// The body of a success, which may be of any size.
    pub async fn stream(&self, call: Call<'_>) -> Result<Body, Refusal> {
        let patience = call.patience;
        let reply = self.open(call, None).await?;
        if !reply.status().is_success() {
            return Err(refusal(
                &self.within(patience, client::whole(reply, MAX_REPLY_BYTES)).await?,
            ));
        }
        Ok(reply.into_body())
    }
}

fn refusal(reply: &Response<Bytes>) -> Refusal {
    let error: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
    match error["error"]["message"].as_str() {
        Some(message) => Refusal(reply.status(), message.into()),
        None => foreign(reply.status()),
    }
}

fn foreign(status: StatusCode) -> Refusal {
    let why = format!("the answer, {status}, is not one of this release's admin API");
    Refusal(StatusCode::BAD_GATEWAY, why)
}

/// `path` with those of `parameters` that have a value.
pub fn with_query(path: &str, parameters: &[(&str, Option<String>)]) -> String {
    let pairs = parameters.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    )
}
