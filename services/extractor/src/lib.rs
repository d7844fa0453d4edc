//! The model tier: stateless workers that read a source, call a model and merge by CAS. They
//! also write the `summary` of a chat that is compacted for its backend.
//!
//! A worker keeps nothing between jobs. What it has learned is in the store and what it has spent
//! is in the ledger, so any worker can take over at any point.

mod admission;
mod call;
mod context_windows;
mod delivery;
mod job;
mod moves;
mod prompt;
mod rest;
mod route;
mod spans;
mod summary;
mod trial;

pub use admission::LedgerClient;
use config::{Config, Invalid};
use queue::{Consumer, Queue, Topic};
use runtime::{
    client::{self, Client},
    live::Live,
    server::Tasks,
};
use store::Store;

use crate::route::Route;

pub struct Worker {
    routes: Vec<Route>,
    config: Config,
    client: Client,
    store: Store,
    queue: Queue,
    ledger: LedgerClient,
}

impl Worker {
    pub fn new(
        config: &Config,
        store: Store,
        queue: Queue,
        ledger: LedgerClient,
    ) -> Result<Self, Invalid> {
        let routes = Route::all(config)?;
        Ok(Self { routes, config: config.clone(), client: client::new(), store, queue, ledger })
    }

    /// Refuses a route that takes its price from a list that has none. A ledger that is down
    /// cannot be asked, and will refuse each such call instead.
    pub async fn check_prices(&self) -> Result<(), Invalid> {
        for (index, route) in self.config.extractor.routes.iter().enumerate() {
            for (key, name) in route.listed_names() {
                match self.ledger.lists(&name).await {
                    Ok(true) => {}
                    Ok(false) => {
                        let fix = format!(
                            "the price list has none in effect for {name}; add one with \
                             `carryover prices import` or `carryover prices set`"
                        );
                        return Err(Invalid::new(format!("extractor.routes[{index}].{key}"), fix));
                    }
                    Err(error) => tracing::warn!(%error, %name, "could not check a listed price"),
                }
            }
        }
        Ok(())
    }

    /// Whether the routes of `config` have the keys that they name, and can be sent.
    pub fn check(config: &Config) -> Result<(), Invalid> {
        Route::all(config).map(drop)
    }

    /// Works through the queue's jobs until `tasks` stop. A job keeps the worker that `live` held
    /// when it started, and so its routes and prices.
    pub fn spawn(live: Live<Self>, tasks: &Tasks) {
        delivery::start_metrics();
        tasks.spawn_until_stopping(context_windows::keep_copying(live.clone()));
        let first = live.get();
        let consumer = Consumer {
            topic: Topic::Jobs,
            concurrency: first.config.extractor.concurrency,
            lease: first.config.extractor.lease.0,
        };
        consumer.spawn(tasks, first.queue.clone(), move |payload, delivery| {
            let worker = live.get();
            async move { worker.handle(&payload, delivery).await }
        });
    }
}
