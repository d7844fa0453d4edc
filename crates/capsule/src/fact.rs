//! A fact, its evidence, and the precedence between two facts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FactId, Hasher, text::one_line};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Constraint,
    Decision,
    RejectedAlternative,
    OpenQuestion,
    /// It may or may not still apply, and it retires nothing.
    SaidEarlier,
}

impl Kind {
    pub fn is_firm(self) -> bool {
        self != Self::SaidEarlier
    }

    /// Whether it tells the model what to do, or not to do.
    pub fn is_rule(self) -> bool {
        Section::from(self).has_rules()
    }
}

/// A heading of the block.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Constraints,
    Decisions,
    RejectedAlternatives,
    OpenQuestions,
    Plan,
    SaidEarlier,
}

impl Section {
    pub fn has_rules(self) -> bool {
        matches!(self, Self::Constraints | Self::Decisions | Self::RejectedAlternatives)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Constraints => "Constraints",
            Self::Decisions => "Decisions",
            Self::RejectedAlternatives => "Rejected alternatives",
            Self::OpenQuestions => "Open questions",
            Self::Plan => "Plan",
            Self::SaidEarlier => "Said earlier",
        }
    }
}

impl From<Kind> for Section {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Constraint => Self::Constraints,
            Kind::Decision => Self::Decisions,
            Kind::RejectedAlternative => Self::RejectedAlternatives,
            Kind::OpenQuestion => Self::OpenQuestions,
            Kind::SaidEarlier => Self::SaidEarlier,
        }
    }
}

/// How likely a fact is still to bind, in percent. In a full block, the lowest go first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Score(pub(crate) u8);

impl Score {
    /// Of a plainly worded rule. No guess reaches it.
    pub const CERTAIN: Self = Self(100);

    pub(crate) fn of(log_odds: f32) -> Self {
        Self((100.0 / (1.0 + (-log_odds).exp())).clamp(1.0, 99.0) as u8)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It stands, and is in the block.
    Active,
    /// It stood until another fact replaced it.
    Superseded,
    /// It never stood: it arrived against a fact that outranks it.
    Rejected,
}

/// How much a fact weighs against another on the same subject, from least to most.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    ModelInference,
    PlanTool,
    UserAccepted,
    UserExplicit,
}

/// Where evidence stands in the conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// In a message that the human typed.
    Typed,
    /// In the human's answer to a question or a proposal.
    Answer,
    /// In a plan tool's call.
    PlanTool,
    /// In the assistant's words alone.
    Assistant,
    /// In a signed block, read back without the store.
    Carried,
    /// In what a person gave to `remember` or `import`.
    Remembered,
    /// In a part of the human's message that may have been pasted.
    Pasted,
}

impl Origin {
    /// A block does not record authority. What it carried ranks with an acceptance, so anything
    /// that the user says or accepts later wins, and a model's inference does not.
    pub fn authority(self) -> Authority {
        match self {
            Self::Typed | Self::Remembered => Authority::UserExplicit,
            Self::Answer | Self::Carried => Authority::UserAccepted,
            Self::PlanTool => Authority::PlanTool,
            Self::Assistant | Self::Pasted => Authority::ModelInference,
        }
    }
}

/// A place in a branch's logical order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Position {
    /// The source revision of the window; windows that add nothing take no number.
    pub window: u32,
    pub ordinal: u32,
}

impl Position {
    /// Of the first words of a branch.
    pub(crate) const FIRST: Self = Self { window: 1, ordinal: 1 };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub origin: Origin,
    pub position: Position,
}

/// The subject of a fact, as sorted lower-case words. At most one fact is active per key.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ConflictKey(String);

impl ConflictKey {
    pub fn new<'a>(subject: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words: Vec<_> = subject.into_iter().map(str::to_lowercase).collect();
        words.sort();
        words.dedup();
        Self(words.join(" "))
    }

    /// The key of a fact whose subject is not known, which conflicts with no other.
    pub fn alone(id: FactId) -> Self {
        Self(format!("#{id}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    pub id: FactId,
    pub kind: Kind,
    /// The evidence's own words, on one line. Nothing is paraphrased.
    pub text: String,
    pub status: Status,
    pub authority: Authority,
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rationale: Option<String>,
    pub conflict_key: ConflictKey,
    /// The facts of this capsule that this one replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<FactId>,
    /// A block does not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
    /// It was remembered when the open window had come this far, and takes that place once the window
    /// is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub said_after: Option<Position>,
}

impl Fact {
    pub(crate) fn keyed(
        kind: Kind,
        text: &str,
        key: Option<ConflictKey>,
        evidence: Evidence,
    ) -> Self {
        let text = one_line(text);
        let id = FactId::of(&text);
        Self {
            id,
            kind,
            status: Status::Active,
            authority: evidence.origin.authority(),
            evidence,
            rationale: None,
            conflict_key: key.unwrap_or_else(|| ConflictKey::alone(id)),
            supersedes: Vec::new(),
            score: None,
            said_after: None,
            text,
        }
    }

    #[must_use]
    pub fn because(self, rationale: Option<&str>) -> Self {
        Self { rationale: rationale.map(one_line).filter(|text| !text.is_empty()), ..self }
    }

    #[must_use]
    pub(crate) fn scored(self, score: Score) -> Self {
        Self { score: Some(score), ..self }
    }

    pub fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    /// Precedence: authority first, then the later position. The id only breaks a tie. What the user
    /// accepts weighs as much as what the user types, so the later of those two holds.
    pub(crate) fn rank(&self) -> (Authority, Position, FactId) {
        (self.authority.min(Authority::UserAccepted), self.evidence.position, self.id)
    }
}

impl FactId {
    pub fn of(text: &str) -> Self {
        let text = text.trim_end_matches(['.', '!', '。']).to_lowercase();
        Self(Hasher::new("carryover/fact/1").part(text).finish())
    }
}
