//! Reads a request once, into everything that continuity needs of it. No state changes.

use capsule::Digest;
use http::HeaderMap;

use crate::{
    Endpoint, Outline, Unreadable, Window, dialect,
    json::Json,
    rules::{Agent, Evidence, Recognised, recognise},
    transcript::{Role, Transcript, history_digest},
};

pub struct Request<'a> {
    pub endpoint: Endpoint,
    pub headers: &'a HeaderMap,
    pub declared: &'a Declared,
    pub body: &'a [u8],
    /// The body holds the whole history, even if it names a previous response.
    pub is_whole: bool,
}

/// What a trusted proxy says of a request.
#[derive(Debug, Clone, Default)]
pub struct Declared {
    pub session: Option<String>,
    pub parent: Option<String>,
    pub compaction: bool,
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
    /// The ids of the branch that this one was declared to come from.
    pub parent: Option<Vec<String>>,
    pub window: Window,
    pub outline: Outline,
    /// Of the history that is compacted, unless it cannot be a compaction.
    pub history: Option<Digest>,
}

impl Request<'_> {
    pub fn read(&self) -> Result<Reading, Unreadable> {
        let transcript = Transcript::parse(self.endpoint.protocol, self.body)?;
        let evidence = Evidence::new(self, &transcript);
        let recognised = recognise(&evidence);
        let Recognised { agent, kind, .. } = recognised;
        let mut dialect = dialect::of(agent);
        let (branch, parent) = self.declared.over(dialect.lineage(&evidence));
        let window = Window::read(&mut *dialect, &evidence, &recognised);
        let may_compact = !matches!(kind, Kind::Turn | Kind::Side);
        let outline = Outline::new(&evidence, &window, branch.is_some());
        let has_tools = evidence.has_tools;
        let streamed = self.endpoint.streams || transcript.request.is_true("stream");
        let model = transcript.request.get("model").and_then(Json::text);
        let history =
            may_compact.then(|| compacted_history(transcript, agent, kind, window.is_flattened));
        let rules = recognised.rules;
        Ok(Reading {
            dialect: dialect.name(),
            rules,
            kind,
            streamed,
            has_tools,
            model,
            branch,
            parent,
            window,
            outline,
            history,
        })
    }
}

impl Declared {
    /// A proxy's ids replace the agent's, apart from those that tell its subagents apart.
    fn over(&self, own: dialect::Lineage) -> (Option<Vec<String>>, Option<Vec<String>>) {
        let named = |session: &Option<String>| Some(vec!["declared".to_owned(), session.clone()?]);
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
    history_digest(messages)
}
