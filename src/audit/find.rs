//! Finds the files that may be transcripts.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use itertools::Itertools;
use walkdir::WalkDir;

use crate::agent_settings::folder;

const ENDINGS: [&str; 2] = [".jsonl", ".jsonl.zst"];
const CODEX_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub struct Found {
    pub searched: Vec<PathBuf>,
    /// Each once, by name. Codex's names open with the time, so a session comes before its forks.
    pub files: Vec<PathBuf>,
    /// What could not be listed, and why.
    pub unlisted: Vec<(PathBuf, String)>,
}

/// With no `paths`, those in the agents' own folders, which need not exist.
pub fn transcripts(paths: &[PathBuf]) -> anyhow::Result<Found> {
    for path in paths {
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(search(if paths.is_empty() { agents_folders() } else { paths.to_vec() }))
}

/// Every transcript of the Codex home that `file` is in, if it is in one.
pub fn beside_codex_file(file: &Path) -> Vec<PathBuf> {
    let file = file.canonicalize().unwrap_or_default();
    let is_codex_folder = |folder: &&Path| CODEX_FOLDERS.iter().any(|name| folder.ends_with(name));
    let home = file.ancestors().find(is_codex_folder).and_then(Path::parent);
    home.map(|home| search(CODEX_FOLDERS.map(|name| home.join(name)).into()).files)
        .unwrap_or_default()
}

/// A file's name without its endings.
pub fn stem(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))
}

fn agents_folders() -> Vec<PathBuf> {
    let codex = CODEX_FOLDERS.map(|name| folder("CODEX_HOME", ".codex").join(name));
    [folder("CLAUDE_CONFIG_DIR", ".claude").join("projects")].into_iter().chain(codex).collect()
}

fn search(searched: Vec<PathBuf>) -> Found {
    let (mut files, mut unlisted) = (Vec::new(), Vec::new());
    for root in searched.iter().filter(|root| root.try_exists().unwrap_or(true)) {
        for entry in WalkDir::new(root).follow_links(true).max_depth(MAX_DEPTH) {
            match entry {
                Ok(entry) if is_candidate(&entry) => files.push(entry.into_path()),
                Ok(_) => {}
                // Any other error is a link to a folder that is being searched already.
                Err(error) => unlisted.extend(
                    error
                        .io_error()
                        .map(|why| (error.path().unwrap_or(root).into(), why.to_string())),
                ),
            }
        }
    }
    files.sort_by(|one, other| (one.file_name(), one).cmp(&(other.file_name(), other)));
    let files = files.into_iter().unique_by(|file| file.canonicalize().unwrap_or(file.clone()));
    Found { searched, files: files.collect(), unlisted }
}

/// A file that the user names is read whatever it is called.
fn is_candidate(entry: &walkdir::DirEntry) -> bool {
    match entry.depth() {
        0 => !entry.path().is_dir(),
        _ => entry.file_type().is_file() && stem(entry.path()).is_some(),
    }
}
