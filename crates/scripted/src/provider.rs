//! A provider on loopback that answers from a script and remembers what it was sent.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::Request,
    http::{HeaderMap, Method},
    response::Response,
};
use runtime::server::{Tasks, listen};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub fn api(&self) -> Api {
        match &self.target {
            target if target.contains("/responses") => Api::Responses,
            target if target.contains("/chat/completions") => Api::Chat,
            _ => Api::Messages,
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }

    pub fn is_extraction(&self) -> bool {
        self.mentions("known_facts")
    }
}

pub struct Provider {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    tasks: Tasks,
}

impl Provider {
    pub async fn start<F>(
        script: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<Self>
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let (listener, address) = listen("provider", ([127, 0, 0, 1], 0).into()).await?;
        let provider = Self {
            url: format!("http://{address}"),
            seen: Arc::default(),
            tasks: Tasks::default(),
        };
        let (log, script) = (provider.seen.clone(), Arc::new(script));
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let seen = Seen {
                method: head.method,
                target: head.uri.to_string(),
                headers: head.headers,
                body,
            };
            log.lock().unwrap_or_else(PoisonError::into_inner).push(seen.clone());
            script(seen).await
        };
        provider.tasks.serve(listener, Router::new().fallback(answer));
        Ok(provider)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn extractions(&self) -> Vec<Seen> {
        self.seen().into_iter().filter(Seen::is_extraction).collect()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.tasks.stopping.cancel();
    }
}
