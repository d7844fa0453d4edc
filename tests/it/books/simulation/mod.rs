//! Two ledgers at once under duplicates, reordering, conflicts and crashes, against a tally.

mod tally;

use std::{collections::BTreeMap, time::Duration};

use contracts::{Admission, LegRecord};
use fastrand::Rng;
use futures_util::future::join_all;
use ledger::Ledger;
use queue::Queue;
use rig::Kind;
use serde_json::from_slice;

use self::tally::{Attempt, CONFIG, Tally};
use super::office::{ANYTHING, Office, admission, record, rows};

super::on_both_databases!(the_books_agree_with_the_tally);

const ROUNDS_IN_A_MONTH: u32 = 8;
const CALLS_IN_A_ROUND: u32 = 10;

struct World {
    office: Office,
    ledgers: [Ledger; 2],
    random: Rng,
    tally: Tally,
    /// Records that are sent and not yet acknowledged.
    queue: Vec<Attempt>,
    /// The legs of the last round, which are overdue in this one.
    admitted: Vec<Attempt>,
    calls: u32,
}

async fn the_books_agree_with_the_tally(kind: Kind) {
    for seed in 1..=2 {
        let office = Office::new(kind, CONFIG).await;
        let ledgers = [office.ledger.clone(), office.another_ledger().await];
        let (tally, queue, admitted, calls) = Default::default();
        let mut world =
            World { office, ledgers, random: Rng::with_seed(seed), tally, queue, admitted, calls };
        for (month, day) in
            (1..=3).flat_map(|month| (1..=ROUNDS_IN_A_MONTH).map(move |day| (month, day)))
        {
            world.office.set_clock(&format!("2025-{month:02}-{day:02}T12:00:00Z"));
            world.sweep().await;
            if day == 2 && month > 1 {
                world.ledgers[0]
                    .close(format!("2025-{:02}", month - 1).parse().unwrap(), ANYTHING, "test")
                    .await
                    .unwrap();
                world.tally.closed_through = month - 1;
            }
            world.admit(month).await;
            world.deliver().await;
        }
        world.office.set_clock("2025-03-31T12:00:00Z");
        world.sweep().await;
        let World { office, tally, .. } = world;
        assert!(tally.corrected > 10, "seed {seed} tries too little");
        assert!(tally.late > 5, "seed {seed} tries too little");
        assert!(tally.reviews() > [5; 3], "seed {seed} tries too little");
        agree(&office, &tally, 1..=3);
    }
}

fn agree(office: &Office, tally: &Tally, months: std::ops::RangeInclusive<u32>) {
    for month in months {
        let report = office.json(&format!("report --month 2025-{month:02}"));
        assert_eq!(
            rows(&report["data"], "tenant legs unknown_legs cost charged"),
            tally.month(month)
        );
    }
    let reviews = rows(&office.json("ledger reviews")["data"], "reason");
    let count = |reason| reviews.iter().filter(|found| *found == reason).count();
    assert_eq!(
        (["conflict", "unreported", "unknown_cost"].map(count), reviews.len()),
        (tally.reviews(), tally.reviews().iter().sum())
    );
    office.ok("ledger verify");
}

impl World {
    async fn sweep(&mut self) {
        join_all(self.ledgers.iter().map(Ledger::sweep)).await.into_iter().for_each(Result::unwrap);
        self.admitted.iter().for_each(|attempt| self.tally.sweep(*attempt));
    }

