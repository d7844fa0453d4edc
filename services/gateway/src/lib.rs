//! The proxy that agents connect to.
//!
//! `proxy` forwards bytes and knows nothing of capsules. `continuity` watches what it forwards,
//! in three stages that each fail open.

mod body;
mod continuity;
mod metrics;
mod proxy;
mod tenants;
mod upstreams;

use std::sync::Arc;

use axum::Router;
pub use continuity::{Continuity, Stage};
use runtime::{
    client::Client,
    config::{Config, Invalid},
};

/// Without `continuity`, it is a plain proxy.
pub fn router(
    config: &Config,
    client: Client,
    continuity: Option<Continuity>,
) -> Result<Router, Invalid> {
    let proxy = proxy::Proxy {
        client,
        tenants: tenants::Tenants(config.tenants.clone()),
        upstreams: upstreams::Upstreams::new(config)?,
        continuity: continuity.map(Arc::new),
    };
    Ok(Router::new().fallback(proxy::handle).with_state(Arc::new(proxy)))
}
