//! Which project a folder is in, and what a file is called there.

use std::{
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use scoped::FOLDER;

/// A folder that has rules.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    pub path: PathBuf,
    /// The folder from which they are named.
    pub base: PathBuf,
}

/// Those at or above each of `folders`, so that a `cd` into a package hides none of the repository's.
pub fn roots_of(folders: &[&Path]) -> Vec<Root> {
    let mut roots = Vec::new();
    for folder in folders.iter().map(|folder| tidy(folder)) {
        let mut found = Vec::new();
        for above in folder.ancestors() {
            found.extend(has_rules(above).then_some(above));
            if !found.is_empty() && above.join(".git").exists() {
                break;
            }
        }
        let root = |path: &&Path| Some(Root { path: path.into(), base: found.last()?.into() });
        roots.extend(found.iter().filter_map(root));
    }
    roots.sort();
    roots.dedup();
    // Two projects of one workspace may each have a rule of the same name.
    if roots.iter().any(|root| root.base != roots[0].base) {
        roots.iter_mut().for_each(|root| _ = root.base.pop());
    }
    roots
}

/// In a folder where anyone may write, such as `/tmp`, they must be the user's own.
pub fn has_rules(root: &Path) -> bool {
    let Ok(folder) = root.join(FOLDER).metadata() else { return false };
    let is_shared = || root.metadata().is_ok_and(|root| root.mode() & 0o1002 == 0o1002);
    folder.is_dir() && (folder.uid() == rustix::process::geteuid().as_raw() || !is_shared())
}

/// `file` as a path from `root`, by its spelling or else by where links lead. It need not exist.
pub fn relative(root: &Path, file: &Path) -> Option<String> {
    let within =
        |root: &Path, file: &Path| Some(file.strip_prefix(root).ok()?.to_str()?.to_owned());
    let file = tidy(file);
    let resolved = || {
        let (real, known) = file.ancestors().find_map(|it| Some((it.canonicalize().ok()?, it)))?;
        within(&root.canonicalize().ok()?, &tidy(&real.join(file.strip_prefix(known).ok()?)))
    };
    within(root, &file).or_else(resolved).filter(|path| !path.is_empty())
}

/// In full, and without `.` or `..`.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}
