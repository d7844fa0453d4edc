//! The proxy that agents connect to.
//!
//! `proxy` and `socket` forward bytes and know nothing of capsules. `continuity` watches what they
//! forward, in three stages that each fail open.

mod body;
mod continuity;
mod launched;
mod metrics;
mod proxy;
mod refusal;
mod socket;
mod tenants;
mod upstreams;

use std::sync::Arc;

use axum::Router;
pub use continuity::{Continuity, Stage};
pub use launched::Launched;
use runtime::{
    client::Client,
    config::{Config, Invalid},
    server::Tasks,
};

/// Without `continuity`, it is a plain proxy.
pub fn router(
    config: &Config,
    client: Client,
    tasks: &Tasks,
    continuity: Option<Continuity>,
    launched: Option<Launched>,
) -> Result<Router, Invalid> {
    let proxy = proxy::Proxy {
        client,
        tasks: tasks.clone(),
        tenants: tenants::Tenants::new(config)?,
        launched,
        continuity: continuity.map(Arc::new),
    };
    Ok(Router::new().fallback(proxy::handle).with_state(Arc::new(proxy)))
}
