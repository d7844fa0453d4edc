//! What a worker asks of the ledger, in this process or in another.

use std::time::Duration;

use capsule::Label;
use contracts::{Admission, Admit, ContextWindows, Page};
use http::Method;
use runtime::admin::{Call, Credential, Peer, Refusal, with_query};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(10);

pub struct LedgerClient {
    pub api: Peer,
    pub credential: Credential,
}

impl LedgerClient {
    pub(crate) async fn admit(&self, request: &Admit) -> Result<Admission, Refusal> {
        self.ask("/v1/admissions", Some(json!(request))).await
    }

    /// Whether the price list has a price in effect for this model.
    pub async fn lists(&self, model: &Label) -> Result<bool, Refusal> {
        let query = [("model", Some(model.to_string())), ("in_effect", Some("true".into()))];
        let page: Page<IgnoredAny> = self.ask(&with_query("/v1/prices", &query), None).await?;
        Ok(!page.data.is_empty())
    }

    /// The context windows that have changed since the edition `after`.
    pub async fn windows(&self, after: i64) -> Result<ContextWindows, Refusal> {
        self.ask(&format!("/v1/context-windows?after={after}"), None).await
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        path: &str,
        body: Option<Value>,
    ) -> Result<T, Refusal> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        self.api
            .ask(Call { method, path, body, credential: &self.credential, patience: PATIENCE })
            .await
    }
}
