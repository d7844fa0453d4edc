//! What an extractor's model must answer. It selects words from the source and writes none.

use capsule::Kind;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The facts that a model found in one window.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtractorOutput {
    #[schemars(length(max = ExtractorOutput::MAX_FACTS))]
    pub facts: Vec<Claim>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub kind: Kind,
    /// One sentence of the user's, copied exactly.
    #[schemars(length(max = 600))]
    pub quote: String,
    /// If the quote accepts or refuses something that the assistant put forward: that sentence of the assistant's, copied exactly.
    #[schemars(length(max = 600))]
    pub proposal: Option<String>,
    /// If the user gave a reason in another sentence: that sentence, copied exactly.
    #[schemars(length(max = 600))]
    pub rationale: Option<String>,
    /// What the fact is about, without its value, such as "api port".
    #[schemars(length(max = 80))]
    pub subject: String,
    /// The ids of known facts that this one replaces.
    #[schemars(length(max = 8))]
    pub supersedes: Vec<String>,
}

impl ExtractorOutput {
    pub const MAX_FACTS: usize = 32;

    /// The schema that providers enforce: no references, and every property required.
    pub fn strict_schema() -> Value {
        let settings = SchemaSettings::draft2020_12().for_serialize().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }
}
