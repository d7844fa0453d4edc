//! One delivery of one job, from its stored state to its ack.

use std::time::{Duration, Instant};

use capsule::{Capsule, Fact};
use contracts::Job;
use lineage::{Cause, Event};
use queue::Disposition;
use runtime::metrics::Metric;
use store::Extraction;
use tracing::Instrument;

use crate::{NotAdmitted, Worker, call::stored_answer, spans};

const MAX_CAS_TRIES: usize = 16;

static JOBS: Metric = Metric::counter("carryover_jobs_total", "outcome", "Deliveries of jobs.");
static CAS: Metric =
    Metric::counter("carryover_cas_total", "result", "Writes of the model tier's revision.");

/// Why a job must come again.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unfinished {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Queue(#[from] queue::Error),
    #[error(transparent)]
    Ledger(#[from] NotAdmitted),
    #[error("another worker has a leg of this call open")]
    Busy(Duration),
    #[error("every earlier delivery ended without an ack")]
    Exhausted,
}

/// The series that alerts watch.
pub(crate) fn start_metrics() {
    JOBS.start(&["merged", "no_answer", "retried", "given_up", "returned", "unreadable"]);
    CAS.start(&["written", "lost"]);
}

/// Counts a delivery when it ends. One that is dropped first, at shutdown, is returned.
struct Counted(&'static str);

impl Drop for Counted {
    fn drop(&mut self) {
        JOBS.count(self.0);
    }
}

impl Worker {
    pub(crate) async fn handle(&self, payload: &[u8], delivery: u32) -> Disposition {
        let is_last = delivery >= self.config.extractor.max_deliveries;
        let Ok(job) = serde_json::from_slice::<Job>(payload) else {
            // During an upgrade, a newer worker may be able to read it.
            JOBS.count("unreadable");
            return if is_last {
                Disposition::Done
            } else {
                Disposition::RetryAfter(queue::backoff(delivery))
            };
        };
        let (span, mut counted) = (spans::job(&job, delivery), Counted("returned"));
        let (outcome, disposition) = match self.run(&job, delivery).instrument(span.clone()).await {
            Ok(outcome) => (outcome, Disposition::Done),
            // A record that is not yet published is money, so that job stays for as long as it is queued.
            Err(error) if is_last && !matches!(error, Unfinished::Queue(_)) => {
                tracing::error!(parent: &span, %error, "gave the job up; the local tier's capsule stands");
                // If this fails too, the source expires with its boundary.
                let _ = self.store.finish_job(&job.owner, job.boundary, None).await;
                ("given_up", Disposition::Done)
            }
            Err(Unfinished::Busy(wait)) => ("busy", Disposition::RetryAfter(wait)),
            Err(error) => {
                tracing::warn!(parent: &span, %error, "the job will be tried again");
                ("retried", Disposition::RetryAfter(queue::backoff(delivery)))
            }
        };
        span.record("outcome", outcome);
        counted.0 = outcome;
        disposition
    }

    async fn run(&self, job: &Job, delivery: u32) -> Result<&'static str, Unfinished> {
        let Some(Extraction { capsule, source, attempts }) =
            self.store.extraction(&job.owner, job.boundary).await?
        else {
            return Ok("gone");
        };
        for attempt in &attempts {
            self.queue.publish_record(&attempt.record).await?;
        }
        let Some(source) = source else { return Ok("duplicate") };
        let started = Instant::now();
        let earlier = attempts.iter().map(|attempt| attempt.record.clone()).collect();
        let answer = match stored_answer(attempts) {
            Some(facts) => Some(facts),
            None if delivery > self.config.extractor.max_deliveries => {
                return Err(Unfinished::Exhausted);
            }
            None => self.fail_over(job, &capsule, &source, earlier).await?,
        };
        if let Some(facts) = &answer {
            match self.merge(job, capsule, facts).await {
                Err(store::Error::Erased) => return Ok("gone"),
                merged => merged?,
            }
        }
        self.store.finish_job(&job.owner, job.boundary, Some(started.elapsed())).await?;
        Ok(if answer.is_some() { "merged" } else { "no_answer" })
    }

    /// A lost CAS merges the same answer into the newer revision.
    async fn merge(
        &self,
        job: &Job,
        mut current: Capsule,
        facts: &[Fact],
    ) -> Result<(), store::Error> {
        let budget = self.config.policy(&job.owner.tenant).budget;
        for _ in 0..MAX_CAS_TRIES {
            let Some(next) = current.refine(facts, budget) else { return Ok(()) };
            let extracted =
                Event::new(Cause::Extracted { call_id: job.call_id() }, [current.name()]);
            let event = Event { source: Some(job.source_revision), ..extracted };
            if self.store.swap(&job.owner, &current, &next, &event).await? {
                CAS.count("written");
                return Ok(());
            }
            CAS.count("lost");
            current = self.store.load(current.boundary()).await?.ok_or(store::Error::Lost)?;
        }
        Err(store::Error::Lost)
    }
}
