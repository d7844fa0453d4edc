//! What every service process needs: telemetry, listeners, connections, shutdown.

pub mod admin;
pub mod allocator;
pub mod client;
pub mod connection;
pub mod live;
pub mod loopback;
pub mod metrics;
pub mod owner;
pub mod private;
pub mod server;
pub mod sql;
pub mod telemetry;

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    bytes
}
