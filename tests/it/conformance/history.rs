//! A seeded property: over any history, the log alone gives each revision as the store held it.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use capsule::{
    Boundary, BranchBinding, Budget, Capsule, Digest, Event, Evidence, Fact, Hex, Kind, Origin,
    Owner, PlanEvent, Position, Redactor, Source, StepStatus, Told,
};
use fastrand::Rng;
use lineage::{Cause, Edge, Log};
use rig::Server;
use sqlx::AnyPool;
use store::Store;

use super::store::{create, on_redis, on_sqlite, swap};

super::on_both_sides!(replay_equals_the_live_state);

const SEEDS: u64 = 8;
const RETENTION: Duration = Duration::from_hours(1);

async fn fleet() -> (Store, Server) {
    on_redis(RETENTION)
}

async fn embedded(pool: AnyPool) -> Store {
    on_sqlite(pool, RETENTION).await
}

fn sentence(rng: &mut Rng) -> String {
    match rng.u8(..4) {
        0 => format!("Keep the API on port {}.", rng.u8(1..4)),
        1 => format!("You can edit part{}/ now.", rng.u8(..12)),
        _ => format!("Never edit part{}/.", rng.u8(..12)),
    }
}

fn said(rng: &mut Rng) -> Event {
    let handle = rng.u8(..4).to_string();
    match rng.u8(..6) {
        0 => Event::Plan(PlanEvent::Add { handle, text: format!("Step {}", rng.u8(..)) }),
        1 => Event::Plan(PlanEvent::Update {
            handle,
            text: None,
            status: Some(StepStatus::Completed),
        }),
        2 => Event::Assistant("Shall I use sqlx or diesel?".into()),
        _ => Event::Human(sentence(rng)),
    }
}

struct History {
    store: Store,
    rng: Rng,
    budget: Budget,
    boundaries: Vec<Boundary>,
    /// What the boundary's own record held after each write, by branch and in order.
    live: BTreeMap<BranchBinding, Vec<Capsule>>,
}

impl History {
    /// Mostly the newest, and otherwise any: a rewind, or a result that comes late.
    async fn pick(&mut self) -> Option<Capsule> {
        let count = self.boundaries.len().checked_sub(1)?;
        let back = if self.rng.u8(..3) == 0 { self.rng.usize(..=count) } else { 0 };
        self.store.load(self.boundaries[count - back]).await.unwrap()
    }

    async fn step(&mut self) {
        let (base, owner) = (self.pick().await, Owner::local());
        let boundary = match (self.rng.u8(..10), &base) {
            (0..=2, Some(base)) => self.answer(base).await,
            (3..=4, Some(base)) => self.edit(base).await,
            (choice, _) => {
                let forks = choice == 5 && self.live.len() < 3 && self.rng.u8(..3) == 0;
                let own =
                    base.as_ref().filter(|_| !forks).map(|base| base.boundary().branch_binding);
                let binding = own.unwrap_or_else(|| owner.bind(&[self.rng.u64(..).to_string()]));
                self.compact(binding, base.as_ref()).await
            }
        };
        let stored = self.store.load(boundary).await.unwrap().unwrap();
        let live = self.live.entry(boundary.branch_binding).or_default();
        if !live.contains(&stored) {
            live.push(stored);
        }
    }

    async fn compact(&mut self, binding: BranchBinding, base: Option<&Capsule>) -> Boundary {
        let events = (0..self.rng.usize(1..5)).map(|_| said(&mut self.rng)).collect();
        let source = Source::new(
            base.map_or(0, Capsule::source_high_watermark),
            events,
            &Redactor::default(),
        );
        let history = Digest(Hex(std::array::from_fn(|_| self.rng.u8(..))));
        let boundary = Boundary::new(binding, base.map(Capsule::boundary), history);
        let capsule = Capsule::open(boundary, base, &source, self.budget);
        assert!(create(&self.store, &capsule).await);
        assert!(!create(&self.store, &capsule).await, "a retry adds nothing");
        self.boundaries.push(boundary);
        boundary
    }

