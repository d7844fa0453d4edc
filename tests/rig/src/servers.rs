//! NATS, Redis and PostgreSQL.

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use tempfile::TempDir;

use crate::{Process, free_port};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A NATS or Redis server of one test's own, which the test may stop and start again.
pub struct Server {
    pub url: String,
    pub process: Process,
    command: Command,
    port: u16,
    folder: TempDir,
}

impl Server {
    pub fn nats() -> anyhow::Result<Self> {
        Self::start("nats-server", "nats", &["-js", "-sd", ".", "-a", "127.0.0.1", "-p"])
    }

    /// It keeps nothing on disk, so a restart loses its data.
    pub fn redis() -> anyhow::Result<Self> {
        Self::start("redis-server", "redis", &["--save", "", "--bind", "127.0.0.1", "--port"])
    }

    fn start(program: &str, scheme: &str, arguments: &[&str]) -> anyhow::Result<Self> {
        let (folder, port) = (tempfile::tempdir()?, free_port());
        let mut command = Command::new(find(program)?);
        command.args(arguments).arg(port.to_string()).current_dir(&folder);
        let process = Process::start(&mut command, &folder.path().join(scheme), port)?;
        Ok(Self { url: format!("{scheme}://127.0.0.1:{port}"), process, command, port, folder })
    }

    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.process.kill();
        self.process =
            Process::start(&mut self.command, &self.folder.path().join("restarted"), self.port)?;
        Ok(())
    }
}

/// The URL of a new, empty database. One server holds them all, since it is slow to set up.
pub fn postgres_database() -> anyhow::Result<String> {
    static SERVER: LazyLock<anyhow::Result<Postgres>> =
        LazyLock::new(|| Postgres::start("-F -N 300"));
    static DATABASES: AtomicU32 = AtomicU32::new(0);
    let server = SERVER.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    server.database(&format!("ledger_{}", DATABASES.fetch_add(1, Ordering::Relaxed)))
}

pub struct Postgres {
    port: u16,
    shell: Process,
}

impl Postgres {
    /// With no `options`, it has PostgreSQL's defaults.
    pub fn start(options: &str) -> anyhow::Result<Self> {
        start_postgres(options).map(|(port, shell)| Self { port, shell })
    }

    /// Creates it, and returns its URL.
    pub fn database(&self, name: &str) -> anyhow::Result<String> {
        self.run("createdb", &[name])?;
        Ok(format!("postgres://carryover@127.0.0.1:{}/{name}", self.port))
    }

    /// Runs one of PostgreSQL's own clients, and returns what it prints.
    pub fn run(&self, program: &str, arguments: &[&str]) -> anyhow::Result<String> {
        run(client(program, self.port)?.args(arguments))
    }
}

/// Killing the shell would leave the server running, and its data on disk.
impl Drop for Postgres {
    fn drop(&mut self) {
        self.shell.dismiss();
    }
}

fn start_postgres(options: &str) -> anyhow::Result<(u16, Process)> {
    let (folder, port) = (tempfile::tempdir()?.keep(), free_port());
    let is_root = fs::metadata(&folder)?.uid() == 0;
    if is_root {
        chown(&folder, Some(NOBODY), Some(NOBODY))?;
    }
    let command = |program: PathBuf| {
        let mut command = Command::new(program);
        command.current_dir(&folder).env("LC_ALL", "C");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    run(command(find("initdb")?).args([
        "-D",
        "data",
        "-U",
        "carryover",
        "-A",
        "trust",
        "-E",
        "UTF8",
        "--no-sync",
    ]))?;
    // A static is never dropped, so a shell stops the server when our end of its input closes.
    let script = r#""$1" -D data -h 127.0.0.1 -p "$2" -k "" $4 & read -r _; kill -INT $!; wait; rm -rf "$3""#;
    let mut shell = command("sh".into());
    shell
        .args(["-c", script, "sh"])
        .arg(find("postgres")?)
        .arg(port.to_string())
        .arg(&folder)
        .arg(options);
    let process = Process::start(&mut shell, &folder.join("log"), port)?;
    for _ in 0..600 {
        if run(&mut client("pg_isready", port)?).is_ok() {
            return Ok((port, process));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Err(anyhow!("PostgreSQL did not become ready:\n{}", process.log()))
}

fn client(program: &str, port: u16) -> anyhow::Result<Command> {
    let mut command = Command::new(find(program)?);
    command.args(["-h", "127.0.0.1", "-U", "carryover", "-p", &port.to_string()]);
    Ok(command)
}

pub fn run(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Debian keeps these servers off an ordinary user's `PATH`.
fn find(program: &str) -> anyhow::Result<PathBuf> {
    let postgres = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        postgres.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let mut candidates = folders.chain(["/usr/sbin".into()]).map(|folder| folder.join(program));
    candidates
        .find(|file| file.is_file())
        .with_context(|| format!("{program} is not installed; scripts/test installs it"))
}
