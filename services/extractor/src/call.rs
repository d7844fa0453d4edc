//! The call of one job: an admitted, recorded attempt on each route until one answers.

use std::time::Duration;

use capsule::{Capsule, Fact, Hex, Label, Source, Version};
use contracts::{
    Admission, Admit, AttemptSeq, BLegId, DedupeKey, ExtractorOutput, Failure, Job, LegRecord,
    Outcome, Role, UsageAuthority, UsageSource,
};
use runtime::config::RoutePrice;
use store::Attempt;
use tracing::Instrument;
use wire::{Answer, Prompt};

use crate::{Worker, job::Unfinished, prompt, route::Route, spans, validate};

/// Between tries at something that a redelivery could not repeat for free.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(3)];

impl Worker {
    /// Tries the routes in order until one gives a valid answer.
    pub(crate) async fn fail_over(
        &self,
        job: &Job,
        capsule: &Capsule,
        source: &Source,
        mut earlier: Vec<LegRecord>,
    ) -> Result<Option<Vec<Fact>>, Unfinished> {
        let input = prompt::input(capsule, source);
        let policy = self.config.policy(&job.owner.tenant);
        let named = |name: &Label| self.routes.iter().find(|route| route.config.name == *name);
        for route in policy.routes.iter().filter_map(named) {
            let (model, _) = route.config.model_for(job.agent_model.as_ref());
            let body = route.config.protocol.request(Prompt {
                model: model.as_str(),
                instructions: prompt::INSTRUCTIONS,
                input: &input,
                schema: ExtractorOutput::strict_schema(),
                max_output_tokens: policy.max_output_tokens,
            });
            let admit = self.admit_request(
                job,
                route,
                (body.len(), policy.max_output_tokens),
                earlier.clone(),
            );
            let admission = persist(|| self.ledger.admit(&admit));
            let attempt_seq = match admission.instrument(spans::admission(&admit)).await? {
                Admission::Admitted { attempt_seq } => attempt_seq,
                Admission::Tried => continue,
                // A later route may be cheaper, or priced.
                refusal @ (Admission::Denied { .. } | Admission::Unpriced) => {
                    tracing::warn!(route = %admit.route, ?refusal, "the ledger admitted no call");
                    continue;
                }
                Admission::Busy { retry_after_ms } => {
                    return Err(Unfinished::Busy(Duration::from_millis(retry_after_ms.into())));
                }
                Admission::Won => {
                    let extraction = self.store.extraction(&job.owner, job.boundary).await?;
                    return Ok(extraction.and_then(|extraction| stored_answer(extraction.attempts)));
                }
            };
            let span = spans::leg(route, &admit);
            let call = route.call(&self.client, &admit, body, self.config.extractor.timeout.0);
            let (answer, failure) = call.instrument(span.clone()).await;
            let text = answer.text.as_ref().filter(|_| failure.is_none());
            let facts = text.and_then(|text| validate::facts(text, capsule, source));
            let failure = failure.or(facts.is_none().then_some(Failure::InvalidAnswer));
            // Only its own capsule can take an answer, and that may have expired meanwhile.
            let is_stale =
                failure.is_none() && matches!(self.store.load(job.boundary).await, Ok(None));
            let failure = failure.or(is_stale.then_some(Failure::Stale));
            let attempt = Attempt {
                schema_version: Version,
                record: record(&admit, attempt_seq, answer, failure),
                facts: facts.filter(|_| !is_stale),
            };
            spans::ended(&span, &attempt.record);
            drop(span);
            tracing::info!(route = %admit.route, attempt_seq = attempt_seq.0, outcome = ?attempt.record.outcome, failure = failure.map(tracing::field::debug), "called a model");
            self.report(job, &attempt).await?;
            if attempt.facts.is_some() || is_stale {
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
        (body_bytes, max_output_tokens): (usize, u32),
        earlier: Vec<LegRecord>,
    ) -> Admit {
        let mut b_leg_id = [0; 16];
        getrandom::fill(&mut b_leg_id).expect("the system has a source of randomness");
        let open_for = self.config.extractor.timeout.0 + self.config.extractor.lease.0;
        let (model, price) = route.config.model_for(job.agent_model.as_ref());
        let (price, listed_as) = match price.clone() {
            RoutePrice::Own(price) => (Some(price), None),
            RoutePrice::Listed(name) => (None, name),
        };
        Admit {
            schema_version: Version,
            call_id: job.call_id(),
            b_leg_id: BLegId(Hex(b_leg_id)),
            owner: job.owner.clone(),
            role: Role::CompactionContinuityExtractor,
            route: route.config.name.clone(),
            model: model.clone(),
            provider_account: route.account.clone(),
            price,
            listed_as,
            // No token is shorter than a byte.
            max_input_tokens: body_bytes.try_into().unwrap_or(u32::MAX),
            max_output_tokens,
            expires_in_ms: open_for.as_millis().try_into().unwrap_or(u32::MAX),
            earlier,
        }
    }

    /// Stores the attempt and publishes its record. The money is spent, so the record goes out
    /// even if the store is down.
    async fn report(&self, job: &Job, attempt: &Attempt) -> Result<(), queue::Error> {
        if attempt.record.failure != Some(Failure::Stale)
            && let Err(error) = persist(|| self.store.add_attempt(job.boundary, attempt)).await
        {
            tracing::warn!(%error, "could not store an attempt");
        }
        persist(|| self.queue.publish_record(&attempt.record)).await
    }
}

pub(crate) fn stored_answer(attempts: Vec<Attempt>) -> Option<Vec<Fact>> {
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
        Some(Failure::TimedOut | Failure::Stale) => Outcome::Canceled,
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
        provider_status: answer.status,
        provider_request_id: answer.id.and_then(|id| id.try_into().ok()),
        usage: answer.usage,
        source,
        authority,
        reported_cost: answer.reported_cost,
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
