//! Turns the base URL that an agent would have used into one that leads there through the gateway.

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, anyhow};
use config::{BaseUrl, Config};
use gateway::Launched;

use super::shared;
use crate::data_dir::DataDir;

/// Where an agent would send its requests.
pub(super) enum Base {
    Url(String),
    /// To the provider that the upstream of this name stands for, under this path.
    Upstream(&'static str, &'static str),
}

impl Base {
    /// This, unless the agent has a setting of its own.
    pub fn unless(self, own: Option<String>) -> Self {
        own.map_or(self, Self::Url)
    }
}

pub(super) struct Routes<'a> {
    config: &'a Config,
    file: Option<&'a Path>,
    data_dir: DataDir,
    /// Started by the first route, so a refusal before that starts nothing.
    gateway: Option<SocketAddr>,
}

impl<'a> Routes<'a> {
    pub fn new(config: &'a Config, file: Option<&'a Path>) -> anyhow::Result<Self> {
        Ok(Self { config, file, data_dir: DataDir::open(config)?, gateway: None })
    }

    pub fn base(&mut self, base: Base) -> anyhow::Result<String> {
        match base {
            Base::Url(url) => self.to(&url),
            Base::Upstream(name, path) => match self.upstream(name)? {
                Some(url) => self.to(&format!("{url}{path}")),
                None => Ok(format!("{}/u/{name}{path}", self.gateway_url()?)),
            },
        }
    }

    /// Returns the path of a file of ours that holds `text`.
    pub fn file(&self, agent: &str, extension: &str, text: &str) -> anyhow::Result<String> {
        Ok(self
            .data_dir
            .write_once(agent, extension, text)
            .context("cannot write in data_dir")?
            .display()
            .to_string())
    }

    /// The URL in this command's configuration or, if that has none, in the running gateway's.
    /// `None` where the gateway holds the credential.
    fn upstream(&mut self, name: &str) -> anyhow::Result<Option<String>> {
        self.gateway()?;
        let (own, usual) = (&self.config.upstreams[name], &Config::from_toml("")?.upstreams[name]);
        match own.api_key_env.is_none() && own.url.to_string() != usual.url.to_string() {
            true => Ok(Some(own.url.to_string())),
            false => self.data_dir.upstream(name),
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
        match (self.upstream("openai")?, self.upstream("chatgpt")?) {
            (Some(openai), Some(chatgpt)) => {
                self.add(&parse(&format!("{openai}/v1"))?, Some(&parse(&chatgpt)?))
            }
            _ => self.base(Base::Upstream("openai", "/v1")),
        }
    }

    fn add(
        &mut self,
        url: &BaseUrl,
        with_chatgpt_login: Option<&BaseUrl>,
    ) -> anyhow::Result<String> {
        let path = Launched::in_data_dir(&self.data_dir.0)
            .add(url, with_chatgpt_login)
            .context("cannot write in data_dir")?;
        Ok(format!("{}{path}", self.gateway_url()?))
    }

    fn gateway_url(&mut self) -> anyhow::Result<String> {
        let address = self.gateway()?;
        self.data_dir.gateway_url(address)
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
