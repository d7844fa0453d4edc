//! The three stages of a compaction. Each runs inside a guard, and whatever happens in one, the
//! agent and the provider get each other's bytes.
//!
//! `preview` reads a request, `pins` gives it the block that its summary lacks, and `notes` leaves
//! what a later request may need of it, and `sightings` what a person may ask. Each writes only when
//! `checkpoints` says so. `opening` finds a window's base and source. For a compaction,
//! `closing` works out its capsule, `opened` commits that, and `release` hands the block to the agent.
//! `chats` is for backends that never compact by themselves.

mod chats;
mod checkpoints;
mod closing;
mod notes;
mod opened;
mod opening;
mod pins;
mod preview;
mod recent;
mod release;
mod reply;
mod retries;
mod sightings;
mod witnesses;
mod writes;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use capsule::Keyring;
use contracts::{Job, Receipt, Report};
use futures_util::FutureExt;
use queue::Queue;
use runtime::{
    config::{Config, Secret},
    live::Live,
    server::{Tasks, compute},
};
use store::Store;
use tokio::{runtime::Handle, sync::Notify, time::sleep};
use wire::Memory;

use self::preview::Preview;
pub(crate) use self::{
    chats::{Answered, Turn},
    preview::Watched,
    release::Release,
    reply::Watch,
    sightings::Meter,
};
use crate::{
    Reports,
    metrics::{FAIL_OPEN, PUBLICATIONS},
    room::Room,
    tenants::Caller,
};

/// Notes and links are written beside their replies, or once an outage ends, so an agent that is
/// very quick can get ahead of them. What is missing is looked for once more, after this long.
const SECOND_LOOK: Duration = Duration::from_millis(100);
const CLEAN_AGAIN_AFTER: Duration = Duration::from_secs(30);
const EXPIRE_EVERY: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Reads the request, and gives it its pin. Nothing is billed.
    Preview,
    /// Once the provider has accepted: commits the local tier's revision and publishes the job.
    Opened,
    /// Streams the reply through, and appends the block to the summary.
    Release,
}

#[derive(Debug, thiserror::Error)]
enum Outage {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Queue(#[from] queue::Error),
}

pub struct Continuity {
    store: Store,
    /// `None` in a fleet that has no NATS, and so no model tier.
    queue: Option<Queue>,
    settings: Live<Settings>,
    reloaded: Notify,
    pub(crate) room: Room,
    memory: Memory,
    pins: pins::Pins,
    notes: notes::Notes,
    witnesses: witnesses::Witnesses,
    sightings: sightings::Sightings,
    tasks: Tasks,
    /// On a forwarding thread, reading and writing a log would hold replies up.
    background: Handle,
    writes: writes::Writes,
    retries: retries::Retries,
    probe: Box<dyn Fn(Stage) + Send + Sync>,
}

struct Settings {
    secret: Secret,
    keys: Keyring,
    config: Config,
    /// Managed compaction has been on since the start, and so tasks may be open.
    has_managed: bool,
}

impl Settings {
    fn new(config: &Config, secret: &Secret, had_managed: bool) -> Self {
        if let Some((tenant, fix)) = config.managed_in_vain() {
            tracing::warn!(%tenant, "managed compaction is on, but cannot run; {fix}");
        }
        let keys = config.keyring(Some(secret)).expect("it is given a secret");
        let has_managed = had_managed || config.manages();
        Self { secret: secret.clone(), keys, config: config.clone(), has_managed }
    }
}

impl Continuity {
    pub fn new(
        config: &Config,
        secret: &Secret,
        store: Store,
        queue: Option<Queue>,
        tasks: Tasks,
    ) -> Self {
        capsule::local::warm_up();
        let retention = config.continuity.retention.0;
        let room_bytes = (config.gateway.inspection_mib as usize) << 20;
        Self {
            store,
            queue,
            settings: Live::new(Settings::new(config, secret, false)),
            reloaded: Notify::new(),
            // The rest is for spare buffers, threads, and freed pages that the allocator still has.
            room: Room::new(room_bytes / 4 * 3),
            // What saves work takes a quarter as much again.
            memory: Memory::new(room_bytes / 16 * 3, retention),
            pins: pins::Pins::new(retention),
            notes: notes::Notes::new(room_bytes / 16, retention),
            witnesses: witnesses::Witnesses::new(retention),
            sightings: sightings::Sightings::new(retention),
            writes: writes::Writes::new(tasks.clone()),
            retries: retries::Retries::new(tasks.clone()),
            tasks,
            background: Handle::current(),
            probe: Box::new(drop),
        }
    }

