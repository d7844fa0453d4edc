//! What was billed: the provider's log against the ledger's tables, read with `psql`.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use anyhow::Context;

use super::{Audit, Evidence};
use crate::{
    chaos::{
        faults::{Fault, Harm, Part, described},
        story::Manner,
    },
    fleet,
};

/// The routes' prices, in billionths of a dollar for each token in and out.
const PRICES: (u64, u64) = (150, 600);
/// The longest that a worker has a record in hand while its servers are up: a call, and a report.
const IN_HAND: Duration = Duration::from_secs(3);
/// The same from the end of a fault that has held the report up: in Redis, in NATS or in the worker.
const AFTER_OUTAGE: Duration = Duration::from_secs(12);
/// The longest that a gateway takes to write a link, once the summary has ended.
const LINK_IN_HAND: Duration = Duration::from_millis(200);

const LEGS: &str = "SELECT b_leg_id, call_id, calls.tenant, legs.outcome, coalesce(failure, ''),
        (legs.cost::numeric * 1e9)::bigint, count(journal.entry), coalesce(sum(journal.legs), 0),
        (sum(provider_cost::numeric) * 1e9)::bigint, coalesce((sum(customer_receivable::numeric) * 1e10)::bigint, 0)
    FROM legs JOIN calls USING (call_id) LEFT JOIN journal USING (dedupe_key) GROUP BY 1, 2, 3, 4, 5, 6";
const UNBALANCED: &str = "SELECT entry FROM journal WHERE
    provider_cost::numeric + provider_payable::numeric + customer_receivable::numeric + revenue::numeric <> 0";

struct Leg {
    call: String,
    tenant: String,
    outcome: String,
    failure: String,
    nanodollars: Option<u64>,
}

impl Audit {
    pub(super) fn money(&mut self, evidence: &Evidence<'_>) -> anyhow::Result<()> {
        let Evidence { sessions, faults, seen, cluster, .. } = evidence;
        let mut legs = self.books(&cluster.database_url)?;
        let verified = cluster.deployment.command("ledger").arg("verify").output()?;
        self.require(verified.status.success(), || {
            format!("`ledger verify`: {}", String::from_utf8_lossy(&verified.stdout))
        });
        let tenants: HashMap<_, _> =
            sessions.iter().map(|story| (&story.name[..], story.tenant)).collect();
        let mut calls_by_window = HashMap::new();
        self.add("attempts at the provider", seen.attempts.len());
        for attempt in &seen.attempts {
            let Some(leg) = legs.remove(&attempt.leg) else {
                self.require(false, || {
                    format!("the attempt {:?} has no leg of its own", attempt.leg)
                });
                continue;
            };
            let stories: HashSet<_> = attempt
                .markers
                .iter()
                .filter_map(|marker| marker.split_inclusive('w').next())
                .collect();
            let is_its_own = stories.len() <= 1
                && stories.iter().all(|story| tenants.get(story) == Some(&&leg.tenant[..]));
            self.require(is_its_own, || {
                format!("the leg {} of {} was shown {stories:?}", attempt.leg, leg.tenant)
            });
            let billed = attempt
                .usage
                .map(|(input, output)| u64::from(input) * PRICES.0 + u64::from(output) * PRICES.1);
            let is_right = leg.outcome != "never_started"
                && (leg.nanodollars.is_none() || leg.nanodollars == billed.or(Some(0)));
            self.require(is_right, || {
                format!(
                    "the leg {} is {} at {:?}, and was billed {billed:?}",
                    attempt.leg, leg.outcome, leg.nanodollars
                )
            });
            self.require(leg.outcome != "winner" || leg.nanodollars.is_some(), || {
                format!("the winner {} has no cost", attempt.leg)
            });
            if leg.outcome == "unknown" {
                let mut deaths = faults
                    .iter()
                    .filter(|fault| (fault.part, fault.harm) == (Part::Worker, Harm::Kill));
                let outages = faults.iter().filter(|fault| {
                    (matches!(fault.part, Part::Redis | Part::Nats)
                        || (fault.part, fault.harm) == (Part::Worker, Harm::Pause))
                        && fault.overlaps(attempt.at, attempt.at + IN_HAND)
                });
                let held_up = outages.map(|fault| fault.ended + AFTER_OUTAGE).max();
                let until = held_up.unwrap_or(attempt.at + IN_HAND);
                let died = deaths.any(|fault| fault.overlaps(attempt.at, until));
                self.add("legs: unknown, whose worker was killed in the call", 1);
                self.require(died, || {
                    let during = described(faults, attempt.at, attempt.at + IN_HAND);
                    let after = described(faults, attempt.at + IN_HAND, until + AFTER_OUTAGE);
                    format!(
                        "no worker died, yet {} lost its record in {during}, then {after}",
                        attempt.leg
                    )
                });
            }
            // A window's own markers are the last in its prompt.
            if let Some(window) =
                attempt.markers.last().filter(|_| leg.outcome == "winner" && !attempt.is_summary)
                && calls_by_window.insert(window, leg.call).is_some()
            {
                self.extracted_twice(window, evidence);
            }
        }
        for (id, leg) in legs {
            self.add("legs: admitted, and never seen by the provider", 1);
            let is_unsent = leg.nanodollars.is_none_or(|cost| cost == 0)
                && ["", "unreachable", "timed_out", "cut_off"].contains(&&leg.failure[..]);
            self.require(is_unsent && leg.outcome != "winner", || {
                format!("the leg {id} is {}, with no attempt", leg.outcome)
            });
        }
        Ok(())
    }

