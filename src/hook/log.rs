//! Says why a hook did less than it should, in `hook.log`. Agents hide the standard error of a hook
//! that exits with 0.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
};

use config::Config;
use runtime::telemetry;

use crate::{data_dir::DataDir, terminal};

/// Past this it becomes `hook.log.1`.
const MAX_BYTES: u64 = 1 << 20;

/// It creates nothing until there is something to say.
#[derive(Clone)]
pub(super) struct Log {
    who: &'static str,
    place: Config,
}

impl Log {
    /// Without a `config`, it is in the folder that the environment names.
    pub fn new(who: &'static str, config: Option<&Config>) -> Self {
        let data_dir = match config {
            Some(config) => config.data_dir.clone(),
            None => std::env::var_os("CARRYOVER_DATA_DIR").map(Into::into),
        };
        Self { who, place: Config { data_dir, ..Config::default() } }
    }

    pub fn in_folder(who: &'static str, data_dir: &DataDir) -> Self {
        Self { who, place: Config { data_dir: Some(data_dir.0.clone()), ..Config::default() } }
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
        let append = || {
            let path = DataDir::open(&self.place)?.0.join("hook.log");
            if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
                fs::rename(&path, path.with_extension("log.1"))?;
            }
            let line = format!("{} {}: {why}\n", chrono::Utc::now().format("%FT%TZ"), self.who);
            let mut file = File::options().append(true).create(true).mode(0o600).open(path)?;
            anyhow::Ok(file.write_all(line.as_bytes())?)
        };
        let _ = append();
    }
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
