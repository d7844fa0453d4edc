//! Corrections that give a leg other token counts.

use capsule::Version;
use contracts::{Amount, DedupeKey, LegRecord, Outcome, Usage, UsageAuthority, UsageSource};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::making::{CALLS_AT_ONCE, Making};
use crate::{
    Error, Reason,
    books::{Books, LegRow, SELECT_LEGS, Terms},
    post,
    review::{self, Action},
    sql::Sql,
};

/// Gives a leg that has ended other counts, such as those that the provider's logs show.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recount {
    pub dedupe_key: DedupeKey,
    /// A count that is left out stays as the leg has it.
    #[serde(deserialize_with = "post::strict_usage")]
    pub usage: Usage,
    /// The counts are an estimate, and not the provider's.
    #[serde(default)]
    pub estimated: bool,
    /// The default is the one that the leg has.
    pub reported_cost: Option<Amount>,
}

impl Making<'_> {
    pub async fn recount(&mut self, wanted: &Recount) -> Result<(), Error> {
        let (leg, reason) = (wanted.dedupe_key, self.reason);
        self.tally.summary = format!("Correct the counts of leg {leg}");
        let key = self.ledger.leg(leg).await?.terms.key();
        let mut books = self.open(&[key.0]).await?;
        let found = books.leg(key).cloned().ok_or(sqlx::Error::RowNotFound)?;
        let record = corrected(&found, wanted)?;
        if found.state.evidence.as_ref() != Some(&record) {
            let id =
                review::hash(format!("{leg} after entry {}", books.head.last_entry).as_bytes());
            books.correct(&found.terms, record, (&id, &self.tally.summary), reason, &self.by)?;
            books.reviews.resolve(&review::unreported_id(leg), Action::Corrected, reason, &self.by);
        }
        self.book(books).await
    }

    pub async fn settle_refusals(&mut self) -> Result<(), Error> {
        self.tally.summary = "Settle at zero the calls that a provider refused".into();
        let uncounted = Sql::new(SELECT_LEGS)
            .then("WHERE cost IS NULL AND evidence IS NOT NULL AND provider_status IS NOT NULL");
        let mut freed = Amount::ZERO;
        for some in uncounted.all::<LegRow>(&self.ledger.pool).await?.chunks(CALLS_AT_ONCE) {
            let mut books =
                self.open(&some.iter().map(|leg| leg.terms.call_id).collect_vec()).await?;
            for key in some.iter().map(|leg| leg.terms.key()) {
                let Some(LegRow { terms, state }) = books.leg(key).cloned() else { continue };
                let Some(record) = state.evidence.and_then(|it| it.as_refusal()) else { continue };
                let id = review::hash(format!("{} was refused", terms.dedupe_key).as_bytes());
                books.correct(&terms, record, (&id, self.reason), self.reason, &self.by)?;
                freed += terms.reserved;
            }
            self.book(books).await?;
        }
        self.tally.notes.push(format!("They had held {freed} USD of budgets."));
        Ok(())
    }
}

impl Books {
    /// Gives a leg another record, under a review that is accepted at once.
    fn correct(
        &mut self,
        leg: &Terms,
        record: LegRecord,
        (review, detail): (&str, &str),
        reason: &str,
        by: &str,
    ) -> Result<(), Error> {
        self.reviews.keep_as(review, (Reason::Correction, detail), &record, leg);
        self.replace_evidence(record, review, reason, by)?;
        self.reviews.resolve(review, Action::Accepted, reason, by);
        Ok(())
    }

    /// The record that is replaced is kept as resolved, so that it raises no conflict if it comes again.
    pub(super) fn replace_evidence(
        &mut self,
        record: LegRecord,
        review: &str,
        reason: &str,
        by: &str,
    ) -> Result<(), Error> {
        let key = (record.call_id, record.attempt_seq);
        let leg = self.leg(key).filter(|leg| leg.terms.b_leg_id == record.b_leg_id).cloned();
        let leg = leg.ok_or(Error::refused("action: the ledger has no such leg, so dismiss it"))?;
        if let Some(earlier) = &leg.state.evidence {
            let id = review::record_id(earlier);
            let kind = (Reason::Correction, "this record was the leg's until it was corrected");
            self.reviews.keep_as(&id, kind, earlier, &leg.terms);
            self.reviews.resolve(&id, Action::Replaced, reason, by);
        }
        let record = record.as_refusal().unwrap_or(record);
        if record.usage.billed().is_some() {
            self.reviews.resolve(&record.dedupe_key.to_string(), Action::Corrected, reason, by);
        }
        self.end(key, Some(record), Some(review));
        Ok(())
    }
}

fn corrected(leg: &LegRow, correction: &Recount) -> Result<LegRecord, Error> {
    let LegRow { terms, state } = leg;
    let outcome = state.outcome.ok_or(Error::Conflict("the leg is still open".into()))?;
    let usage = amended(state.usage, correction.usage);
    let Some(tokens) = usage.billed() else {
        return Err(Error::refused(
            "usage: the leg has no counts, so give input_tokens and output_tokens, even if they are 0",
        ));
    };
    let has_started = outcome == Outcome::NeverStarted && tokens != Default::default();
    let (source, authority) = match correction.estimated {
        true => (UsageSource::LocalEstimator, UsageAuthority::Estimated),
        false => (UsageSource::ProviderReported, UsageAuthority::Delegated),
    };
    let record = LegRecord {
        schema_version: Version,
        call_id: terms.call_id,
        b_leg_id: terms.b_leg_id,
        attempt_seq: terms.attempt_seq,
        dedupe_key: terms.dedupe_key,
        outcome: if has_started { Outcome::Failed } else { outcome },
        failure: state.failure,
        provider_status: state.provider_status,
        provider_request_id: state.provider_request_id.clone(),
        usage,
        source,
        authority,
        reported_cost: correction.reported_cost.or(state.reported_cost),
    };
    record.check().map_err(|fault| Error::refused(fault.to_string()))?;
    Ok(record)
}

fn amended(held: Usage, given: Usage) -> Usage {
    let usage = given.or(held);
    // Reasoning is not priced, so it gives way to a smaller output.
    let reasoning = held.reasoning_tokens.filter(|count| Some(*count) <= usage.output_tokens);
    Usage { reasoning_tokens: given.reasoning_tokens.or(reasoning), ..usage }
}
