//! Tells every gateway which records of memos and handoffs a person has changed, so that no other
//! turn has to ask the store.

use std::time::Duration;

use capsule::{Digest, Owner};
use runtime::sql::now_ms;

use crate::{Error, Life, Ranked, Store, in_time, keys, parse_any};

const COUNT: &str = "count";

/// Stands for one owner's record with some id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flag(capsule::Hex<16>);

impl Flag {
    /// How often a gateway looks for new ones.
    pub const LOOK_EVERY: Duration = Duration::from_millis(250);

    pub fn of(owner: &Owner, id: Digest) -> Self {
        Self(owner.hasher("carryover/flag/1").part(id.0.0).finish())
    }
}

impl Store {
    /// Returns the time that the flag now has, which only tells one raising from another.
    pub async fn raise(&self, flag: Flag) -> Result<i64, Error> {
        let ranked = (now_ms(), flag.0.to_string());
        in_time(self.backend.rank(&[keys::FLAGS.into()], &ranked)).await?;
        in_time(self.backend.add(keys::COUNT_OF_FLAGS, &[(COUNT, 1)], Life::Retention)).await?;
        Ok(ranked.0)
    }

    /// It changes whenever a flag is raised.
    pub async fn flags_raised(&self) -> Result<u64, Error> {
        let [count] = self.peek(keys::COUNT_OF_FLAGS, [COUNT]).await?;
        Ok(parse_any(count.as_ref())?.unwrap_or(0))
    }

    /// Up to `most`, the last raised first, each with its time.
    pub async fn flags(&self, most: usize) -> Result<Vec<(Flag, i64)>, Error> {
        let last: Ranked = (i64::MAX, String::new());
        let ranked = in_time(self.backend.ranked(keys::FLAGS, &last, most)).await?;
        Ok(ranked.into_iter().filter_map(|(at, id)| Some((Flag(id.parse().ok()?), at))).collect())
    }
}
