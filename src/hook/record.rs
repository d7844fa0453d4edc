//! A session's own file, at whose lock its hooks take turns. A subagent has another.

use std::{
    fs::{self, DirBuilder, File},
    io::Read,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, ensure};
use capsule::{Hasher, Hex, Label, Version};
use scoped::Sent;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wire::hook::{Call, Moment, Signal};

use super::{Log, outbox::Outbox};
use crate::data_dir::DataDir;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    schema_version: Version<1>,
    pub sent: Sent,
    pub outbox: Outbox,
    /// How a compaction was first told, if nothing has been done since. Any other telling is of the same.
    told: Option<Signal>,
    /// The last summary had a block, so the next is looked at before any is delivered.
    awaits_summary: bool,
    /// The hash of the faults of rules that were last logged.
    faults: Option<Hex<8>>,
}

pub(super) struct Held {
    pub record: Record,
    file: File,
    saved: Vec<u8>,
}

impl Record {
    fn new() -> anyhow::Result<Self> {
        let (schema_version, sent, told, awaits_summary, faults) = Default::default();
        Ok(Self { schema_version, sent, outbox: Outbox::new()?, told, awaits_summary, faults })
    }

    /// Says whether the event is a compaction that has not been recorded yet.
    pub fn take(&mut self, call: &Call) -> bool {
        self.sent.count(call.tool_events);
        let Moment::Compaction(signal) = call.moment else {
            // Codex holds its starts back until the next turn, so one may come between two tellings.
            self.told.take_if(|_| call.moment == Moment::Activity);
            self.awaits_summary &= call.moment != Moment::Start;
            return false;
        };
        self.sent.compacted();
        match signal {
            // Claude Code restarts the session before it shows the summary.
            Signal::Restart if self.awaits_summary => return false,
            Signal::After if std::mem::replace(&mut self.awaits_summary, call.block.is_some()) => {
                self.told = None;
            }
            _ => {}
        }
        *self.told.get_or_insert(signal) == signal
    }

    /// Says whether they are news.
    pub fn notes_faults(&mut self, faults: &[String]) -> bool {
        let hash = faults.iter().fold(Hasher::new("carryover/faults/1"), Hasher::part).finish();
        !faults.is_empty() && self.faults.replace(hash) != Some(hash)
    }
}

impl Held {
    pub fn is_new(&self) -> bool {
        self.saved.is_empty()
    }

    /// Waits for the session's other hooks.
    pub fn open(data_dir: &DataDir, branch: &[Label], log: &Log) -> anyhow::Result<Self> {
        let ids = branch.iter().map(Label::as_str);
        let name = ids.fold(Hasher::new("carryover/session/1"), Hasher::part).finish::<16>();
        let path = folder(data_dir).join(format!("{name}.json"));
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder(data_dir))?;
            let mut options = File::options();
            let mut file = options.read(true).write(true).create(true).mode(0o600).open(&path)?;
            file.lock()?;
            let mut saved = Vec::new();
            file.read_to_end(&mut saved).map(|_| (file, saved))
        };
        let (file, saved) = open().with_context(|| format!("cannot open {}", path.display()))?;
        // What follows the first value is left from a longer one, by a hook that was ended.
        let record = match serde_json::Deserializer::from_slice(&saved).into_iter().next() {
            Some(Ok(record)) => record,
            None => Record::new()?,
            Some(Err(_)) => {
                let json: Value = serde_json::from_slice(&saved).unwrap_or_default();
                let is_later = json["schema_version"].as_u64().is_some_and(|version| version > 1);
                ensure!(!is_later, "{} is from a later release", path.display());
                log.write(&format!("{} was damaged, and starts afresh", path.display()));
                Record::new()?
            }
        };
        Ok(Self { record, file, saved })
    }

    /// In place and with no sync, since either a rename or a sync would cost more than all else.
    pub fn save(&mut self) -> anyhow::Result<()> {
        let json = serde_json::to_vec(&self.record)?;
        if json != self.saved {
            let write = self.file.write_all_at(&json, 0);
            write
                .and_then(|()| self.file.set_len(json.len() as u64))
                .context("cannot write in data_dir")?;
            self.saved = json;
        }
        Ok(())
    }
}

pub(super) fn folder(data_dir: &DataDir) -> PathBuf {
    data_dir.0.join("hooks")
}

/// Removes the records that have gone unused for so long.
pub(super) fn expire(data_dir: &DataDir, retention: Duration) {
    for entry in fs::read_dir(folder(data_dir)).into_iter().flatten().flatten() {
        let unused = entry.metadata().and_then(|file| file.modified()).map(|at| at.elapsed());
        let is_record = entry.path().extension().is_some_and(|extension| extension == "json");
        if is_record && matches!(unused, Ok(Ok(unused)) if unused > retention) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