    async fn answer(&mut self, base: &Capsule) -> Boundary {
        let position =
            Position { window: base.source_high_watermark(), ordinal: self.rng.u32(..9) };
        let fact = Fact::new(
            Kind::Decision,
            &sentence(&mut self.rng),
            Evidence { origin: Origin::Typed, position },
        );
        if let Some(next) = base.refine(&[fact.because(Some("It is quicker."))], self.budget) {
            assert!(swap(&self.store, base, &next).await);
        }
        base.boundary()
    }

    async fn edit(&mut self, base: &Capsule) -> Boundary {
        let mut branch =
            self.store.branch(&Owner::local(), base.boundary().branch_binding).await.unwrap();
        let (wanted, cause) = match self.rng.choice(Vec::from_iter(base.contents().active())) {
            Some(fact) if self.rng.u8(..3) == 0 => {
                branch.forgotten.add(lineage::Grave::new(fact.id, None, fact.evidence.position));
                (branch.forgotten.bury(base), Cause::Forgotten)
            }
            _ => {
                let told = Told::new(None, &sentence(&mut self.rng), &Redactor::default()).unwrap();
                (base.told(&[told], None), Cause::Remembered)
            }
        };
        if let Some(next) = base.revised(wanted.contents().clone(), self.budget) {
            assert!(
                self.store
                    .edit(branch, Some(base), &next, &lineage::Event::new(cause, next.parent()))
                    .await
                    .unwrap()
            );
        }
        base.boundary()
    }
}

async fn replay_equals_the_live_state(store: Store) {
    let (mut edges, mut trimmed) = (HashSet::new(), 0);
    for seed in 0..SEEDS {
        // The tighter budget prunes, and the longer histories outgrow the log.
        let (budget, steps) =
            (Budget::of([250, 2500][seed as usize % 2]), if seed < 2 { 220 } else { 50 });
        let (store, rng) = (store.clone(), Rng::with_seed(seed));
        let mut history =
            History { store, rng, budget, boundaries: Vec::new(), live: BTreeMap::new() };
        for _ in 0..steps {
            history.step().await;
        }
        for (binding, live) in &history.live {
            let log = history.store.branch(&Owner::local(), *binding).await.unwrap().log;
            let retained = &live[live.len().saturating_sub(Log::MAX_ENTRIES)..];
            let replayed: Vec<_> = log.replay().map(|(_, capsule)| capsule.unwrap()).collect();
            assert_eq!(replayed, retained, "seed {seed}");
            assert_eq!(log.entries().last().unwrap().seq as usize, live.len(), "seed {seed}");
            trimmed += live.len() - retained.len();
            edges.extend(
                log.entries()
                    .iter()
                    .flat_map(|entry| &entry.edges)
                    .map(std::mem::discriminant::<Edge>),
            );
        }
    }
    assert!(
        trimmed > 0,
        "the histories must have refined, forked, run in parallel and been trimmed"
    );
    assert!(
        edges.len() == 3,
        "the histories must have refined, forked, run in parallel and been trimmed"
    );
}

#[test]
fn a_log_of_large_changes_is_bounded_by_its_bytes_and_still_replays() {
    let (mut log, empty) = (Log::default(), Capsule::seed(Owner::local().bind(&[]), None));
    let told = |n: u32| {
        Told::new(
            None,
            &format!("Never edit part{n}/ {}", "or so ".repeat(90)),
            &Redactor::default(),
        )
        .unwrap()
    };
    let large = empty.told(&(0..60).map(told).collect::<Vec<_>>(), None);
    for capsule in [&large, &empty].into_iter().cycle().take(60) {
        log.append(capsule, &lineage::Event::new(Cause::Imported, None), chrono::Utc::now());
    }
    assert!((8..40).contains(&log.entries().len()));
    assert!(serde_json::to_vec(&log).unwrap().len() < 576 * 1024);
    assert!(log.replay().all(|(_, capsule)| capsule.is_ok()));
}
