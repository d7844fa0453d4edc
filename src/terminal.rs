//! What commands read from files and write to standard output.

use std::io::{self, ErrorKind, Read, Write, stdout};

use anyhow::{anyhow, ensure};

pub fn read_at_most(reader: impl Read, max_mib: u64) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = reader
        .take((max_mib << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| anyhow!("it cannot be read to its end: {error}"))?;
    ensure!(length as u64 <= max_mib << 20, "it holds more than {max_mib} MiB; split it");
    Ok(bytes)
}

/// Whether anyone is still reading. A reader such as `head` may leave early, which is no failure.
pub fn offer(text: &str) -> io::Result<bool> {
    match stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(offer(text).map(drop)?)
}
