//! Opens the two listeners, which are the same in both deployments.

use std::net::SocketAddr;

use axum::Router;
use runtime::{
    admin,
    config::{Config, Invalid},
    server::{Tasks, listen},
};

pub async fn gateway(config: &Config, tasks: &Tasks, proxy: Router) -> Result<SocketAddr, Invalid> {
    let (listener, address) = listen("gateway.listen", config.gateway.listen).await?;
    tasks.serve(listener, proxy);
    tracing::info!(%address, "listening for agents");
    Ok(address)
}

/// It opens last, so that a process that answers a probe is ready.
pub async fn admin(config: &Config, tasks: &Tasks, api: Router) -> Result<SocketAddr, Invalid> {
    let (listener, address) = listen("admin.listen", config.admin.listen).await?;
    tasks.serve(listener, admin::router(config, api));
    tracing::info!(%address, "listening for admin requests");
    Ok(address)
}
