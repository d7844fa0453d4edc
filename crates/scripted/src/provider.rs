//! A provider on loopback that answers from a script and remembers what it was sent.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{Router, body::to_bytes, extract::Request, http::StatusCode, response::Response};
use runtime::server::{Tasks, listen};

use crate::{Seen, socket};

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
