//! Puts a changed configuration file in force, or says why not.
//!
//! The file is read again at SIGHUP, and also watched, because Kubernetes replaces a mounted file
//! without a signal.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use config::{Command, Config, Invalid};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::services::Services;

/// A change counts once it has been seen twice, so a file is not read halfway through its writing.
const LOOK_EVERY: Duration = Duration::from_millis(750);

runtime::metrics! {
    RELOADS: Counter("carryover_reloads_total", "result", "Changes of the configuration file.");
    REFUSED: Gauge("carryover_config_refused", &[],
        "1 while the configuration file is not the one in force, because it was refused.");
}

pub struct WatchedFile {
    file: PathBuf,
    /// As it was when it was last acted on.
    text: Result<String, Invalid>,
    hang_ups: Signal,
}

impl WatchedFile {
    pub fn load(file: &Path) -> anyhow::Result<(Config, Self)> {
        let text = Config::text_of(file)?;
        let hang_ups = signal(SignalKind::hangup())?;
        Ok((Config::of_text(file, &text)?, Self { file: file.into(), text: Ok(text), hang_ups }))
    }

    pub async fn follow(
        mut self,
        command: Command,
        running: &Config,
        services: &mut Services,
    ) -> Infallible {
        RELOADS.start(&["applied", "refused"]);
        REFUSED.set(&[], Some(0.0));
        let mut in_force = (running.clone(), self.text.clone().unwrap_or_default());
        loop {
            self.text = self.change().await;
            let reloaded = self.reload(command, running, services).await;
            if reloaded.is_err() {
                self.revoke(&in_force, services);
            }
            REFUSED.set(&[], Some(f64::from(reloaded.is_err())));
            RELOADS.count(if reloaded.is_ok() { "applied" } else { "refused" });
            match reloaded {
                Ok(config) => {
                    in_force = (config, self.text.clone().unwrap_or_default());
                    tracing::info!("reloaded the configuration");
                }
                Err(error) => tracing::error!("the old configuration stays in force: {error:#}"),
            }
        }
    }

    /// A mistake elsewhere in the file must not keep a key alive. An empty file is being rewritten.
    fn revoke(&self, (config, old): &(Config, String), services: &Services) {
        let Some(new) = self.text.as_ref().ok().filter(|text| !text.trim().is_empty()) else {
            return;
        };
        let mut config = config.clone();
        match (config.revoke(old, new), services.change_keys(&config)) {
            (_, Err(error)) => tracing::error!(%error, "could not revoke keys"),
            (0, Ok(())) => {}
            (keys, Ok(())) => tracing::warn!(keys, "revoked the keys that the refused file drops"),
        }
    }

    async fn change(&mut self) -> Result<String, Invalid> {
        let mut last = None;
        loop {
            let is_asked = tokio::time::timeout(LOOK_EVERY, self.hang_ups.recv()).await.is_ok();
            let text = Config::text_of(&self.file);
            if is_asked || (text != self.text && last.as_ref() == Some(&text)) {
                return text;
            }
            last = Some(text);
        }
    }

    async fn reload(
        &self,
        command: Command,
        running: &Config,
        services: &mut Services,
    ) -> anyhow::Result<Config> {
        let text = self.text.clone()?;
        // It would be valid, and would send every request to the providers' public APIs.
        anyhow::ensure!(
            !text.trim().is_empty(),
            "the file is empty; restart to run on the defaults"
        );
        let mut config = Config::of_text(&self.file, &text)?;
        let fixed = config.keep_fixed(running);
        if !fixed.is_empty() {
            tracing::warn!(keys = fixed.join(", "), "these keys change only at a restart");
        }
        let config = config.checked_for(command)?;
        let worker = services.new_worker(&config).await?;
        services.apply(&config, worker).map(|()| config)
    }
}
