//! Drives the real Codex through its app server.

use std::cell::RefCell;

use anyhow::{Context, ensure};
use scripted::{
    Say,
    story::{ANSWER, STEPS},
};
use serde_json::{Value, json};

use crate::{
    drivers::{Driver, Start, question},
    pipe::{Home, Pipe},
};

pub enum Compaction {
    Local,
    Remote,
}

pub struct Codex {
    compaction: Compaction,
    /// Codex's default model calls tools from JavaScript, and older ones call them directly.
    older_model: Option<&'static str>,
    /// The model that Codex chose, which each turn must name again.
    model: RefCell<String>,
    home: Home,
}

impl Codex {
    pub fn new(home: Home, older_model: Option<&'static str>, compaction: Compaction) -> Self {
        Self { compaction, older_model, model: RefCell::default(), home }
    }
}

impl Driver for Codex {
    fn tool_calls(&self) -> Vec<Say> {
        let plan = json!({ "plan": [{ "step": STEPS[0], "status": "in_progress" }, { "step": STEPS[1], "status": "pending" }] });
        vec![
            Say::Call("request_user_input", question(("id", json!("library")))),
            // Questions are asked in plan mode, and the plan tool works outside it.
            Say::Text("Noted.".into()),
            match self.older_model {
                Some(_) => Say::Call("update_plan", plan),
                None => Say::Call("exec", format!("text(await tools.update_plan({plan}));").into()),
            },
        ]
    }

    fn read(&self, file: &str) -> Say {
        let command = json!({ "cmd": format!("cat {file}") });
        Say::Call("exec", format!("text(await tools.exec_command({command}));").into())
    }

    async fn open(&self, start: Start<'_>) -> anyhow::Result<(Pipe, String)> {
        let url = format!("{}/v1", self.home.base_url);
        let provider = match self.compaction {
            Compaction::Local => format!(
                "model_provider = 'own'\nmodel_providers.own = {{ name = 'Own', base_url = '{url}', env_key = 'OPENAI_API_KEY' }}"
            ),
            Compaction::Remote => format!("openai_base_url = '{url}'"),
        };
        self.home.write(".codex/config.toml", provider)?;
        self.home.write(".codex/auth.json", json!({ "OPENAI_API_KEY": "sk-dummy" }))?;
        let mut command = self.home.command("codex");
        let settings = ["tools.update_plan.enabled=true", "model_auto_compact_token_limit=100000"];
        for setting in settings
            .map(String::from)
            .into_iter()
            .chain(self.older_model.map(|model| format!("model={model}")))
        {
            command.args(["-c", &setting]);
        }
        let mut pipe =
            Pipe::open(command.arg("app-server").env("OPENAI_API_KEY", "sk-dummy"), &self.home)?;
        let client = json!({ "clientInfo": { "name": "trial", "version": "0" }, "capabilities": { "experimentalApi": true } });
        call(&mut pipe, "initialize", client).await?;
        pipe.send(json!({ "method": "initialized" })).await?;
        let opened = match start {
            Start::New => {
                call(
                    &mut pipe,
                    "thread/start",
                    json!({ "approvalPolicy": "never", "sandbox": "read-only" }),
                )
                .await?
            }
            Start::Resume(thread) => {
                call(&mut pipe, "thread/resume", json!({ "threadId": thread })).await?
            }
            Start::Fork(thread) => {
                call(&mut pipe, "thread/fork", json!({ "threadId": thread })).await?
            }
        };
        let ids =
            [&opened["thread"]["id"], &opened["model"]].map(|id| id.as_str().map(str::to_owned));
        let [Some(thread), Some(model)] = ids else { anyhow::bail!("no thread in {opened}") };
        self.model.replace(model);
        Ok((pipe, thread))
    }

    async fn say(
        &self,
        (pipe, thread): &mut (Pipe, String),
        text: &str,
        asks: bool,
    ) -> anyhow::Result<()> {
        let mode = json!({ "mode": if asks { "plan" } else { "default" }, "settings": { "model": *self.model.borrow() } });
        let input = json!([{ "type": "text", "text": text }]);
        call(
            pipe,
            "turn/start",
            json!({ "threadId": thread, "input": input, "collaborationMode": mode }),
        )
        .await?;
        finish_turn(pipe).await
    }

    async fn compact(&self, (pipe, thread): &mut (Pipe, String)) -> anyhow::Result<()> {
        call(pipe, "thread/compact/start", json!({ "threadId": thread })).await?;
        finish_turn(pipe).await
    }
}

async fn call(pipe: &mut Pipe, method: &str, params: Value) -> anyhow::Result<Value> {
    pipe.send(json!({ "id": method, "method": method, "params": params })).await?;
    loop {
        let message = pipe.receive().await?;
        if message["id"] == method {
            return message
                .get("result")
                .cloned()
                .with_context(|| format!("{method} failed: {message}"));
        }
    }
}

async fn finish_turn(pipe: &mut Pipe) -> anyhow::Result<()> {
    loop {
        let message = pipe.receive().await?;
        if message["method"] == "item/tool/requestUserInput" {
            let answers = json!({ "answers": { "library": { "answers": [ANSWER] } } });
            pipe.send(json!({ "id": message["id"], "result": answers })).await?;
        } else if message["method"] == "turn/completed" {
            ensure!(
                message["params"]["turn"]["status"] == "completed",
                "the turn failed: {message}"
            );
            return Ok(());
        }
    }
}
