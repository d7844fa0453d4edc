//! Carryover's own processes, embedded or as a fleet, in front of a scripted provider.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use axum::http::Request;
use contracts::{Leg, Page};
use scripted::send;
use tempfile::TempDir;

use crate::{Process, Provider, Server, eventually, free_port, postgres_database};

/// What a fleet signs blocks with.
pub const SECRET: &str = "the fleet's secret";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Embedded,
    Fleet,
}

pub struct Service {
    pub process: Process,
    /// Where agents connect, if it is a gateway.
    pub url: String,
    pub admin: String,
    command: Command,
    log: PathBuf,
    admin_port: u16,
}

impl Service {
    /// On the same ports, and with the same log.
    pub fn restart(&mut self) -> anyhow::Result<()> {
        self.process.kill();
        self.process = Process::start(&mut self.command, &self.log, self.admin_port)?;
        Ok(())
    }

    pub async fn probe(&self, path: &str) -> Option<u16> {
        let reply = send((Request::get(format!("{}{path}", self.admin)), ())).await;
        reply.ok().map(|reply| reply.status.as_u16())
    }

    pub async fn metrics(&self) -> String {
        let reply = send((Request::get(format!("{}/metrics", self.admin)), ())).await;
        reply.map(|reply| String::from_utf8_lossy(&reply.body).into_owned()).unwrap_or_default()
    }

    /// The count of `carryover_NAME_total` whose label is `value`.
    pub async fn count(&self, name: &str, value: &str) -> u64 {
        let metrics = self.metrics().await;
        let mut lines =
            metrics.lines().filter(|line| line.starts_with(&format!("carryover_{name}_total{{")));
        lines
            .find_map(|line| line.split_once(&format!("=\"{value}\"}} "))?.1.parse().ok())
            .unwrap_or(0)
    }

    pub async fn counts_up_to(&self, name: &str, value: &str, least: u64) -> anyhow::Result<()> {
        let what = format!("{least} of {name} {value}");
        eventually(&what, async || (self.count(name, value).await >= least).then_some(())).await
    }
}

pub struct Deployment {
    /// The gateway first, then a fleet's ledger and worker, then whatever was added.
    pub services: Vec<Service>,
    pub nats: Option<Server>,
    pub redis: Option<Server>,
    pub environment: Vec<(String, String)>,
    /// Sent to the ledger's API.
    pub admin_key: Option<String>,
    binary: PathBuf,
    folder: TempDir,
}

/// A route to a scripted provider, at 0.15 and 0.60 USD per million tokens.
pub fn route(name: &str, protocol: &str, url: &str) -> String {
    format!(
        "[[extractor.routes]]\nname = '{name}'\nprotocol = '{protocol}'\nbase_url = '{url}/v1'\n\
         model = '{name}-model'\napi_key_env = 'ROUTE_KEY'\nprice = {{ input = '0.15', output = '0.60' }}\n"
    )
}

impl Deployment {
    /// Every upstream is `provider`. The wiring is in variables, and `toml` is the whole file.
    pub fn start(
        kind: Kind,
        binary: &Path,
        provider: &Provider,
        toml: &str,
    ) -> anyhow::Result<Self> {
        let mut this = Self::idle(binary, toml)?;
        this.forward_to(&provider.url);
        if kind == Kind::Embedded {
            this.add("up")?;
            return Ok(this);
        }
        let (nats, redis) = (Server::nats()?, Server::redis()?);
        this.set("NATS__URL", &nats.url);
        this.set("REDIS__URL", &redis.url);
        this.set("LEDGER__DATABASE_URL", &postgres_database()?);
        this.set("SECRET", SECRET);
        this.set("CONTINUITY__ENABLED", "true");
        (this.nats, this.redis) = (Some(nats), Some(redis));
        this.add("gateway")?;
        let ledger = this.add("ledger")?.admin.clone();
        this.set("LEDGER__URL", &ledger);
        this.add("extractor")?;
        Ok(this)
    }

