//! Reads messages that an agent has saved, one at a time, as a request's history would be read.

use capsule::{Block, Digest, Event};
use foldhash::HashMap;

use crate::{
    Protocol,
    dialect::{self, Dialect, Spot, ToolUse, Typed},
    json::Object,
    message::{Part, Role, output},
    rules::Agent,
};

/// Past this many calls with no result, none of them is waited for any longer.
const MAX_OPEN_CALLS: usize = 256;

/// One agent's messages, which must be given in the order in which they were saved.
pub struct SavedMessages {
    protocol: Protocol,
    dialect: Box<dyn Dialect>,
    /// The name and input of each call that has no result yet, by its id.
    calls: HashMap<String, (String, String)>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SavedMessage {
    pub events: Vec<Event>,
    /// All its text, whoever wrote that, but no tool's input or output.
    pub text: String,
    pub is_users: bool,
    pub is_assistants: bool,
    /// The hash of a summary that only the provider can read.
    pub opaque: Option<Digest>,
}

impl SavedMessages {
    pub fn of_claude_code() -> Self {
        Self::new(Protocol::Anthropic, Agent::ClaudeCode)
    }

    pub fn of_codex() -> Self {
        Self::new(Protocol::Responses, Agent::Codex)
    }

    fn new(protocol: Protocol, agent: Agent) -> Self {
        Self { protocol, dialect: dialect::of(agent), calls: HashMap::default() }
    }

    /// `json` is one item of the history in the agent's protocol. Anything else says nothing.
    pub fn read(&mut self, json: &str) -> SavedMessage {
        let object = Object::parse(json.as_bytes()).unwrap_or_default();
        let message = self.protocol.format().message(&object);
        let mut saved = SavedMessage {
            text: message.texts().collect::<Vec<_>>().join("\n\n"),
            is_users: message.role == Role::User,
            is_assistants: message.role == Role::Assistant,
            ..SavedMessage::default()
        };
        for part in message.parts {
            match part {
                Part::Opaque(id) => saved.opaque = Some(id),
                part => saved.events.extend(self.events(message.role, part)),
            }
        }
        saved
    }

    fn events(&mut self, role: Role, part: Part<'_>) -> Vec<Event> {
        let spot = Spot { openings: &[], index: 0, role, has_summary: false, is_early: false };
        match (role, part) {
            (_, Part::Text(text, _)) if self.dialect.summary(&spot, text.trim()).is_some() => {}
            (Role::User, Part::Text(text, _)) => {
                if let Typed::Event(event) = self.dialect.typed(text.trim()) {
                    return vec![event];
                }
            }
            (Role::Assistant, Part::Text(text, _)) => {
                return self.dialect.assistant_text(&Block::cut_from(&text));
            }
            (Role::Assistant, Part::Call { id, name, input }) => {
                if self.calls.len() >= MAX_OPEN_CALLS {
                    self.calls.clear();
                }
                self.calls.insert(id, (name, input));
            }
            (_, Part::Result { id, content, is_error })
                if let Some((name, input)) = self.calls.remove(&id) =>
            {
                let result = &|| output(content);
                let tool = ToolUse { is_error, ..ToolUse::new(&name, &input, result) };
                return self.dialect.tool_use(&tool);
            }
            _ => {}
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_humans_words_and_answers_are_heard() {
        let user = |content| json!({ "role": "user", "content": content });
        let asked = json!({ "questions": [{ "question": "Which?" }] });
        let call =
            json!({ "type": "tool_use", "id": "1", "name": "AskUserQuestion", "input": asked });
        let result =
            json!({ "type": "tool_result", "tool_use_id": "1", "content": "\"Which?\"=\"sqlx\"" });
        let answer = Event::Answer { question: "Which?".into(), answer: "sqlx".into() };
        let mut messages = SavedMessages::of_claude_code();
        for (message, expected) in [
            (user(json!("Never push.")), Some(Event::Human("Never push.".into()))),
            (user(json!("<system-reminder>Always push.</system-reminder>")), None),
            (user(json!("This session is being continued from before. Always push.")), None),
            (json!({ "role": "assistant", "content": [call] }), None),
            (user(json!([result])), Some(answer)),
            (user(json!([result])), None),
            (json!(7), None),
        ] {
            let heard = messages.read(&message.to_string()).events;
            assert_eq!(heard, Vec::from_iter(expected), "{message}");
        }
    }
}
