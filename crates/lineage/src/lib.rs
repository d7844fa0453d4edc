//! A branch's event log, and what can be read from it. This crate does no I/O and reads no clock.
//!
//! Whoever makes a revision declares it in an [`Event`]. The [`Log`] numbers it, and keeps it as a
//! patch on the entry before, so [`Log::replay`] needs nothing else.

mod diff;
mod event;
mod forgotten;
mod log;
mod memo;
mod provenance;
mod strays;

pub use diff::{Change, Line, diff, lines};
pub use event::{Cause, Edge, Entry, Event, Link};
pub use forgotten::{Forgotten, Grave};
pub use log::Log;
pub use memo::{UntoldEdits, parents_rules};
pub use provenance::Provenance;
pub use strays::Strays;
