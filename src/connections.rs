//! Connections to a fleet's servers, for its services and for the commands that reach them directly.

use anyhow::Context;
use config::{Config, Invalid, Secret};
use extractor::LedgerClient;
use ledger::Ledger;
use queue::Queue;
use runtime::{
    admin::{Credential, Peer},
    sql,
};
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

pub fn ledger_client(config: &Config) -> Result<LedgerClient, Invalid> {
    let credential = Credential::bearer("ledger.api_key", config.ledger.api_key.as_ref())?;
    Ok(LedgerClient { api: Peer::at("ledger.url", checked(&config.ledger.url)), credential })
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
