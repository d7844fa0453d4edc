//! Drives the real Pi in its RPC mode.

use anyhow::ensure;
use scripted::{Api, Say};
use serde_json::json;

use crate::{
    drivers::TailDriver,
    pipe::{Home, Pipe},
};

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
        let mut command = home.command("pi");
        command.args(["--mode", "rpc", "--offline", "--model", "own/scripted"]);
        Ok(Self { pipe: Pipe::open(&mut command, &home)?, _home: home })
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
        self.pipe.send(json!({ "type": "compact" })).await?;
        loop {
            let message = self.pipe.receive().await?;
            if message["command"] == "compact" {
                ensure!(message["success"] == true, "the compaction failed: {message}");
                return Ok(());
            }
        }
    }
}
