//! How a worker reaches the ledger.

use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use capsule::Label;
use config::{BaseUrl, Secret};
use contracts::{Admission, Admit, ContextWindows, Page};
use http::{Method, Request, StatusCode, header};
use runtime::{
    client::{self, Client},
    telemetry,
};
use serde::de::{DeserializeOwned, IgnoredAny};

const TIMEOUT: Duration = Duration::from_secs(10);
/// The context windows of a whole price list take about 200 kB.
const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum NotAdmitted {
    #[error("the ledger gave no decision: {0} {1}")]
    Refused(StatusCode, String),
    #[error("the ledger gave no decision: {0}")]
    Failed(String),
}

#[async_trait]
pub trait Admitter: Send + Sync {
    async fn admit(&self, request: &Admit) -> Result<Admission, NotAdmitted>;

    /// Whether the price list has a price in effect for this model.
    async fn lists(&self, model: &Label) -> Result<bool, NotAdmitted>;

    /// Those that have changed since the edition `after`.
    async fn windows(&self, after: i64) -> Result<ContextWindows, NotAdmitted>;
}

/// A fleet's ledger, behind its admin listener.
pub struct HttpLedger {
    pub client: Client,
    pub url: BaseUrl,
    pub api_key: Option<Secret>,
}

impl HttpLedger {
    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        body: Vec<u8>,
    ) -> Result<T, NotAdmitted> {
        let exchange = async {
            let mut request = Request::builder()
                .method(method)
                .uri(self.url.join(target).ok_or("ledger.url is too long")?)
                .header(header::CONTENT_TYPE, "application/json");
            if let Some(key) = &self.api_key {
                request = request.header(header::AUTHORIZATION, format!("Bearer {}", key.reveal()));
            }
            if let Some(traceparent) = telemetry::current_traceparent() {
                request = request.header(telemetry::TRACEPARENT, traceparent);
            }
            let reply = self.client.request(request.body(body.into())?).await?;
            client::whole(reply.map(Body::new), MAX_REPLY_BYTES).await
        };
        let failed = |error: client::Failure| NotAdmitted::Failed(client::cause(&*error));
        let answered = tokio::time::timeout(TIMEOUT, exchange).await;
        let reply = answered.unwrap_or_else(|_| Err("it timed out".into())).map_err(failed)?;
        if !reply.status().is_success() {
            let body = String::from_utf8_lossy(reply.body()).into_owned();
            return Err(NotAdmitted::Refused(reply.status(), body));
        }
        serde_json::from_slice(reply.body()).map_err(|error| failed(error.into()))
    }
}

#[async_trait]
impl Admitter for HttpLedger {
    async fn admit(&self, request: &Admit) -> Result<Admission, NotAdmitted> {
        let body = serde_json::to_vec(request).expect("every key is a string");
        self.ask(Method::POST, "/v1/admissions", body).await
    }

    async fn lists(&self, model: &Label) -> Result<bool, NotAdmitted> {
        let name: String = form_urlencoded::byte_serialize(model.as_str().as_bytes()).collect();
        let target = format!("/v1/prices?model={name}&in_effect=true");
        let page: Page<IgnoredAny> = self.ask(Method::GET, &target, Vec::new()).await?;
        Ok(!page.data.is_empty())
    }

    async fn windows(&self, after: i64) -> Result<ContextWindows, NotAdmitted> {
        self.ask(Method::GET, &format!("/v1/context-windows?after={after}"), Vec::new()).await
    }
}
