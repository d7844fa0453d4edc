//! Writes to the store beside a reply, without holding up the turn.
//!
//! Waking a thread and a round trip cost more than a write's own work. So a busy replica gathers
//! its writes for a moment, and starts them together. A quiet one starts each at once.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use runtime::server::Tasks;
use tokio::{runtime::Handle, sync::Semaphore, time::Instant};

use crate::metrics::UNINSPECTED;

/// Well within another replica's `SECOND_LOOK`.
const GATHERED_FOR: Duration = Duration::from_millis(50);
/// This many writes in one period make a replica busy.
const BUSY_FROM: u32 = 32;
const PERIOD: Duration = Duration::from_secs(1);
const STAYS_BUSY: Duration = Duration::from_secs(10);
/// Writes that may wait for the store at once. Past it, a turn leaves nothing.
const MAX_WRITES: usize = 1024;

pub(super) struct Writes {
    tasks: Tasks,
    /// On a forwarding thread, a write would hold replies up.
    background: Handle,
    slots: Arc<Semaphore>,
    gathered: Arc<Mutex<Gathered>>,
}

struct Gathered {
    writes: Vec<BoxFuture<'static, ()>>,
    period_ends: Instant,
    in_period: u32,
    busy_until: Instant,
}

impl Writes {
    pub fn new(tasks: Tasks) -> Self {
        let now = Instant::now();
        let gathered =
            Gathered { writes: Vec::new(), period_ends: now, in_period: 0, busy_until: now };
        let (slots, gathered) = (Semaphore::new(MAX_WRITES).into(), Mutex::new(gathered).into());
        Self { tasks, background: Handle::current(), slots, gathered }
    }

    pub fn is_busy(&self) -> bool {
        Instant::now() < lock(&self.gathered).busy_until
    }

    pub fn start(&self, write: impl Future<Output = ()> + Send + 'static) {
        let Ok(slot) = self.slots.clone().try_acquire_owned() else {
            return UNINSPECTED.count("too_busy");
        };
        let (write, mut gathered) = (write.map(|()| drop(slot)).boxed(), lock(&self.gathered));
        if !gathered.is_busy_with_one_more() {
            drop(gathered);
            return self.tasks.spawn_on(&self.background, write);
        }
        gathered.writes.push(write);
        if gathered.writes.len() == 1 {
            let gathered = self.gathered.clone();
            self.tasks.spawn_on(&self.background, async move {
                tokio::time::sleep(GATHERED_FOR).await;
                let writes: FuturesUnordered<_> = lock(&gathered).writes.drain(..).collect();
                writes.collect::<()>().await;
            });
        }
    }
}

impl Gathered {
    fn is_busy_with_one_more(&mut self) -> bool {
        let now = Instant::now();
        if self.period_ends <= now {
            (self.period_ends, self.in_period) = (now + PERIOD, 0);
        }
        self.in_period += 1;
        if self.in_period >= BUSY_FROM {
            self.busy_until = now + STAYS_BUSY;
        }
        now < self.busy_until
    }
}

fn lock(gathered: &Mutex<Gathered>) -> MutexGuard<'_, Gathered> {
    gathered.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_busy_replica_gathers_and_a_stop_waits_for_what_it_has() {
        let (tasks, delays) = (Tasks::default(), Arc::new(Mutex::new(Vec::new())));
        let writes = Writes::new(tasks.clone());
        for (count, pause) in [(BUSY_FROM + 2, STAYS_BUSY), (BUSY_FROM, Duration::ZERO)] {
            for _ in 0..count {
                let (delays, given) = (delays.clone(), Instant::now());
                writes.start(async move { delays.lock().unwrap().push(given.elapsed()) });
            }
            tokio::time::sleep(pause).await;
        }
        tasks.stop(PERIOD).await;
        let at_once = [Duration::ZERO; BUSY_FROM as usize - 1];
        let expected = [&at_once[..], &[GATHERED_FOR; 3], &at_once, &[GATHERED_FOR]];
        assert_eq!(*delays.lock().unwrap(), expected.concat());
    }
}
