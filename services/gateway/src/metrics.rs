//! The gateway's counters.

use runtime::metrics::Counter;

pub const REQUESTS: Counter = Counter {
    name: "carryover_requests_total",
    label: "kind",
    help: "Requests that were read, by what they are.",
};
pub const RULES: Counter = Counter {
    name: "carryover_rules_total",
    label: "rule",
    help: "Requests that were read, by each rule that recognised them.",
};
pub const PINS: Counter = Counter {
    name: "carryover_pins_total",
    label: "outcome",
    help: "Windows without a block, by what was chosen for them, and requests that gained a pin.",
};
pub const HEARSAY: Counter = Counter {
    name: "carryover_hearsay_total",
    label: "outcome",
    help: "Messages that read as the human's, but that no ordinary turn had shown.",
};
pub const UNINSPECTED: Counter = Counter {
    name: "carryover_uninspected_total",
    label: "reason",
    help: "Bodies that were forwarded without being understood.",
};
pub const REFUSALS: Counter = Counter {
    name: "carryover_refusals_total",
    label: "reason",
    help: "Requests that the gateway answered itself.",
};
pub const FAIL_OPEN: Counter = Counter {
    name: "carryover_fail_open_total",
    label: "stage",
    help: "Errors and panics of continuity, none of which failed a request.",
};
pub const BASES: Counter = Counter {
    name: "carryover_bases_total",
    label: "from",
    help: "Accepted compactions, by where their base came from.",
};
pub const BLOCKS: Counter = Counter {
    name: "carryover_blocks_total",
    label: "outcome",
    help: "Summaries, by whether they gained a block.",
};
pub const BARRIERS: Counter = Counter {
    name: "carryover_barriers_total",
    label: "outcome",
    help: "Summaries, by whether their boundary's work ended before the barrier.",
};
pub const GATE: Counter = Counter {
    name: "carryover_gate_total",
    label: "result",
    help: "Windows that went to the model tier, or that held nothing for it to learn.",
};
pub const SENTENCES: Counter = Counter {
    name: "carryover_source_sentences_total",
    label: "tier",
    help: "Sentences of published jobs that a model was shown, or that were left to the local tier.",
};
