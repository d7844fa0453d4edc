//! A provider on loopback that answers from a script and remembers what it was sent.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::Request,
    http::{HeaderMap, Method, StatusCode},
    response::Response,
};
use runtime::server::{Tasks, listen};
use serde_json::Value;

use crate::socket;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Gemini,
}

#[derive(Debug, Clone)]
pub struct Seen {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// It came over a WebSocket, whose opening request the rest describes.
    pub is_message: bool,
}

impl Seen {
    pub fn api(&self) -> Api {
        match &self.target {
            target if target.contains("/responses") => Api::Responses,
            target if target.contains("/chat/completions") => Api::Chat,
            target if target.contains("enerateContent") => Api::Gemini,
            _ => Api::Messages,
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }

    pub fn opens_socket(&self) -> bool {
        self.headers.contains_key("upgrade") && !self.is_message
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
    /// A WebSocket is opened where `script` answers 101.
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
        let record = move |seen: Seen| {
            log.lock().unwrap_or_else(PoisonError::into_inner).push(seen.clone());
            script(seen)
        };
        let answer = async move |mut request: Request| {
            let upgrade = hyper::upgrade::on(&mut request);
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let seen = Seen {
                method: head.method,
                target: head.uri.to_string(),
                headers: head.headers,
                body,
                is_message: false,
            };
            let reply = record(seen.clone()).await;
            match reply.status() {
                StatusCode::SWITCHING_PROTOCOLS => {
                    socket::serve(seen, upgrade, reply, record.clone())
                }
                _ => reply,
            }
        };
        provider.tasks.serve(listener, Router::new().fallback(answer));
        Ok(provider)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// For a run too long to keep every request of.
    pub fn forget(&self) {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clear();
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
