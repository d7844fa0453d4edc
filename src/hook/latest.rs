//! The session that was last used in each project, for `carryover status`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use capsule::{Hasher, Label};
use runtime::private;

use super::record;
use crate::{agent_settings, data_dir::DataDir};

/// Nothing that is carried depends on it, so a failure is ignored.
pub fn note(data_dir: &DataDir, folder: &Path, branch: &[Label]) {
    let (file, session) = (file(data_dir, folder), branch.get(1).map_or("", Label::as_str));
    let made = private::folder(&record::folder(data_dir)).and_then(|()| private::file(&file));
    let _ = made.and_then(|_| fs::write(file, session));
}

/// The agent's own id for it.
pub fn session(data_dir: &DataDir, folder: &Path) -> Option<String> {
    fs::read_to_string(file(data_dir, folder)).ok().filter(|session| !session.is_empty())
}

/// Every folder of a repository has the same one.
fn file(data_dir: &DataDir, folder: &Path) -> PathBuf {
    let folders = agent_settings::upwards(folder);
    let root = folders.iter().find(|it| it.join(".git").exists()).or(folders.first());
    let root = root.map_or(folder, PathBuf::as_path).as_os_str().as_encoded_bytes();
    let name = Hasher::new("carryover/project/1").part(root).finish::<16>();
    record::folder(data_dir).join(format!("{name}.latest"))
}
