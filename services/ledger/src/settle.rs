//! Settlement: a record ends its leg once, and anything doubtful is kept for review.

use std::collections::{BTreeMap, BTreeSet};

use contracts::{LegRecord, Traced};
use itertools::Itertools;
use runtime::telemetry::{self, SPANS};
use serde_json::{Value, json};
use tracing::Span;

use crate::{
    Error, Ledger, Reason, Settlement,
    books::Books,
    long_work,
    metrics::SETTLEMENTS,
    review::{self, Action},
};

impl Ledger {
    /// Settles records in their order, in one transaction.
    pub async fn settle_all(&self, payloads: &[Vec<u8>]) -> Result<Vec<Settlement>, Error> {
        if payloads.is_empty() {
            return Ok(Vec::new());
        }
        let read = |payload: &Vec<u8>| serde_json::from_slice::<Traced<LegRecord>>(payload);
        let count = payloads.len();
        let records: Vec<_> = long_work::for_rows(count, || payloads.iter().map(read).collect());
        let spans: Vec<_> =
            records.iter().map(|read| read.as_ref().map_or(Span::none(), span)).collect();
        let calls: Vec<_> = records.iter().flatten().map(|read| read.message.call_id).collect();
        let mut books = self.lock_calls(&calls).await?;
        let settle = |(read, payload): (serde_json::Result<_>, &Vec<u8>)| match read {
            Ok(Traced { message, traceparent: None }) => books.settle(message, payload),
            // A review is named by its payload, and a record is the same in any trace.
            Ok(Traced { message, .. }) => {
                let payload = serde_json::to_vec(&message).expect("every key is a string");
                books.settle(message, &payload)
            }
            Err(error) => books.reviews.keep(Reason::Malformed, &error.to_string(), payload, None),
        };
        let settlements = records.into_iter().zip(payloads).map(settle);
        let settlements: Vec<_> = long_work::for_rows(count, || settlements.collect());
        books.commit().await?;
        for (settlement, span) in settlements.iter().zip(spans) {
            span.record("carryover.result", <&str>::from(settlement));
            SETTLEMENTS.count(settlement.into());
        }
        Ok(settlements)
    }
}

fn span(Traced { message, traceparent }: &Traced<LegRecord>) -> Span {
    let Some(traceparent) = traceparent else { return Span::none() };
    let span = tracing::info_span!(
        target: SPANS,
        "settle",
        otel.kind = "consumer",
        carryover.b_leg_id = %message.b_leg_id,
        carryover.result = tracing::field::Empty,
    );
    telemetry::join_trace(&span, Some(traceparent));
    span
}

impl Books {
    /// The record's call must have been loaded.
    pub(crate) fn settle(&mut self, record: LegRecord, payload: &[u8]) -> Settlement {
        let key = (record.call_id, record.attempt_seq);
        let leg = self.leg(key).filter(|leg| leg.terms.b_leg_id == record.b_leg_id);
        let booked = record.as_refusal().unwrap_or_else(|| record.clone());
        let refusal = match (record.check(), leg.map(|leg| &leg.state.evidence)) {
            (Err(fault), _) => Some((Reason::InvalidEvidence, fault.to_string())),
            (_, None) => Some((
                Reason::NotAdmitted,
                "no leg was admitted with this dedupe_key and b_leg_id".into(),
            )),
            (_, Some(Some(first))) if *first == record || *first == booked => {
                return Settlement::Duplicate;
            }
            (_, Some(Some(first))) => Some((Reason::Conflict, conflict(first, &record))),
            (_, Some(None)) => None,
        };
        if let Some((reason, detail)) = refusal {
            let terms = leg.map(|leg| leg.terms.clone());
            return self.reviews.keep(reason, &detail, payload, terms.as_ref());
        }
        if leg.is_some_and(|leg| leg.state.outcome.is_some()) {
            let unreported = review::unreported_id(record.dedupe_key);
            self.reviews.resolve(&unreported, Action::Reported, "its record came", "ledger");
        }
        self.end(key, Some(booked), None);
        Settlement::Settled
    }
}

/// Says what differs, which is what a person needs to decide between the two.
fn conflict(first: &LegRecord, second: &LegRecord) -> String {
    let members = |record: &LegRecord| {
        let both = [json!(record), json!(record.usage)];
        let members = both.iter().filter_map(Value::as_object).flatten();
        let members = members.filter(|(name, _)| *name != "usage");
        members.map(|(name, value)| (name.clone(), value.clone())).collect::<BTreeMap<_, _>>()
    };
    let (first, second) = (members(first), members(second));
    let names: BTreeSet<_> = first.keys().chain(second.keys()).collect();
    let differences = names.into_iter().filter_map(|name| {
        let [booked, sent] = [&first, &second].map(|all| all.get(name).unwrap_or(&Value::Null));
        (booked != sent).then(|| format!("{name} {booked}, not {sent}"))
    });
    format!("a different record has settled this leg, with {}", differences.format("; "))
}
