//! Files and folders that only their owner can open. Whatever Carryover keeps may quote a conversation.

use std::{
    fs::{DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

const FILE_MODE: u32 = 0o600;

/// Opens or creates one, to read and write. What it holds stays.
pub fn file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).mode(FILE_MODE).open(path)?;
    if file.metadata()?.permissions().mode() & 0o077 != 0 {
        file.set_permissions(Permissions::from_mode(FILE_MODE))?;
    }
    Ok(file)
}

/// Closes one to others, if it exists, and does not open it.
pub fn restrict(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(file) if file.permissions().mode() & 0o077 != 0 => {
            std::fs::set_permissions(path, Permissions::from_mode(FILE_MODE))
        }
        _ => Ok(()),
    }
}

/// Creates one and its parents. One that exists may be the user's own, and stays as it is.
pub fn folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
