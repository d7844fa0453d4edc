//! How much text an agent takes from one call of a hook.

use serde::{Deserialize, Serialize};

use crate::prune::BYTES_PER_TOKEN;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{most} {unit}")]
pub struct Allowance {
    pub most: u32,
    pub unit: Unit,
}

/// Each is counted as the agents that use it do, since it is they who cut what is too long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    /// Of UTF-16, as JavaScript counts.
    Characters,
    /// Of four bytes of UTF-8, so a Chinese character is three quarters of one.
    Tokens,
}

impl Allowance {
    /// A gateway has no agent's limit to keep.
    pub const ANY: Self = Self { most: u32::MAX, unit: Unit::Characters };

    /// In parts of its unit that add up when texts are joined.
    pub fn cost(self, text: &str) -> usize {
        match self.unit {
            Unit::Characters => text.encode_utf16().count(),
            Unit::Tokens => text.len(),
        }
    }

    /// In the same parts.
    pub fn capacity(self) -> usize {
        self.most as usize * self.parts()
    }

    pub fn in_units(self, cost: usize) -> usize {
        cost.div_ceil(self.parts())
    }

    #[must_use]
    pub fn after(self, text: &str) -> Self {
        let used = self.in_units(self.cost(text)).try_into().unwrap_or(u32::MAX);
        Self { most: self.most.saturating_sub(used), ..self }
    }

    fn parts(self) -> usize {
        if self.unit == Unit::Tokens { BYTES_PER_TOKEN } else { 1 }
    }
}
