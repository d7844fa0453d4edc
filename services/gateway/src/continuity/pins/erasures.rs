//! Drops an erased branch's text from this replica's pins, compactions and threads, on whichever replica
//! the erasure was asked for. No turn waits for this: a replica that remembers any of those watches the
//! store's count of erasures.

use std::{sync::Arc, time::Duration};

use capsule::{Digest, Owner};
use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, Pin};

use super::{Pins, choose, known::Known};

/// An erasure takes a second, so every replica has seen it twice by its end.
const LOOK_EVERY: Duration = Duration::from_millis(400);
const AT_ONCE: usize = 64;

impl Pins {
    pub async fn keep_dropping_erased(&self) {
        // The counts at the last two checks. The second finds a pin that was being read during the first.
        let mut checked = [None; 2];
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let has_pins = self.carried().next().is_some() || self.copies.iter().next().is_some();
            if !has_pins && !self.requests.remembers_threads() {
                continue;
            }
            let Ok(count) = self.backends.store.erasures().await else { continue };
            if count > 0 && checked != [Some(count); 2] && self.drop_erased().await.is_ok() {
                checked = [checked[1], Some(count)];
            }
        }
    }

    /// The remembered pins that hold any text.
    fn carried(&self) -> impl Iterator<Item = (Arc<(Owner, Digest)>, Arc<Pin>)> {
        self.known.iter().filter_map(|(key, known)| {
            let Known::Pin(chosen) = known else { return None };
            let has_text = chosen.pin.base.iter().any(|it| !it.contents().is_empty());
            has_text.then(|| (key, chosen.pin.clone()))
        })
    }

    async fn drop_erased(&self) -> Result<(), Error> {
        let store = &self.backends.store;
        let copies = stream::iter(Vec::from_iter(&self.copies)).map(|(key, seen)| async move {
            if store.is_erased(&key.0, std::slice::from_ref(&seen.capsule)).await? {
                self.copies.invalidate(&*key);
            }
            Ok::<_, Error>(())
        });
        let pins = stream::iter(Vec::from_iter(self.carried())).map(|(key, pin)| async move {
            if store.is_erased(&key.0, &pin.base).await? {
                self.known.insert(Arc::unwrap_or_clone(key), Known::pin(choose::emptied(&pin)));
            }
            Ok::<_, Error>(())
        });
        copies.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        pins.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        self.requests.drop_erased().await
    }
}
