//! A scripted model provider and a scripted agent, for the demo and the tests.
//!
//! They stand on the far sides of the gateway, so they share no code with `wire`: a mistake made
//! there is not repeated here.

mod agent;
mod provider;
mod reply;
mod seen;
pub mod story;

pub use agent::{Agent, Received, Session, block_in, send};
pub use provider::Provider;
pub use reply::{Reply, Say};
pub use seen::{Api, Seen};
