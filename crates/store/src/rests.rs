//! Which routes are being left alone, so that every worker knows what one has learned.

use std::time::Duration;

use capsule::{Digest, Version};
use serde::{Deserialize, Serialize};

use crate::{Error, Store, Write, json, keys, parse_any, windows::VALUE};

/// Longer than any rest, so that the count of failures outlasts it.
const KEPT_FOR: Duration = Duration::from_hours(2);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rest {
    pub schema_version: Version<1>,
    /// Errors in a row.
    pub failures: u32,
    /// No call is made before this, in milliseconds since 1970.
    pub until_ms: i64,
}

impl Store {
    pub async fn rest(&self, route: Digest) -> Result<Option<Rest>, Error> {
        let [rest] = self.peek(&keys::rest(route), [VALUE]).await?;
        parse_any(rest.as_ref())
    }

    /// Keeps `next` if `current` is still there or, for `None`, if nothing is.
    pub async fn replace_rest(
        &self,
        route: Digest,
        current: Option<Rest>,
        next: Rest,
    ) -> Result<bool, Error> {
        let (current, write) =
            (current.as_ref().map(json), Write::new(keys::rest(route), [(VALUE, json(&next))]));
        self.write(&[write.only_if(VALUE, current.as_deref()).brief(KEPT_FOR)]).await
    }
}
