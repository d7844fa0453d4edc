//! Separate processes on real NATS, Redis and PostgreSQL.

mod billing;
mod delivery;
mod fail_open;
mod refusals;
mod revisions;
mod traffic;
