//! Connections to a fleet's servers, for its services and for the commands that reach them directly.

use anyhow::Context;
use config::{Config, Invalid, Secret};
use extractor::HttpLedger;
use ledger::Ledger;
use queue::Queue;
use runtime::{client, sql};
use store::Store;

/// Whether it has the URL of any of a fleet's servers.
pub fn has_any(config: &Config) -> bool {
    config.nats.url.is_some() || config.redis.url.is_some() || config.ledger.database_url.is_some()
}

pub fn postgres_url(url: &Secret) -> Result<&str, Invalid> {
    let url = url.reveal();
    let is_ours = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
    let fix = "write a URL such as \"postgres://USER@HOST/carryover\"";
    is_ours.then_some(url).ok_or_else(|| Invalid::new("ledger.database_url", fix))
}

pub async fn connect(url: &Secret) -> anyhow::Result<sql::AnyPool> {
    sql::postgres(postgres_url(url)?).await.context(
        "cannot connect to ledger.database_url; check that PostgreSQL is running and has that database",
    )
}

pub async fn open_ledger(pool: sql::AnyPool, config: &Config) -> anyhow::Result<Ledger> {
    Ledger::open(pool, config)
        .await
        .context("cannot create or upgrade the ledger's tables; its role must own the database")
}

pub fn ledger_client(config: &Config) -> HttpLedger {
    let (url, api_key) = (checked(&config.ledger.url).clone(), config.ledger.api_key.clone());
    HttpLedger { client: client::new(), url, api_key }
}

pub fn store(config: &Config) -> Result<Store, Invalid> {
    store::Redis::new(&config.redis, config.continuity.retention.0).map(Store::new)
}

pub fn queue(config: &Config) -> Result<Queue, Invalid> {
    queue::Nats::new(&config.nats).map(Queue::new)
}

pub fn checked<T>(key: &Option<T>) -> &T {
    key.as_ref().expect("Config::check requires this key of this command")
}
