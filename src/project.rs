//! Which project a folder is in.

use std::path::{Path, PathBuf};

use capsule::Project;

use crate::{agent_settings, rules};

/// The repository that holds `folder` or, outside any, the nearest folder that has rules, or else the
/// folder itself. A home folder may be a repository of settings, and holds no other project.
pub fn root(folder: &Path) -> PathBuf {
    let (folders, home) = (agent_settings::upwards(folder), agent_settings::home());
    let home = home.canonicalize().unwrap_or(home);
    let inside = || folders.iter().take_while(|above| **above != home);
    let marked = inside()
        .find(|it| it.join(".git").exists())
        .or_else(|| inside().find(|it| rules::are_in(it)));
    marked.or(folders.first()).map_or(folder, PathBuf::as_path).to_owned()
}

pub fn of(folder: &Path) -> Option<Project> {
    named(&root(folder))
}

/// `None` for a path that is too long, or has a control character in it.
pub fn named(root: &Path) -> Option<Project> {
    root.to_string_lossy().parse().ok().filter(|_| root.is_absolute())
}
