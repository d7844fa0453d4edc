//! The faults, two at a time. They are dealt from a shuffled deck, so that even a short run has each
//! kind.

use std::time::{Duration, Instant};

use anyhow::ensure;
use fastrand::Rng;
use tokio::{task::block_in_place, time::sleep};

use super::{
    cluster::{Cluster, GATEWAYS, LEDGERS, WORKERS},
    front::Front,
};

/// Longer than a lease and a model's timeout together, at the most.
const LASTS_MS: std::ops::Range<u64> = 300..4500;
const CALM_MS: std::ops::Range<u64> = 300..1500;
/// As a pod's `preStop` gives its load balancer.
const LEAVING_ROTATION: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Gateway,
    Worker,
    Ledger,
    Nats,
    Redis,
    Postgres,
    Queue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Kill,
    Pause,
    /// SIGTERM.
    Restart,
    Wipe,
    Fill,
}

pub struct Fault {
    pub part: Part,
    pub harm: Harm,
    /// Which of the services, or of the NATS nodes.
    pub index: usize,
    pub started: Instant,
    pub ended: Instant,
}

pub struct Schedule {
    rng: Rng,
    deck: Vec<(Part, Harm)>,
    dealt: usize,
    has_wiped: bool,
}

impl Fault {
    pub fn overlaps(&self, started: Instant, ended: Instant) -> bool {
        self.started <= ended && started <= self.ended
    }
}

/// The faults between two moments, for the message of a violation.
pub fn described(faults: &[Fault], from: Instant, to: Instant) -> String {
    let met = faults.iter().filter(|fault| fault.overlaps(from, to));
    format!("{:?}", Vec::from_iter(met.map(|fault| (fault.part, fault.index, fault.harm))))
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), deck: Vec::new(), dealt: 0, has_wiped: false }
    }

    /// Does the next faults, and mends them. Halfway through `planned`, Redis loses its data.
    pub async fn next(
        &mut self,
        cluster: &mut Cluster,
        front: &Front,
        planned: usize,
    ) -> anyhow::Result<Vec<Fault>> {
        sleep(Duration::from_millis(self.rng.u64(CALM_MS))).await;
        let wipes = !self.has_wiped && self.dealt >= planned / 2;
        self.has_wiped |= wipes;
        let first = if wipes { (Part::Redis, Harm::Wipe) } else { self.deal(None) };
        let mut faults = Vec::new();
        for (part, harm) in [first, self.deal(Some(first.0))] {
            let among = match part {
                Part::Gateway => &GATEWAYS[..],
                Part::Ledger => &LEDGERS,
                Part::Worker => &WORKERS,
                _ => &[0, 1, 2][..cluster.nats.len()],
            };
            let (index, now) = (among[self.rng.usize(..among.len())], Instant::now());
            faults
                .push_mut(Fault { part, harm, index, started: now, ended: now })
                .inflict(cluster, front)
                .await?;
        }
        sleep(Duration::from_millis(self.rng.u64(LASTS_MS))).await;
        for fault in faults.iter_mut().rev() {
            fault.mend(cluster, front).await?;
            fault.ended = Instant::now();
        }
        // NATS may take no message until its nodes have caught up.
        if let Some(fault) = faults.iter_mut().find(|fault| fault.part == Part::Nats) {
            cluster.nats_is_whole().await?;
            fault.ended = Instant::now();
        }
        Ok(faults)
    }

    fn deal(&mut self, beside: Option<Part>) -> (Part, Harm) {
        self.dealt += 1;
        loop {
            if let Some(at) = self.deck.iter().position(|(part, _)| Some(*part) != beside) {
                return self.deck.remove(at);
            }
            let parts = [
                Part::Gateway,
                Part::Worker,
                Part::Ledger,
                Part::Nats,
                Part::Redis,
                Part::Postgres,
            ];
            let harms = parts
                .into_iter()
                .flat_map(|part| [Harm::Kill, Harm::Pause, Harm::Restart].map(|harm| (part, harm)));
            let mut deck: Vec<_> = harms.chain([(Part::Queue, Harm::Fill)]).collect();
            self.rng.shuffle(&mut deck);
            self.deck.extend(deck);
        }
    }
}

impl Fault {
    async fn inflict(&self, cluster: &mut Cluster, front: &Front) -> anyhow::Result<()> {
        let Self { part, harm, index, .. } = *self;
        if part == Part::Gateway && harm != Harm::Pause {
            if harm == Harm::Restart {
                front.rotate(index, false);
                sleep(LEAVING_ROTATION).await;
            }
            cluster.lost_pins_of_the_dead +=
                cluster.deployment.services[index].count("pins", "lost").await;
        }
        let process = match (part, harm) {
            (Part::Queue, _) => return cluster.fill_queue().await,
            (Part::Redis, Harm::Wipe) => return cluster.redis.wipe(),
            (Part::Postgres, Harm::Restart) => return cluster.postgres.stop(),
            (Part::Postgres, _) => {
                return cluster.postgres.signal(if harm == Harm::Kill { "KILL" } else { "STOP" });
            }
            (Part::Redis, _) => &mut cluster.redis.process,
            (Part::Nats, _) => &mut cluster.nats[index].process,
            (Part::Gateway | Part::Worker | Part::Ledger, _) => {
                &mut cluster.deployment.services[index].process
            }
        };
        match harm {
            Harm::Pause => process.signal("STOP")?,
            Harm::Restart => {
                let ended_well = block_in_place(|| process.stop())?;
                ensure!(ended_well || part == Part::Nats, "a {part:?} did not end well at SIGTERM");
            }
            _ => process.kill(),
        }
        if part == Part::Gateway {
            front.rotate(index, false);
        }
        Ok(())
    }

    async fn mend(&self, cluster: &mut Cluster, front: &Front) -> anyhow::Result<()> {
        let Self { part, harm, index, .. } = *self;
        if part == Part::Queue {
            return cluster.empty_queue().await;
        }
        block_in_place(|| match (part, harm) {
            (Part::Postgres, Harm::Pause) => cluster.postgres.signal("CONT"),
            (Part::Postgres, _) => cluster.postgres.restart(),
            (Part::Redis, Harm::Pause) => cluster.redis.process.signal("CONT"),
            (Part::Redis, _) => cluster.redis.restart(),
            (Part::Nats, Harm::Pause) => cluster.nats[index].process.signal("CONT"),
            (Part::Nats, _) => cluster.nats[index].restart(),
            (_, Harm::Pause) => cluster.deployment.services[index].process.signal("CONT"),
            _ => cluster.deployment.services[index].restart(),
        })?;
        if part == Part::Gateway {
            front.rotate(index, true);
        }
        Ok(())
    }
}
