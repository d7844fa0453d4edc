//! One delivery of one job, from its stored state to its ack.

use std::time::Duration;

use capsule::{Capsule, Fact, Hex, Source, Version};
use contracts::{
    Admission, Admit, AttemptSeq, BLegId, DedupeKey, ExtractorOutput, Failure, Job, LegRecord,
    Outcome, Role, UsageAuthority, UsageSource,
};
use queue::Disposition;
use runtime::{metrics::Counter, telemetry};
use store::{Attempt, Extraction};
use tracing::Instrument;
use wire::{Answer, Prompt};

use crate::{NotAdmitted, Worker, prompt, route::Route, validate};

const MAX_CAS_TRIES: usize = 16;
/// Between tries at something that a redelivery could not repeat for free.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(3)];

const JOBS: Counter =
    Counter { name: "carryover_jobs_total", label: "outcome", help: "Deliveries of jobs." };
const CAS: Counter = Counter {
    name: "carryover_cas_total",
    label: "result",
    help: "Writes of the model tier's revision.",
};

/// Why a job must come again.
#[derive(Debug, thiserror::Error)]
enum Unfinished {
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

impl Worker {
    pub(crate) async fn handle(&self, payload: &[u8], delivery: u32) -> Disposition {
        let is_last = delivery >= self.limits.max_deliveries;
        let Ok(job) = serde_json::from_slice::<Job>(payload) else {
            // During an upgrade, a newer worker may be able to read it.
            JOBS.count("unreadable");
            return if is_last {
                Disposition::Done
            } else {
                Disposition::RetryAfter(queue::backoff(delivery))
            };
        };
        let span = tracing::info_span!("job", call_id = %job.call_id(), delivery, trace_id = tracing::field::Empty);
        telemetry::join_trace(&span, job.traceparent.as_deref());
        let (outcome, disposition) = match self.run(&job, delivery).instrument(span.clone()).await {
            Ok(outcome) => (outcome, Disposition::Done),
            Err(error) if is_last => {
                tracing::error!(parent: &span, %error, "gave the job up; the local tier's capsule stands");
                // If this fails too, the source expires with its boundary.
                let _ = self.store.finish_job(job.boundary).await;
                ("given_up", Disposition::Done)
            }
            Err(Unfinished::Busy(wait)) => ("busy", Disposition::RetryAfter(wait)),
            Err(error) => {
                tracing::warn!(parent: &span, %error, "the job will be tried again");
                ("retried", Disposition::RetryAfter(queue::backoff(delivery)))
            }
        };
        JOBS.count(outcome);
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
        let earlier = attempts.iter().map(|attempt| attempt.record.clone()).collect();
        let answer = match stored_answer(attempts) {
            Some(facts) => Some(facts),
            None if delivery > self.limits.max_deliveries => return Err(Unfinished::Exhausted),
            None => self.fail_over(job, &capsule, &source, earlier).await?,
        };
        if let Some(facts) = &answer {
            self.merge(capsule, facts).await?;
        }
        self.store.finish_job(job.boundary).await?;
        Ok(if answer.is_some() { "merged" } else { "no_answer" })
    }

    /// Tries the routes in order until one gives a valid answer.
    async fn fail_over(
        &self,
        job: &Job,
        capsule: &Capsule,
        source: &Source,
        mut earlier: Vec<LegRecord>,
    ) -> Result<Option<Vec<Fact>>, Unfinished> {
        let input = prompt::input(capsule, source);
        for route in &self.routes {
            let body = route.config.protocol.request(Prompt {
                model: route.config.model.as_str(),
                instructions: prompt::INSTRUCTIONS,
                input: &input,
                schema: ExtractorOutput::strict_schema(),
                max_output_tokens: self.limits.max_output_tokens,
            });
            let admit = self.admit_request(job, route, body.len(), earlier.clone());
            let attempt_seq = match persist(|| self.ledger.admit(&admit)).await? {
                Admission::Admitted { attempt_seq } => attempt_seq,
                Admission::Tried => continue,
                Admission::Busy { retry_after_ms } => {
                    return Err(Unfinished::Busy(Duration::from_millis(retry_after_ms.into())));
                }
                Admission::Won => {
                    let extraction = self.store.extraction(&job.owner, job.boundary).await?;
                    return Ok(extraction.and_then(|extraction| stored_answer(extraction.attempts)));
                }
            };
            let (answer, failure) = route.call(&self.client, body, self.limits.timeout.0).await;
            let text = answer.text.as_ref().filter(|_| failure.is_none());
            let facts = text.and_then(|text| validate::facts(text, capsule, source));
            let failure = failure.or(facts.is_none().then_some(Failure::InvalidAnswer));
            let attempt = Attempt {
                schema_version: Version,
                record: record(&admit, attempt_seq, answer, failure),
                facts,
            };
            tracing::info!(route = %admit.route, attempt_seq = attempt_seq.0, outcome = ?attempt.record.outcome, failure = failure.map(tracing::field::debug), "called a model");
            self.report(job, &attempt).await?;
            if attempt.facts.is_some() {
                return Ok(attempt.facts);
            }
            earlier.push(attempt.record);
        }
        Ok(None)
    }

