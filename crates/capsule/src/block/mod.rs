//! A capsule as the text that the model reads, and the way back from that text.
//!
//! ```text
//! <carryover v="1" ref="BINDING.FINGERPRINT.REVISION.WATERMARK[.HANDLES[.ERASURE]]" sig="…">
//! ```
//!
//! Agents hold blocks for as long as they keep a session, so a heading or a mark that has been
//! released never changes, and nor does the signature.

mod allowance;
mod read;
mod sign;
#[cfg(test)]
mod tests;
mod verbatim;
mod view;
mod write;

use crate::{Kind, PlanState, StepStatus, text::RATIONALE};

pub use allowance::{Allowance, Unit};
pub use read::Block;
pub use sign::Keyring;
pub use verbatim::Verbatim;
pub use view::{Part, View};
pub(crate) use write::{block_bytes, fact_bytes, step_bytes};

const OPEN: &str = "<carryover v=\"1\" ref=\"";
const SIGNATURE: &str = "\" sig=\"";
const OPEN_END: &str = "\">";
const CLOSE: &str = "</carryover>";
const LEFT_OUT: &str = "Older facts left out to fit: ";
/// Stands above the headings if they would hide which of two lines is the later.
const NUMBERED: &str =
    "The number after a line gives the order in which it was said. The later of two lines holds.";

const SECTIONS: [(Kind, &str); 5] = [
    (Kind::Constraint, "Constraints:"),
    (Kind::Decision, "Decisions:"),
    (Kind::RejectedAlternative, "Rejected alternatives:"),
    (Kind::OpenQuestion, "Open questions:"),
    (
        Kind::SaidEarlier,
        "Said earlier, oldest first. These were answered then: do not do them again, but respect what \
         still applies. The newest may still be under way.",
    ),
];

const PLAN_HEADINGS: [(PlanState, &str); 3] = [
    (PlanState::Proposed, "Plan (proposed, awaiting approval):"),
    (
        PlanState::Accepted,
        "Plan (approved by the user; progress is not tracked, so steps may be done):",
    ),
    (PlanState::FromTool, "Plan:"),
];

const STEP_MARKS: [(StepStatus, &str); 4] = [
    (StepStatus::Proposed, "[proposed, awaiting approval] "),
    (StepStatus::Pending, "[pending] "),
    (StepStatus::InProgress, "[in progress] "),
    (StepStatus::Completed, "[completed] "),
];
