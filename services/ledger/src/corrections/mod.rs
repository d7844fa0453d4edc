//! Corrections: what a person changes in the books, each with a reason and an actor.
//!
//! A correction adds entries and never alters one. It can be previewed, by the same code that makes
//! it, and making it twice changes nothing the second time.

mod adjust;
mod amend;
mod effect;
mod making;
mod moves;
mod recount;
mod reprice;
mod resolve;

use capsule::Label;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::making::Making;
pub use self::{
    adjust::Adjustment,
    effect::{Effect, Progress},
    moves::Move,
    recount::Recount,
    reprice::Reprice,
    resolve::{Resolve, Verdict},
};
use crate::{Error, Ledger};

const MAX_REASON_CHARS: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub change: Change,
    /// Why, for the record. A preview needs none.
    #[serde(default)]
    pub reason: String,
    /// The person who makes it, who is recorded beside the caller's key.
    pub actor: Option<Label>,
    /// Only shows the effect, and changes nothing.
    #[serde(default)]
    pub preview: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "CorrectionChange")]
pub enum Change {
    Reprice(Reprice),
    /// Lowers what a tenant owes.
    Credit(Adjustment),
    /// Raises it.
    Debit(Adjustment),
    Move(Move),
    Recount(Recount),
    Resolve(Resolve),
    /// Settles at zero the refused calls that are booked as unknown.
    SettleRefusals {},
}

impl Ledger {
    /// `key` names the caller's key, where it has one.
    pub async fn correct(
        &self,
        correction: &Correction,
        key: Option<&str>,
    ) -> Result<Effect, Error> {
        let reason = correction.reason.trim();
        let is_missing = !reason.contains(char::is_alphanumeric) && !correction.preview;
        if is_missing || reason.chars().count() > MAX_REASON_CHARS || reason.contains('\0') {
            return Err(Error::refused(format!(
                "reason: say why, in 1 to {MAX_REASON_CHARS} characters of text"
            )));
        }
        let mut making = Making::new(self, correction, signature(correction.actor.as_ref(), key));
        match &correction.change {
            Change::Reprice(reprice) => making.reprice(reprice).await?,
            Change::Credit(credit) => making.adjust(credit, -credit.amount).await?,
            Change::Debit(debit) => making.adjust(debit, debit.amount).await?,
            Change::Move(wanted) => making.move_legs(wanted).await?,
            Change::Recount(recount) => making.recount(recount).await?,
            Change::Resolve(resolve) => making.resolve(resolve).await?,
            Change::SettleRefusals {} => making.settle_refusals().await?,
        }
        Ok(making.into_effect())
    }
}

/// Who did something, for the record. Anyone can give any name, so the key stands beside it.
pub(crate) fn signature(actor: Option<&Label>, key: Option<&str>) -> String {
    match (actor, key) {
        (Some(actor), Some(key)) => format!("{actor} ({key})"),
        (Some(actor), None) => actor.to_string(),
        (None, key) => key.unwrap_or("local").into(),
    }
}
