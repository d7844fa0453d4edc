//! One change to one of an agent's files.

use std::{fs, io::Write, path::PathBuf};

use anyhow::Context;

use crate::agent_settings;

/// A file as it is, and as it should be. One that is not there is empty.
pub struct Change {
    pub file: PathBuf,
    pub(super) before: String,
    pub(super) after: String,
}

impl Change {
    pub(super) fn of(
        file: PathBuf,
        edit: impl FnOnce(&str) -> anyhow::Result<String>,
    ) -> anyhow::Result<Self> {
        let before = agent_settings::read(&file)?;
        let after = edit(&before).with_context(|| format!("left {} as it was", file.display()))?;
        Ok(Self { file, before, after })
    }

    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub fn make(&self) -> anyhow::Result<()> {
        let written = if self.is_needed() { self.write() } else { Ok(()) };
        written.with_context(|| format!("cannot write {}", self.file.display()))
    }

    /// Whole or not at all, through any link, and with the permissions that it had.
    fn write(&self) -> anyhow::Result<()> {
        if self.after.is_empty() && !self.file.is_symlink() {
            return Ok(fs::remove_file(&self.file)?);
        }
        let target = self.file.canonicalize().unwrap_or(self.file.clone());
        let folder = target.parent().context("it is in no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.after.as_bytes())?;
        if let Ok(old) = target.metadata() {
            anyhow::ensure!(!old.permissions().readonly(), "it is read-only");
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        Ok(file.persist(target).map(drop)?)
    }
}
