//! What a hook writes to its standard output. It never stops or changes what the agent is doing.

use serde_json::{Value, json};

use super::{Agent, Call, EventKind};

impl Call {
    /// `text` is for the model, and `notice` for the user alone.
    pub fn answer(&self, text: Option<&str>, notice: Option<&str>) -> String {
        let (name, kind) = (self.point.name, self.point.kind);
        let for_model = match (self.agent, text) {
            (Agent::Cursor, Some(text)) => Some(json!({ "additional_context": text })),
            (Agent::Cursor, None) => {
                (kind == EventKind::Prompt).then(|| json!({ "continue": true }))
            }
            (Agent::Copilot, Some(text)) => Some(json!({ "additionalContext": text })),
            (_, Some(text)) if kind == EventKind::Request => {
                let request = json!({ "messages": self.opening_with(text) });
                Some(
                    json!({ "hookSpecificOutput": { "hookEventName": name, "llm_request": request } }),
                )
            }
            (_, Some(text)) => Some(
                json!({ "hookSpecificOutput": { "hookEventName": name, "additionalContext": text } }),
            ),
            (_, None) => None,
        };
        let lines = match (self.agent, notice) {
            (_, None) => [None, for_model],
            (Agent::Copilot, _) => {
                [Some(json!({ "type": "progress", "message": notice })), for_model]
            }
            _ => {
                let mut answer = for_model.unwrap_or_default();
                answer["systemMessage"] = notice.into();
                [None, Some(answer)]
            }
        };
        lines.into_iter().flatten().map(|line| format!("{line}\n")).collect()
    }

    /// Gemini CLI rewrites as many of its messages as it is given back, and leaves the rest alone.
    fn opening_with(&self, block: &str) -> Vec<Value> {
        let mut opening = self.opening.clone();
        opening.last_mut().into_iter().for_each(|(_, summary)| *summary += &format!("\n\n{block}"));
        opening
            .into_iter()
            .map(|(role, content)| json!({ "role": role, "content": content }))
            .collect()
    }
}
