//! Seeing and steering what is carried: the branch API, and the console on top of it.
//!
//! `facts` is the one source of what is reported, and changes nothing. `edits` has every change.
//! The console and the command line both reach those two through `api`, so all three agree.

mod api;
mod desk;
mod edits;
mod facts;
mod fault;
mod machine;
mod page;
pub mod views;

use std::sync::Arc;

use axum::Router;
use capsule::Keyring;
use config::Config;
use queue::Queue;
use runtime::{admin::Peer, server::Tasks};
use store::Store;

pub use api::routes;
pub use machine::Machine;

/// What a process has. The console shows what it can, and says what it lacks.
#[derive(Clone)]
pub struct Console {
    pub config: Arc<Config>,
    pub store: Option<Store>,
    pub queue: Option<Queue>,
    /// It is asked with the caller's own key, so the ledger alone decides who sees money.
    pub ledger: Option<Peer>,
    /// They sign the block of a chat's opening message.
    pub keys: Option<Arc<Keyring>>,
    /// Event streams end when they stop.
    pub tasks: Tasks,
    /// `None` in a fleet.
    pub machine: Option<Arc<dyn Machine>>,
}

impl Console {
    pub fn router(self) -> Router {
        api::router(self).merge(page::router())
    }
}
