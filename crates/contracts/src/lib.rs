//! What services say to each other, and the source of `schemas/`. This crate does no I/O.
//!
//! Queued messages outlive the release that wrote them, so each has a `schema_version`, and a
//! reader ignores fields that it does not know. None holds conversation text or a credential,
//! except [`ExtractorOutput`], which goes from a model to the store and nowhere else, and a chat's
//! messages and a hook's [`Report`] and [`Receipt`], which are never queued.

mod admission;
mod amount;
mod chat;
mod context_windows;
mod history;
mod job;
mod leg;
mod output;
mod plan;
mod price;
mod report;
mod sight;
mod usage;

pub use admission::{Admission, Admit, BudgetKind};
pub use amount::{Amount, NotAnAmount};
pub use chat::{ChatMessage, OPENING_WORDS, Speaker, declared_ids};
pub use context_windows::{ContextWindow, ContextWindows};
pub use history::{HistoryShape, Mark, MemoPlace, PinPlace, Run, SaidHash, SummaryPrint};
pub use job::{ALegId, CallId, Job, SummaryJob, TaskId, Traced};
pub use leg::{
    AttemptSeq, BLegId, DedupeKey, Failure, InvalidEvidence, Leg, LegRecord, Page, Role,
};
pub use output::{ExtractorOutput, Move, Place};
pub use plan::{Charges, Limit, Markup, Outcome, Plan};
pub use price::{Price, Rate, Tier};
pub use report::{Happening, MemoWanted, Receipt, Report, Serial, Tally};
pub use sight::Sight;
pub use usage::{TokenType, Tokens, Usage, UsageAuthority, UsageSource};
