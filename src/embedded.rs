//! The embedded deployment: every service in one process, on one SQLite file.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use capsule::Hex;
use contracts::{Admission, Admit};
use extractor::{Admitter, NotAdmitted, Worker};
use gateway::{Continuity, Launched};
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

pub struct Running {
    pub gateway: SocketAddr,
    pub admin: SocketAddr,
    data_dir: PathBuf,
}

pub async fn start(config: &Config, tasks: &Tasks) -> anyhow::Result<Running> {
    if config.nats.url.is_some()
        || config.redis.url.is_some()
        || config.ledger.database_url.is_some()
    {
        tracing::warn!("`up` keeps everything in SQLite, and ignores nats, redis and ledger");
    }
    let data_dir = data_dir(config)?;
    // Held until the process ends, which is also when the system releases it after a crash.
    std::mem::forget(lock(&data_dir)?);
    let secret = match &config.secret {
        Some(secret) => secret.clone(),
        None => kept_secret(&data_dir).context("cannot keep a secret in data_dir")?,
    };
    let file = data_dir.join("carryover.db");
    let (store, queue, ledger) =
        open(&file, config).await.with_context(|| format!("cannot open {}", file.display()))?;

    let (client, extracts) = (client::new(), config.extractor.enabled);
    let worker = extracts.then(|| {
        Worker::new(
            config,
            client.clone(),
            store.clone(),
            queue.clone(),
            SameProcess(ledger.clone()),
        )
    });
    let worker = worker.transpose()?;
    let continuity = config.carries().then(|| {
        Continuity::new(config, &secret, store, extracts.then(|| queue.clone()), tasks.clone())
    });
    let launched = Some(Launched::in_data_dir(&data_dir));
    let proxy = gateway::router(config, client, tasks, continuity, launched)?;
    let gateway = listeners::gateway(config, tasks, proxy).await?;
    let admin = listeners::admin(config, tasks, ledger::router(&ledger, config)).await?;
    ledger.spawn(tasks, queue);
    if let Some(worker) = worker {
        worker.spawn(tasks);
    }
    Ok(Running { gateway, admin, data_dir })
}

impl Running {
    pub fn greet(&self, config: &Config) {
        let Self { gateway, admin, data_dir } = self;
        let tier = match (config.carries(), config.extractor.enabled) {
            (false, _) => "Continuity is off, so this is a plain proxy.".into(),
            (_, true) => {
                format!("The model tier is on, and its calls are listed at http://{admin}/v1/legs")
            }
            (_, false) => {
                "The model tier is off: Carryover calls no model and costs nothing.".into()
            }
        };
        // Nobody may be reading, and that is no reason to stop.
        let _ = writeln!(
            std::io::stdout(),
            "Carryover is up, with its state in {}\n{tier}\n\n\
             Claude Code:  ANTHROPIC_BASE_URL=http://{gateway} claude\n\
             Codex:        codex -c model_provider=carryover -c 'model_providers.carryover=\
             {{name=\"Carryover\",base_url=\"http://{gateway}/v1\",env_key=\"OPENAI_API_KEY\"}}'\n",
            data_dir.display(),
        );
    }
}

async fn open(file: &Path, config: &Config) -> anyhow::Result<(Store, Queue, Ledger)> {
    let pool = sql::sqlite(file).await?;
    let store = store::Sqlite::open(pool.clone(), config.continuity.retention.0).await?;
    let queue = queue::Sqlite::open(pool.clone()).await?;
    Ok((Store::new(store), Queue::new(queue), Ledger::open(pool).await?))
}

/// A new folder is for its owner alone, because capsules quote the conversation.
fn data_dir(config: &Config) -> Result<PathBuf, Invalid> {
    let folder = match &config.data_dir {
        Some(folder) => match folder.strip_prefix("~") {
            Ok(rest) => dirs::home_dir().map(|home| home.join(rest)),
            Err(_) => std::path::absolute(folder).ok(),
        },
        None => dirs::data_dir().map(|data| data.join("carryover")),
    };
    let folder =
        folder.ok_or_else(|| Invalid::new("data_dir", "set it to a folder's full path"))?;
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    created.map_err(|error| {
        Invalid::new(
            "data_dir",
            format!("cannot create {}: {error}; choose another folder", folder.display()),
        )
    })?;
    Ok(folder)
}

fn lock(data_dir: &Path) -> anyhow::Result<File> {
    let cannot = || format!("cannot write in data_dir, {}", data_dir.display());
    let file = File::create(data_dir.join("lock")).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!(
                "another `carryover up` is running on {}; use that one, or set another data_dir",
                data_dir.display()
            )
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
    }
}

/// A new secret appears whole or not at all, and only its owner can read it.
fn kept_secret(data_dir: &Path) -> anyhow::Result<Secret> {
    let path = data_dir.join("secret");
    match fs::read_to_string(&path) {
        Ok(secret) if !secret.trim().is_empty() => return Ok(Secret::new(secret.trim().into())),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    let secret = Hex(bytes).to_string();
    let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
    writeln!(file, "{secret}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(Secret::new(secret))
}

struct SameProcess(Ledger);

#[async_trait]
impl Admitter for SameProcess {
    async fn admit(&self, request: &Admit) -> Result<Admission, NotAdmitted> {
        self.0.admit(request).await.map_err(|error| NotAdmitted(error.to_string()))
    }
}
