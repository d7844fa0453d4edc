//! What the books should say, worked out in whole numbers with none of the ledger's code.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::books::office::{cut_off, leg, with};

/// The markup of each tenant in thousandths, and whether it pays for winners only.
const PLANS: [(&str, i128, bool); 3] =
    [("through", 0, false), ("marked", 125, false), ("winners", 200, true)];
pub const CONFIG: &str = "[[tenants]]\nid = 'through'\nkey_sha256 = '3333333333333333333333333333333333333333333333333333333333333333'\n\
    [[tenants]]\nid = 'marked'\nkey_sha256 = '1111111111111111111111111111111111111111111111111111111111111111'\n\
    billing.markup_percent = '12.5'\n\
    [[tenants]]\nid = 'winners'\nkey_sha256 = '2222222222222222222222222222222222222222222222222222222222222222'\n\
    billing = { markup_percent = '20', charges = 'winner_only' }\n";
/// Billionths of a dollar for input, cache reads, the two cache writes and output: in a prompt of
/// up to 9,000 tokens, and in a longer one.
const RATES: [[i128; 5]; 2] = [[3000, 300, 3750, 6000, 15_000], [6000, 300, 3750, 6000, 22_500]];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt {
    pub call: u32,
    pub seq: u32,
    pub wins: bool,
    pub tokens: Option<[u32; 5]>,
}

impl Attempt {
    pub fn random(call: u32, seq: u32, random: &mut fastrand::Rng) -> Self {
        let tokens = (random.u8(..10) > 0).then(|| [(); 5].map(|()| random.u32(..5000)));
        Self { call, seq, wins: tokens.is_some() && random.u8(..4) > 0, tokens }
    }

    pub fn id(self) -> (u32, u32) {
        (self.call, self.seq)
    }

    pub fn json(self) -> Value {
        let ending = self.tokens.map_or_else(cut_off, |[input, read, short, long, output]| {
            let usage = json!({ "input_tokens": input, "cache_read_tokens": read, "cache_write_tokens": short + long, "cache_write_1h_tokens": long, "output_tokens": output });
            json!({ "usage": usage, "outcome": if self.wins { "winner" } else { "failed" } })
        });
        let mut leg = with(
            leg(self.call, ending),
            json!({
                "attempt_seq": self.seq, "b_leg_id": format!("{:016x}{:016x}", self.seq, self.call),
                "tenant": PLANS[self.call as usize % 3].0, "route": format!("route-{}", self.seq),
            }),
        );
        leg["price"]["tiers"] = json!([{ "above_tokens": 9000, "input": "6", "output": "22.5" }]);
        leg
    }
}

#[derive(Default)]
pub struct Tally {
    /// The month that each leg started in, and its record if it has ended by one.
    legs: BTreeMap<(u32, u32), (u32, Option<Attempt>)>,
    /// With the month in which each was booked as unknown.
    swept: BTreeMap<(u32, u32), u32>,
    won: BTreeSet<u32>,
    pub closed_through: u32,
    /// Legs, unknown legs, cost and charge by month and tenant. Money is in trillionths.
    totals: BTreeMap<(u32, &'static str), [i128; 4]>,
    conflicts: BTreeSet<Attempt>,
    pub corrected: usize,
    pub late: usize,
}

impl Tally {
    pub fn open(&mut self, attempt: Attempt, month: u32) {
        self.legs.insert(attempt.id(), (month, None));
    }

    pub fn sweep(&mut self, attempt: Attempt) {
        if self.legs[&attempt.id()].1.is_none() && !self.swept.contains_key(&attempt.id()) {
            self.swept.insert(attempt.id(), self.booking_month(attempt));
            self.book(attempt, [1, 1, 0, 0]);
        }
    }

    pub fn deliver(&mut self, attempt: Attempt) {
        match &mut self.legs.get_mut(&attempt.id()).unwrap().1 {
            Some(first) => {
                return self.conflicts.extend(Some(attempt).filter(|attempt| attempt != first));
            }
            none => *none = Some(attempt),
        }
        if let Some(booked) = self.swept.remove(&attempt.id()) {
            self.corrected += 1;
            // A closed month keeps its count of unknown legs, and the open one had none of them.
            self.book(attempt, [-1, -i128::from(booked == self.booking_month(attempt)), 0, 0]);
        }
        let Some(tokens) = attempt.tokens else { return self.book(attempt, [1, 1, 0, 0]) };
        let rates = RATES[usize::from(tokens[..4].iter().sum::<u32>() > 9000)];
        let cost: i128 =
            tokens.iter().zip(rates).map(|(count, rate)| i128::from(*count) * rate).sum();
        let (_, markup, winners_only) = PLANS[attempt.call as usize % 3];
        let is_winner = attempt.wins && self.won.insert(attempt.call);
        let charge = if is_winner || !winners_only { cost * (1000 + markup) } else { 0 };
        self.book(attempt, [1, 0, cost * 1000, charge]);
    }

    pub fn has_ended(&self, attempt: Attempt) -> bool {
        self.legs[&attempt.id()].1.is_some()
    }

    fn booking_month(&self, attempt: Attempt) -> u32 {
        self.legs[&attempt.id()].0.max(self.closed_through + 1)
    }

    fn book(&mut self, attempt: Attempt, figures: [i128; 4]) {
        let started = self.legs[&attempt.id()].0;
        self.late += usize::from(started <= self.closed_through);
        let month = self.booking_month(attempt);
        let totals = self.totals.entry((month, PLANS[attempt.call as usize % 3].0)).or_default();
        totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
    }

    /// As a report's tenant, legs, unknown_legs, cost and charged.
    pub fn month(&self, month: u32) -> Vec<String> {
        let usd = |trillionths: i128| {
            let digits =
                format!("{}.{:012}", trillionths / 10i128.pow(12), trillionths % 10i128.pow(12));
            digits.trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        let line = |((_, tenant), [legs, unknown, cost, charge]): (&(u32, &str), &[i128; 4])| {
            format!("{tenant} {legs} {unknown} {} {}", usd(*cost), usd(*charge))
        };
        self.totals.iter().filter(|((booked, _), _)| *booked == month).map(line).collect()
    }

    /// The conflicts, the unreported legs, and those that were reported with no counts.
    pub fn reviews(&self) -> [usize; 3] {
        let records = self.legs.values().filter_map(|(_, record)| *record);
        let uncounted = records.filter(|record| record.tokens.is_none());
        [self.conflicts.len(), self.swept.len(), uncounted.count()]
    }
}
