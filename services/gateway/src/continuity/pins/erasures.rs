//! Stops inserting a pin whose branch was erased, on whichever replica that was asked for. No turn
//! waits for this: a replica that remembers a pin watches the store's count of erasures.

use std::{sync::Arc, time::Duration};

use capsule::Owner;
use futures_util::{StreamExt, TryStreamExt, stream};
use store::Error;

use super::{Chosen, Known, choose};
use crate::Continuity;

/// An erasure takes a second, so every replica has seen it twice by its end.
const LOOK_EVERY: Duration = Duration::from_millis(400);
const AT_ONCE: usize = 64;

impl Continuity {
    pub(crate) async fn keep_dropping_erased_pins(&self) {
        // The counts at the last two checks. The second finds a pin that was being read during the first.
        let mut checked = [None; 2];
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if !self.pins.known.any(|known| known.carried().is_some()) {
                continue;
            }
            let Ok(count) = self.store.erasures().await else { continue };
            if count > 0 && checked != [Some(count); 2] && self.drop_erased_pins().await.is_ok() {
                checked = [checked[1], Some(count)];
            }
        }
    }

    async fn drop_erased_pins(&self) -> Result<(), Error> {
        let pins = self.pins.known.select(Known::carried);
        let check = |(key, chosen): ((Owner, _), Arc<Chosen>)| async move {
            if self.store.is_erased(&key.0, &chosen.pin.base).await? {
                let emptied = Chosen::new(choose::emptied(&chosen.pin));
                self.pins.known.update(key, |_| Known::Pin(emptied));
            }
            Ok(())
        };
        stream::iter(pins).map(check).buffer_unordered(AT_ONCE).try_collect().await
    }
}
