//! What an admin decides, each with a recorded reason: a review's end, or a leg's true figures.

use capsule::{Hex, Version};
use contracts::{Amount, DedupeKey, Leg, LegRecord, Outcome, Usage, UsageAuthority, UsageSource};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Error, Ledger, Reason, Review,
    books::{Books, LegRow, SELECT_LEGS, Terms},
    post,
    review::{self, Action},
    sql::{Sql, word},
};

const MAX_REASON_CHARS: usize = 1000;

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A conflicting record replaces the one that settled its leg.
    Accept,
    Dismiss,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub action: Verdict,
    pub reason: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    /// A count that is left out stays as the leg has it.
    #[serde(deserialize_with = "post::strict_usage")]
    pub usage: Usage,
    /// The counts are the admin's estimate, and not the provider's.
    #[serde(default)]
    pub estimated: bool,
    /// The default is the one that the leg has.
    pub reported_cost: Option<Amount>,
    pub reason: String,
}

impl Ledger {
    pub async fn resolve(
        &self,
        id: Hex<16>,
        resolution: &Resolution,
        by: &str,
    ) -> Result<Review, Error> {
        let reason = checked(&resolution.reason)?;
        let mut books = self.lock().await?;
        let select = || Sql::new("SELECT * FROM reviews WHERE id = $1").text(id);
        let missing = || Error::Missing(format!("there is no review {id}"));
        let found: Review = select().first(&mut *books.database).await?.ok_or_else(missing)?;
        if let Some(action) = found.resolution {
            return Err(Error::Conflict(format!(
                "review {id} is already resolved: {}",
                word(action)
            )));
        }
        let action = match resolution.action {
            Verdict::Dismiss => Action::Dismissed,
            Verdict::Accept => {
                let record = acceptable(&found)?;
                books.load(&[record.call_id]).await?;
                books.replace_evidence(record, &found.id, reason, by)?;
                Action::Accepted
            }
        };
        books.reviews.resolve(&found.id, action, reason, by);
        books.commit().await?;
        select().first(&self.pool).await?.ok_or_else(missing)
    }

    /// Gives a leg that has ended other counts, such as those that the provider's logs show.
    pub async fn correct(
        &self,
        leg: DedupeKey,
        correction: &Correction,
        by: &str,
    ) -> Result<Leg, Error> {
        let reason = checked(&correction.reason)?;
        let mut books = self.lock().await?;
        let select = || Sql::new(SELECT_LEGS).then("WHERE dedupe_key = $1").text(leg);
        let missing = || Error::Missing(format!("no leg has the dedupe_key {leg}"));
        let found: LegRow = select().first(&mut *books.database).await?.ok_or_else(missing)?;
        let record = corrected(&found, correction)?;
        if found.state.evidence.as_ref() == Some(&record) {
            return Ok(found.into());
        }
        books.load(&[record.call_id]).await?;
        let id = review::hash(format!("{leg} after entry {}", books.head.last_entry).as_bytes());
        books.correct(&found.terms, record, (&id, "an admin gave these figures"), reason, by)?;
        books.reviews.resolve(&review::unreported_id(leg), Action::Corrected, reason, by);
        books.commit().await?;
        Ok(select().first::<LegRow>(&self.pool).await?.ok_or_else(missing)?.into())
    }
}

impl Books {
    /// Gives a leg another record, under a review that is accepted at once.
    pub(crate) fn correct(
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
    fn replace_evidence(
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

fn acceptable(review: &Review) -> Result<LegRecord, Error> {
    let instead = match review.reason {
        Reason::Conflict => return Ok(serde_json::from_str(&review.record)?),
        Reason::NotAdmitted => "post the whole leg to /v1/legs if it was real, and dismiss this",
        _ => "correct the leg if its figures are known, or dismiss this",
    };
    Err(Error::refused(format!("action: only a conflict can be accepted; {instead}")))
}

fn corrected(leg: &LegRow, correction: &Correction) -> Result<LegRecord, Error> {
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

fn checked(reason: &str) -> Result<&str, Error> {
    let reason = reason.trim();
    if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS || reason.contains('\0') {
        return Err(Error::refused(format!(
            "reason: say why, in 1 to {MAX_REASON_CHARS} characters of text"
        )));
    }
    Ok(reason)
}
