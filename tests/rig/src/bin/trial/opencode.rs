//! Drives the real OpenCode through its server.

use anyhow::{Context, ensure};
use axum::http::Request;
use scripted::{Api, Say, send, story::STEPS};
use serde_json::{Value, json};

use crate::{
    drivers::{Back, RewindDriver, TailDriver},
    pipe::{Home, Pipe},
};

pub struct OpenCode {
    session_url: String,
    _server: Pipe,
    home: Home,
}

impl OpenCode {
    pub async fn open(home: Home, api: Api) -> anyhow::Result<Self> {
        let package = match api {
            Api::Messages => "@ai-sdk/anthropic",
            Api::Responses => "@ai-sdk/openai",
            Api::Chat => "@ai-sdk/openai-compatible",
            Api::Gemini => "@ai-sdk/google",
        };
        let provider = json!({
            "npm": package,
            "options": { "baseURL": format!("{}/v1", home.base_url), "apiKey": "sk-dummy" },
            "models": { "scripted": { "limit": { "context": 200_000, "output": 8000 } } },
        });
        home.write(
            ".config/opencode/opencode.jsonc",
            format!(
                "// Mine\n{}",
                json!({ "model": "own/scripted", "provider": { "own": provider } })
            ),
        )?;
        let (mut command, port) = (home.command("opencode"), rig::free_port());
        command
            .args(["serve", "--port", &port.to_string()])
            .args(home.hooks.is_none().then_some("--pure"))
            // With any plugin, it first tries to install its own package for plugins.
            .env("npm_config_offline", "true")
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1");
        let server = Pipe::open(&mut command, &home)?;
        let url = format!("http://127.0.0.1:{port}/session");
        let attempt = async || {
            tokio::time::timeout(rig::PATIENCE / 6, post(&url, json!({}))).await.ok()?.ok()
        };
        let session = rig::eventually("OpenCode's server", attempt).await?;
        Ok(Self {
            session_url: format!("{url}/{}", session["id"].as_str().context("no session")?),
            _server: server,
            home,
        })
    }
}

impl TailDriver for OpenCode {
    fn read(&self, file: &str) -> Say {
        Say::Call(
            "bash",
            json!({ "command": format!("cat {}", self.home.path("orders").join(file).display()), "description": "Read" }),
        )
    }

    fn plan(&self) -> Option<Say> {
        let todo = |step: usize, status| json!({ "content": STEPS[step], "status": status, "priority": "high" });
        Some(Say::Call(
            "todowrite",
            json!({ "todos": [todo(0, "in_progress"), todo(1, "pending")] }),
        ))
    }

    async fn say(&mut self, text: &str) -> anyhow::Result<()> {
        let reply = post(
            &format!("{}/message", self.session_url),
            json!({ "parts": [{ "type": "text", "text": text }] }),
        )
        .await?;
        ensure!(reply["info"]["error"].is_null(), "the turn failed: {reply}");
        Ok(())
    }

    async fn compact(&mut self) -> anyhow::Result<()> {
        post(
            &format!("{}/summarize", self.session_url),
            json!({ "providerID": "own", "modelID": "scripted" }),
        )
        .await
        .map(drop)
    }
}

impl RewindDriver for OpenCode {
    async fn go_back(&mut self, how: Back, text: &str) -> anyhow::Result<()> {
        let url = self.session_url.clone();
        let listed = send((Request::get(format!("{url}/message")), ())).await?.json();
        let prompt =
            listed.as_array().into_iter().flatten().find(|it| it["parts"][0]["text"] == text);
        let place = json!({ "messageID": prompt.context("no such prompt")?["info"]["id"] });
        let action = match how {
            Back::Rewind => "revert",
            Back::Fork => "fork",
        };
        let session = post(&format!("{url}/{action}"), place).await?;
        let (sessions, _) = url.rsplit_once('/').context("no session")?;
        self.session_url = format!("{sessions}/{}", session["id"].as_str().context("no session")?);
        Ok(())
    }
}

async fn post(url: &str, body: Value) -> anyhow::Result<Value> {
    let request = (Request::post(url).header("content-type", "application/json"), body.to_string());
    let reply = tokio::time::timeout(rig::PATIENCE, send(request)).await??;
    ensure!(reply.status.is_success(), "OpenCode answered {reply:?}");
    Ok(reply.json())
}
