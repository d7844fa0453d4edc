//! Tells the user, once in a session, that its hooks are failing. Agents show a notice only at some
//! events, so a fault waits in a small file until then.

use std::{fs, os::unix::fs::OpenOptionsExt, path::PathBuf, sync::OnceLock};

use capsule::Label;
use runtime::private;
use wire::hook::Call;

use super::{Log, record};
use crate::{data_dir::DataDir, terminal};

const WAITS: &str = "fault";
const TOLD: &str = "told";

pub(super) struct Notice<'a> {
    pub log: &'a Log,
    /// The session's own record, beside which its notice is kept. A subagent has its parent's.
    record: Option<PathBuf>,
    /// A fault that could not be written down.
    unkept: OnceLock<String>,
}

impl<'a> Notice<'a> {
    pub fn of(log: &'a Log, branch: &[Label]) -> Self {
        let session = branch.iter().take(2).map(Label::as_str);
        let data_dir = log.data_dir().unwrap_or(DataDir(PathBuf::new()));
        let record = Some(record::path(&data_dir, session)).filter(|path| path.is_absolute());
        Self { log, record, unkept: OnceLock::new() }
    }

    pub fn failed(&self, error: &anyhow::Error) {
        self.log.failed(error);
        self.keep(format!(
            "may not carry your rules through this session's next compaction: {}",
            terminal::causes(error)
        ));
    }

    /// `what` follows the product's name.
    pub fn keep(&self, what: String) {
        let what = terminal::inert(&what.split_whitespace().collect::<Vec<_>>().join(" "));
        let text = format!(
            "Carryover {}. Run `carryover status` for the fix.",
            what.trim_end_matches('.')
        );
        let is_kept = self.record.as_ref().is_some_and(|record| {
            let write = || {
                private::folder(record.parent().unwrap_or(record))?;
                private::file(&record.with_extension(WAITS))?.set_len(0)?;
                fs::write(record.with_extension(WAITS), &text)
            };
            record.with_extension(TOLD).exists() || write().is_ok()
        });
        if !is_kept {
            self.unkept.get_or_init(|| text);
        }
    }

    /// The notice, if one is due and `call` can show it. Of parallel calls, only one gets it.
    pub fn take(&self, call: &Call) -> Option<String> {
        if !call.can_notify() || call.is_subagent {
            return None;
        }
        if let Some(text) = self.unkept.get() {
            return self.is_first_without_data_dir().then(|| text.clone());
        }
        let [waits, told] = [WAITS, TOLD].map(|it| Some(self.record.as_ref()?.with_extension(it)));
        fs::rename(waits?, told.as_ref()?).ok()?;
        fs::read_to_string(told?).ok().filter(|text| !text.is_empty())
    }

    /// An empty file among the system's temporary ones remembers that the user has been told.
    fn is_first_without_data_dir(&self) -> bool {
        let name = self.record.as_ref().and_then(|record| record.file_stem()).unwrap_or_default();
        let mark = std::env::temp_dir().join(format!("carryover-told-{}", name.display()));
        let made = fs::File::options().write(true).create_new(true).mode(0o600).open(mark);
        made.is_ok()
    }
}
