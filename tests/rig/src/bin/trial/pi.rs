//! Drives the real Pi in its RPC mode.

use anyhow::{Context, ensure};
use scripted::{Api, Say};
use serde_json::{Value, json};

use crate::{
    drivers::{Back, RewindDriver, TailDriver},
    pipe::{Home, Pipe},
};

/// Pi's RPC mode has no command for what `/tree` does.
const REWIND: &str = r#"export default (pi) =>
  pi.registerCommand("rewind", { handler: (id, context) => context.navigateTree(id, { summarize: false }) });
"#;

pub struct Pi {
    pipe: Pipe,
    _home: Home,
}

impl Pi {
    pub fn open(home: Home, api: Api) -> anyhow::Result<Self> {
        let (api, version) = match api {
            Api::Messages => ("anthropic-messages", ""),
            Api::Responses => ("openai-responses", "/v1"),
            Api::Chat => ("openai-completions", "/v1"),
            Api::Gemini => ("google-generative-ai", "/v1beta"),
        };
        let provider = json!({
            "baseUrl": format!("{}{version}", home.base_url),
            "api": api,
            "apiKey": "sk-dummy",
            "models": [{ "id": "scripted", "contextWindow": 200_000 }],
        });
        home.write(".pi/agent/models.json", json!({ "providers": { "own": provider } }))?;
        home.write(
            ".pi/agent/settings.json",
            json!({ "compaction": { "keepRecentTokens": 5000 } }),
        )?;
        home.write(".pi/agent/extensions/rewind.js", REWIND)?;
        let mut command = home.command("pi");
        command.args(["--mode", "rpc", "--offline", "--model", "own/scripted"]);
        Ok(Self { pipe: Pipe::open(&mut command, &home)?, _home: home })
    }

    async fn call(&mut self, command: Value) -> anyhow::Result<Value> {
        self.pipe.send(command.clone()).await?;
        loop {
            let message = self.pipe.receive().await?;
            if message["command"] == command["type"] {
                ensure!(message["success"] == true, "{command} failed: {message}");
                return Ok(message);
            }
        }
    }
}

impl TailDriver for Pi {
    fn read(&self, file: &str) -> Say {
        Say::Call("read", json!({ "path": file }))
    }

    fn plan(&self) -> Option<Say> {
        None
    }

    async fn say(&mut self, text: &str) -> anyhow::Result<()> {
        self.pipe.send(json!({ "type": "prompt", "message": text })).await?;
        loop {
            let message = self.pipe.receive().await?;
            ensure!(
                message["success"] != false && message["message"]["stopReason"] != "error",
                "the turn failed: {message}"
            );
            if message["type"] == "agent_settled" {
                return Ok(());
            }
        }
    }

    async fn compact(&mut self) -> anyhow::Result<()> {
        self.call(json!({ "type": "compact" })).await.map(drop)
    }
}

impl RewindDriver for Pi {
    async fn go_back(&mut self, how: Back, text: &str) -> anyhow::Result<()> {
        let listed = self.call(json!({ "type": "get_fork_messages" })).await?;
        let mut prompts = listed["data"]["messages"].as_array().into_iter().flatten();
        let id = prompts.find(|it| it["text"] == text).and_then(|it| it["entryId"].as_str());
        let id = id.context("no such prompt")?;
        let command = match how {
            Back::Rewind => json!({ "type": "prompt", "message": format!("/rewind {id}") }),
            Back::Fork => json!({ "type": "fork", "entryId": id }),
        };
        self.call(command).await.map(drop)
    }
}
