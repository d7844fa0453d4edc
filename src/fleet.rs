//! The fleet: each service in its own process, on NATS, Redis and PostgreSQL.

use anyhow::Context;
use axum::Router;
use extractor::{HttpLedger, Worker};
use gateway::Continuity;
use ledger::Ledger;
use queue::Queue;
use runtime::{
    client,
    config::{Config, Invalid, Secret},
    server::Tasks,
    sql,
};
use store::Store;

use crate::listeners;

pub async fn gateway(config: &Config, tasks: &Tasks) -> anyhow::Result<()> {
    let continuity = if config.carries() {
        let queue = if config.extractor.enabled { Some(queue(config).await?) } else { None };
        Some(Continuity::new(config, checked(&config.secret), store(config)?, queue, tasks.clone()))
    } else {
        tracing::warn!(
            "continuity is off, so this is a plain proxy; set continuity.enabled = true"
        );
        None
    };
    listeners::gateway(
        config,
        tasks,
        gateway::router(config, client::new(), tasks, continuity, None)?,
    )
    .await?;
    listeners::admin(config, tasks, Router::new()).await?;
    Ok(())
}

pub async fn extractor(config: &Config, tasks: &Tasks) -> anyhow::Result<()> {
    let worker = if config.extractor.enabled {
        let client = client::new();
        let (url, api_key) = (checked(&config.ledger.url).clone(), config.ledger.api_key.clone());
        let ledger = HttpLedger { client: client.clone(), url, api_key };
        let worker = Worker::new(config, client, store(config)?, queue(config).await?, ledger)?;
        worker.check_prices().await?;
        Some(worker)
    } else {
        tracing::warn!("extraction is off, so this worker is idle; set extractor.enabled = true");
        None
    };
    // A process that cannot listen must not take a job first.
    listeners::admin(config, tasks, Router::new()).await?;
    if let Some(worker) = worker {
        worker.spawn(tasks);
    }
    Ok(())
}

pub async fn ledger(config: &Config, tasks: &Tasks) -> anyhow::Result<()> {
    let ledger = open_ledger(connect(checked(&config.ledger.database_url)).await?, config).await?;
    let queue = queue(config).await?;
    listeners::admin(config, tasks, ledger::router(&ledger)).await?;
    ledger.spawn(tasks, queue);
    Ok(())
}

pub async fn connect(url: &Secret) -> anyhow::Result<sql::AnyPool> {
    let url = url.reveal();
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(Invalid::new(
            "ledger.database_url",
            "write a URL such as \"postgres://USER@HOST/carryover\"",
        )
        .into());
    }
    sql::postgres(url).await.context(
        "cannot connect to ledger.database_url; check that PostgreSQL is running and has that database",
    )
}

pub async fn open_ledger(pool: sql::AnyPool, config: &Config) -> anyhow::Result<Ledger> {
    Ledger::open(pool, config)
        .await
        .context("cannot create or upgrade the ledger's tables; its role must own the database")
}

fn store(config: &Config) -> Result<Store, Invalid> {
    let redis =
        store::Redis::new(checked(&config.redis.url).reveal(), config.continuity.retention.0);
    redis.map(Store::new).map_err(|_| {
        Invalid::new(
            "redis.url",
            "write a URL such as \"redis://127.0.0.1:6379\"; TLS is not supported",
        )
    })
}

async fn queue(config: &Config) -> Result<Queue, Invalid> {
    let nats = queue::Nats::new(checked(&config.nats.url).reveal()).await;
    nats.map(Queue::new)
        .map_err(|_| Invalid::new("nats.url", "write a URL such as \"nats://127.0.0.1:4222\""))
}

fn checked<T>(key: &Option<T>) -> &T {
    key.as_ref().expect("Config::check requires this key of this command")
}
