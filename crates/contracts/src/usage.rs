//! Token counts, and how far they can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Disjoint counts, except `reasoning_tokens`, which is a part of the output. Null is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from a cache nor written to one.
    pub input_tokens: Option<u32>,
    pub cache_read_tokens: Option<u32>,
    pub cache_write_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    pub reasoning_tokens: Option<u32>,
}

impl Usage {
    pub const ZERO: Self = Self {
        input_tokens: Some(0),
        cache_read_tokens: Some(0),
        cache_write_tokens: Some(0),
        output_tokens: Some(0),
        reasoning_tokens: Some(0),
    };

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

/// Who counted the tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageSource {
    ProviderReported,
    ProviderCountApi,
    LocalTokenizer,
    LocalEstimator,
    Unavailable,
}

/// How much a count weighs as evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageAuthority {
    Authoritative,
    Delegated,
    Estimated,
    Unavailable,
}

impl UsageSource {
    pub(crate) fn may_claim(self, authority: UsageAuthority) -> bool {
        use UsageAuthority::{Authoritative, Delegated, Estimated, Unavailable};
        match self {
            Self::ProviderReported => matches!(authority, Authoritative | Delegated),
            Self::ProviderCountApi => authority != Unavailable,
            Self::LocalTokenizer | Self::LocalEstimator => authority == Estimated,
            Self::Unavailable => authority == Unavailable,
        }
    }
}
