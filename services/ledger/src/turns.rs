//! Shares out a process's connections, so that no kind of slow work leaves none for admissions.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Error;

/// One has the lock, and the next waits at it.
const AT_JOURNAL: usize = 2;
const AT_SUMS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Turns {
    journal: Arc<Semaphore>,
    sums: Arc<Semaphore>,
    whole_books: Arc<Semaphore>,
    files: Arc<Semaphore>,
}

impl Default for Turns {
    fn default() -> Self {
        let [journal, sums, whole_books, files] =
            [AT_JOURNAL, AT_SUMS, 1, 1].map(|at_once| Arc::new(Semaphore::new(at_once)));
        Self { journal, sums, whole_books, files }
    }
}

impl Turns {
    pub async fn at_journal(&self) -> Result<OwnedSemaphorePermit, Error> {
        take(&self.journal, "changes to the journal").await
    }

    pub async fn at_sums(&self) -> Result<OwnedSemaphorePermit, Error> {
        take(&self.sums, "reports").await
    }

    pub async fn at_whole_books(&self) -> Result<OwnedSemaphorePermit, Error> {
        take(&self.whole_books, "another verification").await
    }

    /// A file that is being read takes many times its size in memory.
    pub async fn at_files(&self) -> Result<OwnedSemaphorePermit, Error> {
        take(&self.files, "another upload").await
    }
}

async fn take(turns: &Arc<Semaphore>, work: &'static str) -> Result<OwnedSemaphorePermit, Error> {
    let turn = tokio::time::timeout(LONGEST_WAIT, turns.clone().acquire_owned()).await;
    turn.ok().and_then(Result::ok).ok_or(Error::Busy(work))
}
