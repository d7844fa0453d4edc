//! Every integration test, in one binary. Only the model provider is scripted.

#![allow(clippy::unwrap_used)]

mod command;
mod conformance;
mod fleet;
mod formats;
mod proxy;
mod schemas;
mod sessions;
mod stage;
