//! The metrics of windows and their boundaries.

runtime::metrics! {
    pub HEARSAY: Counter("carryover_hearsay_total", "outcome",
        "Messages that read as the human's, but that no ordinary turn had shown.");
    pub UNINSPECTED: Counter("carryover_uninspected_total", "reason",
        "Bodies that were forwarded without being understood.");
    pub FAIL_OPEN: Counter("carryover_fail_open_total", "stage",
        "Errors and panics of continuity, none of which failed a request.");
    pub BASES: Counter("carryover_bases_total", "from",
        "Accepted compactions, by where their base came from.");
    pub BARRIERS: Counter("carryover_barriers_total", "outcome",
        "Summaries, by whether their boundary's work ended before the barrier.");
    pub BOUNDARIES: Counter("carryover_boundaries_total", "rule",
        "Boundaries that were closed, by the rule that recognised their compaction.");
    pub PUBLICATIONS: Counter("carryover_publications_total", "result",
        "Jobs that were offered to the queue.");
    pub(crate) GATE: Counter("carryover_gate_total", "result",
        "Windows that went to the model tier, or that held nothing for it to learn.");
    pub(crate) SENTENCES: Counter("carryover_source_sentences_total", "tier",
        "Sentences of published jobs that a model was shown, or that were left to the local tier.");
}

pub(crate) fn counted(published: Result<(), queue::Error>) -> Result<(), queue::Error> {
    PUBLICATIONS.count(match published {
        Ok(()) => "stored",
        Err(queue::Error::Full) => "full",
        Err(_) => "failed",
    });
    published
}