    /// A summary whose block is cut off leads back to its boundary only by a link, which is written after
    /// the summary's end. If a fault takes the link, the next turn closes the window again from its note.
    fn extracted_twice(&mut self, marker: &str, Evidence { sessions, faults, .. }: &Evidence<'_>) {
        self.add("windows extracted in two calls, since a fault took their link", 1);
        let pinned =
            sessions.iter().filter(|it| matches!(it.manner, Manner::Cuts | Manner::Opaque));
        let mut windows = pinned.flat_map(|story| &story.windows);
        let window = windows.find(|window| window.rule == marker.trim_end_matches('x'));
        let Some(compaction) = window.and_then(|window| window.requests.last()) else {
            return self.require(false, || format!("{marker} won twice, and needs no link"));
        };
        let (from, to) = (compaction.started, compaction.ended + LINK_IN_HAND);
        let takes_link = |fault: &Fault| {
            fault.part == Part::Redis
                || (fault.part, fault.index) == (Part::Gateway, compaction.gateway)
        };
        self.require(faults.iter().any(|it| takes_link(it) && it.overlaps(from, to)), || {
            format!("{marker} won twice, as two calls, during {}", described(faults, from, to))
        });
    }

    /// Each leg by its id, once the tables have been checked against each other.
    fn books(&mut self, database: &str) -> anyhow::Result<HashMap<String, Leg>> {
        let (mut legs, mut winners, mut charged) = (HashMap::new(), HashSet::new(), HashSet::new());
        for row in fleet::query(database, LEGS)? {
            let row: [String; 10] = row.try_into().ok().context("a row has other columns")?;
            let [id, call, tenant, outcome, failure, cost, entries, net_legs, booked, charge] = row;
            self.add("legs", 1);
            self.add(&format!("legs: {outcome}"), 1);
            self.require(net_legs == "1" && booked == cost, || format!("the leg {id} of {cost} is booked {net_legs} times, in {entries} entries, at {booked}"));
            self.require(outcome != "winner" || winners.insert(call.clone()), || {
                format!("the call {call} has two winners")
            });
            self.require(charge == "0" || charged.insert(call.clone()), || {
                format!("the call {call} is charged twice")
            });
            let nanodollars = cost.parse::<u64>().ok();
            // A tenth is added, and the charge is in tenths of the cost's unit.
            let due = nanodollars.filter(|_| outcome == "winner").unwrap_or(0) * 11;
            self.require(charge == due.to_string(), || {
                format!("the leg {id} is charged {charge}, not {due}")
            });
            legs.insert(id, Leg { call, tenant, outcome, failure, nanodollars });
        }
        let unbalanced = fleet::query(database, UNBALANCED)?;
        self.require(unbalanced.is_empty(), || {
            format!("these entries do not balance: {unbalanced:?}")
        });
        let disputed = fleet::query(
            database,
            "SELECT reason FROM reviews WHERE reason NOT IN ('unreported', 'unknown_cost')",
        )?;
        self.require(disputed.is_empty(), || format!("the ledger refused records: {disputed:?}"));
        Ok(legs)
    }
}
