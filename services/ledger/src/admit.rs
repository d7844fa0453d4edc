//! Admission: opens a leg, or says why not.

use std::num::NonZeroU32;

use contracts::{Admission, Admit, Amount, AttemptSeq, DedupeKey, Outcome};

use crate::{
    Error, Ledger,
    books::{Books, LegRow, Terms},
    metrics::ADMISSIONS,
    sql::Sql,
};

impl Ledger {
    pub async fn admit(&self, request: &Admit) -> Result<Admission, Error> {
        let earlier = request.earlier.iter().map(serde_json::to_vec);
        self.settle_all(&earlier.collect::<Result<Vec<_>, _>>()?).await?;
        let mut books = self.lock().await?;
        books.load(&[request.call_id]).await?;
        books.sweep(request.call_id);
        let legs: Vec<_> = books.legs_of(request.call_id).collect();
        let admission = match decide(request, &legs, books.now.timestamp_millis())? {
            Some(admission) => admission,
            None => self.open_leg(&mut books, request).await?,
        };
        books.commit().await?;
        ADMISSIONS.count(admission.into());
        Ok(admission)
    }

    async fn open_leg(&self, books: &mut Books, request: &Admit) -> Result<Admission, Error> {
        let (owner, today) = (&request.owner, books.now.date_naive());
        let taken = Sql::new("SELECT call_id FROM legs WHERE b_leg_id = $1").text(request.b_leg_id);
        if taken.value::<String>(&mut *books.database).await?.is_some() {
            return Err(Error::refused("this b_leg_id belongs to another call"));
        }
        let listed_as = request.listed_as.as_ref().unwrap_or(&request.model);
        let version = match &request.price {
            Some(price) => Some(books.own_price(&request.model, price, today).await?),
            None => books.listed_price(listed_as, today).await?,
        };
        let Some(version) = version else { return Ok(Admission::Unpriced) };
        let reserved =
            version.price.worst_case(request.max_input_tokens, request.max_output_tokens);
        if let Some(budget) = self.budget_passed(books, owner, reserved).await? {
            tracing::warn!(tenant = %owner.tenant, ?budget, "denied a call; see `carryover budgets`");
            books.spend.add((&owner.tenant, &owner.principal, today), Amount::ZERO, 1);
            return Ok(Admission::Denied { budget });
        }
        let last = books.legs_of(request.call_id).next_back().map(|leg| &leg.terms);
        let attempt_seq =
            last.map_or(Some(NonZeroU32::MIN), |last| last.attempt_seq.0.checked_add(1));
        let attempt_seq =
            AttemptSeq(attempt_seq.ok_or(Error::refused("this call has no attempt_seq left"))?);
        let (plan, now_ms) = (self.config.plan(&owner.tenant), books.now.timestamp_millis());
        books.open(Terms {
            call_id: request.call_id,
            attempt_seq,
            b_leg_id: request.b_leg_id,
            dedupe_key: DedupeKey::of(request.call_id, attempt_seq),
            tenant: owner.tenant.clone(),
            principal: owner.principal.clone(),
            role: last.map_or(request.role, |last| last.role),
            route: request.route.clone(),
            model: request.model.clone(),
            provider_account: request.provider_account.clone(),
            price: version.price,
            price_version: Some(version.version),
            plan,
            reserved,
            started_at_ms: now_ms,
            due_at_ms: now_ms + i64::from(request.expires_in_ms),
        });
        Ok(Admission::Admitted { attempt_seq })
    }
}

/// The answer that the call's legs dictate, or `None` if a new leg may open.
fn decide(request: &Admit, legs: &[&LegRow], now_ms: i64) -> Result<Option<Admission>, Error> {
    let owner = (&request.owner.tenant, &request.owner.principal);
    if legs.iter().any(|leg| (&leg.terms.tenant, &leg.terms.principal) != owner) {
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
