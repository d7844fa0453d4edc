//! Adds up an audit. Every text in it is redacted.

use std::{collections::HashSet, path::Path};

use capsule::Redactor;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{
    find::Found,
    judge::{Fate, Outcome, Rule, Verdict},
    transcript::{Agent, Place, Skipped, Transcript},
};
use crate::terminal;

#[derive(Default, Serialize)]
pub struct Report {
    /// The different rules at the compactions that were judged, each counted once for its project.
    pub rules: usize,
    /// Those of them that some compaction lost.
    pub lost: usize,
    pub searched: Vec<String>,
    pub project: Option<String>,
    pub transcripts: usize,
    pub subagents: usize,
    pub in_other_projects: usize,
    /// Oldest first.
    pub compactions: Vec<Audited>,
    pub unread: Vec<Unread>,
    #[serde(skip)]
    redactor: Redactor,
}

#[derive(Serialize)]
pub struct Audited {
    pub agent: Agent,
    pub project: Option<String>,
    pub time: Option<DateTime<Utc>>,
    pub file: String,
    pub outcome: Outcome,
    pub rules: Vec<Rule>,
}

#[derive(Serialize)]
pub struct Unread {
    pub file: String,
    pub why: String,
}

impl Report {
    pub fn new(found: &Found, project: Option<&Path>, redactor: Redactor) -> Self {
        let mut report = Self { redactor, ..Self::default() };
        report.searched = found.searched.iter().map(|path| report.shown(path)).collect();
        report.project = project.map(|project| report.shown(project));
        found.unlisted.iter().for_each(|(path, why)| report.add_unread(path, why));
        report
    }

    pub fn add_file(&mut self, file: &Path, transcript: &Transcript) {
        match transcript.skipped {
            Some(Skipped::Subagent) => self.subagents += 1,
            Some(Skipped::OtherProject) => self.in_other_projects += 1,
            None => {
                self.transcripts +=
                    usize::from(transcript.project.is_some() || transcript.has_compactions());
                transcript.faults.iter().for_each(|fault| self.add_unread(file, fault));
            }
        }
    }

    pub fn add_verdicts(&mut self, verdicts: Vec<Verdict>) {
        for Verdict { place: Place { agent, file, project, time }, outcome, rules } in verdicts {
            let (file, project) = (self.shown(&file), project.map(|project| self.shown(&project)));
            self.compactions.push(Audited { agent, project, time, file, outcome, rules });
        }
        self.compactions.sort_by_key(|compaction| compaction.time);
        self.rules = self.different_rules(Outcome::Judged, |_| true);
        self.lost = self.different_rules(Outcome::Judged, Fate::is_missing);
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &Audited> {
        self.compactions.iter().filter(move |compaction| compaction.outcome == outcome)
    }

    pub fn different_rules(&self, outcome: Outcome, counts: fn(Fate) -> bool) -> usize {
        let rules = self.with_outcome(outcome).flat_map(|compaction| {
            let counted = compaction.rules.iter().filter(|rule| counts(rule.fate));
            counted.map(|rule| (&compaction.project, &rule.text))
        });
        rules.collect::<HashSet<_>>().len()
    }

    fn add_unread(&mut self, file: &Path, why: &impl ToString) {
        self.unread.push(Unread { file: self.shown(file), why: why.to_string() });
    }

    fn shown(&self, path: &Path) -> String {
        self.redactor.message("", terminal::path(path))
    }
}
