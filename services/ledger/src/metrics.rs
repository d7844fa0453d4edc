//! The ledger's metrics. They say what this process has booked since it started, and the reports
//! are the record.

use contracts::Outcome;

use crate::books::Entry;

const OUTCOMES: [&str; 5] = ["winner", "failed", "canceled", "never_started", "unknown"];

runtime::metrics! {
    pub ADMISSIONS: Counter("carryover_admissions_total", "decision",
        "Requests for leave to call a provider.");
    pub SETTLEMENTS: Counter("carryover_settlements_total", "result",
        "Leg records that reached the ledger.");
    LEGS: Counter("carryover_legs_total", "outcome",
        "Endings of legs that were booked. Any of unknown cost counts as unknown.");
    SPEND: Counter("carryover_spend_usd_total", "outcome",
        "The providers' cost of those legs, where it is known.");
}

/// The series that alerts watch.
pub fn start() {
    ADMISSIONS.start(&["admitted", "denied", "unpriced"]);
    SETTLEMENTS.start(&["settled", "refused"]);
    LEGS.start(&OUTCOMES);
    SPEND.start(&OUTCOMES);
}

/// A counter cannot go down, so an entry that reverses another is left out.
pub fn booked(entries: &[Entry]) {
    for Entry { booking, .. } in entries.iter().filter(|entry| entry.reverses.is_none()) {
        let outcome = booking.provider_cost.map_or(Outcome::Unknown, |_| booking.outcome).into();
        LEGS.count(outcome);
        let cost = booking.provider_cost.and_then(|cost| cost.to_string().parse().ok());
        SPEND.add(outcome, cost.unwrap_or(0.0));
    }
}
