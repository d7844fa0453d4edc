//! What one check found, and how checks are printed.

use std::{collections::HashSet, fmt::Display};

use anyhow::ensure;

use crate::terminal::{self, inert};

/// A longer fix is printed only once.
const MAX_REPEATED_BYTES: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// It works, with a risk.
    Doubtful,
    Faulty,
}

pub struct Check {
    pub verdict: Verdict,
    found: String,
    fix: String,
}

impl Check {
    pub fn fine(found: impl Display) -> Self {
        Self::new(Verdict::Fine, found, "")
    }

    pub fn doubtful(found: impl Display, fix: impl Display) -> Self {
        Self::new(Verdict::Doubtful, found, fix)
    }

    pub fn faulty(found: impl Display, fix: impl Display) -> Self {
        Self::new(Verdict::Faulty, found, fix)
    }

    pub fn is_faulty(&self) -> bool {
        self.verdict == Verdict::Faulty
    }

    pub fn new(verdict: Verdict, found: impl Display, fix: impl Display) -> Self {
        Self { verdict, found: found.to_string(), fix: fix.to_string() }
    }
}

/// Checks, each after its subject.
pub type Lines = Vec<(String, Check)>;

pub fn print(lines: &Lines) -> anyhow::Result<()> {
    let width = lines.iter().map(|(subject, _)| subject.chars().count()).max().unwrap_or(0);
    let mut long_fixes = HashSet::new();
    let line = |(subject, Check { verdict, found, fix }): &(String, Check)| {
        let (found, fix) = (inert(found), inert(fix));
        let is_repeated = fix.len() > MAX_REPEATED_BYTES && !long_fixes.insert(fix.clone());
        let fix = if is_repeated { "as above" } else { &fix };
        let fix = format!("      {:width$}  fix: {fix}\n", "");
        match verdict {
            Verdict::Fine => format!("ok    {subject:width$}  {found}\n"),
            Verdict::Doubtful => format!("warn  {subject:width$}  {found}\n{fix}"),
            Verdict::Faulty => format!("FAIL  {subject:width$}  {found}\n{fix}"),
        }
    };
    terminal::print(&lines.iter().map(line).collect::<String>())
}

/// Fails if any of them did.
pub fn conclude(lines: &Lines) -> anyhow::Result<()> {
    let faults = lines.iter().filter(|(_, check)| check.is_faulty()).count();
    ensure!(faults == 0, "{faults} of the checks failed");
    Ok(())
}
