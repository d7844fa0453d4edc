//! A project's folder of rules, as it is on disk.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use scoped::{FOLDER, Fault, Rule};
use walkdir::WalkDir;

use crate::terminal::inert;

const MAX_RULES: usize = 2000;
/// Far more than any agent takes.
const MAX_RULE_BYTES: usize = 256 * 1024;
/// Of rules, folders and other files together, and of the rules' text.
const MAX_ENTRIES: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;

pub struct Project {
    pub root: PathBuf,
    pub rules: Vec<Rule>,
    /// The files that were left out, by name.
    pub broken: Vec<(String, Fault)>,
}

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

impl Project {
    /// Its rules' names start with its own where it `is_one_of_several`.
    pub fn load(root: PathBuf, is_one_of_several: bool) -> Self {
        let base = root.parent().filter(|_| is_one_of_several).unwrap_or(&root);
        let (mut rules, mut broken, mut bytes) = (Vec::new(), Vec::new(), 0);
        let name = |path: &Path| path.strip_prefix(base).unwrap_or(path).display().to_string();
        let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(root.join(FOLDER)).follow_links(true).into_iter();
        let mut buffer = Vec::with_capacity(MAX_RULE_BYTES + 1);
        for (seen, entry) in walk.filter_entry(|entry| !is_hidden(entry.file_name())).enumerate() {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_rule(entry.path()) => {
                    match read(entry.path(), name(entry.path()), &mut buffer) {
                        Ok(rule) => rules.push(rule),
                        Err(fault) => broken.push((name(entry.path()), fault)),
                    }
                    bytes += buffer.len();
                }
                Ok(_) => {}
                Err(error) => {
                    let why =
                        error.io_error().map_or("its link leads in a circle".into(), unreadable);
                    broken.push((name(error.path().unwrap_or(&root)), Fault::at(1, why)));
                }
            }
            // Which of them were read would be chance, so none counts.
            if seen > MAX_ENTRIES || rules.len() > MAX_RULES || bytes > MAX_BYTES {
                let mib = MAX_BYTES >> 20;
                let why = format!(
                    "it holds more than {MAX_RULES} rules, {MAX_ENTRIES} files or {mib} MiB"
                );
                (rules, broken) = (Vec::new(), vec![(FOLDER.into(), Fault::at(1, why))]);
                break;
            }
        }
        broken.sort_by(|one, other| one.0.cmp(&other.0));
        Self { root, rules, broken }
    }
}

/// As compilers name a place, which editors can follow.
pub fn describe(name: &str, Fault { line, why }: &Fault) -> String {
    inert(&format!("{name}:{line}: {why}"))
}

fn is_rule(file: &Path) -> bool {
    let is_markdown = |it: &std::ffi::OsStr| {
        ["md", "mdc", "markdown"].iter().any(|known| it.eq_ignore_ascii_case(known))
    };
    file.extension().is_some_and(is_markdown)
        && !file.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("readme"))
}

fn read(file: &Path, name: String, buffer: &mut Vec<u8>) -> Result<Rule, Fault> {
    buffer.clear();
    let read =
        File::open(file).and_then(|it| it.take(MAX_RULE_BYTES as u64 + 1).read_to_end(buffer));
    if read.map_err(|error| Fault::at(1, unreadable(&error)))? > MAX_RULE_BYTES {
        return Err(Fault::at(
            1,
            format!("it is larger than {} KiB; split it", MAX_RULE_BYTES >> 10),
        ));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(buffer);
    match text.lines().position(|line| is_malformed && line.contains('\u{fffd}')) {
        Some(index) => Err(Fault::at(index + 1, "it is not UTF-8; save it as that")),
        None => Rule::parse(name, &text),
    }
}

fn unreadable(error: &std::io::Error) -> String {
    format!("it cannot be read: {error}")
}
