//! How a worker reaches the ledger.

use std::{error::Error, time::Duration};

use async_trait::async_trait;
use axum::body::{Body, to_bytes};
use contracts::{Admission, Admit};
use http::{Request, header};
use runtime::{
    client::{self, Client},
    config::{BaseUrl, Secret},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error("the ledger gave no decision: {0}")]
pub struct NotAdmitted(pub String);

#[async_trait]
pub trait Admitter: Send + Sync {
    async fn admit(&self, request: &Admit) -> Result<Admission, NotAdmitted>;
}

/// A fleet's ledger, behind its admin listener.
pub struct HttpLedger {
    pub client: Client,
    pub url: BaseUrl,
    pub api_key: Option<Secret>,
}

impl HttpLedger {
    async fn post(&self, admit: &Admit) -> Result<Admission, Box<dyn Error + Send + Sync>> {
        let mut request =
            Request::post(self.url.join("/v1/admissions").ok_or("ledger.url is too long")?)
                .header(header::CONTENT_TYPE, "application/json");
        if let Some(key) = &self.api_key {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", key.reveal()));
        }
        let reply = self.client.request(request.body(serde_json::to_vec(admit)?.into())?).await?;
        let status = reply.status();
        let body = to_bytes(Body::new(reply.into_body()), MAX_REPLY_BYTES).await?;
        if !status.is_success() {
            return Err(format!("{status} {}", String::from_utf8_lossy(&body)).into());
        }
        Ok(serde_json::from_slice(&body)?)
    }
}

#[async_trait]
impl Admitter for HttpLedger {
    async fn admit(&self, request: &Admit) -> Result<Admission, NotAdmitted> {
        let posted = tokio::time::timeout(TIMEOUT, self.post(request)).await;
        posted
            .map_err(|_| NotAdmitted("it timed out".into()))?
            .map_err(|error| NotAdmitted(client::cause(&*error)))
    }
}
