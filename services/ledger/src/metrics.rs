//! The ledger's metrics. They say what this process has booked since it started, and the reports
//! are the record.

use contracts::Outcome;

use crate::{
    books::{Cause, Entry},
    budgets::{BudgetState, BudgetUse},
};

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
    BUDGETS: Gauge("carryover_budgets", &["budget", "state"],
        "Budgets that are at least 80% used (warning), and those that admit no more (spent).");
}

/// The series that alerts watch.
pub fn start() {
    ADMISSIONS.start(&["admitted", "denied", "unpriced"]);
    SETTLEMENTS.start(&["settled", "refused"]);
    LEGS.start(&OUTCOMES);
    SPEND.start(&OUTCOMES);
}

/// A counter cannot go down, so a reversal is left out. So is a leg that is only booked anew.
pub fn booked(entries: &[Entry]) {
    let is_ending = |entry: &&Entry| {
        entry.reverses.is_none() && ![Cause::Reprice, Cause::Move].contains(&entry.cause)
    };
    for Entry { booking, .. } in entries.iter().filter(is_ending) {
        let Some(outcome) = booking.outcome else { continue };
        let outcome = booking.provider_cost.map_or(Outcome::Unknown, |_| outcome).into();
        LEGS.count(outcome);
        let cost = booking.provider_cost.and_then(|cost| cost.to_string().parse().ok());
        SPEND.add(outcome, cost.unwrap_or(0.0));
    }
}

pub fn budgets(standings: &[BudgetUse]) {
    let states = standings.iter().flat_map(|standing| match standing.principal {
        None => {
            [("tenant_daily", standing.daily_state), ("tenant_monthly", standing.monthly_state)]
        }
        Some(_) => [
            ("principal_daily", standing.daily_state),
            ("principal_monthly", standing.monthly_state),
        ],
    });
    for budget in ["tenant_daily", "tenant_monthly", "principal_daily", "principal_monthly"] {
        for (name, state) in [("warning", BudgetState::Warning), ("spent", BudgetState::Spent)] {
            let count = states.clone().filter(|found| *found == (budget, Some(state))).count();
            BUDGETS.set(&[budget, name], Some(count as f64));
        }
    }
}
