//! The gateway's metrics.

pub use window::metrics::*;

runtime::metrics! {
    pub REQUESTS: Counter("carryover_requests_total", "kind",
        "Requests that were read, by what they are.");
    pub RULES: Counter("carryover_rules_total", "rule",
        "Requests that were read, by each rule that recognised them.");
    pub PINS: Counter("carryover_pins_total", "outcome",
        "Windows without a block, by what was chosen for them, and requests that gained a pin.");
    pub MEMOS: Counter("carryover_memos_total", "outcome",
        "Edits, handoffs and rules that were added to a window between two compactions.");
    pub REFUSALS: Counter("carryover_refusals_total", "reason",
        "Requests that the gateway answered itself.");
    pub BLOCKS: Counter("carryover_blocks_total", "outcome",
        "Summaries, by whether they gained a block.");
    pub HOOK_REPORTS: Counter("carryover_hook_reports_total", "answer",
        "Reports that were taken from hooks, by whether they were answered with a block.");
    pub BARRIER_WAIT: Histogram("carryover_barrier_wait_seconds",
        &[0.005, 0.025, 0.1, 0.25, 0.5, 1., 2., 2.5, 5., 10.],
        "How long a summary's end, or a request that needed its pin, was held back.");
    pub OPEN_REQUESTS: Gauge("carryover_open_requests", &[],
        "Requests whose reply has not ended.");
    pub INSPECTION_BYTES: Gauge("carryover_inspection_bytes", &[], "What is held for inspection.");
}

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
    OPEN_REQUESTS.add(0.0);
    INSPECTION_BYTES.add(0.0);
}
