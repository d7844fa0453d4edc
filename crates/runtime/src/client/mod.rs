//! The pooled HTTP client. It adds no header, follows no redirect and normalises no path.

mod connector;
mod network;

use std::{error::Error, time::Duration};

use axum::body::{Body, Bytes, to_bytes};
pub use connector::{Connector, Stream};
use http::{Request, Response};
use hyper_util::{
    client::legacy::{self, ResponseFuture},
    rt::{TokioExecutor, TokioTimer},
};
pub use network::Network;

use self::connector::ThroughProxy;

/// Shorter than providers' own, so that a request seldom meets a connection that is closing.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 256;

pub type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone, derive_more::Debug)]
pub struct Client {
    pool: legacy::Client<Connector, Body>,
    #[debug(skip)]
    connector: Connector,
}

/// On this process's usual network.
pub fn new() -> Client {
    Client::on(Connector::usual().clone())
}

impl Client {
    /// Each has a pool of its own.
    pub fn on(connector: Connector) -> Self {
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
            .build(connector.clone());
        Self { pool, connector }
    }

    pub fn request(&self, request: Request<Body>) -> ResponseFuture {
        let (mut head, body) = request.into_parts();
        self.connector.forwards(&head.uri, &mut head.headers);
        self.pool.request(Request::from_parts(head, body))
    }
}

/// A reply with all of its body, unless that is longer than `max_bytes`.
pub async fn whole(reply: Response<Body>, max_bytes: usize) -> Result<Response<Bytes>, Failure> {
    let (head, body) = reply.into_parts();
    Ok(Response::from_parts(head, to_bytes(body, max_bytes).await?))
}

/// The innermost cause, which is the one that a person can act on, and any proxy on the way.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    let causes = || std::iter::successors(Some(error), |&error| error.source());
    let innermost = causes().last().unwrap_or(error);
    match causes().find(|cause| cause.is::<ThroughProxy>()) {
        Some(proxy) => format!("{innermost}, {proxy}"),
        None => innermost.to_string(),
    }
}

/// Whether the server's certificate did not hold.
pub fn is_untrusted(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let inner =
        error.downcast_ref::<std::io::Error>().and_then(|it| Some(it.get_ref()? as &dyn Error));
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || inner.or(error.source()).is_some_and(is_untrusted)
}
