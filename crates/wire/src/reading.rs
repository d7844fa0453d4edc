//! Reads a request once, into everything that continuity needs of it.

use capsule::{Digest, Hasher, Owner};
use http::HeaderMap;

use crate::{
    Endpoint, Memory, Outline, Window,
    conversation::says_compact,
    dialect,
    json::Json,
    memory::Recall,
    progress::{Progress, first_unsettled},
    rules::{Agent, Evidence, Recognised, recognise},
    split::Split,
    transcript::{Role, Transcript, hash_history, history_hasher},
};

pub struct Request<'a> {
    pub endpoint: Endpoint,
    pub headers: &'a HeaderMap,
    pub declared: &'a Declared,
    pub body: &'a [u8],
    /// The body holds the whole history, even if it names a previous response.
    pub is_whole: bool,
}

/// What a trusted proxy or a chat's backend says of a request.
#[derive(Debug, Clone, Default)]
pub struct Declared {
    pub session: Option<String>,
    pub parent: Option<String>,
    pub compaction: bool,
    pub subagent: bool,
    /// It names its session, in a tenant whose chats are compacted for it.
    pub chat: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Turn,
    /// A title, a suggestion or an aside, which leaves the conversation as it was.
    Side,
    Compaction,
    /// The first of two calls for one summary. The agent keeps only the second's reply.
    Draft,
    /// A compaction whose summary only the provider may write.
    Opaque,
    /// A turn in which the provider may decide on such a compaction.
    MayCompact,
}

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
    /// The ids of the branch, where the agent or a trusted proxy declares one.
    pub branch: Option<Vec<String>>,
    /// Whether its compactions will have those ids too. Where not, their binding is minted.
    pub names_compactions: bool,
    /// The ids of the branch that this one was declared to come from.
    pub parent: Option<Vec<String>>,
    pub is_subagent: bool,
    /// It is one of the agents that we know, each of which compacts by itself.
    pub is_known_agent: bool,
    /// A declared session's user has typed `/compact`.
    pub says_compact: bool,
    pub window: Window,
    pub outline: Outline,
    /// Of the history that is compacted, unless it cannot be a compaction.
    pub history: Option<Digest>,
}

/// Why a request was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    /// It is not JSON of the shape that its protocol describes.
    Unreadable,
    /// More of it is new than was allowed.
    TooLong,
}

impl Request<'_> {
    /// Reads every byte, and remembers nothing.
    pub fn read(&self) -> Result<Reading, Unread> {
        let split = Split::whole(self.endpoint.protocol, self.body)?;
        self.read_split(split, None, &mut |_| true).ok_or(Unread::Unreadable)
    }

    /// Gives the same as [`Self::read`], from what is new since `owner`'s earlier requests. It asks
    /// `has_room` before it takes more memory, and gives up at a refusal.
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
    fn read_split(
        &self,
        split: Split<'_>,
        recall: Option<&Recall<'_>>,
        has_room: &mut dyn FnMut(usize) -> bool,
    ) -> Option<Reading> {
        let transcript = Transcript::new(self.endpoint.protocol, split, has_room)?;
        let evidence = Evidence::new(self, &transcript);
        let found = recognise(&evidence);
        let Recognised { agent, kind, .. } = found;
        let mut progress = Progress::before(&evidence, &found)?;
        let prompt = transcript.prompt().filter(|_| matches!(kind, Kind::Compaction | Kind::Draft));
        if !prompt.is_some_and(|prompt| progress.window.read_flattened(&transcript, prompt)) {
            let is_turn = matches!(kind, Kind::Turn | Kind::MayCompact);
            let read = recall.filter(|_| is_turn).and_then(|recall| {
                let at = first_unsettled(&transcript)?;
                let offset = transcript.sent[at].span(transcript.history)?.start;
                recall.reaches(offset).then_some(())?;
                progress.read(&transcript, 0..at, false);
                recall.leave(transcript.history, offset, progress.clone());
                Some(at)
            });
            let rest = read.unwrap_or(0)..transcript.messages.len();
            progress.read(&transcript, rest, prompt.is_some());
        }
        let Progress { window, lines, history, .. } = progress;
        let (mut window, dialect) = window.finish(&evidence, &found);
        let (branch, parent) = self.declared.over(dialect.lineage(&evidence));
        let names_compactions = self.declared.session.is_some() || dialect.names_compactions();
        let session = |ids: &Vec<String>| {
            Digest(ids.iter().fold(Hasher::new("carryover/scope/1"), Hasher::part).finish())
        };
        window.session = branch.as_ref().filter(|_| names_compactions).map(session);
        let (request, is_flattened) = (&transcript.request, window.is_flattened);
        Some(Reading {
            dialect: dialect.name(),
            kind,
            streamed: self.endpoint.streams || request.is_true("stream"),
            has_tools: evidence.has_tools,
            model: request.get("model").and_then(Json::text),
            outline: Outline::new(&evidence, &window, lines, branch.is_some()),
            branch,
            names_compactions,
            parent,
            is_subagent: found.is_subagent,
            is_known_agent: agent != Agent::Unknown,
            says_compact: self.declared.session.is_some()
                && says_compact(self.endpoint.protocol, &transcript),
            window,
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
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.window.bytes() + self.outline.bytes()
    }
}

impl Declared {
    /// The ids of the branch that is declared as `session`.
    pub fn ids(session: &str) -> Vec<String> {
        vec!["declared".into(), session.into()]
    }

    /// A proxy's ids replace the agent's, apart from those that tell its subagents apart.
    fn over(&self, own: dialect::Lineage) -> (Option<Vec<String>>, Option<Vec<String>>) {
        let named = |session: &Option<String>| session.as_deref().map(Self::ids);
        let (branch, parent) = match named(&self.session) {
            Some(session) => (Some(session), named(&self.parent)),
            None => (own.session, own.parent),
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
