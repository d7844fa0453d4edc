//! The three stages of a compaction. Each runs inside a guard, and whatever happens in one, the
//! agent and the provider get each other's bytes.
//!
//! `preview` reads a request, `pins` gives it the block that its summary lacks, and `notes` leaves
//! what a later request may need of it. If it is a compaction, `closing` works out its capsule,
//! `opened` commits that, and `release` hands the block to the agent.

mod closing;
mod notes;
mod opened;
mod pins;
mod preview;
mod recent;
mod release;
mod reply;
mod witnesses;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use capsule::Keyring;
use futures_util::FutureExt;
use queue::Queue;
use runtime::{
    config::{Config, Secret},
    server::Tasks,
};
use store::Store;

use self::preview::Preview;
pub(crate) use self::{preview::Watched, release::Release, reply::Watch};
use crate::metrics::FAIL_OPEN;

/// Turns leave their notes beside their replies, so an agent that is very quick can get ahead of
/// them. What is missing is looked for once more, after this long.
const SECOND_LOOK: Duration = Duration::from_millis(100);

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
    /// `None` while the model tier is off.
    queue: Option<Queue>,
    keys: Keyring,
    pins: pins::Pins,
    notes: notes::Notes,
    witnesses: witnesses::Witnesses,
    tasks: Tasks,
    probe: Box<dyn Fn(Stage) + Send + Sync>,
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
        Self {
            store,
            queue,
            keys: Keyring::new(secret.reveal(), config.previous_secrets.iter().map(Secret::reveal)),
            pins: pins::Pins::new(retention, config.continuity.pin_with_thinking),
            notes: notes::Notes::new(retention),
            witnesses: witnesses::Witnesses::new(retention),
            tasks,
            probe: Box::new(drop),
        }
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

/// Runs work that takes the processor for long off the threads that forward. A panic in it
/// reaches the caller's guard.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
}
