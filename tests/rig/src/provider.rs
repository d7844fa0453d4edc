//! A scripted provider that also opens WebSockets, and remembers what it was sent.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{Router, extract::Request, http::StatusCode, response::Response};
use scripted::Seen;

use crate::socket;

pub struct Provider {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _server: scripted::Provider,
}

impl Provider {
    /// A WebSocket is opened where `script` answers 101.
    pub async fn start<F: Future<Output = Response> + Send + 'static>(
        script: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (log, script) = (seen.clone(), Arc::new(script));
        let record = move |seen: Seen| {
            log.lock().unwrap_or_else(PoisonError::into_inner).push(seen.clone());
            script(seen)
        };
        let answer = async move |mut request: Request| {
            let upgrade = hyper::upgrade::on(&mut request);
            let seen = Seen::of(request).await;
            let reply = record(seen.clone()).await;
            match reply.status() {
                StatusCode::SWITCHING_PROTOCOLS => {
                    socket::serve(seen, upgrade, reply, record.clone())
                }
                _ => reply,
            }
        };
        let server = scripted::Provider::serve(Router::new().fallback(answer)).await?;
        Ok(Self { url: server.url.clone(), seen, _server: server })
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
