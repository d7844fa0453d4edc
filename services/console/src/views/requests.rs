//! Queries and bodies.

use capsule::{FactId, Kind, Label, Project};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_LIMIT: u32 = 200;
pub const MAX_QUOTATIONS: u32 = 50;
pub const MAX_QUERY_CHARS: usize = 600;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Whose {
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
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
    /// Only one principal's sessions in this project, without their subagents.
    pub project: Option<Project>,
    /// Only those whose title, project, agent, id or carried lines have all these words. A page then
    /// looks through up to 1,000 branches, and may be empty though it has a cursor.
    #[schemars(length(max = MAX_QUERY_CHARS))]
    pub words: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Latest {
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    /// The default is any project.
    pub project: Option<Project>,
}

/// One principal's project.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InProject {
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub project: Project,
}

/// With neither a branch nor a project, it searches the latest branches that the key may see.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recall {
    #[schemars(length(min = 1, max = MAX_QUERY_CHARS))]
    pub words: String,
    /// Only this branch, and those that were handed to it.
    pub branch: Option<String>,
    pub project: Option<Project>,
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    /// The default is 10.
    #[schemars(range(min = 1, max = MAX_QUOTATIONS))]
    pub limit: Option<u32>,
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
pub struct Unforget {
    /// The default is the last that was forgotten.
    pub fact: Option<FactId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    pub fact: FactId,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HandOff {
    /// Whose next session gets it. The default is the branch's own project.
    pub project: Option<Project>,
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