    /// An embedded one whose file names its own upstreams, with more variables for their keys.
    pub fn of_file(binary: &Path, toml: &str, variables: &[(&str, &str)]) -> anyhow::Result<Self> {
        let mut this = Self::idle(binary, toml)?;
        this.environment.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        this.add("up")?;
        Ok(this)
    }

    /// One with no process yet.
    pub fn idle(binary: &Path, toml: &str) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("config.toml"), toml)?;
        let environment = vec![("ROUTE_KEY".into(), "route-key".into())];
        let mut this = Self {
            services: Vec::new(),
            nats: None,
            redis: None,
            environment,
            admin_key: None,
            binary: binary.into(),
            folder,
        };
        this.set("DATA_DIR", &this.data_dir().display().to_string());
        Ok(this)
    }

    /// Makes `url` every upstream of the processes that start from now on.
    pub fn forward_to(&mut self, url: &str) {
        for upstream in ["ANTHROPIC", "OPENAI", "GEMINI", "CHATGPT"] {
            self.set(&format!("UPSTREAMS__{upstream}"), url);
        }
    }

    /// Sets a key for the processes that start from now on.
    pub fn set(&mut self, key: &str, value: &str) {
        self.environment.push((format!("CARRYOVER_{key}"), value.into()));
    }

    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args([name, "--config", "config.toml"]).current_dir(&self.folder);
        command.env_clear().env("HOME", self.folder.path()).envs(self.environment.clone());
        command
    }

    /// Starts one more process.
    pub fn add(&mut self, name: &str) -> anyhow::Result<&Service> {
        let (port, admin_port) = (free_port(), free_port());
        let (address, admin) = (format!("127.0.0.1:{port}"), format!("127.0.0.1:{admin_port}"));
        let mut command = self.command(name);
        command.env("CARRYOVER_GATEWAY__LISTEN", &address).env("CARRYOVER_ADMIN__LISTEN", &admin);
        let log = self.folder.path().join(format!("{name}-{admin_port}.log"));
        let process = Process::start(&mut command, &log, admin_port)?;
        self.services.push(Service {
            process,
            url: format!("http://{address}"),
            admin: format!("http://{admin}"),
            command,
            log,
            admin_port,
        });
        self.services.last().context("no service")
    }

    /// Kills a gateway, and starts a new one in its place in `services`.
    pub fn restart(&mut self, index: usize) -> anyhow::Result<()> {
        self.services[index].process.kill();
        self.add(if self.nats.is_some() { "gateway" } else { "up" })?;
        self.services.swap_remove(index);
        Ok(())
    }

    /// The file that every process was given.
    pub fn config_file(&self) -> PathBuf {
        self.folder.path().join("config.toml")
    }

    /// Where `up` keeps its state.
    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn gateway(&self) -> &Service {
        &self.services[0]
    }

    pub fn url(&self) -> &str {
        &self.gateway().url
    }

    pub fn ledger(&self) -> &Service {
        &self.services[if self.nats.is_some() { 1 } else { 0 }]
    }

    pub fn worker(&self) -> &Service {
        &self.services[if self.nats.is_some() { 2 } else { 0 }]
    }

    pub async fn legs(&self) -> anyhow::Result<Vec<Leg>> {
        let head = Request::get(format!("{}/v1/legs?limit=1000", self.ledger().admin));
        let head = self
            .admin_key
            .iter()
            .fold(head, |head, key| head.header("authorization", format!("Bearer {key}")));
        let reply = send((head, ())).await?;
        Ok(serde_json::from_slice::<Page<Leg>>(&reply.body)?.data)
    }

    /// Every leg, once there are at least `count` and none is open.
    pub async fn settled_legs(&self, count: usize) -> anyhow::Result<Vec<Leg>> {
        let settled =
            |legs: &Vec<Leg>| legs.len() >= count && legs.iter().all(|leg| leg.outcome.is_some());
        eventually(&format!("{count} settled legs"), async || {
            self.legs().await.ok().filter(settled)
        })
        .await
    }
}
