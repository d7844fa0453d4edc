//! The real services in a temporary folder and in front of a scripted provider, for the commands
//! that play conversations through them.

use std::time::Duration;

use anyhow::bail;
use config::Config;
use contracts::{Leg, Page};
use ledger::LegQuery;
use runtime::server::Tasks;
use scripted::Provider;
use tempfile::TempDir;

use crate::embedded::{self, Running};

const SETTLEMENT_POLL: Duration = Duration::from_millis(20);
const MAX_SETTLEMENT_POLLS: u32 = 500;

pub struct Sandbox {
    pub running: Running,
    tasks: Tasks,
    _data_dir: TempDir,
}

impl Sandbox {
    /// Only `continuity`, `context_windows`, `extractor` and `budget` are taken from `wanted`, so that
    /// no real upstream is reached and no real state is touched.
    /// An `admin_port` of 0 is any free one.
    pub async fn start(
        wanted: Config,
        provider: &Provider,
        admin_port: u16,
    ) -> anyhow::Result<Self> {
        let data_dir = tempfile::tempdir()?;
        let mut config = Config::from_toml(&format!(
            r#"
            gateway.listen = "127.0.0.1:0"
            admin.listen = "127.0.0.1:{admin_port}"
            upstreams = {{ anthropic = "{0}", openai = "{0}", gemini = "{0}", chatgpt = "{0}" }}
            "#,
            provider.url
        ))?;
        config.data_dir = Some(data_dir.path().into());
        (config.continuity, config.extractor) = (wanted.continuity, wanted.extractor);
        (config.context_windows, config.budget) = (wanted.context_windows, wanted.budget);
        config.continuity.enabled = Some(true);
        let tasks = Tasks::default();
        let running = embedded::start(&config, &tasks).await?;
        Ok(Self { running, tasks, _data_dir: data_dir })
    }

    pub async fn stop(self) {
        self.tasks.stop(Config::default().drain()).await;
    }

    pub async fn settled_legs(&self) -> anyhow::Result<Vec<Leg>> {
        let ledger = &self.running.ledger;
        let page = async |cursor| ledger.legs(&LegQuery { cursor, ..LegQuery::default() }).await;
        for _ in 0..MAX_SETTLEMENT_POLLS {
            let legs = Page::all(page).await?;
            if legs.iter().all(|leg| leg.outcome.is_some()) {
                return Ok(legs);
            }
            tokio::time::sleep(SETTLEMENT_POLL).await;
        }
        bail!("the ledger did not settle every leg")
    }
}
