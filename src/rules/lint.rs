//! `carryover rules lint`.

use std::{path::Path, process::Command};

use anyhow::ensure;
use capsule::Allowance;
use walkdir::WalkDir;

use super::{
    paths,
    project::{Project, describe},
};
use crate::{finance::Finding, terminal};

const MAX_FILES: usize = 1_000_000;

pub(super) fn run(project: &Project, rooms: &[(&str, Allowance)]) -> anyhow::Result<()> {
    let files = files(&project.root)?;
    let mut faults = project.broken.clone();
    for rule in &project.rules {
        let found = scoped::lint(rule, &files, rooms).into_iter();
        faults.extend(found.map(|fault| (rule.name.clone(), fault)));
    }
    faults.sort_by(|one, other| (&one.0, one.1.line).cmp(&(&other.0, other.1.line)));
    let lines: String = faults.iter().map(|(name, fault)| describe(name, fault) + "\n").collect();
    let (rules, files) = (project.rules.len() + project.broken.len(), files.len());
    terminal::print(&format!(
        "{lines}Rules: {rules}. Files: {files}. Faults: {}.\n",
        faults.len()
    ))?;
    ensure!(faults.is_empty(), Finding("some rules need a change"));
    Ok(())
}

/// In a repository, those that Git does not ignore, so that no build folder drowns out the rest.
fn files(root: &Path) -> anyhow::Result<Vec<String>> {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let listed = git.current_dir(root).output().ok().filter(|it| it.status.success());
    let listed =
        listed.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
    let starts: Vec<_> =
        if listed.is_empty() { vec![""] } else { listed.split_terminator('\0').collect() };
    // What Git lists may be a submodule, or a file that has been deleted.
    let walks = starts.iter().flat_map(|start| {
        let walk = WalkDir::new(root.join(start)).follow_root_links(start.is_empty()).into_iter();
        walk.filter_entry(|entry| entry.file_name() != ".git").flatten()
    });
    let files = walks.filter(|entry| !entry.file_type().is_dir());
    let files = files.filter_map(|entry| paths::relative(root, entry.path()));
    let mut files: Vec<_> = files.take(MAX_FILES + 1).collect();
    ensure!(files.len() <= MAX_FILES, "{} holds more than {MAX_FILES} files", root.display());
    files.sort();
    Ok(files)
}
