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
    /// Marks each call, so that none is passed on in a circle.
    pub const VIA: &str = "1.1 carryover";

    pub fn at(key: &'static str, url: &BaseUrl) -> Self {
        Self::At(key, url.clone(), Box::new(client::new()))
    }

    /// The reply, whatever its status.
    pub async fn send(&self, call: Call<'_>) -> Result<Response<Bytes>, Refusal> {
        let place = if let Self::At(key, ..) = self { key } else { "the API" };
        let failed = |cause: String| {
            Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("cannot reach {place}: {cause}"))
        };
        let head = Request::builder()
            .method(call.method)
            .header(CONTENT_TYPE, "application/json")
            .header(VIA, Self::VIA);
        let trace = telemetry::current_traceparent().into_iter();
        let head = trace.fold(head, |head, trace| head.header(telemetry::TRACEPARENT, trace));
        let head = match call.credential {
            Credential::Sent(header) => {
                header.iter().fold(head, |head, value| head.header(AUTHORIZATION, value))
            }
            Credential::SameProcess => head.extension(Credential::SameProcess),
        };
        let body = call.body.map_or_else(Body::empty, |json| json.to_string().into());
        let exchange = async {
            let reply = match self {
                Self::Here(router) => router.clone().call(head.uri(call.path).body(body)?).await?,
                Self::At(_, url, client) => {
                    let url = url.join(call.path).ok_or("the path is not one of a URL")?;
                    client.request(head.uri(url).body(body)?).await?.map(Body::new)
                }
            };
            client::whole(reply, MAX_REPLY_BYTES).await
        };
        let reply = tokio::time::timeout(call.patience, exchange).await;
        reply
            .map_err(|_| failed("it did not answer in time".into()))?
            .map_err(|error| failed(client::cause(&*error)))
    }

    pub async fn ask<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Refusal> {
        let reply = self.send(call).await?;
        let foreign = || {
            let why =
                format!("the answer, {}, is not one of this release's admin API", reply.status());
            Refusal(StatusCode::BAD_GATEWAY, why)
        };
        if reply.status().is_success() {
            return serde_json::from_slice(reply.body()).map_err(|_| foreign());
        }
        let error: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let message = error["error"]["message"].as_str();
        Err(message.map_or_else(foreign, |message| Refusal(reply.status(), message.into())))
    }
}

/// `path` with those of `parameters` that have a value.
pub fn with_query(path: &str, parameters: &[(&str, Option<String>)]) -> String {
    let pairs = parameters.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    )
}
