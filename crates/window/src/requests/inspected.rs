//! A request that has been read, with whose it is.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use capsule::{BranchBinding, Digest, Keyring, Owner, Project};
use config::{Config, Policy};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use wire::{Reading, SeamKind};

const MIN_PATIENCE: Duration = Duration::from_millis(400);
const MAX_PATIENCE: Duration = Duration::from_millis(800);

/// What is in force for every tenant.
pub struct Settings {
    pub keys: Keyring,
    pub config: Config,
}

/// Where a request's agent works, as far as that is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Workplace {
    pub project: Option<Project>,
    /// The text of the project's rules for every session.
    pub rules: Option<Arc<str>>,
}

pub struct Inspected {
    pub owner: Owner,
    pub policy: Arc<Policy>,
    pub settings: Arc<Settings>,
    pub reading: Reading,
    /// Where the branch is declared.
    pub binding: Option<BranchBinding>,
    /// The branch that a handoff has made for a session whose agent names none.
    pub handed_to: OnceLock<BranchBinding>,
    pub workplace: Workplace,
    /// The model has the tool that finds what a block left out.
    pub can_recall: bool,
    pub traceparent: Option<String>,
    pub read_at: Instant,
    /// An erasure with a higher number came after the request.
    pub erasure: u32,
    /// The id of its reply in a thread, once that has ended.
    pub reply_id: OnceLock<Digest>,
    /// The reply is being held back, and the barrier has passed.
    pub overdue: CancellationToken,
}

impl Inspected {
    /// The binding of a branch that nobody names, from something that only that branch has.
    pub fn minted(&self, from: Digest) -> BranchBinding {
        self.owner.bind(&["minted".into(), from.to_string()])
    }

    /// Waits for the store to say what a compaction's request alone cannot, but not for long.
    pub async fn patiently<T>(
        &self,
        answer: impl Future<Output = Result<T, store::Error>>,
    ) -> Result<T, store::Error> {
        let overdue = async {
            self.overdue.cancelled().await;
            sleep_until(self.read_at + MIN_PATIENCE).await;
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            () = sleep(self.policy.barrier.clamp(MIN_PATIENCE, MAX_PATIENCE)) => Err(store::Error::TimedOut),
            () = overdue => Err(store::Error::TimedOut),
        }
    }

    /// How much was said up to the summary, and in the `covers` messages after it.
    pub fn said_before_window(&self, covers: usize) -> usize {
        let Reading { shown, outline, .. } = &self.reading;
        match &outline.seam {
            Some(seam) if seam.kind != SeamKind::Summary => shown.said_in(seam.line + covers),
            _ => shown.summaries.first().map_or(0, |summary| summary.after),
        }
    }
}
