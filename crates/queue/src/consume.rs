//! Runs a handler over a topic, with bounded concurrency and heartbeats.

use std::{sync::Arc, time::Duration};

use runtime::server::Tasks;
use tokio::sync::Semaphore;

use crate::{Delivery, Queue, Topic};

const HEARTBEATS_PER_LEASE: u32 = 3;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    /// Removes the message.
    Done,
    RetryAfter(Duration),
}

/// How long to wait after delivery `number` failed: 1 second, then three times as long each time.
pub fn backoff(number: u32) -> Duration {
    Duration::from_secs(3u64.saturating_pow(number.saturating_sub(1))).min(MAX_BACKOFF)
}

#[derive(Debug, Clone, Copy)]
pub struct Consumer {
    pub topic: Topic,
    pub concurrency: u32,
    pub lease: Duration,
}

impl Consumer {
    /// Calls `handle` with each payload and its delivery number until `tasks` stop. A message is
    /// only taken when there is room to start on it. If `handle` panics, its lease runs out.
    pub fn spawn<F>(
        self,
        tasks: &Tasks,
        queue: Queue,
        handle: impl Fn(Vec<u8>, u32) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Disposition> + Send + 'static,
    {
        let (slots, running) = (Arc::new(Semaphore::new(self.concurrency as usize)), tasks.clone());
        let take = async move {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let Delivery { payload, number, receipt } = self.next(&queue).await;
                let work = handle(payload, number);
                running.spawn(async move {
                    let heartbeats = async {
                        loop {
                            tokio::time::sleep(self.lease / HEARTBEATS_PER_LEASE).await;
                            if let Err(error) = receipt.heartbeat().await {
                                tracing::warn!(%error, "a heartbeat failed");
                            }
                        }
                    };
                    let disposition = tokio::select! {
                        disposition = work => disposition,
                        never = heartbeats => never,
                    };
                    if let Err(error) = receipt.settle(disposition).await {
                        tracing::warn!(%error, "an ack failed, so the message will come again");
                    }
                    drop(slot);
                });
            }
        };
        let stopping = tasks.stopping.clone();
        tasks.spawn(async move {
            stopping.run_until_cancelled(take).await;
        });
    }

    async fn next(&self, queue: &Queue) -> Delivery {
        let mut failing = false;
        loop {
            match queue.0.next(self.topic, self.lease).await {
                Ok(Some(delivery)) => return delivery,
                Ok(None) => failing = false,
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(%error, topic = self.topic.name(), "cannot read the queue; still trying");
                    }
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }
}
