//! Reads a request once, into everything that continuity needs of it.

use std::sync::Arc;

use capsule::{Digest, Event, Hasher, Owner};
use contracts::{ChatMessage, Speaker};

use crate::{
    Declared, Kind, Memory, Outline, Request, Shown, Unread,
    dialect::{self, ToolUse},
    folder,
    json::Json,
    memory::Recall,
    message::{Role, hash_history, history_hasher},
    progress::{Progress, first_unsettled},
    rules::{Agent, Evidence, Recognised, recognise},
    split::Split,
    transcript::Transcript,
};

#[derive(Debug)]
pub struct Reading {
    pub dialect: &'static str,
    /// The ids of the rules that recognised it.
    pub rules: Vec<&'static str>,
    pub kind: Kind,
    pub streamed: bool,
    pub has_tools: bool,
    /// The model that the body asks for.
    pub model: Option<String>,
    /// Where the agent says that it works.
    pub folder: Option<Arc<str>>,
    /// The ids of the branch, where the agent or a trusted proxy declares one.
    pub branch: Option<Vec<String>>,
    /// Whether its compactions will have those ids too. Where not, their binding is minted.
    pub names_compactions: bool,
    /// The ids of the branch that this one was declared to come from.
    pub parent: Option<Vec<String>>,
    pub is_subagent: bool,
    /// The agent goes on from an empty summary, so a block there hides no failure from it.
    pub keeps_empty_summary: bool,
    agent: Agent,
    /// A declared session's user has typed `/compact`.
    pub says_compact: bool,
    pub shown: Shown,
    pub outline: Outline,
    /// Of the history that is compacted, unless it cannot be a compaction.
    pub history: Option<Digest>,
}

impl Request<'_> {
    /// Reads only what is new since `owner`'s earlier requests, and gives the same as reading every byte
    /// would. It asks `has_room` before it takes more memory, and gives up at a refusal.
    pub fn read_new(
        &self,
        memory: &Memory,
        owner: &Owner,
        max_new_bytes: usize,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Result<Reading, Unread> {
        let protocol = self.endpoint.protocol;
        let mut recall = memory.recall(owner, protocol);
        let split = Split::recalled(protocol, self.body, &mut recall, max_new_bytes);
        let recall = split.is_some().then_some(&recall);
        if let Some(reading) = split.and_then(|split| self.read_split(split, recall, has_room)) {
            return Ok(reading);
        }
        if self.body.len() > max_new_bytes {
            return Err(Unread::TooLong);
        }
        self.read_split(Split::whole(protocol, self.body)?, recall, has_room)
            .ok_or(Unread::Unreadable)
    }

    /// `None` if the split's bookmark is no use to this request.
    pub(crate) fn read_split(
        &self,
        split: Split<'_>,
        recall: Option<&Recall<'_>>,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Option<Reading> {
        let (transcript, bookmark) = split.read(self.endpoint.protocol, has_room)?;
        let evidence = Evidence::new(self, &transcript);
        let found = recognise(&evidence);
        let Recognised { agent, kind, .. } = found;
        let mut progress =
            Progress::before(&evidence, &found, bookmark.as_ref().map(|at| &at.progress))?;
        progress.folder =
            progress.folder.or_else(|| folder::in_history(agent, &transcript).map(Into::into));
        let prompt = transcript.prompt().filter(|_| matches!(kind, Kind::Compaction | Kind::Draft));
        if !prompt.is_some_and(|prompt| progress.shown.read_flattened(&transcript, prompt)) {
            let is_turn = matches!(kind, Kind::Turn | Kind::MayCompact);
            let read = recall.filter(|_| is_turn).and_then(|recall| {
                let at = first_unsettled(&transcript)?;
                let offset = transcript.sent[at].span(transcript.history)?.start;
                progress.read(&transcript, 0..at, false);
                recall.leave(transcript.history, offset, &progress);
                Some(at)
            });
            let rest = read.unwrap_or(0)..transcript.messages.len();
            progress.read(&transcript, rest, prompt.is_some());
        }
        let Progress { shown, lines, history, folder, .. } = progress;
        let system = self.endpoint.protocol.format().system(&transcript.request);
        let (mut shown, dialect) = shown.finish(&evidence, &found);
        let (branch, parent) = self.declared.over(agent, dialect.lineage(&evidence));
        let names_compactions = self.declared.session.is_some() || dialect.names_compactions();
        let session = |ids: &Vec<String>| {
            Digest(ids.iter().fold(Hasher::new("carryover/scope/1"), Hasher::part).finish())
        };
        shown.session = branch.as_ref().filter(|_| names_compactions).map(session);
        let (request, is_flattened) = (&transcript.request, shown.is_flattened);
        Some(Reading {
            dialect: agent.into(),
            kind,
            streamed: self.endpoint.streams || request.is_true("stream"),
            has_tools: evidence.has_tools,
            model: request.get("model").and_then(Json::text),
            folder: folder::in_instructions(agent, system).map(Into::into).or(folder),
            outline: Outline::new(
                &evidence,
                &shown,
                lines,
                (branch.is_some(), agent != Agent::Unknown),
            ),
            branch,
            names_compactions,
            parent,
            is_subagent: found.is_subagent,
            keeps_empty_summary: dialect.keeps_empty_summary(),
            agent,
            says_compact: self.declared.session.is_some() && says_compact(&transcript),
            shown,
            rules: found.rules,
            history: match kind {
                Kind::Turn | Kind::Side => None,
                Kind::MayCompact => history.map(|hasher| Digest(hasher.finish())),
                _ => Some(compacted_history(transcript, agent, kind, is_flattened)),
            },
        })
    }
}

