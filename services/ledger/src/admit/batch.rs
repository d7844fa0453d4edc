//! Decides one batch of requests for admission, in one transaction.

use std::{collections::HashSet, num::NonZeroU32, sync::Arc};

use contracts::{Admission, Admit, AttemptSeq, BLegId, DedupeKey, Outcome};
use itertools::Itertools;

use super::{Step, Waiting};
use crate::{
    Error, Ledger,
    books::{Books, LegRow, Terms},
    budgets::Room,
};

/// The books, with all that the batch's requests need.
struct Batch {
    books: Books,
    room: Room,
    taken: HashSet<BLegId>,
}

impl Ledger {
    /// Answers each request, and returns those to try again: another ledger has their tenant's lock,
    /// or won a race for a key.
    pub(super) async fn decide_batch(&self, batch: Vec<Waiting>) -> Vec<Waiting> {
        let steps = match self.steps(&batch).await {
            Ok(steps) => steps,
            Err(error) if error.is_race() => return batch,
            Err(error) => {
                let error = Arc::new(error);
                batch.iter().map(|_| Some(Err(Error::Shared(error.clone())))).collect()
            }
        };
        let unanswered = batch.into_iter().zip(steps).filter_map(|(waiting, step)| match step {
            Some(step) => {
                drop(waiting.answer.send(step));
                None
            }
            None => Some(waiting),
        });
        unanswered.collect()
    }

    async fn steps(&self, all: &[Waiting]) -> Result<Vec<Option<Result<Step, Error>>>, Error> {
        let tenants: Vec<_> = all.iter().map(|it| &it.request.owner.tenant).unique().collect();
        let (mut books, locked) = self.lock_tenants(tenants.into_iter()).await?;
        let is_locked = |waiting: &&Waiting| locked.contains(&waiting.request.owner.tenant);
        let ours: Vec<_> = all.iter().filter(is_locked).collect();
        if ours.is_empty() {
            return Ok(all.iter().map(|_| None).collect());
        }
        let calls: Vec<_> = ours.iter().map(|it| it.request.call_id).collect();
        books.load(&calls).await?;
        let ids: Vec<_> = ours.iter().map(|it| it.request.b_leg_id).collect();
        let taken = books.taken(ids.into_iter()).await?;
        books.load_prices(ours.iter().map(|it| priced_as(&it.request).clone()).collect()).await?;
        let owners: Vec<_> = ours.iter().map(|it| (&*it.config, &it.request.owner)).collect();
        let room = Room::load(&mut books, &owners).await?;

        let mut batch = Batch { books, room, taken };
        let steps = all.iter().map(|it| is_locked(&it).then(|| batch.step(it))).collect();
        batch.books.commit().await?;
        Ok(steps)
    }
}

/// The name that its price's versions have.
fn priced_as(request: &Admit) -> &capsule::Label {
    request.listed_as.as_ref().filter(|_| request.price.is_none()).unwrap_or(&request.model)
}

impl Batch {
    fn step(&mut self, waiting: &Waiting) -> Result<Step, Error> {
        let request = &waiting.request;
        if self.books.overdue(request.call_id).next().is_some() {
            return Ok(Step::SweepFirst);
        }
        let legs: Vec<_> = self.books.legs_of(request.call_id).collect();
        match decide(request, &legs, self.books.now.timestamp_millis())? {
            Some(admission) => Ok(Step::Decided(admission)),
            None => self.open_leg(waiting),
        }
    }

    fn open_leg(&mut self, Waiting { request, config, .. }: &Waiting) -> Result<Step, Error> {
        let Self { books, room, taken } = self;
        let (owner, today) = (&request.owner, books.now.date_naive());
        if taken.contains(&request.b_leg_id) {
            return Err(Error::refused("this b_leg_id belongs to another call"));
        }
        let version = books.loaded_price(priced_as(request), request.price.as_ref(), today);
        let version = match (version, &request.price) {
            (Some(version), _) => version.clone(),
            (None, Some(_)) => return Ok(Step::AddPriceFirst),
            (None, None) => return Ok(Step::Decided(Admission::Unpriced)),
        };
        let last = books.legs_of(request.call_id).next_back().map(|leg| &leg.terms);
        let role = last.map_or(request.role, |last| last.role);
        let attempt_seq =
            last.map_or(Some(NonZeroU32::MIN), |last| last.attempt_seq.0.checked_add(1));
        let attempt_seq =
            AttemptSeq(attempt_seq.ok_or(Error::refused("this call has no attempt_seq left"))?);
        let reserved =
            version.price.worst_case(request.max_input_tokens, request.max_output_tokens);
        if let Err((budget, holder)) = room.reserve(config, owner, reserved) {
            tracing::warn!(tenant = %owner.tenant, ?budget, "denied a call; see `carryover budgets`");
            books.spend.deny((&owner.tenant, &owner.principal, today), &holder, reserved);
            return Ok(Step::Decided(Admission::Denied { budget }));
        }
        let now_ms = books.now.timestamp_millis();
        taken.insert(request.b_leg_id);
        let terms = Terms {
            call_id: request.call_id,
            attempt_seq,
            b_leg_id: request.b_leg_id,
            dedupe_key: DedupeKey::of(request.call_id, attempt_seq),
            tenant: owner.tenant.clone(),
            principal: owner.principal.clone(),
            role,
            route: request.route.clone(),
            model: request.model.clone(),
            provider_account: request.provider_account.clone(),
            price: version.price,
            price_version: Some(version.version),
            plan: config.plan(&owner.tenant),
            reserved,
            started_at_ms: now_ms,
            due_at_ms: now_ms + i64::from(request.expires_in_ms),
            max_input_tokens: Some(request.max_input_tokens),
            max_output_tokens: Some(request.max_output_tokens),
            first_tenant: owner.tenant.clone(),
            first_principal: owner.principal.clone(),
            first_price: None,
            amendments: 0,
        };
        books.open_for_tenant(terms, config);
        Ok(Step::Decided(Admission::Admitted { attempt_seq }))
    }
}

/// The answer that the call's legs dictate, or `None` if a new leg may open.
fn decide(request: &Admit, legs: &[&LegRow], now_ms: i64) -> Result<Option<Admission>, Error> {
    let owner = (&request.owner.tenant, &request.owner.principal);
    if legs.iter().any(|leg| (&leg.terms.first_tenant, &leg.terms.first_principal) != owner) {
        return Err(Error::refused("this call_id belongs to another tenant or principal"));
    }
    if let Some(same) = legs.iter().find(|leg| leg.terms.b_leg_id == request.b_leg_id) {
        return match same.state.outcome {
            None => Ok(Some(Admission::Admitted { attempt_seq: same.terms.attempt_seq })),
            Some(_) => Err(Error::refused("this b_leg_id has already ended")),
        };
    }
    if legs.iter().any(|leg| leg.state.outcome == Some(Outcome::Winner)) {
        return Ok(Some(Admission::Won));
    }
    if let Some(open) = legs.iter().find(|leg| leg.state.outcome.is_none()) {
        let retry_after_ms = (open.terms.due_at_ms - now_ms).try_into().unwrap_or(0);
        return Ok(Some(Admission::Busy { retry_after_ms }));
    }
    // A worker that holds a duplicate of the job cannot know what the other has tried. A leg
    // that died with its worker says nothing against its route.
    let tried = |leg: &&LegRow| {
        leg.terms.route == request.route && leg.state.outcome != Some(Outcome::Unknown)
    };
    Ok(legs.iter().any(tried).then_some(Admission::Tried))
}
