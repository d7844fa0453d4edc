//! Which project a folder is in, and what a file is called there.

use std::{
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use scoped::FOLDER;

/// The nearest folder that has rules, from `start` upwards. In a folder where anyone may write, such
/// as `/tmp`, they must be the user's own.
pub fn root_of(start: &Path) -> Option<PathBuf> {
    let has_rules = |root: &&Path| {
        let Ok(folder) = root.join(FOLDER).metadata() else { return false };
        let is_shared = || root.metadata().is_ok_and(|root| root.mode() & 0o1002 == 0o1002);
        folder.is_dir() && (folder.uid() == rustix::process::geteuid().as_raw() || !is_shared())
    };
    tidy(start).ancestors().find(has_rules).map(Path::to_owned)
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
