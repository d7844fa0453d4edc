//! Drops an erased branch's text from this replica's pins, compactions and threads, on whichever replica
//! the erasure was asked for. No turn waits for this: a replica that remembers any window watches the
//! store's count of erasures.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use store::Error;
use window::remembered;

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
            if remembered(&self.known) + remembered(&self.copies) + self.requests.thread_turns()
                == 0
            {
                continue;
            }
            let Ok(count) = self.backends.store.erasures().await else { continue };
            if count > 0 && checked != [Some(count); 2] && self.drop_erased().await.is_ok() {
                checked = [checked[1], Some(count)];
            }
        }
    }

    async fn drop_erased(&self) -> Result<(), Error> {
        let store = &self.backends.store;
        let copies = stream::iter(Vec::from_iter(&self.copies)).map(|(key, seen)| async move {
            if store.is_erased(&key.0, std::slice::from_ref(&seen.capsule)).await? {
                self.copies.invalidate(&*key);
            }
            Ok::<_, Error>(())
        });
        let pins = stream::iter(Vec::from_iter(&self.known)).map(|(key, known)| async move {
            if let Known::Pin(chosen) = known
                && chosen.pin.base.iter().any(|it| !it.contents().is_empty())
                && store.is_erased(&key.0, &chosen.pin.base).await?
            {
                let emptied = Known::pin(choose::emptied(&chosen.pin));
                self.known.insert(Arc::unwrap_or_clone(key), emptied);
            }
            Ok::<_, Error>(())
        });
        copies.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        pins.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        self.requests.drop_erased().await
    }
}
