//! The three stages of a compaction. Each runs inside a guard, and whatever happens in one, the
//! agent gets the provider's bytes.

mod opened;
mod preview;
mod release;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use axum::response::Response;
use bytes::Bytes;
use capsule::{Budget, Keyring, Owner};
use futures_util::FutureExt;
use http::HeaderMap;
use queue::Queue;
use runtime::{
    config::{Config, Secret},
    server::Tasks,
};
use store::Store;
use tokio::task::JoinHandle;
use wire::Protocol;

use self::preview::Preview;
use crate::metrics::{FAIL_OPEN, UNINSPECTED};

/// A compaction's preview runs while the provider thinks, and is nearly always done first. One
/// that is not gets as long as the barrier, but at least this, since there is no block without it.
const MIN_WAIT_FOR_PREVIEW: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Reads the request, and changes no state.
    Preview,
    /// Once the provider has accepted: commits the local tier's revision and publishes the job.
    Opened,
    /// Streams the reply through, and appends the block to the summary.
    Release,
}

pub struct Continuity {
    store: Store,
    /// `None` while the model tier is off.
    queue: Option<Queue>,
    keys: Keyring,
    budget: Budget,
    source_budget: Budget,
    barrier: Duration,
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
        Self {
            store,
            queue,
            keys: Keyring::new(secret.reveal(), config.previous_secrets.iter().map(Secret::reveal)),
            budget: config.continuity.budget(),
            source_budget: Budget { tokens: config.extractor.max_source_tokens },
            barrier: config.continuity.barrier.0,
            tasks,
            probe: Box::new(drop),
        }
    }

    /// Calls `probe` inside the guard whenever a stage is entered, which is how faults are injected.
    #[must_use]
    pub fn with_probe(self, probe: impl Fn(Stage) + Send + Sync + 'static) -> Self {
        Self { probe: Box::new(probe), ..self }
    }

    /// Starts reading a request, off the path that forwards it. One that cannot be a compaction is
    /// only read to be counted, and its reply does not wait for that.
    pub(crate) fn preview(
        self: &Arc<Self>,
        owner: Owner,
        protocol: Protocol,
        headers: HeaderMap,
        body: Bytes,
    ) -> Option<Watch> {
        let may_compact =
            self.guard(Stage::Preview, || wire::may_be_compaction(&headers, &body))?;
        let continuity = self.clone();
        let reading = tokio::task::spawn_blocking(move || {
            continuity.guard(Stage::Preview, || {
                Preview::of(&continuity, owner, protocol, &headers, &body)
            })?
        });
        may_compact.then_some(Watch { reading, patience: self.barrier.max(MIN_WAIT_FOR_PREVIEW) })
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

/// A request on its way to the provider, which may turn out to be a compaction.
pub(crate) struct Watch {
    reading: JoinHandle<Option<Preview>>,
    patience: Duration,
}

impl Watch {
    pub async fn reply(self, reply: Response) -> Response {
        if !reply.status().is_success() {
            return reply;
        }
        match tokio::time::timeout(self.patience, self.reading).await {
            Ok(Ok(Some(preview))) => release::reply(Arc::new(preview), reply).await,
            Ok(_) => reply,
            Err(_) => {
                UNINSPECTED.count("too_slow");
                tracing::warn!("could not read a compaction in time, so its summary gets no block");
                reply
            }
        }
    }
}