    /// New calls, and second tries of silent ones. Each is asked of both ledgers at once.
    async fn admit(&mut self, month: u32) {
        let silent =
            self.admitted.iter().filter(|leg| leg.seq == 1 && !self.tally.has_ended(**leg));
        let new = (self.calls..self.calls + CALLS_IN_A_ROUND).map(|call| (call, 1));
        let wanted = silent.map(|leg| (leg.call, 2)).chain(new);
        self.admitted =
            wanted.map(|(call, seq)| Attempt::random(call, seq, &mut self.random)).collect();
        self.calls += CALLS_IN_A_ROUND;
        for attempt in &self.admitted {
            let request = admission(&attempt.json());
            for answer in join_all(self.ledgers.iter().map(|ledger| ledger.admit(&request))).await {
                assert!(
                    matches!(answer, Ok(Admission::Admitted { attempt_seq }) if attempt_seq.0.get() == attempt.seq)
                );
            }
            self.tally.open(*attempt, month);
            // A worker may die, and may send its record again, or one that says something else.
            self.queue.extend(vec![*attempt; self.random.usize(..4)]);
            if self.random.u8(..5) == 0 {
                self.queue.push(Attempt::random(attempt.call, attempt.seq, &mut self.random));
            }
        }
    }

    /// A round has one record of a call, perhaps several times, so that the tally needs no order.
    async fn deliver(&mut self) {
        self.random.shuffle(&mut self.queue);
        let mut chosen = BTreeMap::new();
        let is_due = |attempt: &mut Attempt| {
            self.random.bool() && chosen.entry(attempt.call).or_insert(*attempt) == attempt
        };
        let due: Vec<_> = self.queue.extract_if(.., is_due).collect();
        let batches: Vec<Vec<_>> = due
            .chunks(self.random.usize(1..6))
            .map(|some| some.iter().map(|attempt| record(&attempt.json())).collect())
            .collect();

        // A third ledger dies at some point of its batch, which is then delivered again.
        let (dying, lifetime) =
            (self.office.another_ledger().await, Duration::from_micros(self.random.u64(..4000)));
        let first = batches.first().cloned().unwrap_or_default();
        let crash = async move {
            tokio::time::timeout(lifetime, dying.settle_all(&first)).await.map(Result::unwrap)
        };
        let settled = batches
            .iter()
            .zip(self.ledgers.iter().cycle())
            .map(|(batch, ledger)| ledger.settle_all(batch));
        tokio::join!(crash, join_all(settled))
            .1
            .into_iter()
            .for_each(|settled| drop(settled.unwrap()));
        for attempt in due {
            self.tally.deliver(attempt);
            // Its ledger crashed between the commit and the ack.
            self.queue.extend(Some(attempt).filter(|_| self.random.u8(..4) == 0));
        }
    }
}

/// The same through NATS and real processes, one of which is killed with records in hand.
#[tokio::test]
async fn a_killed_ledgers_records_settle_once_on_the_other() {
    let (mut office, mut random, mut tally) =
        (Office::new(Kind::Fleet, CONFIG).await, Rng::with_seed(3), Tally::default());
    let attempts: Vec<_> = (0..300).map(|call| Attempt::random(call, 1, &mut random)).collect();
    for attempt in &attempts {
        let request = contracts::Admit { expires_in_ms: 0, ..admission(&attempt.json()) };
        office.ledger.admit(&request).await.unwrap();
        tally.open(*attempt, 11);
        tally.deliver(*attempt);
    }
    office.serve();
    let url = office.deployment.nats.as_ref().unwrap().url.clone();
    let queue = Queue::new(queue::Nats::new(&rig::nats_at(&url)).unwrap());
    let jetstream = async_nats::jetstream::new(async_nats::connect(url).await.unwrap());
    let held = async || {
        Some(jetstream.get_stream("CARRYOVER_LEGS").await.ok()?.cached_info().state.messages)
    };

    // While this has the lock, the ledger takes records and cannot finish them.
    let mut lock = office.pool.begin().await.unwrap();
    sqlx::query("UPDATE journal_head SET last_entry = last_entry")
        .execute(&mut *lock)
        .await
        .unwrap();
    let records: Vec<LegRecord> =
        attempts.iter().map(|attempt| from_slice(&record(&attempt.json())).unwrap()).collect();
    join_all(records.iter().map(|record| queue.publish_record(record)))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    assert_eq!(held().await, Some(300));
    drop(lock);
    office.deployment.services.clear();
    office.serve();
    office.serve();
    rig::eventually("an empty queue", async || held().await.filter(|held| *held == 0))
        .await
        .unwrap();
    agree(&office, &tally, 11..=11);
}
