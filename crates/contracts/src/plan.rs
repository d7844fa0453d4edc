//! What a tenant is charged for a leg, and how much it may spend.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use strum::IntoStaticStr;

use crate::{Amount, amount::quoted};

const MILLION: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BillingPlan")]
pub struct Plan {
    pub markup_percent: Markup,
    pub charges: Charges,
}

/// Which legs a tenant pays for.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Charges {
    #[default]
    EveryLeg,
    WinnerOnly,
    /// The operator bears every leg, and no statement shows them.
    Nothing,
}

/// A percentage on top of the provider's cost. "0" passes the cost through.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema,
)]
pub struct Markup(Amount);

impl Markup {
    pub fn percent(self) -> Amount {
        self.0
    }

    pub fn on(self, cost: Amount) -> Amount {
        // A percentage's fourth place is a millionth.
        cost.times_millionths(MILLION + self.0.whole(4).unwrap_or(0))
    }
}

impl<'de> Deserialize<'de> for Markup {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "a percentage in quotes, such as \"12.5\" (0 to 1000, at most 4 places)";
        quoted(deserializer, expected, |percent| {
            (0..=10 * MILLION).contains(&percent.whole(4)?).then_some(Self(percent))
        })
    }
}

impl Plan {
    pub fn covers(self, outcome: Outcome) -> bool {
        match self.charges {
            Charges::EveryLeg => true,
            Charges::WinnerOnly => outcome == Outcome::Winner,
            Charges::Nothing => false,
        }
    }

    pub fn charge(self, outcome: Outcome, cost: Amount) -> Amount {
        if self.covers(outcome) { self.markup_percent.on(cost) } else { Amount::ZERO }
    }
}

/// The most that may be spent at providers, in USD.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Limit(pub Amount);

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        quoted(deserializer, "USD in quotes, such as \"25.00\"", |limit| {
            (limit >= Amount::ZERO).then_some(Self(limit))
        })
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Winner,
    Failed,
    Canceled,
    NeverStarted,
    Unknown,
}
