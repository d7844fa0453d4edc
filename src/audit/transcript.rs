//! What one file says, in no agent's terms. Its rows make a tree, since a user can rewind.

use std::path::{Path, PathBuf};

use capsule::{Block, Digest, Event};
use chrono::{DateTime, Utc};
use derive_more::Display;
use serde::Serialize;

use super::lines::MAX_LINE_MIB;

/// The most that is held of one transcript, which is its words and none of its tools' output.
const MAX_HELD_MIB: usize = 512;
/// What a row takes besides its words.
const ROW_BYTES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    #[display("Claude Code")]
    ClaudeCode,
    Codex,
}

/// Why a file, or a part of it, was not read.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub enum Fault {
    #[display("{_0}")]
    Io(String),
    #[display("it is not a transcript of Claude Code or Codex, or its format has changed")]
    Unknown,
    #[display("lines that are cut short or in an unknown form: {count}, from line {first}")]
    Damaged { count: usize, first: usize },
    #[display("lines of over {MAX_LINE_MIB} MiB: {_0}")]
    LongLines(usize),
    #[display("only its first {MAX_HELD_MIB} MiB of messages were read")]
    TooLarge,
    #[display("it continues a transcript that is missing or cannot be read")]
    NoBase,
}

/// Why a whole file is of no interest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skipped {
    /// A model wrote its prompts, so it holds no rule of the user's.
    Subagent,
    OtherProject,
}

#[derive(Default)]
pub struct Transcript {
    pub file: PathBuf,
    /// `None` until a line shows whose it is.
    pub agent: Option<Agent>,
    /// The folder that the session started in.
    pub project: Option<PathBuf>,
    pub skipped: Option<Skipped>,
    pub faults: Vec<Fault>,
    /// The project's CLAUDE.md or AGENTS.md, which the agent gives again after each compaction.
    pub instructions: String,
    rows: Vec<Row>,
    compactions: Vec<Compaction>,
    /// The model has not spoken since the last compaction.
    is_opening: bool,
    held_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RowId(usize);

struct Row {
    parent: Option<RowId>,
    events: Vec<Event>,
    /// The compaction that it marks.
    compaction: Option<Digest>,
}

pub struct Compaction {
    /// The same in every file that repeats it.
    pub id: Digest,
    pub place: Place,
    pub window: Window,
    pub summary: Summary,
    /// All else that the model could read after it, apart from the user's new words.
    pub beside: Vec<String>,
    /// Carryover's block was there.
    pub is_carried: bool,
}

pub struct Place {
    pub agent: Agent,
    pub file: PathBuf,
    pub project: Option<PathBuf>,
    pub time: Option<DateTime<Utc>>,
}

/// What was said between one compaction and the next.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub previous: Option<Digest>,
    pub said: Vec<Event>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Summary {
    Text(String),
    Encrypted,
    /// The user had only a part of the conversation summarised.
    Partial,
    Missing,
}

impl Transcript {
    pub fn new(file: &Path) -> Self {
        Self { file: file.into(), ..Self::default() }
    }

    pub fn add_row(&mut self, parent: Option<RowId>, events: Vec<Event>) -> RowId {
        self.rows.push(Row { parent, events: Vec::new(), compaction: None });
        self.held_bytes += ROW_BYTES;
        let row = RowId(self.rows.len() - 1);
        self.add_events(row, events);
        row
    }

    pub fn add_events(&mut self, row: RowId, events: Vec<Event>) {
        self.held_bytes += events.iter().map(Event::bytes).sum::<usize>();
        self.rows[row.0].events.extend(events);
    }

    pub fn events(&self, row: RowId) -> &[Event] {
        &self.rows[row.0].events
    }

    pub fn parent(&self, row: RowId) -> Option<RowId> {
        self.rows[row.0].parent
    }

    /// A row and those that led to it, newest first.
    pub fn path(&self, last: Option<RowId>) -> impl Iterator<Item = RowId> {
        std::iter::successors(last, |row| self.parent(*row))
    }

    /// The window that ends with `last`, without the turns that were rewound.
    pub fn window(&self, last: Option<RowId>) -> Window {
        let mut window = Window::default();
        for row in self.path(last).map(|row| &self.rows[row.0]) {
            window.previous = row.compaction;
            if window.previous.is_some() {
                break;
            }
            window.said.extend(row.events.iter().rev().cloned());
        }
        // The user only ever replies to the assistant's last words.
        window.said.dedup_by(|a, b| matches!((a, b), (Event::Assistant(_), Event::Assistant(_))));
        window.said.reverse();
        window
    }

    /// Marks a compaction after the row `last`. Its summary and what stood beside that may follow.
    pub fn compact(&mut self, id: Digest, last: Option<RowId>, time: Option<&str>) -> RowId {
        let (window, row) = (self.window(last), self.add_row(last, Vec::new()));
        self.rows[row.0].compaction = Some(id);
        self.held_bytes += window.said.iter().map(Event::bytes).sum::<usize>();
        let place = self.agent.map(|agent| Place {
            agent,
            file: self.file.clone(),
            project: self.project.clone(),
            time: time.and_then(|time| time.parse().ok()),
        });
        self.compactions.extend(place.map(|place| Compaction {
            id,
            place,
            window,
            summary: Summary::Missing,
            beside: Vec::new(),
            is_carried: false,
        }));
        self.is_opening = true;
        self.keep(self.instructions.clone());
        row
    }

    pub fn awaits_summary(&self) -> bool {
        self.is_opening && self.compactions.last().is_some_and(|it| it.summary == Summary::Missing)
    }

    pub fn summarise(&mut self, summary: Summary) {
        if let Summary::Text(text) = &summary {
            self.held_bytes += text.len();
            self.look_for_block(text);
        }
        if let Some(compaction) = self.opening() {
            compaction.summary = summary;
        }
    }

    /// Adds to what stands beside the last summary, unless the model has spoken since.
    pub fn keep(&mut self, text: String) {
        self.look_for_block(&text);
        self.held_bytes += if self.is_opening { text.len() } else { 0 };
        if let Some(compaction) = self.opening().filter(|it| !it.beside.contains(&text)) {
            compaction.beside.push(text);
        }
    }

    pub fn look_for_block(&mut self, text: &str) {
        if let Some(compaction) = self.opening() {
            compaction.is_carried |= Block::seems_to_be_in(text);
        }
    }

    pub fn model_speaks(&mut self) {
        self.is_opening = false;
    }

    pub fn is_full(&self) -> bool {
        self.held_bytes > MAX_HELD_MIB << 20
    }

    pub fn has_compactions(&self) -> bool {
        !self.compactions.is_empty()
    }

    pub fn into_compactions(self) -> impl Iterator<Item = Compaction> {
        self.compactions.into_iter().filter(move |_| self.skipped.is_none())
    }

    fn opening(&mut self) -> Option<&mut Compaction> {
        self.compactions.last_mut().filter(|_| self.is_opening)
    }
}
