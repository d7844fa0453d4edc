//! Writes that go on trying through an outage of the store.
//!
//! A window's pin is decided by its first request, so they must land as soon as the store is back.
//! One at a time tries it, often. Once that has worked, the others follow at once.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, Semaphore},
    time::{Instant, sleep, timeout},
};
use window::Background;

use crate::metrics::UNINSPECTED;

/// Well within another replica's `SECOND_LOOK`.
const PAUSE: Duration = Duration::from_millis(25);
const GIVE_UP_AFTER: Duration = Duration::from_mins(2);
const MAX_RETRIES: usize = 4096;
/// How many of those are kept for an only copy.
const FOR_ONLY_COPIES: usize = 3072;

pub(super) struct Retries {
    background: Background,
    slots: Arc<Semaphore>,
    /// When a try last worked. It is held by the one whose turn it is.
    worked_at: Arc<Mutex<Option<Instant>>>,
}

impl Retries {
    pub fn new(background: Background) -> Self {
        Self { background, slots: Semaphore::new(MAX_RETRIES).into(), worked_at: Arc::default() }
    }

    /// `write` has just failed, and says whether it worked. At shutdown it gets one last try.
    pub fn start<F>(&self, is_only_copy: bool, write: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = bool> + Send,
    {
        let may = is_only_copy || self.slots.available_permits() > FOR_ONLY_COPIES;
        let Some(slot) = self.slots.clone().try_acquire_owned().ok().filter(|_| may) else {
            return UNINSPECTED.count("too_busy");
        };
        let (worked_at, stopping) =
            (self.worked_at.clone(), self.background.tasks.stopping.clone());
        self.background.spawn(async move {
            let tries =
                timeout(GIVE_UP_AFTER, async { while !in_turn(&worked_at, &write).await {} });
            if stopping.run_until_cancelled(tries).await.is_none() {
                write().await;
            }
            drop(slot);
        });
    }
}

async fn in_turn<F: Future<Output = bool>>(
    worked_at: &Mutex<Option<Instant>>,
    write: &impl Fn() -> F,
) -> bool {
    let failed_at = Instant::now();
    let mut worked_at = worked_at.lock().await;
    if *worked_at > Some(failed_at) {
        drop(worked_at);
        return write().await;
    }
    sleep(PAUSE).await;
    let worked = write().await;
    if worked {
        *worked_at = Some(Instant::now());
    }
    worked
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

    use runtime::server::Tasks;

    use super::*;

    #[derive(Default)]
    struct Store {
        is_up: AtomicBool,
        tries: AtomicUsize,
        written: AtomicUsize,
    }

    fn start(retries: &Retries, is_only_copy: bool, store: &Arc<Store>) {
        let store = store.clone();
        retries.start(is_only_copy, move || {
            let is_up = store.is_up.load(Relaxed);
            store.tries.fetch_add(1, Relaxed);
            store.written.fetch_add(is_up.into(), Relaxed);
            std::future::ready(is_up)
        });
    }

    #[tokio::test(start_paused = true)]
    async fn a_store_that_is_down_is_spared_and_gets_every_write_as_soon_as_it_is_back() {
        let (retries, store) = (Retries::new(Background::new(Tasks::default())), Arc::default());
        (0..1000).for_each(|_| start(&retries, true, &store));
        sleep(PAUSE * 2000).await;
        assert!(store.tries.load(Relaxed) <= 2000);
        store.is_up.store(true, Relaxed);
        sleep(PAUSE * 2).await;
        assert_eq!(store.written.load(Relaxed), 1000);
    }

    #[tokio::test(start_paused = true)]
    async fn an_only_copy_is_not_crowded_out_and_a_stop_gives_each_a_last_try() {
        let (tasks, stores) = (Tasks::default(), [(); 2].map(|()| Arc::<Store>::default()));
        let retries = Retries::new(Background::new(tasks.clone()));
        (0..MAX_RETRIES).for_each(|_| start(&retries, false, &stores[0]));
        start(&retries, true, &stores[1]);
        sleep(PAUSE * 10).await;
        stores.iter().for_each(|store| store.is_up.store(true, Relaxed));
        tasks.stop(PAUSE / 2).await;
        let written = stores.map(|store| store.written.load(Relaxed));
        assert_eq!(written, [MAX_RETRIES - FOR_ONLY_COPIES, 1]);
    }
}
