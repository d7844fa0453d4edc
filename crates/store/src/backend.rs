//! What a database must do to be a store.

use async_trait::async_trait;

use crate::Error;

/// The condition of a write: `field` holds this value or, for `None`, does not exist.
#[derive(Debug, Clone, Copy)]
pub struct Guard<'a> {
    pub field: &'a str,
    pub holds: Option<&'a str>,
}

/// Records of named fields. A record expires as a whole, and every use of it puts that off.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The values of `fields`, all from one moment.
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error>;

    /// One field of many records.
    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error>;

    /// Sets one field of many records, each to its value.
    async fn write_each(&self, entries: &[(String, String)], field: &str) -> Result<(), Error>;

    /// Sets all of `fields` if the guard holds, and says whether it did.
    async fn write_if(
        &self,
        key: &str,
        guard: Guard<'_>,
        fields: &[(&str, String)],
    ) -> Result<bool, Error>;
}
