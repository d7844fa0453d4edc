//! Queries and bodies.

use capsule::{FactId, Kind, Label};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_LIMIT: u32 = 200;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Whose {
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    /// The default is 50.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    #[schemars(pattern(r"^[0-9]{1,15}\.[0-9a-fA-F]{32}$"))]
    pub cursor: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Between {
    pub from: u32,
    /// The default is the current revision.
    pub to: Option<u32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AtRevision {
    /// The default is the current one.
    pub revision: Option<u32>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// The edit is a 409 unless this is the current revision.
    pub if_revision: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    #[schemars(length(min = 1, max = 600))]
    pub text: String,
    /// The default is what the text reads as.
    pub kind: Option<Kind>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forget {
    pub fact: FactId,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    pub revision: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    pub tenant: Label,
    /// Without one, the whole tenant is erased.
    pub principal: Option<Label>,
}
