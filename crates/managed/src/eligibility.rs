//! Whether a chat may be compacted. It is asked when a task is wanted, when one is approved, and
//! again by the worker.

use capsule::Label;
use config::{Permission, Policy, Terms};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// In the order in which they are looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "IneligibleFor")]
pub enum Reason {
    Configuration,
    Model,
    Subagent,
    Permission,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{}: {message}", .reason.name())]
pub struct Ineligible {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The chat's terms, or the first reason against. Terms that ask for approval are no reason.
pub fn may_run<'a>(policy: &'a Policy, about: Option<&About>) -> Result<&'a Terms, Ineligible> {
    use Reason::{Configuration, Model, Subagent};
    let against = |reason, message: &str| Err(Ineligible { reason, message: message.into() });
    if !policy.compaction.is_on() {
        return against(Configuration, "compaction.enabled is not set for this tenant");
    }
    if !policy.carries {
        return against(Configuration, "continuity is off for this tenant");
    }
    let Some(about) = about else {
        let why = "no chat has sent a turn on this branch, and a coding agent compacts by itself";
        return against(Configuration, why);
    };
    let Some(terms) = policy.compaction.terms(about.profile.as_deref()) else {
        return against(Configuration, "the tenant has no profile of the name that the chat sent");
    };
    let is_listed = |model: &str| terms.models.iter().flatten().any(|one| one.matches(model));
    if !terms.is_enabled {
        against(Configuration, "compaction.enabled is off for this chat's profile")
    } else if terms.models.is_some() && !about.model.iter().any(|model| is_listed(model.as_str())) {
        against(Model, "the chat's model is not in compaction.models")
    } else if terms.routes.is_empty() {
        against(Model, "no route may write the summary; see extractor.enabled and its routes")
    } else if about.is_subagent {
        against(Subagent, "a subagent's conversation is never compacted")
    } else if terms.permission == Permission::Deny {
        against(Reason::Permission, "compaction.permission is \"deny\"")
    } else {
        Ok(terms)
    }
}

/// What the chat's latest request said of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub session: Option<Label>,
    pub profile: Option<String>,
    pub model: Option<Label>,
    pub is_subagent: bool,
}
