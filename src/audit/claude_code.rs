//! Claude Code's transcripts. Each line that the model saw has an id and names the line before it,
//! so a rewind leaves a dead branch in the file. A fork copies lines with their ids.

use std::{collections::HashMap, path::PathBuf};

use capsule::{Digest, Event, Hasher};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use wire::SavedMessages;

use super::transcript::{RowId, Skipped, Summary, Transcript};

/// The attachments that can bring a rule back after a compaction. Others list tools and the like.
const RESTORING: [&str; 6] = [
    "instructions",
    "nested_memory",
    "plan_file_reference",
    "file",
    "hook_additional_context",
    "hook_success",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    subtype: Option<String>,
    uuid: Option<String>,
    parent_uuid: Option<String>,
    /// A compaction has no parent, and names the line before it here.
    logical_parent_uuid: Option<String>,
    #[serde(rename = "sourceToolAssistantUUID")]
    call_uuid: Option<String>,
    session_id: Option<IgnoredAny>,
    leaf_uuid: Option<IgnoredAny>,
    message_id: Option<IgnoredAny>,
    cwd: Option<PathBuf>,
    timestamp: Option<Value>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    origin: Value,
    compact_metadata: Value,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
}

pub struct ClaudeCode {
    messages: SavedMessages,
    rows: HashMap<String, RowId>,
    last: Option<RowId>,
}

impl Line<'_> {
    pub fn is_claude_codes(&self) -> bool {
        let ids = [self.session_id, self.leaf_uuid, self.message_id];
        self.kind.is_some() && (self.uuid.is_some() || ids.iter().any(Option::is_some))
    }

    fn time(&self) -> Option<&str> {
        self.timestamp.as_ref()?.as_str()
    }
}

impl ClaudeCode {
    pub fn new() -> Self {
        Self { messages: SavedMessages::of_claude_code(), rows: HashMap::new(), last: None }
    }

    pub fn read(&mut self, text: &str, transcript: &mut Transcript) -> serde_json::Result<()> {
        let line: Line<'_> = serde_json::from_str(text)?;
        let Some(uuid) = line.uuid.as_ref().filter(|uuid| !self.rows.contains_key(*uuid)) else {
            return Ok(());
        };
        if line.is_sidechain == Some(true) {
            transcript.skipped = self.last.is_none().then_some(Skipped::Subagent);
            return Ok(());
        }
        transcript.project = transcript.project.take().or(line.cwd.clone());
        let row = match line.subtype.as_deref() {
            Some("compact_boundary") => self.boundary(uuid, &line, transcript),
            _ if line.is_compact_summary == Some(true) => self.summary(uuid, &line, transcript),
            _ => self.message(&line, transcript),
        };
        self.rows.insert(uuid.clone(), row);
        self.last = Some(row);
        Ok(())
    }

    /// A line that could not be read leaves a gap, which the line before it closes.
    fn row(&self, uuid: Option<&str>) -> Option<RowId> {
        self.rows.get(uuid?).copied().or(self.last)
    }

    fn boundary(&self, uuid: &str, line: &Line<'_>, transcript: &mut Transcript) -> RowId {
        let last = self.row(line.logical_parent_uuid.as_deref()).or(self.last);
        let row = transcript.compact(compaction_id(uuid), last, line.time());
        let preserved = self.preserved(&line.compact_metadata, transcript);
        let kept = preserved.into_iter().flat_map(|row| transcript.events(row)).filter_map(words);
        transcript.keep(kept.collect::<Vec<_>>().join("\n\n"));
        if !line.compact_metadata["messagesSummarized"].is_null() {
            transcript.summarise(Summary::Partial);
        }
        row
    }

    /// The newest rows, which stay in the model's context word for word.
    fn preserved(&self, metadata: &Value, transcript: &Transcript) -> Vec<RowId> {
        let row = |uuid: &Value| self.rows.get(uuid.as_str()?).copied();
        if let Some(uuids) = metadata["preservedMessages"]["uuids"].as_array() {
            return uuids.iter().filter_map(row).collect();
        }
        let segment = &metadata["preservedSegment"];
        let before = row(&segment["headUuid"]).and_then(|head| transcript.parent(head));
        transcript.path(row(&segment["tailUuid"])).take_while(|row| Some(*row) != before).collect()
    }

    fn summary(&mut self, uuid: &str, line: &Line<'_>, transcript: &mut Transcript) -> RowId {
        let row = match self.row(line.parent_uuid.as_deref()) {
            Some(parent) if transcript.has_compactions() => {
                transcript.add_row(Some(parent), Vec::new())
            }
            // The summary has no boundary before it.
            parent => transcript.compact(compaction_id(uuid), parent.or(self.last), line.time()),
        };
        if transcript.awaits_summary() {
            let text = self.messages.read(line.message.map_or("", RawValue::get)).text;
            transcript.summarise(if text.is_empty() {
                Summary::Missing
            } else {
                Summary::Text(text)
            });
        }
        row
    }

    fn message(&mut self, line: &Line<'_>, transcript: &mut Transcript) -> RowId {
        let row = transcript.add_row(self.row(line.parent_uuid.as_deref()), Vec::new());
        let events = match (line.message, line.attachment) {
            (Some(message), _) => {
                let message = self.messages.read(message.get());
                if message.is_assistants {
                    transcript.model_speaks();
                }
                message.events
            }
            (_, Some(attachment)) => self.attachment(attachment, transcript),
            _ => Vec::new(),
        };
        // Of the results of parallel calls, only one is on the path to the next turn. Each call is.
        let call = line.call_uuid.as_ref().and_then(|uuid| self.rows.get(uuid)).copied();
        if line.is_meta != Some(true) && is_human(&line.origin) {
            transcript.add_events(call.unwrap_or(row), events);
        }
        row
    }

    /// What the user types in the middle of a turn is saved as an attachment.
    fn attachment(&mut self, json: &RawValue, transcript: &mut Transcript) -> Vec<Event> {
        let attachment: Value = serde_json::from_str(json.get()).unwrap_or_default();
        let kind = attachment["type"].as_str().unwrap_or_default();
        if kind == "instructions" {
            transcript.instructions = contents(&attachment);
        }
        if RESTORING.contains(&kind) {
            transcript.keep(contents(&attachment));
        }
        let is_typed = kind == "queued_command"
            && attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt")
            && attachment["isMeta"] != true
            && is_human(&attachment["origin"]);
        let message = || serde_json::json!({ "role": "user", "content": attachment["prompt"] });
        if is_typed { self.messages.read(&message().to_string()).events } else { Vec::new() }
    }
}

fn compaction_id(uuid: &str) -> Digest {
    Digest(Hasher::new("carryover/audit/claude").part(uuid).finish())
}

/// Another agent, a timer or a finished task can also speak in the user's role.
fn is_human(origin: &Value) -> bool {
    origin["kind"].as_str().is_none_or(|kind| kind == "human")
}

fn words(event: &Event) -> Option<String> {
    match event {
        Event::Human(text) | Event::Assistant(text) => Some(text.clone()),
        Event::Answer { question, answer } => Some(format!("{question} {answer}")),
        Event::Plan(_) => None,
    }
}

/// Each kind of attachment has its text at a depth of its own.
fn contents(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().collect(),
        _ => ["content", "planContent", "file", "files"]
            .iter()
            .filter_map(|key| value.get(key))
            .collect(),
    };
    parts.into_iter().map(contents).collect::<Vec<_>>().join("\n\n")
}
