//! The gateway's metrics.

use runtime::metrics::Metric;

pub static REQUESTS: Metric = Metric::counter(
    "carryover_requests_total",
    "kind",
    "Requests that were read, by what they are.",
);
pub static RULES: Metric = Metric::counter(
    "carryover_rules_total",
    "rule",
    "Requests that were read, by each rule that recognised them.",
);
pub static PINS: Metric = Metric::counter(
    "carryover_pins_total",
    "outcome",
    "Windows without a block, by what was chosen for them, and requests that gained a pin.",
);
pub static HEARSAY: Metric = Metric::counter(
    "carryover_hearsay_total",
    "outcome",
    "Messages that read as the human's, but that no ordinary turn had shown.",
);
pub static UNINSPECTED: Metric = Metric::counter(
    "carryover_uninspected_total",
    "reason",
    "Bodies that were forwarded without being understood.",
);
pub static REFUSALS: Metric = Metric::counter(
    "carryover_refusals_total",
    "reason",
    "Requests that the gateway answered itself.",
);
pub static FAIL_OPEN: Metric = Metric::counter(
    "carryover_fail_open_total",
    "stage",
    "Errors and panics of continuity, none of which failed a request.",
);
pub static BASES: Metric = Metric::counter(
    "carryover_bases_total",
    "from",
    "Accepted compactions, by where their base came from.",
);
pub static BLOCKS: Metric = Metric::counter(
    "carryover_blocks_total",
    "outcome",
    "Summaries, by whether they gained a block.",
);
pub static BARRIERS: Metric = Metric::counter(
    "carryover_barriers_total",
    "outcome",
    "Summaries, by whether their boundary's work ended before the barrier.",
);
pub static BOUNDARIES: Metric = Metric::counter(
    "carryover_boundaries_total",
    "rule",
    "Boundaries that were closed, by the rule that recognised their compaction.",
);
pub static HOOK_REPORTS: Metric = Metric::counter(
    "carryover_hook_reports_total",
    "answer",
    "Reports that were taken from hooks, by whether they were answered with a block.",
);
pub static PUBLICATIONS: Metric = Metric::counter(
    "carryover_publications_total",
    "result",
    "Jobs that were offered to the queue.",
);
pub static BARRIER_WAIT: Metric = Metric::histogram(
    "carryover_barrier_wait_seconds",
    "How long a summary's end, or a request that needed its pin, was held back.",
);
pub static OPEN_REQUESTS: Metric =
    Metric::gauge("carryover_open_requests", "", "Requests whose reply has not ended.");
pub static INSPECTION_BYTES: Metric =
    Metric::gauge("carryover_inspection_bytes", "", "What is held for inspection.");

/// The series that alerts watch.
pub fn start() {
    FAIL_OPEN.start(&["preview", "opened", "release"]);
    PINS.start(&["chosen", "inserted", "lost", "unavailable"]);
    UNINSPECTED.start(&["no_room", "too_busy", "too_large", "too_slow", "unreadable"]);
    REFUSALS.start(&["unauthenticated", "unreachable", "timed_out"]);
    BASES.start(&["store", "block", "bad_signature"]);
    BLOCKS.start(&["written", "empty"]);
    BARRIERS.start(&["in_time", "expired"]);
    PUBLICATIONS.start(&["stored", "full", "failed"]);
    OPEN_REQUESTS.start(&[""]);
    INSPECTION_BYTES.start(&[""]);
}
