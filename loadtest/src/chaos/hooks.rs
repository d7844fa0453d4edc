//! Claude Code with hooks, which are real processes that report to either gateway.

use std::{path::Path, time::Duration};

use fastrand::Rng;
use rig::Laptop;
use scripted::block_in;
use serde_json::{Value, json};
use tokio::{task::block_in_place, time::sleep};

use super::{front::Front, story::Window};
use crate::fleet;

/// In an outage the block comes with a later event. These take far longer than any fault.
const MAX_LATER_EVENTS: usize = 100;

pub struct Hooks {
    laptop: Laptop,
    session: String,
}

impl Hooks {
    pub fn new(binary: &Path, tenant: &str, session: &str) -> anyhow::Result<Self> {
        let mut laptop = Laptop::new(binary)?;
        laptop.set("HOOKS__API_KEY", &fleet::key_of(tenant));
        Ok(Self { laptop, session: session.into() })
    }

    pub async fn play(
        &mut self,
        front: &Front,
        rng: &mut Rng,
        window: &mut Window,
    ) -> anyhow::Result<()> {
        for prompt in window.prompts() {
            self.send(front, rng, "UserPromptSubmit", json!({ "prompt": prompt }))?;
            sleep(Duration::from_millis(rng.u64(20..200))).await;
        }
        let mut given = self.send(front, rng, "SessionStart", json!({ "source": "compact" }))?;
        given +=
            &self.send(front, rng, "PostCompact", json!({ "compact_summary": "Under way." }))?;
        for _ in 0..MAX_LATER_EVENTS {
            window.block = block_in(&given).map(str::to_owned);
            if window.block.is_some() {
                break;
            }
            sleep(Duration::from_millis(200)).await;
            given = self.send(front, rng, "UserPromptSubmit", json!({ "prompt": "Go on." }))?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        front: &Front,
        rng: &mut Rng,
        name: &str,
        mut event: Value,
    ) -> anyhow::Result<String> {
        self.laptop.set("HOOKS__URL", &front.urls[front.choose(rng)]);
        event["hook_event_name"] = name.into();
        event["session_id"] = self.session.clone().into();
        event["cwd"] = json!(self.laptop.path("orders"));
        block_in_place(|| self.laptop.hook("claude", &event))
    }
}
