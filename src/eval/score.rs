//! Scores one block against its case's labels.

use std::time::Duration;

use anyhow::Context;
use serde::Serialize;

use super::case::{Case, Entry};

#[derive(Serialize)]
pub struct Scored {
    pub id: String,
    pub block: String,
    #[serde(skip)]
    pub labels: Labels,
    pub misses: Vec<Miss>,
    /// How many `keep` and `drop` entries are found above "Said earlier".
    #[serde(skip)]
    pub firm: (usize, usize),
    /// Of each compaction.
    #[serde(skip)]
    pub times: Vec<Duration>,
}

/// How many entries of each kind a case has.
pub struct Labels {
    pub keep: usize,
    pub drop: usize,
    pub never: usize,
}

#[derive(Serialize)]
pub struct Miss {
    pub fault: Fault,
    pub entry: String,
    /// The line of the block that should not be there.
    pub line: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Lost,
    Leaked,
    Forbidden,
}

impl Labels {
    pub fn is_empty(&self) -> bool {
        self.keep + self.drop + self.never == 0
    }
}

impl Scored {
    pub fn new(case: &Case, block: &str, times: Vec<Duration>) -> anyhow::Result<Self> {
        // An entry such as /60/ would match the opening tag's digits by chance, or a line's number.
        let lines: Vec<_> = block.lines().skip(1).map(unnumbered).collect();
        let said_earlier = lines.iter().position(|line| line.starts_with("Said earlier"));
        let is_firm = |line: &&str| lines[..said_earlier.unwrap_or(lines.len())].contains(line);
        let mut firm = (0, 0);
        let mut misses = Vec::new();
        let mut miss = |fault, entry: &Entry, line: Option<&str>| {
            misses.push(Miss { fault, entry: entry.to_string(), line: line.map(str::to_owned) });
        };
        let mut unwanted = lines.clone();
        for entry in &case.keep {
            let found = matching(entry, &lines)?;
            if found.is_empty() {
                miss(Fault::Lost, entry, None);
            }
            firm.0 += usize::from(found.iter().any(is_firm));
            unwanted.retain(|line| !found.contains(line));
        }
        for (fault, entries, lines) in
            [(Fault::Leaked, &case.drop, &unwanted), (Fault::Forbidden, &case.never, &lines)]
        {
            for entry in entries {
                if let Some(line) = matching(entry, lines)?.first() {
                    firm.1 += usize::from(fault == Fault::Leaked && is_firm(line));
                    miss(fault, entry, Some(line));
                }
            }
        }
        let labels =
            Labels { keep: case.keep.len(), drop: case.drop.len(), never: case.never.len() };
        Ok(Self { id: case.id.clone(), block: block.into(), labels, misses, firm, times })
    }
}

fn unnumbered(line: &str) -> &str {
    let numbered = line.strip_suffix(']').and_then(|line| line.rsplit_once(" ["));
    numbered.filter(|(_, number)| number.parse::<u32>().is_ok()).map_or(line, |(line, _)| line)
}

fn matching<'a>(entry: &Entry, lines: &[&'a str]) -> anyhow::Result<Vec<&'a str>> {
    let mut lines = lines.to_vec();
    for pattern in entry.compile()? {
        let verdicts = lines.iter().map(|line| pattern.is_match(*line));
        let verdicts: Result<Vec<_>, _> = verdicts.collect();
        let mut verdicts = verdicts.with_context(|| format!("{entry} is too slow"))?.into_iter();
        lines.retain(|_| verdicts.next() == Some(true));
    }
    Ok(lines)
}
