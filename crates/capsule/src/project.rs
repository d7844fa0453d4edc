//! The folder that a session works in.

use std::{str::FromStr, sync::Arc};

use derive_more::Display;
use schemars::JsonSchema;
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// The full path of a project's root, on its user's machine. Two projects are the same only if their
/// paths are, so a folder inside a project may be a project of its own.
#[derive(
    Display, Debug, Clone, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema,
)]
#[schemars(with = "String", extend("minLength" = 1, "maxLength" = Project::MAX_CHARS))]
pub struct Project(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error(
    "expected a path of 1 to {} characters, none of them a control character",
    Project::MAX_CHARS
)]
pub struct NotAProject;

impl Project {
    const MAX_CHARS: usize = 1024;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.0.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(&self.0)
    }
}

impl FromStr for Project {
    type Err = NotAProject;

    fn from_str(path: &str) -> Result<Self, NotAProject> {
        let path = Some(path.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or(path);
        let fits = (1..=Self::MAX_CHARS).contains(&path.chars().count());
        (fits && !path.contains(char::is_control)).then(|| Self(path.into())).ok_or(NotAProject)
    }
}
