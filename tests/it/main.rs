//! Every integration test, in one binary. Only the model provider is scripted.

#![allow(clippy::unwrap_used)]

mod audit;
mod books;
mod branches;
mod chats;
mod command;
mod conformance;
mod eval;
mod extraction;
mod flattened;
mod fleet;
mod formats;
mod hooks;
mod lost;
mod operations;
mod owner;
mod pins;
mod projects;
mod proxy;
mod quality;
mod run;
mod scene;
mod schemas;
mod sessions;
mod stage;
mod steering;
mod tenants;
mod windows;
