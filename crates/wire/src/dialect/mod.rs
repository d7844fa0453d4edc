//! The agents' dialects, one module each: how an agent names its branch, where it keeps its
//! summary, and how the human's words differ from its own. Which dialect reads a request is for
//! `rules` to say.

mod aider;
mod answers;
mod claude_code;
mod cline;
mod codex;
pub(crate) mod flat;
mod gemini_cli;
pub(crate) mod harness;
mod opencode;
mod pi;
mod plans;
mod qwen_code;
#[cfg(test)]
mod tests;
mod unknown;

use capsule::Event;
use dyn_clone::DynClone;

use crate::{
    json::Object,
    message::Role,
    rules::{Agent, Evidence},
    transcript::Transcript,
};
pub(crate) use gemini_cli::summary_among as gemini_summary;
pub(crate) use qwen_code::MAIN_THREAD as QWEN_MAIN_THREAD;

/// Gemini CLI and Qwen Code put the files that the user names after this.
pub(crate) const ATTACHED_FILES: &str = "--- Content from referenced files ---";

/// A summary is known by the messages around it, but only among this many at the start.
pub(crate) const OPENING_MESSAGES: usize = 4;

/// The agent's own ids.
#[derive(Default)]
pub(crate) struct Lineage {
    pub session: Option<String>,
    /// Tells apart the branches that share a session.
    pub subagent: Option<String>,
    pub parent: Option<String>,
}

/// Where a piece of text stands.
pub(crate) struct Spot<'a> {
    /// The first text of each of the opening messages.
    pub openings: &'a [&'a str],
    pub index: usize,
    pub role: Role,
    pub has_summary: bool,
    /// Nothing but text in the user's role has come before its message.
    pub is_early: bool,
}

/// What a piece of user-role text really is.
pub(crate) enum Typed {
    Event(Event),
    Harness,
    /// The harness's, and so is the rest of its message.
    Attachments,
    /// The harness's, and so was everything before it.
    EndOfExamples,
}

/// A tool's call with its result.
pub(crate) struct ToolUse<'a> {
    pub name: &'a str,
    pub input: &'a str,
    pub result: &'a dyn Fn() -> String,
    pub is_error: bool,
    /// Only the result's own words say so, and a tool's output may have any words.
    pub is_error_guessed: bool,
}

/// A history written out as one text.
pub(crate) struct Flattened<'a> {
    pub summary: Option<&'a str>,
    pub pieces: flat::Pieces<'a>,
}

/// One request of one agent. The methods that take `&mut self` are called in the history's order.
pub(crate) trait Dialect: DynClone + Send + Sync {
    fn lineage(&self, _request: &Evidence<'_>) -> Lineage {
        Lineage::default()
    }

    /// Whether a compaction has the ids that its turns have.
    fn names_compactions(&self) -> bool {
        true
    }

    /// Whether the agent replaces its history even with an empty summary.
    fn keeps_empty_summary(&self) -> bool {
        false
    }

    /// If `text` is the agent's summary: that, without what a flattened history leaves off it.
    fn summary<'t>(&self, spot: &Spot<'_>, text: &'t str) -> Option<&'t str>;

    fn summary_in_system<'t>(&self, _transcript: &'t Transcript<'_>) -> Option<&'t str> {
        None
    }

    /// What stands between the replies of two calls that make one summary.
    fn summary_joint(&self) -> Option<&'static str> {
        None
    }

    fn typed(&mut self, text: &str) -> Typed {
        Typed::unless(text, &[])
    }

    /// What the human typed in a prompt that a hook is given, before the agent has expanded it.
    fn prompted(&mut self, prompt: &str) -> Typed {
        self.typed(prompt)
    }

    /// How many bytes of the user's newest messages the agent is sure to keep beside its summary.
    fn keeps_bytes(&self) -> usize {
        0
    }

    fn assistant_text(&mut self, text: &str) -> Vec<Event> {
        vec![Event::Assistant(text.to_owned())]
    }

    fn tool_use(&mut self, _tool: &ToolUse<'_>) -> Vec<Event> {
        Vec::new()
    }

    /// The history inside a compaction's prompt, if it is there. `is_alone` says that the request
    /// holds nothing else.
    fn flattened<'t>(&self, _prompt: &'t str, _is_alone: bool) -> Option<Flattened<'t>> {
        None
    }

    /// Whether a compaction that no rule takes for a subagent's could still be one.
    fn may_be_subagent(&self, _request: &Evidence<'_>) -> bool {
        false
    }

    /// Whether a later compaction may need to know what this turn shows.
    fn vouches(&self, _request: &Evidence<'_>) -> bool {
        true
    }
}

dyn_clone::clone_trait_object!(Dialect);

pub(crate) fn of(agent: Agent) -> Box<dyn Dialect> {
    match agent {
        Agent::ClaudeCode => Box::new(claude_code::ClaudeCode::default()),
        Agent::Codex => Box::new(codex::Codex),
        Agent::OpenCode => Box::new(opencode::OpenCode),
        Agent::Pi => Box::new(pi::Pi),
        Agent::GeminiCli => Box::new(gemini_cli::GeminiCli),
        Agent::QwenCode => Box::new(qwen_code::QwenCode),
        Agent::Cline => Box::new(cline::Cline),
        Agent::Aider => Box::new(aider::Aider),
        Agent::Unknown => Box::new(unknown::Unknown),
    }
}

impl Spot<'_> {
    fn opens_conversation(&self) -> bool {
        self.index == 0 && self.role == Role::User && !self.has_summary
    }

    fn first_text_of(&self, index: usize) -> &str {
        self.openings.get(index).copied().unwrap_or_default()
    }
}

impl Typed {
    /// What the human typed around any harness's text, unless that opens as this agent's own does.
    fn unless(text: &str, harness_openings: &[&str]) -> Self {
        let text = harness::own_words(text);
        if text.is_empty() || harness_openings.iter().any(|opening| text.starts_with(opening)) {
            return Self::Harness;
        }
        Self::Event(Event::Human(text))
    }
}

impl<'a> ToolUse<'a> {
    /// One that did not fail.
    pub fn new(name: &'a str, input: &'a str, result: &'a dyn Fn() -> String) -> Self {
        Self { name, input, result, is_error: false, is_error_guessed: false }
    }

    fn arguments(&self) -> Object<'a> {
        Object::parse(self.input.as_bytes()).unwrap_or_default()
    }
}

fn before<'a>(text: &'a str, marker: &str) -> &'a str {
    text.split_once(marker).map_or(text, |(before, _)| before)
}

fn after_last<'a>(text: &'a str, marker: &str) -> &'a str {
    text.rsplit_once(marker).map_or(text, |(_, after)| after)
}

/// From the first `open` to the last `close`.
fn inside<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.rsplit_once(close)?.0)
}
