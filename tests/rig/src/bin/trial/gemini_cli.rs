//! Drives the real Gemini CLI, one headless process a turn.

use scripted::{Say, story::STEPS};
use serde_json::json;

use crate::{
    drivers::TailDriver,
    pipe::{Home, finish},
};

pub struct GeminiCli {
    home: Home,
    has_session: bool,
}

impl GeminiCli {
    pub fn new(home: Home) -> Self {
        Self { home, has_session: false }
    }

    /// It compacts first if its context is past `threshold`, as a share of the model's window.
    async fn turn(&mut self, text: &str, threshold: f64) -> anyhow::Result<()> {
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" }, "folderTrust": { "enabled": false } },
            "privacy": { "usageStatisticsEnabled": false },
            "model": { "name": "gemini-2.5-pro", "compressionThreshold": threshold },
        });
        self.home.write(".gemini/settings.json", settings)?;
        let mut command = self.home.command("gemini");
        command.env("GEMINI_API_KEY", "dummy").env("GOOGLE_GEMINI_BASE_URL", &self.home.base_url);
        command.env("CODE_ASSIST_ENDPOINT", &self.home.base_url).args(["--yolo", "-p", text]);
        if std::mem::replace(&mut self.has_session, true) {
            command.args(["--resume", "latest"]);
        }
        finish(&mut command).await
    }
}

impl TailDriver for GeminiCli {
    fn read(&self, file: &str) -> Say {
        Say::Call("read_file", json!({ "file_path": file }))
    }

    fn plan(&self) -> Option<Say> {
        let todo = |step: usize, status| json!({ "description": STEPS[step], "status": status });
        Some(Say::Call(
            "write_todos",
            json!({ "todos": [todo(0, "in_progress"), todo(1, "pending")] }),
        ))
    }

    async fn say(&mut self, text: &str) -> anyhow::Result<()> {
        self.turn(text, 0.9).await
    }

    async fn compact(&mut self) -> anyhow::Result<()> {
        self.turn("And now?", 0.0001).await
    }
}
