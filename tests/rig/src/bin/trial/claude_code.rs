//! Drives the real Claude Code in its headless mode.

use anyhow::ensure;
use scripted::{
    Say,
    story::{ANSWER, QUESTION, STEPS},
};
use serde_json::json;

use crate::{
    drivers::{Driver, Start, question},
    pipe::{Home, Pipe},
};

/// A call whose content or description opens with this is refused, in the words that follow.
pub const REFUSED: &str = "refused: ";
/// As the terminal words a refusal. Without one, whoever drives Claude Code gives the words.
const REFUSAL: &str = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";

pub struct ClaudeCode {
    pub home: Home,
    pub hints: bool,
    pub key: &'static str,
}

impl Driver for ClaudeCode {
    fn tool_calls(&self) -> Vec<Say> {
        let create =
            |step| Say::Call("TaskCreate", json!({ "subject": step, "description": step }));
        vec![
            Say::Call(
                "ToolSearch",
                json!({ "query": "select:TaskCreate,TaskUpdate", "max_results": 5 }),
            ),
            create(STEPS[0]),
            create(STEPS[1]),
            Say::Call("TaskUpdate", json!({ "taskId": "1", "status": "in_progress" })),
            Say::Call("AskUserQuestion", question(("multiSelect", json!(false)))),
        ]
    }

    fn read(&self, file: &str) -> Say {
        Say::Call("Read", json!({ "file_path": self.home.path("orders").join(file) }))
    }

    async fn open(&self, start: Start<'_>) -> anyhow::Result<(Pipe, String)> {
        let mut command = self.home.command("claude");
        command.args([
            "-p",
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
            "--verbose",
        ]);
        command.args(["--permission-prompt-tool", "stdio", "--autocompact", "200000"]);
        // Its settings outrank its environment, so this is the harder case for `carryover run`.
        self.home.write(
            ".claude/settings.json",
            json!({ "env": { "ANTHROPIC_BASE_URL": self.home.base_url } }),
        )?;
        command.env("ANTHROPIC_API_KEY", self.key);
        command
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1");
        command.env("CLAUDE_CODE_GATEWAY_HINT_HEADERS", u8::from(self.hints).to_string());
        let session = "0c0ffee0-0000-4000-8000-000000000001";
        match start {
            Start::New => command.args(["--session-id", session]),
            Start::Resume(session) => command.args(["--resume", session]),
            Start::Fork(session) => command.args(["--resume", session, "--fork-session"]),
        };
        Ok((Pipe::open(&mut command, &self.home)?, session.into()))
    }

    async fn say(
        &self,
        (pipe, _): &mut (Pipe, String),
        text: &str,
        _asks: bool,
    ) -> anyhow::Result<()> {
        pipe.send(json!({ "type": "user", "message": { "role": "user", "content": text } }))
            .await?;
        loop {
            let message = pipe.receive().await?;
            if message["type"] == "control_request" {
                let mut input = message["request"]["input"].clone();
                if message["request"]["tool_name"] == "AskUserQuestion" {
                    input["answers"] = json!({ QUESTION: ANSWER });
                }
                let allowed = match input["content"]
                    .as_str()
                    .or(input["description"].as_str())
                    .and_then(|it| it.strip_prefix(REFUSED))
                {
                    Some(words) => {
                        json!({ "behavior": "deny", "message": format!("{REFUSAL}{words}") })
                    }
                    None => json!({ "behavior": "allow", "updatedInput": input }),
                };
                let response = json!({ "subtype": "success", "request_id": message["request_id"], "response": allowed });
                pipe.send(json!({ "type": "control_response", "response": response })).await?;
            } else if message["type"] == "result" {
                ensure!(message["is_error"] == false, "the turn failed: {message}");
                return Ok(());
            }
        }
    }

    async fn compact(&self, session: &mut (Pipe, String)) -> anyhow::Result<()> {
        self.say(session, "/compact", false).await
    }
}
