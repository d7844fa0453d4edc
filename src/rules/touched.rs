//! The rules for some files.

use std::path::{Path, PathBuf};

use scoped::{Match, Rule};
use wire::hook::Touch;

use super::{
    folder::{self, RuleFolder},
    paths::{self, Root},
};
use crate::agent_settings::home;

/// A workspace seldom has more than one.
const MAX_FOLDERS: usize = 16;

/// Each project with its own files.
pub struct Touched(pub(super) Vec<(RuleFolder, Vec<String>)>);

impl Touched {
    /// Rules come from where the agent works, never from beside a file that it reads, which may be
    /// anyone's.
    pub fn find(folders: &[String], touches: &[Touch]) -> Self {
        let mut folders: Vec<_> = folders.iter().take(MAX_FOLDERS).map(Path::new).collect();
        folders.extend(folders.is_empty().then_some(Path::new(".")));
        let roots = if touches.is_empty() { Vec::new() } else { paths::roots_of(&folders) };
        let file = |Touch { path, is_guess }: &Touch| {
            let path = path.strip_prefix("~/").map_or(path.into(), |rest| home().join(rest));
            // A command that ends in a `cd` most likely began at a root.
            let starts = [folders[0]].into_iter().chain(roots.iter().map(|root| &*root.path));
            match is_guess {
                true => starts.map(|start| start.join(&path)).find(|file| file.is_file()),
                false => Some(folders[0].join(path)).filter(|file| !file.is_dir()),
            }
        };
        let files: Vec<_> = touches.iter().filter_map(file).collect();
        Self::of(roots, &files, |rule, file| rule.applies_to(file).is_some())
    }

    /// No rule is read unless one of `files` is its project's.
    pub(super) fn of(
        roots: Vec<Root>,
        files: &[PathBuf],
        is_wanted: fn(&Rule, &str) -> bool,
    ) -> Self {
        let load = |root: Root| {
            let own: Vec<_> =
                files.iter().filter_map(|it| paths::relative(&root.path, it)).collect();
            let wanted = |rule: &Rule| own.iter().any(|file| is_wanted(rule, file));
            Some(((!own.is_empty()).then(|| RuleFolder::load(root, wanted))?, own))
        };
        Self(roots.into_iter().filter_map(load).collect())
    }

    pub fn ranked(&self) -> Vec<Match<'_>> {
        scoped::rank(self.0.iter().map(|(project, files)| (&project.rules[..], &files[..])))
    }

    pub fn faults(&self) -> impl Iterator<Item = String> {
        let broken = self.0.iter().flat_map(|(project, _)| &project.broken);
        broken.map(|(name, fault)| folder::describe(name, fault))
    }
}
