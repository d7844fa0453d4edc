//! Says why a hook did less than it should, in `hook.log`. Agents hide the standard error of a hook
//! that exits with 0.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    sync::{Arc, OnceLock},
};

use chrono::{DateTime, TimeDelta, Utc};
use config::Config;
use runtime::telemetry;

use crate::{data_dir::DataDir, terminal};

/// Past this it becomes `hook.log.1`.
const MAX_BYTES: u64 = 1 << 20;
const FILE: &str = "hook.log";
const RECENT: TimeDelta = TimeDelta::hours(24);

/// It creates nothing until there is something to say.
#[derive(Clone)]
pub(super) struct Log {
    who: &'static str,
    place: Config,
    first_line: Arc<OnceLock<String>>,
}

impl Log {
    /// Without a `config`, it is in the folder that the environment names.
    pub fn new(who: &'static str, config: Option<&Config>) -> Self {
        let data_dir =
            config.map_or_else(|| DataDir::bare_config().data_dir, |it| it.data_dir.clone());
        Self { who, place: Config { data_dir, ..Config::default() }, first_line: Arc::default() }
    }

    pub fn in_folder(who: &'static str, data_dir: &DataDir) -> Self {
        Self::new(who, Some(&Config { data_dir: Some(data_dir.0.clone()), ..Config::default() }))
    }

    pub fn data_dir(&self) -> Option<DataDir> {
        DataDir::locate(&self.place).ok()
    }

    /// Of those that this process has written.
    pub fn first_line(&self) -> Option<&String> {
        self.first_line.get()
    }

    pub fn take_tracing(&self) {
        let log = self.clone();
        telemetry::init_bare(move || log.clone());
    }

    pub fn failed(&self, error: &anyhow::Error) {
        self.write(&terminal::causes(error));
    }

    pub fn write(&self, why: &str) {
        let why = terminal::inert(&why.split_whitespace().collect::<Vec<_>>().join(" "));
        let _ = writeln!(io::stderr(), "carryover: {why}");
        self.first_line.get_or_init(|| why.clone());
        let append = || {
            let path = DataDir::open(&self.place)?.0.join(FILE);
            if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
                fs::rename(&path, path.with_extension("log.1"))?;
            }
            let line = format!("{} {}: {why}\n", Utc::now().format("%FT%TZ"), self.who);
            let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
            anyhow::Ok(file.write_all(line.as_bytes())?)
        };
        let _ = append();
    }
}

/// How many lines the log has from the last day, and the newest of them.
pub fn recent_faults(data_dir: &DataDir) -> Option<(usize, String)> {
    let log = fs::read_to_string(data_dir.0.join(FILE)).ok()?;
    let is_recent = |line: &&str| {
        let at = line.split(' ').next().and_then(|at| at.parse::<DateTime<Utc>>().ok());
        at.is_some_and(|at| Utc::now() - at < RECENT)
    };
    // An older release's hook logs our own check as a mistake.
    let faults = log.lines().filter(|line| !line.contains("'--check'"));
    let recent: Vec<_> = faults.filter(is_recent).collect();
    Some((recent.len(), recent.last()?.to_string()))
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Log::write(self, &String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
