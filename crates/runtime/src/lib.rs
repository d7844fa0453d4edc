//! What every service process needs: configuration, telemetry, listeners, connections, shutdown.

pub mod admin;
pub mod client;
pub mod config;
pub mod live;
pub mod loopback;
pub mod metrics;
pub mod server;
pub mod sql;
pub mod telemetry;
