//! Codex's transcripts, which it calls rollouts. A fork or a rewind starts a file that names the
//! place in another at which it goes on. In the older form, a fork copies the lines and a rewind
//! is a line of its own.

use std::path::PathBuf;

use capsule::{Digest, Event, Hasher};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use wire::{SavedMessage, SavedMessages};

use super::transcript::{RowId, Skipped, Summary, Transcript, Window};

const INSTRUCTIONS: &str = "# AGENTS.md instructions";
/// How much of the user's newest messages Codex keeps, for a compaction that does not list them.
const KEPT_BYTES: usize = 80_000;

#[derive(Deserialize)]
pub struct Line<'a> {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<String>,
    pub ordinal: Option<u64>,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Deserialize)]
struct Session {
    cwd: Option<PathBuf>,
    #[serde(default)]
    source: Value,
    parent_thread_id: Option<String>,
    history_base: Option<Base>,
}

/// The lines of another file that come before this one's.
#[derive(Clone, Deserialize)]
pub struct Base {
    /// That file's name ends in it.
    pub thread_id: String,
    pub end_ordinal_exclusive: u64,
}

#[derive(Deserialize)]
struct Compacted<'a> {
    message: &'a RawValue,
    #[serde(borrow)]
    replacement_history: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Notice {
    #[serde(rename = "type")]
    kind: String,
    num_turns: Option<usize>,
}

pub struct Codex {
    messages: SavedMessages,
    last: Option<RowId>,
    /// The row before each of the user's turns.
    turns: Vec<Option<RowId>>,
    /// Of the first file that was read.
    pub base: Option<Base>,
    has_session: bool,
}

impl Line<'_> {
    pub fn is_codexs(&self) -> bool {
        ["session_meta", "response_item", "event_msg", "compacted"].contains(&&self.kind[..])
    }

    /// Of a file whose first line this is.
    pub fn base(&self) -> Option<Base> {
        serde_json::from_str::<Session>(self.payload.get()).ok()?.history_base
    }
}

impl Codex {
    pub fn new() -> Self {
        let messages = SavedMessages::of_codex();
        Self { messages, last: None, turns: Vec::new(), base: None, has_session: false }
    }

    pub fn read(&mut self, line: &Line<'_>, transcript: &mut Transcript) -> serde_json::Result<()> {
        let payload = line.payload.get();
        match &line.kind[..] {
            // Any later one was copied from the session that this was forked from.
            "session_meta" if !self.has_session => {
                self.start(serde_json::from_str(payload)?, transcript)
            }
            "response_item" => self.item(payload, transcript),
            "compacted" => self.compacted(line, &serde_json::from_str(payload)?, transcript),
            "event_msg" => self.notice(&serde_json::from_str(payload)?),
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, session: Session, transcript: &mut Transcript) {
        let is_subagent =
            session.parent_thread_id.is_some() || session.source.get("subagent").is_some();
        transcript.skipped = is_subagent.then_some(Skipped::Subagent);
        transcript.project = session.cwd;
        (self.base, self.has_session) = (session.history_base, true);
    }

    fn item(&mut self, json: &str, transcript: &mut Transcript) {
        let SavedMessage { events, text, is_users, is_assistants, .. } = self.messages.read(json);
        if is_assistants {
            transcript.model_speaks();
        } else if is_users && text.starts_with(INSTRUCTIONS) {
            transcript.instructions.clone_from(&text);
            transcript.keep(text);
        } else if !is_users {
            transcript.look_for_block(&text);
        }
        if !events.is_empty() {
            self.turns.extend(is_users.then_some(self.last));
            self.last = Some(transcript.add_row(self.last, events));
        }
    }

    fn notice(&mut self, notice: &Notice) {
        if notice.kind == "thread_rolled_back" {
            let staying = self.turns.len().saturating_sub(notice.num_turns.unwrap_or(0));
            self.last = self.turns.drain(staying..).next().unwrap_or(self.last);
        }
    }

    fn compacted(
        &mut self,
        line: &Line<'_>,
        compacted: &Compacted<'_>,
        transcript: &mut Transcript,
    ) {
        let read = |json: &str| SavedMessages::of_codex().read(json);
        let summary = read(&format!(r#"{{"content":{}}}"#, compacted.message)).text;
        let listed = compacted.replacement_history.as_ref();
        let kept: Vec<_> = match listed {
            Some(items) => items.iter().map(|item| read(item.get())).collect(),
            None => self.newest_messages(transcript),
        };
        let opaque = kept.iter().find_map(|message| message.opaque);
        self.drop_reply_with(&summary, transcript);
        let id = compaction_id(&transcript.window(self.last), &summary, opaque);
        self.last = Some(transcript.compact(id, self.last, line.timestamp.as_deref()));
        for message in kept.into_iter().filter(|message| message.text != summary) {
            match message.is_users || message.is_assistants {
                true => transcript.keep(message.text),
                false => transcript.look_for_block(&message.text),
            }
        }
        transcript.summarise(if opaque.is_some() {
            Summary::Encrypted
        } else {
            Summary::Text(summary)
        });
    }

    /// The summary is also saved as a reply, to which the user never answers.
    fn drop_reply_with(&mut self, summary: &str, transcript: &Transcript) {
        if let Some(last) = self.last
            && let [Event::Assistant(reply), ..] = transcript.events(last)
            && capsule::Block::cut_from(summary).ends_with(reply)
        {
            self.last = transcript.parent(last);
        }
    }

    fn newest_messages(&self, transcript: &Transcript) -> Vec<SavedMessage> {
        let (mut kept, mut bytes) = (Vec::new(), 0);
        for event in transcript.path(self.last).flat_map(|row| transcript.events(row)) {
            if let Event::Human(text) = event
                && bytes < KEPT_BYTES
            {
                bytes += text.len();
                kept.push(SavedMessage {
                    text: text.clone(),
                    is_users: true,
                    ..Default::default()
                });
            }
        }
        kept
    }
}

/// A copy of a compaction gets a new time and may get new ids, so it is known by what it holds.
fn compaction_id(window: &Window, summary: &str, opaque: Option<Digest>) -> Digest {
    let held = serde_json::json!([window.previous, window.said, summary, opaque]);
    Digest(Hasher::new("carryover/audit/codex").part(held.to_string()).finish())
}
