//! The embedded deployment: every service in one process, on one SQLite file.

use std::{io::Write, net::SocketAddr};

use anyhow::Context;
use config::Config;
use extractor::{LedgerClient, Worker};
use gateway::Launched;
use ledger::Ledger;
use queue::Queue;
use runtime::{
    admin::{Credential, Peer},
    owner,
    server::Tasks,
};

use crate::{connections, data_dir::DataDir, services::Services};

pub struct Running {
    /// Where its owner's agents connect.
    pub url: String,
    pub admin: SocketAddr,
    pub data_dir: DataDir,
    pub ledger: Ledger,
    pub services: Services,
}

pub async fn start(config: &Config, tasks: &Tasks) -> anyhow::Result<Running> {
    if connections::has_any(config) {
        tracing::warn!("`up` keeps everything in SQLite, and ignores nats, redis and ledger");
    }
    let data_dir = DataDir::open(config)?;
    let lock = data_dir.try_lock()?.with_context(|| {
        format!(
            "another `carryover up` is running on {}, perhaps for `carryover run`; use that one, or set another data_dir",
            data_dir.0.display()
        )
    })?;
    // Held until the process ends, which is also when the system releases it after a crash.
    std::mem::forget(lock);
    let secret = match &config.secret {
        Some(secret) => secret.clone(),
        None => data_dir.kept_secret().context("cannot keep a secret in data_dir")?,
    };
    let file = data_dir.database();
    let (store, pool) = data_dir.open_store(config).await?;
    let cannot = || format!("cannot open {}", file.display());
    let queue = Queue::new(queue::Sqlite::open(pool.clone()).await.with_context(cannot)?);
    let ledger = Ledger::open(pool, config).await.with_context(cannot)?;

    let mut services = Services::new(config, tasks, Some(data_dir.token()?));
    let parts = (store.clone(), queue.clone(), ledger.clone());
    (services.ledger, services.queue) = (Some(ledger.clone()), Some(queue.clone()));
    services.kept_secret = Some(secret.clone());
    services.make_worker = Some(Box::new(move |config| {
        let (store, queue, ledger) = parts.clone();
        let api = Peer::Here(ledger::router(&ledger.with_config(config)));
        Worker::new(config, store, queue, LedgerClient { api, credential: Credential::SameProcess })
    }));
    let worker = services.new_worker(config).await?;
    let launched = Some(Launched::in_data_dir(&data_dir.0));
    let gateway = services.open_gateway(config, &secret, store, launched).await?;
    services.announces = Some((data_dir.clone(), gateway));
    let admin = services.finish_starting(config, worker).await?;
    ledger.spawn(tasks, queue);
    let url = match config.tenants.is_empty() {
        true => data_dir.gateway_url(gateway)?,
        false => format!("http://{gateway}"),
    };
    Ok(Running { url, admin, data_dir, ledger, services })
}

impl Running {
    /// A line for a system on which the console cannot tell its owner by itself.
    pub fn token_hint(&self) -> String {
        match owner::is_recognised() {
            true => String::new(),
            false => {
                format!("\nThe console's key is in {}", self.data_dir.0.join("token").display())
            }
        }
    }

    pub fn greet(&self, config: &Config) {
        let Self { url, admin, data_dir, .. } = self;
        let tier = match (config.carries(), config.extractor.enabled) {
            (false, _) => "Continuity is off, so this is a plain proxy.".into(),
            (_, true) => {
                format!("The model tier is on, and its calls are listed at http://{admin}/v1/legs")
            }
            (_, false) => {
                "The model tier is off: Carryover calls no model and costs nothing.".into()
            }
        };
        let chats = match config.manages() && config.managed_in_vain().is_none() {
            true => {
                "\nChats that send x-carryover-session are compacted, and each summary is billed."
            }
            false => "",
        };
        // Nobody may be reading, and that is no reason to stop.
        let _ = writeln!(
            std::io::stdout(),
            "Carryover is up at {url}, with its state in {}\n{tier}{chats}\nSee what is carried at http://{admin}/console/ or with `carryover show`.{}\n\n{}\n",
            data_dir.0.display(),
            if config.admin_is_open() { self.token_hint() } else { String::new() },
            if config.tenants.is_empty() {
                "Start an agent through it:  carryover run -- claude"
            } else {
                "Agents need a tenant's key."
            },
        );
    }
}
