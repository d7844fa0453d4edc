//! The context windows that came with the price list.

use std::num::NonZeroU32;

use capsule::Label;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextWindow {
    pub model: Label,
    /// The most that its prompt may have.
    pub tokens: NonZeroU32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextWindows {
    pub data: Vec<ContextWindow>,
    /// It rises with each import that changes one. Send it as `after` to get only later changes.
    pub edition: i64,
}
