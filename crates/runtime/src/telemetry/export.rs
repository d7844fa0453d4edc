//! Sends spans over OTLP, in batches and from a thread of their own. A collector that is down or
//! slow costs spans, and nothing else.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use axum::body::Body;
use bytes::Bytes;
use config::{BaseUrl, Invalid, Telemetry};
use http::{HeaderName, HeaderValue, Request, Response};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use tokio::runtime::Handle;

use crate::client::{self, Client};

const PATH: &str = "/v1/traces";
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 * 1024;

#[derive(Debug)]
struct Sender {
    client: Client,
    runtime: Handle,
    headers: Vec<(HeaderName, HeaderValue)>,
    is_failing: AtomicBool,
}

pub(super) fn exporter(endpoint: &BaseUrl, config: &Telemetry) -> Result<SpanExporter, Invalid> {
    let (client, runtime, headers) = (client::new(), Handle::current(), config.header_values()?);
    // People paste the whole endpoint as often as its base.
    let path = if endpoint.path().ends_with(PATH) { "" } else { PATH };
    SpanExporter::builder()
        .with_http()
        .with_http_client(Sender { client, runtime, headers, is_failing: false.into() })
        .with_endpoint(format!("{endpoint}{path}"))
        .build()
        .map_err(|error| Invalid::new("telemetry.otlp_endpoint", error.to_string()))
}

#[async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        request.headers_mut().extend(self.headers.clone());
        let client = self.client.clone();
        let exchange = async move {
            let reply = client.request(request.map(Body::from)).await?;
            client::whole(reply.map(Body::new), MAX_REPLY_BYTES).await
        };
        let reply = self.runtime.spawn(async { tokio::time::timeout(TIMEOUT, exchange).await? });
        let reply = reply.await?;
        let fault = match &reply {
            Ok(reply) => (!reply.status().is_success()).then(|| reply.status().to_string()),
            Err(error) => Some(client::cause(&**error)),
        };
        if !self.is_failing.swap(fault.is_some(), Relaxed)
            && let Some(fault) = fault
        {
            tracing::warn!(fault, "cannot send spans to telemetry.otlp_endpoint; still trying");
        }
        reply
    }
}
