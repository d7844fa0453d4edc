//! The pooled HTTP client. It adds no header, follows no redirect and normalises no path.

use std::{
    error::Error,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll},
    time::Duration,
};

use axum::body::Body;
use http::Uri;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::{
        self,
        connect::{Connected, Connection, HttpConnector},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use tokio::net::TcpStream;
use tower_service::Service;

use crate::paced::Paced;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);
/// Shorter than providers' own, so that a request seldom meets a connection that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 256;

pub type Client = legacy::Client<Connector, Body>;
type Stream = Paced<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>;
type Failure = Box<dyn Error + Send + Sync>;

#[derive(Debug, Clone)]
pub struct Connector(HttpsConnector<HttpConnector>);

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
    Connector(builder.enable_http1().wrap_connector(tcp))
});

/// Each has a pool of its own.
pub fn new() -> Client {
    legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .build(CONNECTOR.clone())
}

/// Opens a connection, with its TLS, and sends nothing.
pub async fn reach(url: Uri) -> Result<(), String> {
    CONNECTOR.clone().call(url).await.map(drop).map_err(|error| cause(&*error))
}

/// The innermost cause, which is the one that a person can act on.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        let connecting = self.0.call(url);
        Box::pin(async { Ok(TokioIo::new(Paced::to_provider(TokioIo::new(connecting.await?)))) })
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        self.inner().inner().connected()
    }
}