    /// Where `config` has no secret, the one in use stays.
    pub(crate) fn reload(&self, config: &Config) {
        let old = self.settings.get();
        let secret = config.secret.as_ref().unwrap_or(&old.secret);
        self.settings.set(Settings::new(config, secret, old.has_managed));
        self.reloaded.notify_one();
    }

    /// Keeps conversation text from outliving its time in a replica that has gone quiet.
    pub(crate) async fn keep_expiring(&self) {
        while self.tasks.stopping.run_until_cancelled(sleep(EXPIRE_EVERY)).await.is_some() {
            self.memory.expire();
            self.notes.expire();
            self.pins.expire();
        }
    }

    /// Redacts what is stored by any new pattern, at the start and after each reload.
    pub(crate) async fn keep_cleaning(&self) {
        loop {
            let settings = self.settings.get();
            let cleaned = if settings.config.carries() {
                self.store.clean(&settings.config).await
            } else {
                Ok(0)
            };
            match cleaned {
                Ok(0) => {}
                Ok(records) => {
                    tracing::info!(records, "redacted what was stored before a new pattern")
                }
                Err(error) => {
                    tracing::debug!(%error, "could not redact what is stored; it will be tried again");
                    sleep(CLEAN_AGAIN_AFTER).await;
                    continue;
                }
            }
            self.reloaded.notified().await;
        }
    }

    pub(crate) fn has_queue(&self) -> bool {
        self.queue.is_some()
    }

    /// Nothing, if it failed. The hook will then send it again.
    pub(crate) async fn take_report(&self, caller: &Caller, report: &Report) -> Option<Receipt> {
        let (settings, Caller { owner, tenant, .. }) = (self.settings.get(), caller);
        let (store, queue, keys) = (&self.store, self.queue.as_ref(), &settings.keys);
        let reports =
            Reports { store, queue, keys, owner, config: &settings.config, policy: &tenant.policy };
        let taken = self.guard_async(Stage::Opened, reports.take(report)).await?;
        taken.map_err(|error| Stage::Opened.failed(&error)).ok()
    }

    async fn publish(&self, job: &Job) -> Result<(), queue::Error> {
        let Some(queue) = &self.queue else { return Ok(()) };
        counted(queue.publish_job(job).await)
    }

    /// Calls `probe` inside the guard whenever a stage is entered, which is how faults are injected.
    #[must_use]
    pub fn with_probe(self, probe: impl Fn(Stage) + Send + Sync + 'static) -> Self {
        Self { probe: Box::new(probe), ..self }
    }

    fn guard<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> Option<T> {
        let guarded = AssertUnwindSafe(|| {
            (self.probe)(stage);
            work()
        });
        catch_unwind(guarded).map_err(|_| stage.failed(&"panicked")).ok()
    }

    async fn guard_async<T>(&self, stage: Stage, work: impl Future<Output = T>) -> Option<T> {
        self.guard(stage, || ())?;
        AssertUnwindSafe(work).catch_unwind().await.map_err(|_| stage.failed(&"panicked")).ok()
    }
}

impl Stage {
    fn failed(self, error: &dyn std::fmt::Display) {
        let stage = match self {
            Self::Preview => "preview",
            Self::Opened => "opened",
            Self::Release => "release",
        };
        FAIL_OPEN.count(stage);
        tracing::warn!(stage, %error, "continuity failed; the request goes on");
    }
}

pub(crate) fn counted(published: Result<(), queue::Error>) -> Result<(), queue::Error> {
    PUBLICATIONS.count(match published {
        Ok(()) => "stored",
        Err(queue::Error::Full) => "full",
        Err(_) => "failed",
    });
    published
}