impl Reading {
    /// Whether the agent is one that we know, each of which compacts by itself.
    pub fn is_known_agent(&self) -> bool {
        self.agent != Agent::Unknown
    }

    /// Whether the agent's compactions quote its whole history, even where its turns do not.
    pub fn flattens_history(&self) -> bool {
        matches!(self.agent, Agent::Pi | Agent::OpenCode)
    }

    /// Whether it adds to the conversation, and so is no summary's request and no aside.
    pub fn is_turn(&self) -> bool {
        matches!(self.kind, Kind::Turn | Kind::MayCompact)
    }

    /// Whether the user has just typed the first message of a new session.
    pub fn opens_session(&self) -> bool {
        let mut typed = self.shown.human_lines();
        self.is_turn()
            && !(self.shown.has_summary()
                || self.outline.is_partial()
                || self.is_subagent
                || self.parent.is_some())
            && typed.next().is_some_and(|first| !self.outline.has_reply_after(first))
    }

    /// The ids of the branch whose subagent it is.
    pub fn delegator(&self) -> Option<&[String]> {
        let shared = self.branch.as_deref().filter(|ids| ids.len() > 2).map(|ids| &ids[..2]);
        shared.or(self.parent.as_deref()).filter(|_| self.is_subagent)
    }

    /// What the reply to this request says, for a history in which no request will repeat it.
    pub fn events_in(&self, reply: &[ChatMessage]) -> Vec<Event> {
        let mut dialect = dialect::of(self.agent);
        let events = |message: &ChatMessage| match (message.speaker, message.text.split_once(' ')) {
            (Speaker::ToolCall, Some((name, input))) => {
                dialect.tool_use(&ToolUse::new(name, input, &String::new))
            }
            _ => dialect.assistant_text(&message.text),
        };
        reply.iter().flat_map(events).collect()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.shown.bytes() + self.outline.bytes()
    }
}

impl Declared {
    /// A proxy's ids replace the agent's, apart from those that tell its subagents apart.
    fn over(
        &self,
        agent: Agent,
        own: dialect::Lineage,
    ) -> (Option<Vec<String>>, Option<Vec<String>>) {
        let named = |session: &Option<String>| session.as_deref().map(contracts::declared_ids);
        let of_agent = |id: String| vec![<&str>::from(agent).to_owned(), id];
        let (branch, parent) = match named(&self.session) {
            Some(session) => (Some(session), named(&self.parent)),
            None => (own.session.map(of_agent), own.parent.map(of_agent)),
        };
        (branch.map(|ids| ids.into_iter().chain(own.subagent).collect()), parent)
    }
}

/// The request for a summary is no part of what is summarised, and nor is a draft of it. So both
/// of Gemini CLI's calls are one boundary.
fn compacted_history(
    mut transcript: Transcript<'_>,
    agent: Agent,
    kind: Kind,
    is_flattened: bool,
) -> Digest {
    let ends_in_prompt = matches!(kind, Kind::Compaction | Kind::Draft)
        && !is_flattened
        && transcript.prompt().is_some();
    let messages = &mut transcript.messages;
    if ends_in_prompt && let Some(last) = messages.last_mut() {
        last.parts.pop();
        if (agent, kind) == (Agent::GeminiCli, Kind::Compaction) {
            let draft = messages.iter_mut().rfind(|message| message.role == Role::Assistant);
            draft.map(|draft| draft.parts.pop());
        }
    }
    Digest(hash_history(history_hasher(), messages).finish())
}

/// Whether the last message is the user's, and is the command alone.
fn says_compact(transcript: &Transcript<'_>) -> bool {
    transcript.messages.last().is_some_and(|last| last.parts.len() == 1)
        && transcript.prompt().is_some_and(|text| text.eq_ignore_ascii_case("/compact"))
}

/// Whether a request's body names our `recall` tool, as any agent spells it.
pub fn offers_recall(body: &[u8]) -> bool {
    regex::bytes::regex!("mcp__carryover|carryover[_-]recall").is_match(body)
}
