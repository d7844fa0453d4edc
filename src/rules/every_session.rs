//! The rules that name no paths, and so open every session of their project.

use std::path::Path;

use scoped::Rule;

use super::{folder::RuleFolder, paths};
use crate::project;

#[derive(Default)]
pub struct ForEverySession(Vec<RuleFolder>);

impl ForEverySession {
    /// Those from `folder` up to its project's root. Any further up are another project's.
    pub fn in_project_of(folder: &Path) -> Self {
        let (root, folder) =
            (project::root(folder), folder.canonicalize().unwrap_or(folder.into()));
        let roots = paths::roots_of(&[&folder]).into_iter().filter(|it| it.path.starts_with(&root));
        let named_from_root = |it: paths::Root| paths::Root { base: root.clone(), ..it };
        Self(
            roots
                .map(|it| RuleFolder::load(named_from_root(it), Rule::is_for_every_session))
                .collect(),
        )
    }

    /// By name, so that their text is the same each time.
    pub fn rules(&self) -> Vec<&Rule> {
        let mut rules: Vec<_> = self.0.iter().flat_map(|folder| &folder.rules).collect();
        rules.sort_by_key(|rule| &rule.name);
        rules
    }
}
