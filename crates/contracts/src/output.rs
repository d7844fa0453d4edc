//! What an extractor's model must answer. It moves numbered sentences, and writes no words.

use capsule::Kind;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The sentences of one window that a model would put elsewhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtractorOutput {
    #[schemars(length(max = ExtractorOutput::MAX_MOVES))]
    pub moves: Vec<Move>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// Numbers and runs of numbers, such as "3-5, 8".
    #[schemars(length(max = 600))]
    pub sentences: String,
    pub place: Place,
    /// The assistant's sentence that it accepts, refuses or answers, such as "a2".
    #[schemars(length(max = 8))]
    pub answers: Option<String>,
    /// The number of the later sentence that replaces or lifts it.
    pub replaced_by: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Constraint,
    Decision,
    RejectedAlternative,
    OpenQuestion,
    SaidEarlier,
    LeftOut,
}

impl Place {
    const KINDS: [(Self, Kind); 5] = [
        (Self::Constraint, Kind::Constraint),
        (Self::Decision, Kind::Decision),
        (Self::RejectedAlternative, Kind::RejectedAlternative),
        (Self::OpenQuestion, Kind::OpenQuestion),
        (Self::SaidEarlier, Kind::SaidEarlier),
    ];

    pub fn of(kind: Option<Kind>) -> Self {
        Self::KINDS.iter().find(|(_, its)| Some(*its) == kind).map_or(Self::LeftOut, |it| it.0)
    }

    pub fn kind(self) -> Option<Kind> {
        Self::KINDS.iter().find(|(place, _)| *place == self).map(|(_, kind)| *kind)
    }
}

impl ExtractorOutput {
    pub const MAX_MOVES: usize = 64;

    /// The schema that providers enforce: no references, and every property required.
    pub fn strict_schema() -> Value {
        let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}
