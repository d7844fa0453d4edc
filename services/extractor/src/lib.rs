//! The model tier: stateless workers that read a source, call a model and merge by CAS.
//!
//! A worker keeps nothing between jobs. What it has learned is in the store and what it has spent
//! is in the ledger, so any worker can take over at any point.

mod admission;
mod call;
mod claims;
mod job;
mod prompt;
mod route;
mod validate;

use std::sync::Arc;

pub use admission::{Admitter, HttpLedger, NotAdmitted};
use queue::{Consumer, Queue, Topic};
use runtime::{
    client::Client,
    config::{Config, Invalid},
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
    ledger: Box<dyn Admitter>,
}

impl Worker {
    pub fn new(
        config: &Config,
        client: Client,
        store: Store,
        queue: Queue,
        ledger: impl Admitter + 'static,
    ) -> Result<Self, Invalid> {
        let routes = config.extractor.routes.iter().enumerate();
        Ok(Self {
            routes: routes
                .map(|(index, route)| Route::new(index, route))
                .collect::<Result<_, _>>()?,
            config: config.clone(),
            client,
            store,
            queue,
            ledger: Box::new(ledger),
        })
    }

    /// Refuses a route that takes its price from a list that has none. A ledger that is down
    /// cannot be asked, and will refuse each such call instead.
    pub async fn check_prices(&self) -> Result<(), Invalid> {
        let mut listed = Vec::new();
        for (index, route) in self.routes.iter().enumerate() {
            let names = route.config.listed_names();
            listed.extend(
                names.map(|(key, name)| (format!("extractor.routes[{index}].{key}"), name)),
            );
        }
        for (key, name) in listed {
            match self.ledger.lists(&name).await {
                Ok(true) => {}
                Ok(false) => {
                    let fix = format!(
                        "the price list has none in effect for {name}; add one with \
                         `carryover prices import` or `carryover prices set`"
                    );
                    return Err(Invalid::new(key, fix));
                }
                Err(error) => tracing::warn!(%error, %name, "could not check a listed price"),
            }
        }
        Ok(())
    }

    /// Works through the queue's jobs until `tasks` stop.
    pub fn spawn(self, tasks: &Tasks) {
        let consumer = Consumer {
            topic: Topic::Jobs,
            concurrency: self.config.extractor.concurrency,
            lease: self.config.extractor.lease.0,
        };
        let (queue, worker) = (self.queue.clone(), Arc::new(self));
        consumer.spawn(tasks, queue, move |payload, delivery| {
            let worker = worker.clone();
            async move { worker.handle(&payload, delivery).await }
        });
    }
}
