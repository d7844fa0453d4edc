//! A child process that ends with its owner.

use std::{
    fs::File,
    io::Write,
    net::TcpStream,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};

use crate::PATIENCE;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with its output in `log`, and waits until it listens on `port`.
    pub fn start(command: &mut Command, log: &Path, port: u16) -> anyhow::Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        let child =
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let mut process = Self { child, log: log.into() };
        let started = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if process.child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                bail!("{:?} did not start:\n{}", command.get_program(), process.log());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Sends a signal by its name, such as `STOP`.
    pub fn signal(&self, name: &str) -> anyhow::Result<()> {
        ensure!(signal(name, &self.id().to_string())?, "cannot send {name}");
        Ok(())
    }

    /// Sends SIGTERM, and says whether it then ended well.
    pub fn stop(&mut self) -> anyhow::Result<bool> {
        self.signal("TERM")?;
        Ok(self.ends_well())
    }

    /// Waits for its end.
    pub fn ends_well(&mut self) -> bool {
        self.child.wait().is_ok_and(|status| status.success())
    }

    pub(crate) fn send_line(&mut self) -> anyhow::Result<()> {
        Ok(self.child.stdin.as_mut().context("its input is closed")?.write_all(b"\n")?)
    }

    /// Closes its input, and waits for it to end.
    pub(crate) fn dismiss(&mut self) {
        let _ = self.child.wait();
    }

    pub fn kill(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}

/// Whether each of `ids`, which are between spaces, got it.
pub(crate) fn signal(name: &str, ids: &str) -> anyhow::Result<bool> {
    Ok(Command::new("sh").args(["-c", &format!("kill -{name} {ids}")]).output()?.status.success())
}

/// Signals the process that holds the lock on `file`, which must be of a folder of the caller's own.
pub fn kill_holder(file: &Path, name: &str) -> anyhow::Result<()> {
    let (locks, inode) =
        (std::fs::read_to_string("/proc/locks")?, format!(":{}", file.metadata()?.ino()));
    let has_it_open = |id: &str| {
        let mut open = std::fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten();
        open.any(|it| std::fs::read_link(it.path()).is_ok_and(|target| target == file))
    };
    let holder =
        locks.lines().find_map(|lock| match lock.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, _, id, place, ..] if place.ends_with(&inode) && has_it_open(id) => Some(id),
            _ => None,
        });
    ensure!(signal(name, holder.context("nobody holds the lock")?)?, "cannot send {name}");
    Ok(())
}

/// A port below the range that the system hands to outgoing connections, so that none of those
/// takes it before its server does.
///
/// It is tried by connecting. A listener would live on for a moment in any child that another test
/// was just starting, and would then be taken for the server.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id() % 40 * 500 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let port = 12_000 + (offset % 20_000) as u16;
        if TcpStream::connect(("127.0.0.1", port)).is_err() {
            return port;
        }
    }
}
