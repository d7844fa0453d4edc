//! The pooled HTTP client. It adds no header, follows no redirect and normalises no path.

use std::{
    error::Error,
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::body::{Body, Bytes, to_bytes};
use http::{Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::net::TcpStream;
use tower_service::Service;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);
/// Shorter than providers' own, so that a request seldom meets a connection that is closing.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 256;

pub type Client = legacy::Client<Connector, Body>;
pub type Stream = TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>;
pub type Failure = Box<dyn Error + Send + Sync>;
type Connector = HttpsConnector<HttpConnector>;

/// Trusts the system's certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` name.
static CONNECTOR: LazyLock<Connector> = LazyLock::new(|| {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    builder.enable_http1().wrap_connector(tcp)
});

/// Each has a pool of its own.
pub fn new() -> Client {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .build(CONNECTOR.clone())
}

/// A reply with all of its body, unless that is longer than `max_bytes`.
pub async fn whole(reply: Response<Body>, max_bytes: usize) -> Result<Response<Bytes>, Failure> {
    let (head, body) = reply.into_parts();
    Ok(Response::from_parts(head, to_bytes(body, max_bytes).await?))
}

/// Opens a connection, with its TLS, and sends nothing.
pub async fn connect(url: Uri) -> Result<Stream, Failure> {
    CONNECTOR.clone().call(url).await.map(TokioIo::new)
}

/// The innermost cause, which is the one that a person can act on.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// Whether the server's certificate did not hold.
pub fn is_untrusted(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let inner =
        error.downcast_ref::<std::io::Error>().and_then(|it| Some(it.get_ref()? as &dyn Error));
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || inner.or(error.source()).is_some_and(is_untrusted)
}
