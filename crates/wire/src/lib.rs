//! Provider protocols and agent dialects. This crate does no I/O, and nothing outside it knows
//! either.
//!
//! A protocol turns a request into a neutral transcript, `rules` says whose it is and what it asks,
//! and a dialect reads it for that agent's habits. With a [`Memory`], only what is new in it is read.
//! A body only ever gains an [`Insertion`], or loses our own pin, so no other byte of it changes.

mod chain;
mod conversation;
mod dialect;
mod encoding;
pub mod hook;
mod json;
mod memory;
mod outline;
mod print;
mod progress;
#[cfg(test)]
mod properties;
mod protocol;
mod provider;
mod reading;
mod reply;
mod rules;
#[cfg(test)]
mod sample;
mod shelf;
mod split;
mod transcript;
mod window;

pub use chain::{Chain, Whole};
pub use conversation::{OPENING_WORDS, Speaker, Turn, Turns};
pub use encoding::{Decoder, Space, Undecodable};
pub use json::{Insertion, Unreadable, insert};
pub use memory::Memory;
pub use outline::{Mark, Outline, Place, Seam, SeamKind, Shape};
pub use print::{Lines, Print};
pub use protocol::{
    Answer, Endpoint, Inference, OwnReply, Prompt, Protocol, is_plain_path, models_in,
};
pub use provider::{CHATGPT_ACCOUNT, CREDENTIAL_HEADERS, CREDENTIAL_PARAMETER, Provider};
pub use reading::{Declared, Kind, Reading, Request, Unread};
pub use reply::{Frame, Frames, Gauge, Recorded, Recorder, Step, Verdict, Watcher};
pub use shelf::Shelf;
pub use window::{Confirmed, Summary, Window, quoted_by};
