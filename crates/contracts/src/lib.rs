//! What services say to each other, and the source of `schemas/`. This crate does no I/O.
//!
//! Queued messages outlive the release that wrote them, so each has a `schema_version`, and a
//! reader ignores fields that it does not know. None holds conversation text or a credential,
//! except [`ExtractorOutput`], which goes from a model to the store and nowhere else.

mod admission;
mod job;
mod leg;
mod money;
mod output;
mod usage;

pub use admission::{Admission, Admit};
pub use job::{ALegId, CallId, Job};
pub use leg::{
    AttemptSeq, BLegId, DedupeKey, Failure, InvalidEvidence, Leg, LegRecord, Outcome, Page, Role,
};
pub use money::{Price, Rate};
pub use output::{Claim, ExtractorOutput};
pub use usage::{Usage, UsageAuthority, UsageSource};
