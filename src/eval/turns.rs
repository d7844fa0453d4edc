//! Reads a conversation's messages, in our own short form or as OpenAI's and Anthropic's APIs take them.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

/// The tool of a result whose call is not in the conversation.
const ANY_TOOL: &str = "Read";

#[derive(Debug, PartialEq, Eq)]
pub enum Turn {
    User(String),
    Assistant(String),
    Tool { name: String, input: Value, result: String },
    Compaction,
}

#[derive(Default)]
struct Conversation {
    turns: Vec<Turn>,
    /// The name and input of each call that has no result yet, by its id.
    calls: HashMap<String, (String, Value)>,
}

pub fn read(messages: &[Value]) -> anyhow::Result<Vec<Turn>> {
    let mut conversation = Conversation::default();
    for (message, number) in messages.iter().zip(1..) {
        conversation.add(message).with_context(|| format!("message {number}"))?;
    }
    Ok(conversation.turns)
}

impl Conversation {
    fn add(&mut self, message: &Value) -> anyhow::Result<()> {
        let Some(role) = message["role"].as_str() else { return self.add_item(message) };
        match &role.trim().to_lowercase()[..] {
            "user" => self.add_content(content(message)?, Turn::User),
            "assistant" => {
                let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
                let only_calls = !calls.is_empty() || message["function_call"].is_object();
                let content = content(message)
                    .or_else(|error| only_calls.then_some(&Value::Null).ok_or(error))?;
                self.add_content(content, Turn::Assistant);
                calls.iter().for_each(|call| self.add_call(&call["id"], &call["function"]));
            }
            "tool" | "function" => self.add_result(&message["tool_call_id"], content(message)?),
            "compaction" => self.turns.push(Turn::Compaction),
            "system" | "developer" => {}
            role => bail!("the role `{role}` is not user, assistant, tool, system or compaction"),
        }
        Ok(())
    }

    /// In OpenAI's Responses, calls, results and reasoning stand between the messages.
    fn add_item(&mut self, item: &Value) -> anyhow::Result<()> {
        match item["type"].as_str().filter(|kind| *kind != "message").context("it has no `role`")? {
            "function_call" => self.add_call(&item["call_id"], item),
            "function_call_output" => self.add_result(&item["call_id"], &item["output"]),
            _ => {}
        }
        Ok(())
    }

    /// In Anthropic's form, results come before a message's text and calls come after it.
    fn add_content(&mut self, content: &Value, turn: fn(String) -> Turn) {
        for part in content.as_array().into_iter().flatten() {
            match part["type"].as_str() {
                Some("tool_use") => self.add_call(&part["id"], part),
                Some("tool_result") => self.add_result(&part["tool_use_id"], &part["content"]),
                _ => {}
            }
        }
        self.turns.extend(Some(text(content)).filter(|text| !text.trim().is_empty()).map(turn));
    }

    fn add_call(&mut self, id: &Value, call: &Value) {
        let arguments = call["arguments"].as_str().and_then(|json| serde_json::from_str(json).ok());
        let input = arguments.or(call.get("input").cloned()).unwrap_or(json!({}));
        self.calls
            .insert(id.to_string(), (call["name"].as_str().unwrap_or(ANY_TOOL).into(), input));
    }

    fn add_result(&mut self, id: &Value, content: &Value) {
        let (name, input) =
            self.calls.remove(&id.to_string()).unwrap_or((ANY_TOOL.into(), json!({})));
        self.turns.push(Turn::Tool { name, input, result: text(content) });
    }
}

fn content(message: &Value) -> anyhow::Result<&Value> {
    let content = message.get("text").or(message.get("content")).context("it has no `content`")?;
    ensure!(
        content.is_string() || content.is_array() || content.is_null() || message["role"] == "tool",
        "its `content` is neither text nor a list of parts"
    );
    Ok(content)
}

/// Pictures, files and reasoning have none.
fn text(content: &Value) -> String {
    let is_text = |part: &&Value| {
        part["type"]
            .as_str()
            .is_none_or(|kind| matches!(kind, "text" | "input_text" | "output_text"))
    };
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter(is_text)
            .filter_map(|part| part.as_str().or(part["text"].as_str()))
            .join("\n\n"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_turns() {
        let input = json!({ "q": 1 });
        let chat = json!([
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": [{ "type": "text", "text": "Hi." }, { "type": "image_url" }] },
            { "role": "assistant", "content": null,
              "tool_calls": [{ "id": "a", "function": { "name": "Ask", "arguments": input.to_string() } }] },
            { "role": "tool", "tool_call_id": "a", "content": "Found." },
            { "role": "user", "content": "Go on." },
            { "role": "assistant", "content": "Done." },
        ]);
        let anthropic = json!([
            { "role": "user", "content": "Hi." },
            { "role": "assistant", "content": [
                { "type": "thinking", "thinking": "Hm." },
                { "type": "tool_use", "id": "a", "name": "Ask", "input": input }] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "a", "content": [{ "type": "text", "text": "Found." }] },
                { "type": "text", "text": "Go on." }] },
            { "role": "assistant", "content": [{ "type": "text", "text": "Done." }] },
        ]);
        let responses = json!([
            { "role": "developer", "content": "Be brief." },
            { "type": "message", "role": "user", "content": [{ "type": "input_text", "text": "Hi." }] },
            { "type": "reasoning", "summary": [] },
            { "type": "function_call", "call_id": "a", "name": "Ask", "arguments": input.to_string() },
            { "type": "function_call_output", "call_id": "a", "output": "Found." },
            { "role": "user", "text": "Go on." },
            { "role": "assistant", "content": [{ "type": "output_text", "text": "Done." }] },
        ]);
        let expected = [
            Turn::User("Hi.".into()),
            Turn::Tool { name: "Ask".into(), input, result: "Found.".into() },
            Turn::User("Go on.".into()),
            Turn::Assistant("Done.".into()),
        ];
        for messages in [chat, anthropic, responses] {
            assert_eq!(read(messages.as_array().unwrap()).unwrap(), expected, "{messages}");
        }
    }
}
