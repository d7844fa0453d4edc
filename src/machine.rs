//! What the embedded services may do on their user's own machine.

use std::path::{Path, PathBuf};

use capsule::{Allowance, Project};
use window::Workplace;

use crate::{data_dir::DataDir, hook::Waiting, project, rules, terminal};

impl console::Machine for DataDir {
    fn erase_waiting(&self, session: Option<&str>) {
        if let Err(error) = Waiting::of(self, session).erase() {
            tracing::warn!("could not erase what waits in a hook's record: {error:#}");
        }
    }

    fn nudge(&self, session: &str) {
        Waiting::of(self, Some(session)).nudge();
    }

    fn keep(&self, project: &Project, rule: &str) -> Result<PathBuf, String> {
        let kept = rules::keep(Path::new(project.as_str()), rule, &[]);
        kept.map(|kept| kept.file).map_err(|error| terminal::causes(&error))
    }
}

/// A folder that is not on this machine stands as the agent has named it.
pub fn workplace(folder: &str, room: Allowance) -> Workplace {
    let path = Path::new(folder);
    if !(path.is_absolute() && path.is_dir()) {
        return Workplace { project: folder.parse().ok(), rules: None };
    }
    let rules = scoped::opening(&rules::ForEverySession::in_project_of(path).rules(), room);
    Workplace { project: project::of(path), rules: rules.map(Into::into) }
}
