//! Recognition: whose request it is and what it asks for. Every rule is a row of [`table::RULES`],
//! and this module only says what the signals in a row mean.

mod table;
#[cfg(test)]
mod tests;

use crate::{
    Kind, Protocol, Request,
    json::{Json, Object},
    message::Part,
    transcript::Transcript,
};

/// A prompt says who it is for in its first line. What follows may quote anything.
const MAX_OPENING_BYTES: usize = 300;

/// Its name opens the ids of its branches, so it never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Agent {
    ClaudeCode,
    Codex,
    #[strum(serialize = "opencode")]
    OpenCode,
    Pi,
    GeminiCli,
    QwenCode,
    Cline,
    Aider,
    Unknown,
}

struct Rule {
    /// Its number goes up whenever its signals change.
    id: &'static str,
    finding: Finding,
    signals: &'static [Signal],
}

enum Finding {
    Is(Agent),
    Subagent,
    Asks(Kind),
}

enum Signal {
    Not(&'static Signal),
    /// An earlier rule found this agent.
    From(Agent),
    DeclaredSession,
    DeclaredCompaction,
    DeclaredSubagent,
    DeclaredChat,
    Header(&'static str),
    HeaderIs(&'static str, &'static str),
    UserAgent(&'static str),
    /// A member of Codex's turn metadata.
    Metadata(&'static str),
    MetadataIs(&'static str, &'static str),
    CompactPath,
    /// The last item asks for an opaque summary.
    Trigger,
    /// The body asks Anthropic for a summary at once.
    CompactionField,
    /// The body lets the provider compact past a threshold.
    Threshold,
    NoTools,
    Tool(&'static str),
    OneMessage,
    /// In the first line of the instructions.
    System(&'static str),
    /// The conversation ends with text in the user's role, and so never with a tool's result.
    Prompt,
    PromptOpens(&'static str),
    PromptHas(&'static str),
    /// After the end of the flattened conversation, where no tool's output can be.
    PromptCloses(&'static str),
    /// Another piece of the last message opens with this.
    Beside(&'static str),
}

/// A request as far as the rules look at it.
pub(crate) struct Evidence<'a> {
    pub request: &'a Request<'a>,
    pub transcript: &'a Transcript<'a>,
    pub has_tools: bool,
    metadata: String,
}

pub(crate) struct Recognised {
    pub agent: Agent,
    pub is_subagent: bool,
    pub kind: Kind,
    pub rules: Vec<&'static str>,
}

/// The first rule of each sort whose signals all hold.
pub(crate) fn recognise(evidence: &Evidence<'_>) -> Recognised {
    let mut found = Recognised {
        agent: Agent::Unknown,
        is_subagent: false,
        kind: Kind::Turn,
        rules: Vec::new(),
    };
    for rule in table::RULES {
        let is_open = match rule.finding {
            Finding::Is(_) => found.agent == Agent::Unknown,
            Finding::Subagent => !found.is_subagent,
            Finding::Asks(_) => found.kind == Kind::Turn,
        };
        if is_open && rule.signals.iter().all(|signal| evidence.shows(signal, found.agent)) {
            match rule.finding {
                Finding::Is(agent) => found.agent = agent,
                Finding::Subagent => found.is_subagent = true,
                Finding::Asks(kind) => found.kind = kind,
            }
            found.rules.push(rule.id);
        }
    }
    found
}

impl<'a> Evidence<'a> {
    pub fn new(request: &'a Request<'a>, transcript: &'a Transcript<'a>) -> Self {
        const METADATA: &str = "x-codex-turn-metadata";
        let mut evidence = Self {
            request,
            transcript,
            has_tools: transcript.request.get("tools").is_some_and(Json::has_items),
            metadata: String::new(),
        };
        // On a WebSocket, the header is that of the first request.
        let current =
            transcript.request.object("client_metadata").get(METADATA).and_then(Json::text);
        evidence.metadata = current.or(evidence.header(METADATA)).unwrap_or_default();
        evidence
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let value = self.request.headers.get(name).filter(|value| !value.is_empty())?;
        Some(String::from_utf8_lossy(value.as_bytes()).into_owned())
    }

    pub fn metadata(&self, key: &str) -> Option<String> {
        let value = Object::parse(self.metadata.as_bytes())?.get(key)?.text();
        value.filter(|value| !value.is_empty())
    }

    pub fn system_says(&self, phrase: &str) -> bool {
        self.transcript.instructions().any(|text| {
            let text = text.trim_start();
            let opening = &text[..text.floor_char_boundary(MAX_OPENING_BYTES)];
            opening.lines().next().is_some_and(|line| line.contains(phrase))
        })
    }

    fn shows(&self, signal: &Signal, agent: Agent) -> bool {
        let Transcript { request: body, messages, .. } = self.transcript;
        let prompt = || self.transcript.prompt().unwrap_or_default();
        let sent = |name| self.request.headers.get(name).map_or(&[][..], |sent| sent.as_bytes());
        match *signal {
            Signal::Not(signal) => !self.shows(signal, agent),
            Signal::From(expected) => agent == expected,
            Signal::DeclaredSession => self.request.declared.session.is_some(),
            Signal::DeclaredCompaction => self.request.declared.compaction,
            Signal::DeclaredSubagent => self.request.declared.subagent,
            Signal::DeclaredChat => self.request.declared.chat,
            Signal::Header(name) => !sent(name).is_empty(),
            Signal::HeaderIs(name, value) => sent(name) == value.as_bytes(),
            Signal::UserAgent(name) => sent("user-agent").starts_with(name.as_bytes()),
            Signal::Metadata(key) => self.metadata(key).is_some(),
            Signal::MetadataIs(key, value) => self.metadata(key).as_deref() == Some(value),
            Signal::CompactPath => self.request.endpoint.compacts,
            Signal::Trigger => {
                messages.last().is_some_and(|last| matches!(last.parts[..], [Part::Trigger]))
            }
            Signal::CompactionField => {
                self.request.endpoint.protocol == Protocol::Anthropic
                    && body.get("compaction").is_some()
            }
            Signal::Threshold => {
                let edits = body.object("context_management").objects("edits");
                let mut edits = edits.chain(body.objects("context_management"));
                edits.any(|edit| edit.text("type").starts_with("compact"))
            }
            Signal::NoTools => !self.has_tools,
            Signal::Tool(name) if !body.get("tools").is_some_and(|all| all.mentions(name)) => false,
            Signal::Tool(name) => body.objects("tools").any(|tool| {
                let declared =
                    tool.objects("functionDeclarations").chain([tool.object("function")]);
                declared.chain([tool]).any(|tool| tool.text("name") == name)
            }),
            Signal::OneMessage => self.transcript.skipped + messages.len() == 1,
            Signal::System(phrase) => self.system_says(phrase),
            Signal::Prompt => self.transcript.prompt().is_some(),
            Signal::PromptOpens(phrase) => prompt().starts_with(phrase),
            Signal::PromptHas(phrase) => prompt().contains(phrase),
            Signal::PromptCloses(phrase) => prompt()
                .rsplit_once("</conversation>")
                .is_some_and(|(_, closing)| closing.contains(phrase)),
            Signal::Beside(phrase) => messages
                .last()
                .is_some_and(|last| last.texts().any(|text| text.starts_with(phrase))),
        }
    }
}
