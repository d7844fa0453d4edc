//! Branch state: one record per boundary, and what `windows` keeps between boundaries, in Redis
//! or, embedded, SQLite.
//!
//! A [`Backend`] knows only opaque fields and whether a write is conditional. What the fields mean, and
//! every check on them, is here and so is the same for both.

mod backend;
mod redis;
mod sqlite;
mod windows;

use std::{sync::Arc, time::Duration};

pub use backend::{Backend, Guard};
use capsule::{Boundary, Capsule, Fact, Owner, Source, Version};
use contracts::LegRecord;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    redis::{Redis, RedisNode},
    sqlite::Sqlite,
    windows::{Kept, Link, Note, Pin, Standing, Witness},
};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Only the workers of one call contend for its attempts, and the ledger admits one at a time.
const MAX_APPEND_TRIES: usize = 8;

/// The newest revision and its digest, which every change to the capsule compares.
const HEAD: &str = "head";
const CAPSULE: &str = "capsule";
const OWNER: &str = "owner";
/// `WAITING` while the model tier has yet to finish with this boundary, and otherwise empty.
const JOB: &str = "job";
const WAITING: &str = "waiting";
const SOURCE: &str = "source";
const ATTEMPTS: &str = "attempts";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Redis: {0}")]
    Redis(#[from] ::redis::RedisError),
    #[error("SQLite: {0}")]
    Sqlite(#[from] sqlx::Error),
    #[error("the store did not answer in time")]
    TimedOut,
    #[error("the boundary's record is gone, or keeps changing")]
    Lost,
    /// It does not say why, because a parser's message quotes the text.
    #[error("a stored value is not in a format that this release reads")]
    Unreadable,
    #[error(transparent)]
    Corrupt(#[from] capsule::Corrupt),
}

/// A leg's record and its answer, which are stored together or not at all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub schema_version: Version<1>,
    pub record: LegRecord,
    /// The validated answer of a winner.
    pub facts: Option<Vec<Fact>>,
}

/// Everything that a worker needs for a job.
#[derive(Debug)]
pub struct Extraction {
    pub capsule: Capsule,
    /// `None` once the job is finished.
    pub source: Option<Source>,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone)]
pub struct Store(Arc<dyn Backend>);

impl Store {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self(Arc::new(backend))
    }

    /// The newest revision of a boundary.
    pub async fn load(&self, boundary: Boundary) -> Result<Option<Capsule>, Error> {
        let [capsule] = self.read(boundary, [CAPSULE]).await?;
        capsule.map(|json| verified(&json, boundary)).transpose()
    }

    /// Commits a boundary's first revision, unless an earlier try did. With a `source`, the
    /// boundary waits for a job.
    pub async fn create(
        &self,
        owner: &Owner,
        capsule: &Capsule,
        source: Option<&Source>,
    ) -> Result<bool, Error> {
        let fields = [
            (HEAD, head(capsule)),
            (CAPSULE, json(capsule)),
            (OWNER, json(owner)),
            (JOB, source.map_or("", |_| WAITING).to_owned()),
            (SOURCE, source.map(json).unwrap_or_default()),
            (ATTEMPTS, "[]".to_owned()),
        ];
        self.write(capsule.boundary(), Guard { field: HEAD, holds: None }, &fields).await
    }

    /// Replaces `current` with `next`, if the boundary is still at its revision and digest.
    pub async fn swap(&self, current: &Capsule, next: &Capsule) -> Result<bool, Error> {
        let guard = Guard { field: HEAD, holds: Some(&head(current)) };
        self.write(current.boundary(), guard, &[(HEAD, head(next)), (CAPSULE, json(next))]).await
    }

    pub async fn awaits_job(&self, boundary: Boundary) -> Result<bool, Error> {
        let [job] = self.read(boundary, [JOB]).await?;
        Ok(job.as_deref() == Some(WAITING))
    }

    /// `None` if the boundary is gone, or is not `owner`'s.
    pub async fn extraction(
        &self,
        owner: &Owner,
        boundary: Boundary,
    ) -> Result<Option<Extraction>, Error> {
        let [Some(stored_owner), Some(capsule), Some(source), Some(attempts)] =
            self.read(boundary, [OWNER, CAPSULE, SOURCE, ATTEMPTS]).await?
        else {
            return Ok(None);
        };
        if parse::<Owner>(&stored_owner)? != *owner {
            return Ok(None);
        }
        let source = (!source.is_empty()).then(|| parse(&source)).transpose()?;
        Ok(Some(Extraction {
            capsule: verified(&capsule, boundary)?,
            source,
            attempts: parse(&attempts)?,
        }))
    }

    pub async fn add_attempt(&self, boundary: Boundary, attempt: &Attempt) -> Result<(), Error> {
        for _ in 0..MAX_APPEND_TRIES {
            let [Some(stored)] = self.read(boundary, [ATTEMPTS]).await? else { break };
            let mut attempts: Vec<Attempt> = parse(&stored)?;
            if attempts.contains(attempt) {
                return Ok(());
            }
            attempts.push(attempt.clone());
            let guard = Guard { field: ATTEMPTS, holds: Some(&stored) };
            if self.write(boundary, guard, &[(ATTEMPTS, json(&attempts))]).await? {
                return Ok(());
            }
        }
        Err(Error::Lost)
    }

    /// Ends the boundary's wait for its job, and drops the source.
    pub async fn finish_job(&self, boundary: Boundary) -> Result<(), Error> {
        let guard = Guard { field: JOB, holds: Some(WAITING) };
        self.write(boundary, guard, &[(JOB, String::new()), (SOURCE, String::new())])
            .await
            .map(drop)
    }

    async fn read<const N: usize>(
        &self,
        boundary: Boundary,
        fields: [&str; N],
    ) -> Result<[Option<String>; N], Error> {
        let values = in_time(self.0.read(&key(boundary), &fields)).await?;
        values.try_into().map_err(|_| Error::Unreadable)
    }

    async fn write(
        &self,
        boundary: Boundary,
        guard: Guard<'_>,
        fields: &[(&str, String)],
    ) -> Result<bool, Error> {
        in_time(self.0.write_if(&key(boundary), guard, fields)).await
    }
}

/// The braces keep a branch's keys on one node of a Redis Cluster.
fn key(boundary: Boundary) -> String {
    format!("carryover:1:{{{}}}:{}", boundary.branch_binding, boundary.fingerprint)
}

/// The digest is compared too, because after a failover two nodes can hold different capsules
/// at one revision.
fn head(capsule: &Capsule) -> String {
    format!("{}:{}", capsule.revision(), capsule.digest())
}

fn verified(json: &str, boundary: Boundary) -> Result<Capsule, Error> {
    Ok(parse::<Capsule>(json)?.verify(boundary)?)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|_| Error::Unreadable)
}

async fn in_time<T>(operation: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, operation).await.map_err(|_| Error::TimedOut)?
}
