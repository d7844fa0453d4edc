//! What a database must do to be a store.

use std::time::Duration;

use async_trait::async_trait;

use crate::Error;

/// The condition of a write: `field` holds this value or, for `None`, does not exist.
#[derive(Debug, Clone, Copy)]
pub struct Condition<'a> {
    pub field: &'a str,
    pub holds: Option<&'a str>,
}

/// How long a record is kept after its last use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// `continuity.retention`.
    Retention,
    /// For tombstones and counts, which hold no text. An agent may keep a block for far longer than
    /// the store keeps its branch.
    Lasting,
    /// For a whole conversation: this long after its last write, and no longer than the retention.
    Brief(Duration),
}

impl Life {
    const LASTING: Duration = Duration::from_hours(5 * 366 * 24);

    pub(crate) fn span(self, retention: Duration) -> Duration {
        match self {
            Self::Retention => retention,
            Self::Lasting => retention.max(Self::LASTING),
            Self::Brief(span) => retention.min(span),
        }
    }
}

/// Fields to set in one record.
#[derive(Debug, Clone)]
pub struct Write<'a> {
    pub key: String,
    pub guard: Option<Condition<'a>>,
    pub fields: Vec<(&'a str, String)>,
    pub life: Life,
}

impl<'a> Write<'a> {
    pub fn new(key: String, fields: impl Into<Vec<(&'a str, String)>>) -> Self {
        Self { key, guard: None, fields: fields.into(), life: Life::Retention }
    }

    #[must_use]
    pub fn only_if(self, field: &'a str, holds: Option<&'a str>) -> Self {
        Self { guard: Some(Condition { field, holds }), ..self }
    }

    #[must_use]
    pub fn lasting(self) -> Self {
        Self { life: Life::Lasting, ..self }
    }
}

/// A member of a list, and when it was last put there, in milliseconds since 1970.
pub type Ranked = (i64, String);

/// Records of named fields, and lists by recency. A record expires as a whole, and every use of it
/// puts that off. The keys of one call share a `{tag}`, unless it says otherwise.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The values of `fields`, all from one moment.
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error>;

    /// The same, but it is no use of the record.
    async fn peek(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error>;

    /// One field of many records.
    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error>;

    /// The same, but it is no use of them, and their keys may have any tags.
    async fn peek_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error>;

    /// Makes all of `writes`, none of which has a guard.
    async fn set(&self, writes: &[Write<'_>]) -> Result<(), Error> {
        self.write(writes).await.map(drop)
    }

    /// Makes all of `writes` if every guard holds, and otherwise none, and says which.
    async fn write(&self, writes: &[Write<'_>]) -> Result<bool, Error>;

    /// Adds to numbers in a record, which start at 0.
    async fn add(&self, key: &str, amounts: &[(&str, i64)], life: Life) -> Result<(), Error>;

    /// Some of the keys that start with `prefix`, and the cursor for more, if there may be any.
    async fn keys(
        &self,
        prefix: &str,
        cursor: Option<&str>,
    ) -> Result<(Vec<String>, Option<String>), Error>;

    /// Returns how many there were. The keys may have any tags.
    async fn delete(&self, keys: &[String]) -> Result<u64, Error>;

    /// Puts a member in each of `lists`, or moves it. It leaves them after the retention.
    async fn rank(&self, lists: &[String], member: &Ranked) -> Result<(), Error>;

    async fn unrank(&self, lists: &[String], member: &str) -> Result<(), Error>;

    /// Up to `most` members that sort before `before`, the last first.
    async fn ranked(&self, list: &str, before: &Ranked, most: usize) -> Result<Vec<Ranked>, Error>;

    async fn count(&self, list: &str) -> Result<u64, Error>;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_outlives_the_retention_and_a_tombstone_always_lasts_as_long() {
        let days = |days: u64| Duration::from_hours(24 * days);
        for row @ (life, retention, expected) in [
            (Life::Retention, 30, 30),
            (Life::Brief(days(1)), 30, 1),
            (Life::Brief(days(60)), 30, 30),
            (Life::Lasting, 30, 1830),
            (Life::Lasting, 4000, 4000),
        ] {
            assert_eq!(life.span(days(retention)), days(expected), "{row:?}");
        }
    }
}
