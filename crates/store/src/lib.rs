//! Branch state, in Redis or, embedded, SQLite: a record for each boundary, a log for each branch,
//! what `windows` keeps between boundaries, what hooks have reported, and the state of managed `chats`.
//!
//! A [`Backend`] knows only opaque fields and whether a write is conditional. What the fields mean, and
//! every check on them, is here and so is the same for both. Every revision goes in through
//! `commit`, which writes it with its log entry and lets in nothing forgotten or erased.

mod backend;
mod boundaries;
mod branches;
mod chats;
mod clean;
mod closing;
mod commit;
mod erase;
mod erased_text;
mod hooked;
mod index;
mod keys;
mod models;
mod redis;
mod rests;
mod sift;
mod sqlite;
mod summaries;
mod tasks;
mod windows;

use std::{sync::Arc, time::Duration};

pub use backend::{Backend, Guard, Life, Ranked, Write};
use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    boundaries::{Attempt, Extraction},
    branches::{Branch, Card, Sighting, Summary},
    chats::{Changed, ChatAt},
    closing::{Closed, Closer, Closing},
    erase::{Erased, erasure_by_clock},
    hooked::{Hooked, Trace},
    index::Counts,
    keys::Scope,
    redis::{Redis, RedisNode},
    rests::Rest,
    sift::Sifted,
    sqlite::Sqlite,
    summaries::Draft,
    windows::{Held, Kept, Link, Note, Pin, Standing, Witness},
};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Only the workers of one call contend for its attempts, and the ledger admits one at a time.
const MAX_APPEND_TRIES: usize = 8;
/// Every record that holds anything of a conversation names its owner, which is how erasing finds it.
const OWNER: &str = "owner";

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
    #[error("it was made before its branch was erased")]
    Erased,
    /// It does not say why, because a parser's message quotes the text.
    #[error("a stored value is not in a format that this release reads")]
    Unreadable,
    #[error(transparent)]
    Corrupt(#[from] capsule::Corrupt),
}

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    /// Held by whoever tries a chat's CAS again.
    losers: Arc<tokio::sync::Mutex<()>>,
}

impl Store {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), losers: Arc::default() }
    }

    async fn peek<const N: usize>(
        &self,
        key: &str,
        fields: [&str; N],
    ) -> Result<[Option<String>; N], Error> {
        in_time(self.backend.peek(key, &fields)).await?.try_into().map_err(|_| Error::Unreadable)
    }

    async fn write(&self, writes: &[Write<'_>]) -> Result<bool, Error> {
        in_time(self.backend.write(writes)).await
    }

    /// Makes `write` with `item` added to the list in `field`, unless it is there already.
    async fn append<T: Serialize + DeserializeOwned + PartialEq + Clone>(
        &self,
        write: Write<'_>,
        field: &str,
        item: &T,
        if_absent: Option<&str>,
    ) -> Result<(), Error> {
        for _ in 0..MAX_APPEND_TRIES {
            let [stored] = self.peek(&write.key, [field]).await?;
            let mut items: Vec<T> = parse(stored.as_deref().or(if_absent).ok_or(Error::Lost)?)?;
            if items.contains(item) {
                return Ok(());
            }
            items.push(item.clone());
            let mut longer = write.clone().only_if(field, stored.as_deref());
            longer.fields.push((field, json(&items)));
            if self.write(&[longer]).await? {
                return Ok(());
            }
        }
        Err(Error::Lost)
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|_| Error::Unreadable)
}

fn parse_any<T: DeserializeOwned>(json: Option<&String>) -> Result<Option<T>, Error> {
    json.map(|json| parse(json)).transpose()
}

async fn in_time<T>(operation: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIMEOUT, operation).await.map_err(|_| Error::TimedOut)?
}
