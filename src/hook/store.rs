//! Takes a report to the store: through the gateway at `hooks.url` or, without that, itself.

use std::{net::TcpStream, time::Duration};

use anyhow::{Context, anyhow, ensure};
use axum::http::{Method, StatusCode};
use capsule::Owner;
use config::{BaseUrl, Config, Secret};
use contracts::{Happening, Receipt, Report};
use queue::Queue;
use runtime::{
    admin::{Call, Credential, Peer, Refusal},
    client::Connector,
    private,
};
use store::Store;
use window::{Closer, Reports};

use super::{outbox::StoreTimedOut, record};
use crate::{connections, data_dir::DataDir};

const PATIENCE: Duration = Duration::from_secs(2);
/// A window may have to be read, and its job waited for.
const PATIENCE_AT_BOUNDARY: Duration =
    Reports::MAX_WAIT_FOR_JOB.saturating_add(Duration::from_secs(3));

pub(super) fn send(
    config: &Config,
    data_dir: &DataDir,
    report: &Report,
) -> anyhow::Result<Receipt> {
    let compacts = report.happenings.iter().any(|it| matches!(it, Happening::Compacted { .. }));
    let is_boundary = compacts || report.block_within.is_some();
    let work = async {
        match &config.hooks.url {
            Some(url) => through_gateway(config, url, report).await,
            None => directly(config, data_dir, report, is_boundary).await,
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let patience = if is_boundary { PATIENCE_AT_BOUNDARY } else { PATIENCE };
    let receipt = runtime.block_on(async { tokio::time::timeout(patience, work).await });
    // A lookup of a name cannot be cancelled.
    runtime.shutdown_background();
    receipt.unwrap_or(Err(StoreTimedOut.into())).context("its report waits for a later event")
}

async fn through_gateway(
    config: &Config,
    url: &BaseUrl,
    report: &Report,
) -> anyhow::Result<Receipt> {
    Connector::set_usual(&config.network);
    let call = Call {
        method: Method::POST,
        path: Report::PATH,
        body: Some(serde_json::to_value(report)?),
        credential: &Credential::bearer("hooks.api_key", config.hooks.api_key.as_ref())?,
        patience: PATIENCE_AT_BOUNDARY * 2,
    };
    Peer::at("hooks.url", url).ask(call).await.map_err(|Refusal(status, why)| match status {
        StatusCode::UNAUTHORIZED => {
            anyhow!("hooks.api_key is not set, or hooks.url does not know it")
        }
        StatusCode::NOT_FOUND | StatusCode::BAD_GATEWAY => {
            anyhow!(
                "no gateway answers at hooks.url; it must be the address that agents connect to"
            )
        }
        _ => anyhow!(why),
    })
}

async fn directly(
    config: &Config,
    data_dir: &DataDir,
    report: &Report,
    is_boundary: bool,
) -> anyhow::Result<Receipt> {
    ensure!(config.tenants.is_empty(), "there are tenants, so set hooks.url and hooks.api_key");
    let extracts = is_boundary && config.extractor.enabled;
    let take = async |store: &Store, queue: Option<Queue>, secret: Option<Secret>| {
        let keys =
            config.keyring(secret.as_ref()).context("set the fleet's secret, or hooks.url")?;
        let (owner, queue) = (&Owner::local(), queue.as_ref());
        let policy = &config.policy(&owner.tenant);
        let model = report.model.as_ref().map(|model| model.as_str());
        let closer = Closer { store, queue, owner, policy, model };
        anyhow::Ok(Reports { closer, keys: &keys, config }.take(report).await?)
    };
    if config.redis.url.is_some() {
        let queue = extracts.then(|| connections::queue(config)).transpose()?;
        return take(&connections::store(config)?, queue, None).await;
    }
    // Two sessions that start at once would both create the tables.
    let turn = private::file(&record::folder(data_dir).join("lock"))?;
    let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await??;
    let secret = config.secret.is_none().then(|| data_dir.kept_secret()).transpose()?;
    let (store, pool) = data_dir.open_store(config).await?;
    drop(turn);
    // Only `up` has a worker.
    let is_up = || data_dir.address().is_some_and(|address| TcpStream::connect(address).is_ok());
    let queue = match extracts && is_up() {
        true => Some(Queue::new(queue::Sqlite::open(pool.clone()).await?)),
        false => None,
    };
    if is_boundary {
        // With no gateway, nothing else would.
        let _ = tokio::time::timeout(PATIENCE, store.clean(config)).await;
    }
    let receipt = take(&store, queue, secret).await;
    pool.close().await;
    receipt
}
