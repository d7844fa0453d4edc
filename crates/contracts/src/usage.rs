//! Token counts, and how far they can be trusted.

use derive_more::{AddAssign, Neg};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Disjoint counts, except two that are each a part of another. Null is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from a cache nor written to one.
    pub input_tokens: Option<u32>,
    pub cache_read_tokens: Option<u32>,
    pub cache_write_tokens: Option<u32>,
    /// The part of `cache_write_tokens` that is kept an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    /// A part of `output_tokens`.
    pub reasoning_tokens: Option<u32>,
}

impl Usage {
    pub const ZERO: Self = Self {
        input_tokens: Some(0),
        cache_read_tokens: Some(0),
        cache_write_tokens: Some(0),
        cache_write_1h_tokens: None,
        output_tokens: Some(0),
        reasoning_tokens: Some(0),
    };

    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// The whole prompt, with what was cached.
    pub fn prompt_tokens(&self) -> Option<u32> {
        let cached = [self.cache_read_tokens, self.cache_write_tokens].into_iter().flatten();
        Some(cached.fold(self.input_tokens?, u32::saturating_add))
    }

    /// What is paid for, which is unknown unless both input and output were counted.
    pub fn billed(&self) -> Option<Tokens> {
        let count = |tokens: Option<u32>| i64::from(tokens.unwrap_or(0));
        let for_an_hour = count(self.cache_write_1h_tokens);
        Some(Tokens {
            input_tokens: self.input_tokens?.into(),
            cache_read_tokens: count(self.cache_read_tokens),
            cache_write_tokens: count(self.cache_write_tokens) - for_an_hour,
            cache_write_1h_tokens: for_an_hour,
            output_tokens: self.output_tokens?.into(),
        })
    }

    /// Each count of `self`, or else of `earlier`. A stream's counts are cumulative.
    #[must_use]
    pub fn or(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.or(earlier.input_tokens),
            cache_read_tokens: self.cache_read_tokens.or(earlier.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.or(earlier.cache_write_tokens),
            cache_write_1h_tokens: self.cache_write_1h_tokens.or(earlier.cache_write_1h_tokens),
            output_tokens: self.output_tokens.or(earlier.output_tokens),
            reasoning_tokens: self.reasoning_tokens.or(earlier.reasoning_tokens),
        }
    }
}

/// The kinds of token that each have a rate.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TokenType {
    Input,
    CacheRead,
    CacheWrite,
    #[serde(rename = "cache_write_1h")]
    CacheWrite1h,
    Output,
}

impl TokenType {
    pub const PROMPT: [Self; 4] =
        [Self::Input, Self::CacheRead, Self::CacheWrite, Self::CacheWrite1h];
}

/// A count for each [`TokenType`], all disjoint. In a reversal they are negative.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    AddAssign,
    Neg,
)]
pub struct Tokens {
    pub input_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub cache_write_1h_tokens: i64,
    pub output_tokens: i64,
}

impl Tokens {
    pub fn by_type(self) -> impl Iterator<Item = (TokenType, i64)> {
        [
            (TokenType::Input, self.input_tokens),
            (TokenType::CacheRead, self.cache_read_tokens),
            (TokenType::CacheWrite, self.cache_write_tokens),
            (TokenType::CacheWrite1h, self.cache_write_1h_tokens),
            (TokenType::Output, self.output_tokens),
        ]
        .into_iter()
    }

    pub fn prompt(self) -> i64 {
        self.by_type().map(|(_, count)| count).sum::<i64>() - self.output_tokens
    }
}

/// Who counted the tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageSource {
    ProviderReported,
    ProviderCountApi,
    LocalTokenizer,
    LocalEstimator,
    #[default]
    Unavailable,
}

/// How much a count weighs as evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageAuthority {
    Authoritative,
    Delegated,
    Estimated,
    #[default]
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
