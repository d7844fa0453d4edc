//! The rules for the files that one event of a hook touched.

use std::path::{Path, PathBuf};

use scoped::{Match, Rule};
use wire::hook::Touch;

use super::{
    paths,
    project::{self, Project},
};
use crate::agent_settings::home;

/// A workspace seldom has more than one.
const MAX_FOLDERS: usize = 16;

/// Each project with its own files.
pub struct Touched(Vec<(Project, Vec<String>)>);

impl Touched {
    /// Rules come from where the agent works, never from beside a file that it reads, which may be
    /// anyone's. None is read unless a file of its project was touched.
    pub fn find(folders: &[String], touches: &[Touch]) -> Self {
        let here = [".".to_owned()];
        let folders = if folders.is_empty() { &here } else { folders };
        let file = |Touch { path, is_guess }: &Touch| {
            let file = path
                .strip_prefix("~/")
                .map_or_else(|| Path::new(&folders[0]).join(path), |rest| home().join(rest));
            (if *is_guess { file.is_file() } else { !file.is_dir() }).then_some(file)
        };
        let files: Vec<_> = touches.iter().filter_map(file).collect();
        let folders = folders.iter().take(if files.is_empty() { 0 } else { MAX_FOLDERS });
        let mut roots: Vec<PathBuf> =
            folders.filter_map(|it| paths::root_of(it.as_ref())).collect();
        roots.sort();
        roots.dedup();
        let is_one_of_several = roots.len() > 1;
        let load = |root: PathBuf| {
            let own: Vec<_> =
                files.iter().filter_map(|file| paths::relative(&root, file)).collect();
            let applies = |rule: &Rule| own.iter().any(|file| rule.applies_to(file).is_some());
            Some(((!own.is_empty()).then(|| Project::load(root, is_one_of_several, applies))?, own))
        };
        Self(roots.into_iter().filter_map(load).collect())
    }

    pub fn ranked(&self) -> Vec<Match<'_>> {
        scoped::rank(self.0.iter().map(|(project, files)| (&project.rules[..], &files[..])))
    }

    pub fn faults(&self) -> impl Iterator<Item = String> {
        let broken = self.0.iter().flat_map(|(project, _)| &project.broken);
        broken.map(|(name, fault)| project::describe(name, fault))
    }
}
