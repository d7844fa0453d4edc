//! Goes through the store's records, whatever their kinds.

use capsule::Owner;
use futures_util::future::try_join_all;

use crate::{
    Error, Life, OWNER, Stamp, Store, Write,
    cas::STAMP,
    in_time, keys, parse_any,
    records::{Holds, Kind},
    retry,
};

const AT_ONCE: usize = 200;

impl Store {
    /// The keys that `may_be` picks, each with its record's owner if `is_wanted` picks that too.
    pub(crate) async fn find(
        &self,
        may_be: impl Fn(&str) -> bool,
        is_wanted: impl Fn(Option<&Owner>) -> bool,
    ) -> Result<Vec<(String, Option<Owner>)>, Error> {
        let (mut found, mut cursor) = (Vec::new(), None);
        loop {
            let (mut keys, next) =
                in_time(self.backend.keys(keys::PREFIX, cursor.as_deref())).await?;
            keys.retain(|key| !keys::is_of_index(key) && may_be(key));
            let owners = try_join_all(keys.iter().map(|key| self.peek(key, [OWNER]))).await?;
            let owners = owners.iter().map(|[owner]| parse_any(owner.as_ref()).ok().flatten());
            found.extend(
                keys.into_iter().zip(owners).filter(|(_, owner)| is_wanted(owner.as_ref())),
            );
            cursor = next;
            if cursor.is_none() {
                return Ok(found);
            }
        }
    }

    /// The record at `key`, if it is of a kind in the table and can be read.
    pub(crate) async fn any(&self, key: &str) -> Result<Option<(Box<dyn Holds>, Stamp)>, Error> {
        let Some((_, kind)) = Kind::of(key) else { return Ok(None) };
        let [record, stamp] = self.peek(key, [kind.field, STAMP]).await?;
        Ok(record.and_then(|json| (kind.parse)(&json).ok()).map(|record| (record, Stamp(stamp))))
    }

    /// Lets `change` change the record or, by answering false, remove it. It says whether either
    /// happened. A changed record lives for `life`, or else for as long as its kind does.
    pub(crate) async fn revise(
        &self,
        key: &str,
        life: Option<Life>,
        change: impl Fn(&mut dyn Holds) -> bool,
    ) -> Result<bool, Error> {
        retry(|| async {
            let Some(((mut record, read), (_, kind))) = self.any(key).await?.zip(Kind::of(key))
            else {
                return Ok(Some(false));
            };
            let before = record.json();
            if !change(&mut *record) {
                return self.delete(&[key.into()]).await.map(|_| Some(true));
            }
            let mut fields =
                vec![(kind.field, record.json()), (STAMP, Stamp::new().0.unwrap_or_default())];
            if fields[0].1 == before {
                return Ok(Some(false));
            }
            fields.extend(record.derived());
            let write = Write { life: life.unwrap_or(kind.life), ..Write::new(key.into(), fields) };
            Ok(self.write(&[write.only_if(STAMP, read.0.as_deref())]).await?.then_some(true))
        })
        .await
    }

    pub(crate) async fn delete(&self, keys: &[String]) -> Result<u64, Error> {
        let mut deleted = 0;
        for some in keys.chunks(AT_ONCE) {
            deleted += in_time(self.backend.delete(some)).await?;
        }
        Ok(deleted)
    }
}
