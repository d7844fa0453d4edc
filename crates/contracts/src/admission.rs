//! Asking the ledger for leave to call a provider. No admission, no call.

use capsule::{Label, Owner, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::{AttemptSeq, BLegId, CallId, LegRecord, Price, Role};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Admit {
    pub schema_version: Version<1>,
    pub call_id: CallId,
    pub b_leg_id: BLegId,
    #[serde(flatten)]
    pub owner: Owner,
    pub role: Role,
    pub route: Label,
    pub model: Label,
    pub provider_account: Label,
    /// Without one, the price list must have the model.
    pub price: Option<Price>,
    /// The model's name in the price list, if it is not `model`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_as: Option<Label>,
    pub max_input_tokens: u32,
    pub max_output_tokens: u32,
    /// How long the leg may stay open before it is closed as unknown.
    pub expires_in_ms: u32,
    /// The call's earlier legs, which are settled first so that failing over need not wait for
    /// their records to come through the queue.
    #[serde(default)]
    pub earlier: Vec<LegRecord>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(tag = "decision", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Admission {
    Admitted {
        attempt_seq: AttemptSeq,
    },
    /// Another leg of the call is open.
    Busy {
        retry_after_ms: u32,
    },
    /// The call has a winner.
    Won,
    /// The call has already had its attempt on this route.
    Tried,
    /// The leg's worst case does not fit in this budget.
    Denied {
        budget: BudgetKind,
    },
    /// The request has no price, and the price list has none for its model.
    Unpriced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKind {
    TenantDaily,
    TenantMonthly,
    PrincipalDaily,
    PrincipalMonthly,
}
