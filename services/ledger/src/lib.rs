//! The ledger: admits each B-leg before it starts, settles it exactly once into a double-entry
//! journal, and accounts for it.
//!
//! SQL is the record, and the queue only carries records here. Every change takes the one lock of
//! [`books`], so any number of ledgers can share a database.

mod admit;
mod api;
mod books;
mod budgets;
mod calendar;
mod close;
mod describe;
mod list;
mod metrics;
mod post;
pub mod prices;
pub mod reconcile;
mod refusals;
mod reports;
mod resolve;
mod review;
mod settle;
mod sql;
mod sweep;
pub mod table;
mod tenants;
mod upgrade;
mod verify;

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use config::Config;
use queue::{Consumer, Disposition, Queue, Topic};
use runtime::server::Tasks;
use sqlx::AnyPool;

use crate::sql::Dialect;

pub use self::describe::{Database, describe_database};
pub use api::{router, routes};
pub use calendar::{Day, Month, Period};
pub use list::{LegQuery, ReviewQuery};
pub use post::Posted;
pub use refusals::Refusals;
pub use reports::{Dimension, Export, Grouping, Report, Selection, Statements};
pub use resolve::{Correction, Resolution, Verdict};
pub use review::{Action, Reason, Review, Settlement};

/// While one batch has the lock, the next is being fetched and the last acknowledged.
const RECORDS: Consumer =
    Consumer { topic: Topic::Legs, concurrency: 3, lease: Duration::from_secs(30) };
/// An admission may wait for a batch of this size.
const RECORDS_AT_ONCE: u32 = 500;
const SWEEP_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the ledger's database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("a row of the ledger is not in a format that this release reads: {0}")]
    Row(#[from] serde_json::Error),
    /// The request is at fault, and trying again will not help.
    #[error("{0}")]
    Refused(String),
    /// The request names what the ledger does not have.
    #[error("{0}")]
    Missing(String),
    /// The request does not fit the state of the books.
    #[error("{0}")]
    Conflict(String),
}

impl Error {
    /// Whether what was asked is at fault, and not the ledger.
    pub fn is_callers(&self) -> bool {
        !matches!(self, Self::Database(_) | Self::Row(_))
    }

    fn refused(why: impl Into<String>) -> Self {
        Self::Refused(why.into())
    }
}

#[derive(Clone)]
pub struct Ledger {
    pool: AnyPool,
    dialect: Dialect,
    config: Arc<Config>,
    clock: Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>,
}

impl Ledger {
    pub async fn open(pool: AnyPool, config: &Config) -> Result<Self, Error> {
        let (dialect, config) = (Dialect::of(&pool), Arc::new(config.clone()));
        let ledger = Self { pool, dialect, config, clock: Arc::new(Utc::now) };
        ledger.upgrade().await?;
        Ok(ledger)
    }

    /// The same books, under other plans, budgets and keys.
    #[must_use]
    pub fn with_config(&self, config: &Config) -> Self {
        Self { config: Arc::new(config.clone()), ..self.clone() }
    }

    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> DateTime<Utc> + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    pub fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }

    /// Settles the queue's records, and sweeps legs that nobody reports, until `tasks` stop.
    pub fn spawn(&self, tasks: &Tasks, queue: Queue) {
        metrics::start();
        let ledger = self.clone();
        // Only an outage fails a settlement, so a record is retried for as long as it is queued.
        RECORDS.spawn_batches(tasks, queue, RECORDS_AT_ONCE, move |payloads, delivery| {
            let ledger = ledger.clone();
            async move {
                ledger.settle_all(&payloads).await.map_or_else(
                    |error| {
                        tracing::warn!(%error, "could not settle records; they stay queued");
                        Disposition::RetryAfter(queue::backoff(delivery))
                    },
                    |_| Disposition::Done,
                )
            }
        });
        let (ledger, stopping) = (self.clone(), tasks.stopping.clone());
        tasks.spawn(async move {
            while stopping.run_until_cancelled(tokio::time::sleep(SWEEP_EVERY)).await.is_some() {
                if let Err(error) = ledger.sweep().await {
                    tracing::warn!(%error, "could not sweep");
                }
            }
        });
    }
}
