//! Turns the base URL that an agent would have used into one that leads there through the gateway.

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, anyhow};
use gateway::Launched;
use runtime::config::{BaseUrl, Config};

use super::shared;
use crate::data_dir::DataDir;

pub(super) struct Routes<'a> {
    config: &'a Config,
    file: Option<&'a Path>,
    pub data_dir: DataDir,
    /// Started by the first route, so a refusal before that starts nothing.
    gateway: Option<SocketAddr>,
}

impl<'a> Routes<'a> {
    pub fn new(config: &'a Config, file: Option<&'a Path>) -> anyhow::Result<Self> {
        Ok(Self { config, file, data_dir: DataDir::open(config)?, gateway: None })
    }

    /// `own` is the agent's setting. Without one, it uses the provider that the configuration's
    /// upstream `name` stands for, under `path`.
    pub fn own_or(
        &mut self,
        own: Option<String>,
        name: &str,
        path: &str,
    ) -> anyhow::Result<String> {
        if let Some(url) = own {
            return self.to(&url);
        }
        let upstream = &self.config.upstreams[name];
        match upstream.api_key_env {
            Some(_) => Ok(format!("http://{}/u/{name}{path}", self.gateway()?)),
            None => self.to(&format!("{}{path}", upstream.url)),
        }
    }

    pub fn to(&mut self, url: &str) -> anyhow::Result<String> {
        let url = parse(url)?;
        let gateway = self.gateway()?;
        // An agent that another has launched, or that was set up by hand, is there already.
        if [gateway.to_string(), format!("localhost:{}", gateway.port())]
            .contains(&url.host().to_owned())
        {
            return Ok(url.to_string());
        }
        self.add(&url, None)
    }

    /// OpenAI's API or, for a request with that login, ChatGPT.
    pub fn openai_or_chatgpt(&mut self) -> anyhow::Result<String> {
        let (openai, chatgpt) =
            (&self.config.upstreams["openai"], &self.config.upstreams["chatgpt"]);
        if openai.api_key_env.is_some() {
            return self.own_or(None, "openai", "/v1");
        }
        self.add(&parse(&format!("{}/v1", openai.url))?, Some(&chatgpt.url))
    }

    fn add(
        &mut self,
        url: &BaseUrl,
        with_chatgpt_login: Option<&BaseUrl>,
    ) -> anyhow::Result<String> {
        let path = Launched::in_data_dir(&self.data_dir.0)
            .add(url, with_chatgpt_login)
            .context("cannot write in data_dir")?;
        Ok(format!("http://{}{path}", self.gateway()?))
    }

    fn gateway(&mut self) -> anyhow::Result<SocketAddr> {
        let address = self.gateway.map_or_else(|| shared::join(&self.data_dir, self.file), Ok)?;
        Ok(*self.gateway.insert(address))
    }
}

/// The message leaves the URL out, since it may hold a password.
fn parse(url: &str) -> anyhow::Result<BaseUrl> {
    url.trim().parse().map_err(|expected| anyhow!("its base URL must be {expected}"))
}
