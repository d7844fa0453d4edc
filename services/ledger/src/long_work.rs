//! Keeps work that takes the processor for long from holding up admissions.
//!
//! A ledger has one thread for each core. While one of them reads a file or encodes a thousand legs,
//! every request that is queued on that thread would wait, whichever tenant it is for.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Fewer rows than this take about a millisecond, which is not worth another thread.
pub(crate) const MANY_ROWS: usize = 100;

/// Hands this thread's other requests to another thread, and then runs `work`.
pub(crate) fn run<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        // A hook's runtime has one thread, and serves nobody else.
        _ => work(),
    }
}

/// Runs `work`, which is long only if it has many `rows`.
pub(crate) fn for_rows<T>(rows: usize, work: impl FnOnce() -> T) -> T {
    if rows < MANY_ROWS { work() } else { run(work) }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, time::Duration};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn another_request_is_served_during_long_work_on_the_only_thread() {
        let long = tokio::spawn(async {
            let (answer, answered) = mpsc::channel();
            tokio::spawn(async move { answer.send("admitted") });
            for_rows(MANY_ROWS, || answered.recv_timeout(Duration::from_mins(1)))
        });
        assert_eq!(long.await.unwrap(), Ok("admitted"));
    }
}
