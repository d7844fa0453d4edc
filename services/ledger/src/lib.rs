//! The ledger: admits each B-leg before it starts and settles it exactly once.
//!
//! SQL is the record, and the queue only carries records here. Admission and settlement first
//! write the call's row, which locks it on PostgreSQL and takes the write lock on SQLite, so any
//! number of ledgers can share a database.

mod admit;
mod api;
mod list;
mod review;
mod settle;
mod sweep;

use std::time::Duration;

pub use api::router;
pub use list::Paging;
use queue::{Consumer, Disposition, Queue, Topic};
pub use review::{Reason, Review};
use runtime::{server::Tasks, sql};
use serde::{Serialize, de::DeserializeOwned};
pub use settle::Settlement;
use sqlx::AnyPool;

const RECORDS: Consumer =
    Consumer { topic: Topic::Legs, concurrency: 8, lease: Duration::from_secs(30) };
const SWEEP_EVERY: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the ledger's database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("a row of the ledger is not in a format that this release reads: {0}")]
    Row(#[from] serde_json::Error),
    /// The request is at fault, and trying again will not help.
    #[error("{0}")]
    Refused(&'static str),
}

#[derive(Clone)]
pub struct Ledger {
    pool: AnyPool,
}

impl Ledger {
    pub async fn open(pool: AnyPool) -> Result<Self, Error> {
        sql::migrate(&pool, "ledger", &[include_str!("../migrations/1_legs.sql")]).await?;
        Ok(Self { pool })
    }

    /// Settles the queue's records, and sweeps legs that nobody reports, until `tasks` stop.
    pub fn spawn(&self, tasks: &Tasks, queue: Queue) {
        let ledger = self.clone();
        // Only an outage fails a settlement, so a record is retried for as long as it is queued.
        RECORDS.spawn(tasks, queue, move |payload, delivery| {
            let ledger = ledger.clone();
            async move {
                ledger.settle(&payload).await.map_or_else(
                    |error| {
                        tracing::warn!(%error, "could not settle a record; it stays queued");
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

/// A column holds an enum or an id as the API spells it.
fn to_column(value: impl Serialize) -> Option<String> {
    serde_json::to_value(value).ok()?.as_str().map(str::to_owned)
}

fn from_column<T: DeserializeOwned>(value: impl Into<serde_json::Value>) -> Result<T, Error> {
    Ok(serde_json::from_value(value.into())?)
}
