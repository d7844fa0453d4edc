//! Reads one file as a transcript of whichever agent wrote it.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{
    claude_code::{self, ClaudeCode},
    codex::{self, Base, Codex},
    find,
    lines::{Line, Lines},
    transcript::{Agent, Fault, Skipped, Transcript},
};

/// A file that shows no agent's form in this many lines is not a transcript.
const MAX_UNKNOWN_LINES: usize = 100;
/// Each rewind of a Codex session adds a file to its chain.
const MAX_CHAINED_FILES: usize = 1000;

pub struct Reader<'a> {
    /// Every file of this audit, among which one may continue another.
    files: &'a [PathBuf],
    project: Option<PathBuf>,
}

/// A transcript part of the way through its lines.
struct Reading {
    transcript: Transcript,
    claude_code: ClaudeCode,
    codex: Codex,
}

/// What became of one line.
#[derive(PartialEq, Eq)]
enum Taken {
    Read,
    Damaged,
    PastTheEnd,
}

impl<'a> Reader<'a> {
    /// With a `project`, the sessions of every other one are skipped.
    pub fn new(files: &'a [PathBuf], project: Option<PathBuf>) -> Self {
        Self { files, project }
    }

    pub fn read(&self, file: &Path) -> Transcript {
        let mut alone = Reading::of(file);
        self.take_file(&mut alone, file, None);
        match alone.codex.base.filter(|_| alone.transcript.has_compactions()) {
            Some(base) => self.read_after(base, file),
            None => alone.transcript,
        }
    }

    /// Reads `file` again, after the files that it continues.
    fn read_after(&self, base: Base, file: &Path) -> Transcript {
        let (chain, is_whole) = self.chain(base, file);
        let mut reading = Reading::of(file);
        // The project is that of the newest file, whose first line says so.
        self.take_file(&mut reading, file, Some(0));
        for (earlier, end) in chain.iter().rev() {
            reading.transcript.file.clone_from(earlier);
            self.take_file(&mut reading, earlier, Some(*end));
        }
        // Those files' faults are reported under their own names.
        reading.transcript.faults = Vec::from_iter((!is_whole).then_some(Fault::NoBase));
        reading.transcript.file = file.into();
        self.take_file(&mut reading, file, None);
        reading.transcript
    }

    /// The files before `file`, newest first, each with its end. Says whether all were found.
    fn chain(&self, base: Base, file: &Path) -> (Vec<(PathBuf, u64)>, bool) {
        let (mut chain, mut next) = (Vec::new(), Some(base));
        let beside = std::cell::LazyCell::new(|| find::beside_codex_file(file));
        while let Some(base) = next.take() {
            let is_it =
                |file: &&PathBuf| find::stem(file).is_some_and(|it| it.ends_with(&base.thread_id));
            let found = self.files.iter().find(is_it).or_else(|| beside.iter().find(is_it));
            let is_new =
                |found: &&PathBuf| *found != file && chain.iter().all(|(it, _)| it != *found);
            let opened = found.filter(is_new).and_then(|found| Some((found, first_line(found)?)));
            let Some((found, first)) = opened.filter(|_| chain.len() < MAX_CHAINED_FILES) else {
                return (chain, false);
            };
            chain.push((found.clone(), base.end_ordinal_exclusive));
            next = serde_json::from_str::<codex::Line<'_>>(&first).ok().and_then(|it| it.base());
        }
        (chain, true)
    }

    /// With an `end`, only the first line and those that Codex has numbered below that.
    fn take_file(&self, reading: &mut Reading, file: &Path, end: Option<u64>) {
        if let Err(error) = self.take_lines(reading, file, end) {
            reading.transcript.faults.push(Fault::Io(error.to_string()));
        }
    }

    fn take_lines(&self, reading: &mut Reading, file: &Path, end: Option<u64>) -> io::Result<()> {
        let (mut lines, mut number) = (Lines::open(file)?, 0);
        let (mut damaged, mut first_damaged, mut long) = (0, None, 0);
        while let Some(line) = lines.next_line()? {
            number += 1;
            match line {
                Line::TooLong => long += 1,
                Line::Text(text) => match reading.take(&text, end.filter(|_| number > 1)) {
                    Taken::Read => {}
                    Taken::Damaged => {
                        (damaged, first_damaged) = (damaged + 1, first_damaged.or(Some(number)))
                    }
                    Taken::PastTheEnd => break,
                },
            }
            let is_foreign = reading.transcript.agent.is_none() && damaged >= MAX_UNKNOWN_LINES;
            if is_foreign || self.has_had_enough(&mut reading.transcript) {
                break;
            }
        }
        let Transcript { faults, agent, .. } = &mut reading.transcript;
        faults.extend(first_damaged.map(|first| match agent {
            Some(_) => Fault::Damaged { count: damaged, first },
            None => Fault::Unknown,
        }));
        faults.extend((long > 0).then_some(Fault::LongLines(long)));
        Ok(())
    }

    fn has_had_enough(&self, transcript: &mut Transcript) -> bool {
        if let (Some(wanted), Some(project)) = (&self.project, &transcript.project)
            && !project.starts_with(wanted)
        {
            transcript.skipped = Some(Skipped::OtherProject);
        }
        transcript.faults.extend(transcript.is_full().then_some(Fault::TooLarge));
        transcript.skipped.is_some() || transcript.is_full()
    }
}

impl Reading {
    fn of(file: &Path) -> Self {
        Self {
            transcript: Transcript::new(file),
            claude_code: ClaudeCode::new(),
            codex: Codex::new(),
        }
    }

    fn take(&mut self, line: &str, end: Option<u64>) -> Taken {
        let (line, transcript) = (line.trim_start_matches('\u{feff}').trim(), &mut self.transcript);
        if line.is_empty() {
            return Taken::Read;
        }
        transcript.agent = transcript.agent.or_else(|| author(line));
        let read = match transcript.agent {
            None => return Taken::Damaged,
            Some(Agent::ClaudeCode) => self.claude_code.read(line, transcript),
            Some(Agent::Codex) => match serde_json::from_str::<codex::Line<'_>>(line) {
                Ok(line) if end.is_some_and(|end| line.ordinal >= Some(end)) => {
                    return Taken::PastTheEnd;
                }
                line => line.and_then(|line| self.codex.read(&line, transcript)),
            },
        };
        if read.is_ok() { Taken::Read } else { Taken::Damaged }
    }
}

fn author(line: &str) -> Option<Agent> {
    let is_codex = serde_json::from_str(line).is_ok_and(|it: codex::Line<'_>| it.is_codexs());
    let is_claude_code =
        || serde_json::from_str(line).is_ok_and(|it: claude_code::Line<'_>| it.is_claude_codes());
    is_codex.then_some(Agent::Codex).or_else(|| is_claude_code().then_some(Agent::ClaudeCode))
}

fn first_line(file: &Path) -> Option<String> {
    let Line::Text(text) = Lines::open(file).ok()?.next_line().ok()?? else { return None };
    Some(text.trim_start_matches('\u{feff}').into())
}
