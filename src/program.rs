//! The copy of this program in `data_dir`, which hooks and the gateway of `run` are started from. A
//! package manager may move or remove the original at any upgrade.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use rustix::fs::{Access, access};

use crate::data_dir::DataDir;

pub fn path(data_dir: &DataDir) -> PathBuf {
    data_dir.0.join("bin/carryover")
}

/// Makes the copy, or brings it up to date. Where nothing in `data_dir` may be run, it gives the original.
pub fn keep(data_dir: &DataDir) -> anyhow::Result<PathBuf> {
    let (own, kept) = (std::env::current_exe()?, path(data_dir));
    let print = |file: &Path| file.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
    if print(&own) != print(&kept) {
        copy(&own, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
    }
    Ok(if access(&kept, Access::EXEC_OK).is_ok() { kept } else { own })
}

/// Brings up to date a copy that exists, so that hooks never run an older release than the commands do.
pub fn refresh(data_dir: &DataDir) {
    if path(data_dir).exists() {
        let _ = keep(data_dir);
    }
}

/// A hook that is running goes on with the old file.
fn copy(own: &Path, kept: &Path) -> io::Result<()> {
    let folder = kept.parent().unwrap_or(kept);
    runtime::private::folder(folder)?;
    let beside = tempfile::tempdir_in(folder)?;
    let new = beside.path().join("new");
    if fs::hard_link(own.canonicalize()?, &new).is_err() {
        fs::copy(own, &new)?;
        File::open(&new)?.set_modified(own.metadata()?.modified()?)?;
    }
    fs::rename(new, kept)
}
