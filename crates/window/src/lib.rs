//! A branch's open window, and the one function that closes it.
//!
//! There are three ways to learn what was said: a gateway's [`Requests`], a hook's [`Reports`] and a
//! managed [`chat`]. Each only adds to the window, and reads it into an [`OpenWindow`] when the
//! branch compacts. [`Closer::close`] then makes the capsule, stores it, publishes its job and waits.

mod background;
pub mod chat;
mod checkpoints;
mod close;
mod guard;
mod hooks;
pub mod metrics;
mod open;
mod requests;
mod steer;

use std::time::Duration;

pub use background::Background;
pub use checkpoints::{Checkpoints, Recent, Ticket, recent, renewal};
pub use close::{Closed, Closer, Closing, JobStart};
pub use guard::{Guard, Stage};
pub use hooks::{Reports, gateway_trace, shows_gateway};
pub use open::OpenWindow;
pub use requests::{Inspected, Requests, Settings, signed_blocks};
pub use steer::{end_of_window, sift};

/// Records are written beside their replies, or once an outage ends, so an agent that is very quick
/// can get ahead of them. What is missing is looked for once more, after this long.
pub const SECOND_LOOK: Duration = Duration::from_millis(100);
