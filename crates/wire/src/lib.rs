//! Provider protocols and agent dialects. This crate does no I/O, and nothing outside it knows
//! either.
//!
//! A protocol turns a request into a neutral transcript, and a dialect reads that transcript for
//! one agent's habits. A reply is only ever changed by [`Insertion`]s, so no byte of it is lost.

mod dialect;
mod encoding;
mod json;
mod protocol;
mod provider;
mod summary;
mod transcript;

pub use dialect::{Compaction, Reading, Summary, may_be_compaction, read};
pub use encoding::{Decoder, Undecodable};
pub use json::{Insertion, Unreadable, insert};
pub use protocol::{Answer, Prompt, Protocol};
pub use provider::{CREDENTIAL_HEADERS, Provider};
pub use summary::{Progress, SummaryWatcher, Verdict};
