//! `carryover audit`: which of the user's rules past summaries lost, by the agents' own transcripts.
//! Nothing else in Carryover reads those, since their formats change. It writes no file and opens
//! no socket.

mod claude_code;
mod codex;
mod find;
mod judge;
mod lines;
mod read;
mod report;
mod text;
mod transcript;

use std::path::{Path, PathBuf};

use capsule::Owner;
use config::Config;
use indicatif::ProgressIterator;

use self::{judge::Judge, read::Reader, report::Report};
use crate::{agent_settings, terminal};

#[derive(clap::Args)]
pub struct Options {
    /// Transcripts, or folders of them; the default is all that Claude Code and Codex have saved
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the sessions of the project that you are in
    #[arg(long)]
    project: bool,
    /// Print everything as JSON, with each compaction and each rule
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options, config_file: Option<&Path>) -> anyhow::Result<()> {
    let redactor = Config::load(config_file)?.policy(&Owner::local().tenant).redactor;
    let project = options.project.then(this_project).transpose()?;
    let found = find::transcripts(&options.paths)?;
    let mut report = Report::new(&found, project.as_deref(), redactor.clone());
    let (reader, mut judge) = (Reader::new(&found.files, project), Judge::new(redactor));
    for file in found.files.iter().progress() {
        let transcript = reader.read(file);
        report.add_file(file, &transcript);
        transcript.into_compactions().for_each(|compaction| judge.add(compaction));
    }
    report.add_verdicts(judge.finish());
    terminal::print(&if options.json { terminal::json(&report) } else { text::of(&report) })
}

/// The repository that the user is in, or else their folder.
fn this_project() -> anyhow::Result<PathBuf> {
    let folder = std::env::current_dir()?;
    let root = agent_settings::upwards(&folder).into_iter().find(|it| it.join(".git").exists());
    Ok(root.unwrap_or(folder))
}