    fn admit_request(
        &self,
        job: &Job,
        route: &Route,
        body_bytes: usize,
        earlier: Vec<LegRecord>,
    ) -> Admit {
        let mut b_leg_id = [0; 16];
        getrandom::fill(&mut b_leg_id).expect("the system has a source of randomness");
        let open_for = self.limits.timeout.0 + self.limits.lease.0;
        Admit {
            schema_version: Version,
            call_id: job.call_id(),
            b_leg_id: BLegId(Hex(b_leg_id)),
            owner: job.owner.clone(),
            role: Role::CompactionContinuityExtractor,
            route: route.config.name.clone(),
            model: route.config.model.clone(),
            provider_account: route.account.clone(),
            price: route.config.price,
            // No token is shorter than a byte.
            max_input_tokens: body_bytes.try_into().unwrap_or(u32::MAX),
            max_output_tokens: self.limits.max_output_tokens,
            expires_in_ms: open_for.as_millis().try_into().unwrap_or(u32::MAX),
            earlier,
        }
    }

    /// Stores the attempt and publishes its record. The money is spent, so the record goes out
    /// even if the store is down.
    async fn report(&self, job: &Job, attempt: &Attempt) -> Result<(), queue::Error> {
        if let Err(error) = persist(|| self.store.add_attempt(job.boundary, attempt)).await {
            tracing::warn!(%error, "could not store an attempt");
        }
        persist(|| self.queue.publish_record(&attempt.record)).await
    }

    /// A lost CAS merges the same answer into the newer revision.
    async fn merge(&self, mut current: Capsule, facts: &[Fact]) -> Result<(), store::Error> {
        for _ in 0..MAX_CAS_TRIES {
            let Some(next) = current.refine(facts, self.budget) else { return Ok(()) };
            if self.store.swap(&current, &next).await? {
                CAS.count("written");
                return Ok(());
            }
            CAS.count("lost");
            current = self.store.load(current.boundary()).await?.ok_or(store::Error::Lost)?;
        }
        Err(store::Error::Lost)
    }
}

fn stored_answer(attempts: Vec<Attempt>) -> Option<Vec<Fact>> {
    attempts.into_iter().find_map(|attempt| attempt.facts)
}

fn record(
    admit: &Admit,
    attempt_seq: AttemptSeq,
    answer: Answer,
    failure: Option<Failure>,
) -> LegRecord {
    let outcome = match failure {
        None => Outcome::Winner,
        Some(Failure::Unreachable) => Outcome::NeverStarted,
        Some(Failure::TimedOut) => Outcome::Canceled,
        Some(_) => Outcome::Failed,
    };
    let (source, authority) = match outcome {
        Outcome::NeverStarted => (UsageSource::LocalEstimator, UsageAuthority::Estimated),
        _ if answer.usage.is_unknown() => (UsageSource::Unavailable, UsageAuthority::Unavailable),
        _ => (UsageSource::ProviderReported, UsageAuthority::Authoritative),
    };
    LegRecord {
        schema_version: Version,
        call_id: admit.call_id,
        b_leg_id: admit.b_leg_id,
        attempt_seq,
        dedupe_key: DedupeKey::of(admit.call_id, attempt_seq),
        outcome,
        failure,
        provider_request_id: answer.id.and_then(|id| id.try_into().ok()),
        usage: answer.usage,
        source,
        authority,
    }
}

async fn persist<T, E, F: Future<Output = Result<T, E>>>(
    operation: impl Fn() -> F,
) -> Result<T, E> {
    for pause in RETRY_PAUSES {
        if let Ok(done) = operation().await {
            return Ok(done);
        }
        tokio::time::sleep(pause).await;
    }
    operation().await
}
