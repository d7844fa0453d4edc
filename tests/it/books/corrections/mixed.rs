//! Every kind of correction in a random order with legs and closes, against sums in whole numbers
//! that use none of the ledger's code.

use std::collections::{BTreeMap, BTreeSet};

use contracts::Amount;
use fastrand::Rng;
use ledger::{Correction, Ledger, Month, Progress, Selection, Settlement, table::Document};
use rig::Kind;
use serde_json::{Value, from_value, json};

use crate::books::office::{ANYTHING, Office, cut_off, key, leg, rows, tenants, with};

crate::books::on_both_databases!(verify_holds_and_every_statement_is_right_after_each_step);

const STEPS: u32 = 90;
const STEPS_IN_A_MONTH: u32 = 18;
/// With its markup in percent. The last is not configured.
const TENANTS: [(&str, i64); 3] = [("plain", 0), ("marked", 50), ("stray", 0)];

#[derive(Clone)]
struct Leg {
    json: Value,
    month: u32,
    tenant: usize,
    is_charged: bool,
    /// USD per million input tokens. Output is free.
    rate: i64,
    input: Option<i64>,
}

struct World {
    office: Office,
    other: Ledger,
    random: Rng,
    month: u32,
    closed_through: u32,
    legs: Vec<Leg>,
    /// By the month from which each holds.
    rates: BTreeMap<u32, i64>,
    /// Hundred-millionths of a dollar, by month and tenant.
    owed: BTreeMap<(u32, &'static str), i64>,
    frozen: BTreeMap<u32, String>,
    made: BTreeSet<(String, bool)>,
}

fn name(month: u32) -> Month {
    format!("2025-{month:02}").parse().unwrap()
}

async fn verify_holds_and_every_statement_is_right_after_each_step(kind: Kind) {
    let mut made = BTreeSet::new();
    for seed in 1..=3 {
        let office = Office::new(
            kind,
            &tenants([("plain", ""), ("marked", "billing.markup_percent = '50'")]),
        )
        .await;
        let (other, random) = (office.another_ledger().await, Rng::with_seed(seed));
        let (legs, rates, owed, frozen) = Default::default();
        let mut world = World {
            office,
            other,
            random,
            month: 1,
            closed_through: 0,
            legs,
            rates,
            owed,
            frozen,
            made,
        };
        for step in 0..STEPS {
            world.month = 1 + step / STEPS_IN_A_MONTH;
            world.office.set_clock(&format!("{}-20T12:00:00Z", name(world.month)));
            world.step(step).await;
            world.check(&format!("seed {seed}, step {step}")).await;
        }
        made = world.made;
    }
    assert_eq!(
        made.len(),
        12,
        "each kind must be made in an open month and for a closed one: {made:?}"
    );
}

impl World {
    async fn step(&mut self, step: u32) {
        let (month, tenant) = (self.random.u32(1..=self.month), self.random.usize(..TENANTS.len()));
        let some = self.random.usize(..self.legs.len().max(1));
        match self.random.u8(..10) {
            _ if step == 0 => self.set_price(1).await,
            _ if self.legs.is_empty() => self.post(month, tenant).await,
            0..=2 => self.post(month, tenant).await,
            3 => self.set_price(month).await,
            4 => self.reprice(month).await,
            5 => self.adjust(month, tenant % 2, step).await,
            6 => self.move_legs(self.legs[some].month, self.legs[some].tenant, tenant % 2).await,
            7 => self.recount(some).await,
            8 => self.accept_conflict(some).await,
            _ if self.closed_through + 1 < self.month => self.close().await,
            _ => self.post(month, tenant).await,
        }
    }

    fn book(&mut self, leg: &Leg, sign: i64) {
        let (tenant, markup) = TENANTS[leg.tenant];
        let charge = leg.input.filter(|_| leg.is_charged).unwrap_or(0) * leg.rate * (100 + markup);
        *self.owed.entry((leg.month.max(self.closed_through + 1), tenant)).or_default() +=
            sign * charge;
    }

    fn change(&mut self, index: usize, change: impl FnOnce(&mut Leg)) {
        let mut leg = self.legs[index].clone();
        self.book(&leg, -1);
        change(&mut leg);
        self.book(&leg, 1);
        self.legs[index] = leg;
    }

    fn rate(&self, month: u32) -> i64 {
        *self.rates.range(..=month).next_back().unwrap().1
    }

    async fn post(&mut self, month: u32, tenant: usize) {
        let input = (self.random.u8(..4) > 0).then(|| self.random.i64(1..90_000));
        let ending = input.map_or_else(
            cut_off,
            |input| json!({ "usage": { "input_tokens": input, "output_tokens": 7 } }),
        );
        let terms = json!({ "tenant": TENANTS[tenant].0, "price": null, "started_at": format!("{}-05T00:00:00Z", name(month)) });
        let json = leg(self.legs.len() as u32, with(terms, ending));
        self.office.post([json.clone()]).await;
        let leg =
            Leg { json, month, tenant, is_charged: tenant < 2, rate: self.rate(month), input };
        self.book(&leg, 1);
        self.legs.push(leg);
    }

    async fn set_price(&mut self, month: u32) {
        // Each is new, because setting the price that already holds adds nothing.
        let rate = self.rates.values().max().unwrap_or(&0) + self.random.i64(1..4);
        let price = json!({ "model": "m", "price": { "input": rate.to_string(), "output": "0" }, "from": format!("{}-01", name(month)) });
        self.office.ledger.set_price(from_value(price).unwrap()).await.unwrap();
        self.rates.insert(month, rate);
    }

    /// Previews it, makes it on two ledgers at once, and makes it again.
    async fn correct(&mut self, change: Value, month: u32, reason: &str) {
        let kind = change.as_object().unwrap().keys().next().unwrap().clone();
        let ask = |preview| {
            from_value::<Correction>(
                json!({ "change": change, "reason": reason, "preview": preview }),
            )
            .unwrap()
        };
        let (ledger, real) = (&self.office.ledger, ask(false));
        let entries = ledger.verify().await.unwrap().entries;
        let shown = ledger.correct(&ask(true), None).await.unwrap();
        assert_eq!(ledger.verify().await.unwrap().entries, entries, "a preview changes nothing");
        let (one, other) =
            tokio::join!(ledger.correct(&real, None), self.other.correct(&real, None));
        let [one, other] = [one.unwrap(), other.unwrap()];
        assert_eq!(
            (one.total.change + other.total.change, one.legs + other.legs),
            (shown.total.change, shown.legs),
            "{change}"
        );
        assert_eq!(
            ledger.correct(&real, None).await.unwrap().state,
            Progress::Unchanged,
            "{change}"
        );
        if shown.state == Progress::Preview {
            self.made.insert((kind, month <= self.closed_through));
        }
    }

    async fn reprice(&mut self, month: u32) {
        self.correct(
            json!({ "reprice": { "model": "m", "from": format!("{}-01", name(month)) } }),
            month,
            "price",
        )
        .await;
        for index in 0..self.legs.len() {
            let rate = self.rate(self.legs[index].month);
            self.change(index, |leg| leg.rate = if leg.month >= month { rate } else { leg.rate });
        }
    }

    async fn adjust(&mut self, month: u32, tenant: usize, step: u32) {
        let (cents, (kind, sign)) =
            (self.random.i64(1..500), [("credit", -1), ("debit", 1)][self.random.usize(..2)]);
        let change = json!({ kind: { "tenant": TENANTS[tenant].0, "amount": Amount::new(cents, 2), "month": name(month) } });
        self.correct(change, month, &format!("step {step}")).await;
        *self.owed.entry((month.max(self.closed_through + 1), TENANTS[tenant].0)).or_default() +=
            sign * cents * 1_000_000;
    }

    async fn move_legs(&mut self, month: u32, from: usize, to: usize) {
        let change = json!({ "move": { "tenant": TENANTS[from].0, "month": name(month), "to_tenant": TENANTS[to].0 } });
        self.correct(change, month, "owner").await;
        for index in 0..self.legs.len() {
            if (self.legs[index].month, self.legs[index].tenant) == (month, from) {
                self.change(index, |leg| (leg.tenant, leg.is_charged) = (to, true));
            }
        }
    }

    async fn recount(&mut self, index: usize) {
        let (input, Leg { json, month, .. }) =
            (self.random.i64(1..90_000), self.legs[index].clone());
        let change = json!({ "recount": { "dedupe_key": key(&json), "usage": { "input_tokens": input, "output_tokens": 7 } } });
        self.correct(change, month, "log").await;
        self.change(index, |leg| leg.input = Some(input));
    }

    /// With it, the reviews of the unknown tenant are accepted too.
    async fn accept_conflict(&mut self, index: usize) {
        let (input, Leg { json, month, .. }) =
            (self.random.i64(90_000..99_000), self.legs[index].clone());
        let counts = json!({ "usage": { "input_tokens": input, "output_tokens": 7 }, "source": "provider_reported", "authority": "authoritative" });
        let Settlement::Refused { review, .. } = self.office.settle(&with(json, counts)).await
        else {
            panic!("not refused")
        };
        self.correct(
            json!({ "resolve": { "action": "accept", "ids": [review[..12]] } }),
            month,
            "log",
        )
        .await;
        self.change(index, |leg| leg.input = Some(input));
        if self.random.u8(..3) == 0 {
            self.correct(
                json!({ "resolve": { "action": "accept", "all": true, "kind": "unknown_tenant" } }),
                month,
                "real",
            )
            .await;
            (0..self.legs.len()).for_each(|index| self.change(index, |leg| leg.is_charged = true));
        }
    }

    async fn close(&mut self) {
        self.closed_through += 1;
        self.other.close(name(self.closed_through), ANYTHING, "test").await.unwrap();
        let statements =
            self.office.ledger.statements(Some(name(self.closed_through)), None).await.unwrap();
        self.frozen.insert(self.closed_through, statements.csv());
    }

    async fn check(&self, at: &str) {
        let ledger = &self.office.ledger;
        assert_eq!(ledger.verify().await.unwrap().faults, [""; 0], "{at}");
        for month in 1..=self.month {
            let statements = ledger.statements(Some(name(month)), None).await.unwrap();
            assert_eq!(
                self.frozen.get(&month).unwrap_or(&statements.csv()),
                &statements.csv(),
                "{at}"
            );
            let mut found = rows(&json!(statements.data), "tenant subtotal");
            found.retain(|line| !line.ends_with(" 0"));
            let owed =
                self.owed.iter().filter(|((booked, _), owed)| *booked == month && **owed != 0);
            let expected =
                owed.map(|((_, tenant), owed)| format!("{tenant} {}", Amount::new(*owed, 8)));
            assert_eq!(found, Vec::from_iter(expected), "{at}, month {month}");

            let selection = Selection { month: Some(name(month)), ..Selection::default() };
            let entries = ledger.entries(&selection, None).await.unwrap().data;
            let listed: Amount = entries.iter().filter_map(|entry| entry.charged).sum();
            assert_eq!(
                listed,
                statements.data.iter().map(|it| it.subtotal).sum(),
                "{at}, month {month}"
            );
        }
    }
}
