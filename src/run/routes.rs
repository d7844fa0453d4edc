//! Turns the base URL that an agent would have used into one that leads there through the gateway.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use capsule::{Hasher, Hex};
use config::{BaseUrl, Config};
use gateway::{Launched, LaunchedUpstream, Session};
use runtime::client::{self, Connector, Network};

use super::{Launch, Place, Wire, gateway::join, settings::var};
use crate::{data_dir::Listening, project, terminal};

/// At 0, Node.js accepts any certificate.
pub(super) const TRUSTS_ANYONE: &str = "NODE_TLS_REJECT_UNAUTHORIZED";
const MAX_WAIT_FOR_PROVIDER: Duration = Duration::from_secs(5);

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

/// What a redirect would do to the agent. `--gateway` accepts it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unwanted(&'static str);

/// The way that the user has chosen is down. Hooks would send the agent's requests elsewhere.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct ChosenWayIsDown(String);

pub(super) struct Routes<'a> {
    pub place: Place<'a>,
    /// The user has asked for the gateway, whatever that changes.
    is_insisted_on: bool,
    /// It leads elsewhere than the agent would have gone by itself, as the user has configured.
    is_rerouted: bool,
    /// An agent's module sets these three before it asks for its first route.
    pub session: Session,
    pub hidden_headers: &'static [&'static str],
    pub trusts_anyone: bool,
    /// Joined by the first route, so a refusal before that starts nothing.
    gateway: Option<(Listening, PathBuf)>,
    providers: Vec<BaseUrl>,
    /// Which of those the agent's model is at, where it has several.
    chosen: Option<BaseUrl>,
}

impl<'a> Routes<'a> {
    pub fn new(place: Place<'a>, is_insisted_on: bool) -> Self {
        let session = session(place.config, Network::of(var));
        Self {
            place,
            is_insisted_on,
            session,
            hidden_headers: &[],
            is_rerouted: false,
            chosen: None,
            trusts_anyone: var(TRUSTS_ANYONE).is_some_and(|it| it == "0"),
            gateway: None,
            providers: Vec::new(),
        }
    }

    pub async fn redirect(mut self, wire: Wire, launch: &mut Launch) -> anyhow::Result<()> {
        let wired = async {
            wire(launch, &mut self)?;
            self.check_network().await
        };
        if let Err(obstacle) = wired.await {
            self.gateway.inspect(|(_, joined)| drop(fs::remove_file(joined)));
            return Err(obstacle);
        }
        launch.variables.extend(self.proxy_exceptions());
        Ok(())
    }

    /// For an agent whose own files can set its proxy and its authorities.
    pub fn use_network(&mut self, network: Network) {
        self.session = session(self.place.config, network);
    }

    /// The variables that keep the agent from sending its proxy the requests for the gateway.
    pub fn proxy_exceptions(&self) -> Vec<(&'static str, String)> {
        let Network { no_proxy, .. } = &self.session.network;
        let hosts = match no_proxy.as_deref() {
            _ if !self.session.network.has_proxy() => return Vec::new(),
            Some("*") => return Vec::new(),
            Some(hosts) => format!("{hosts},127.0.0.1,::1"),
            None => "127.0.0.1,::1".into(),
        };
        ["NO_PROXY", "no_proxy"].map(|name| (name, hosts.clone())).into()
    }

    /// Fails with `change`, which says what a redirect would do to the agent, unless the user insists.
    pub fn spare(&self, change: &'static str) -> anyhow::Result<()> {
        ensure!(self.is_insisted_on, Unwanted(change));
        Ok(())
    }

    /// The same, unless the user has named another way to the upstream `name` than its provider's own.
    pub fn spare_at_own(&self, name: &str, change: &'static str) -> anyhow::Result<()> {
        let up = self.place.data_dir.listening();
        let is_usual = self.own_upstream(name).is_none()
            && up.is_none_or(|up| up.upstreams.get(name) == Some(&usual_upstream(name)));
        if is_usual && self.team().is_none() { self.spare(change) } else { Ok(()) }
    }

    pub fn team(&self) -> Option<&'a BaseUrl> {
        self.place.config.gateway.url.as_ref()
    }

    /// A team's gateway leads only to its own upstreams.
    pub fn can_take(&self, base: &Base) -> bool {
        match (base, self.team()) {
            (Base::Url(url), Some(team)) => {
                parse(url).is_ok_and(|url| url.origin() == team.origin())
            }
            _ => true,
        }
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

    /// The same, for one of an agent's several providers.
    pub fn one_of_several(&mut self, base: Base, is_chosen: bool) -> anyhow::Result<String> {
        let known = self.providers.len();
        let url = self.base(base)?;
        self.chosen =
            self.chosen.take().or(self.providers.get(known).filter(|_| is_chosen).cloned());
        Ok(url)
    }

    fn outage(&self, why: String) -> anyhow::Error {
        if self.is_rerouted { ChosenWayIsDown(why).into() } else { anyhow!(why) }
    }

    /// Returns the path of a file of ours that holds `text`.
    pub fn file(&self, name: &str, text: &str) -> anyhow::Result<String> {
        let file =
            self.place.data_dir.write_once(name, text).context("cannot write in data_dir")?;
        Ok(file.display().to_string())
    }

    /// The URL at the team's gateway, or in this command's configuration, or else in the running
    /// gateway's. `None` where that gateway holds the credential.
    fn upstream(&mut self, name: &str) -> anyhow::Result<Option<String>> {
        let at_team = self.team().map(|team| format!("{team}/u/{name}"));
        self.is_rerouted |= at_team.is_some() || self.own_upstream(name).is_some();
        let url = match at_team.or(self.own_upstream(name).flatten()) {
            Some(url) => Some(url),
            None => self.gateway()?.upstreams.get(name).cloned().flatten(),
        };
        self.is_rerouted |= url != usual_upstream(name);
        Ok(url)
    }

    /// `None` if the configuration has the default, and `Some(None)` if it has a credential.
    fn own_upstream(&self, name: &str) -> Option<Option<String>> {
        let own = &self.place.config.upstreams[name];
        Some(own.api_key_env.is_none().then(|| own.url.to_string()))
            .filter(|it| *it != usual_upstream(name))
    }

    pub fn to(&mut self, url: &str) -> anyhow::Result<String> {
        let (is_taken, url) = (self.can_take(&Base::Url(url.into())), parse(url)?);
        ensure!(
            is_taken,
            "it has a base URL of its own, to which the team's gateway does not lead"
        );
        let gateway = self.gateway()?.address;
        // An agent that another has launched, or that was set up by hand, is there already.
        if [gateway.to_string(), format!("localhost:{}", gateway.port())]
            .contains(&url.host().to_owned())
        {
            return Ok(url.to_string());
        }
        // Agents look for a provider's path in a base URL, so that stays in sight.
        Ok(self.add(&url, url.origin(), None)? + url.path())
    }

    /// OpenAI's API or, for a request with that login, ChatGPT.
    pub fn openai_or_chatgpt(&mut self) -> anyhow::Result<String> {
        let (Some(openai), Some(chatgpt)) = (self.upstream("openai")?, self.upstream("chatgpt")?)
        else {
            return self.base(Base::Upstream("openai", "/v1"));
        };
        let openai = parse(&format!("{openai}/v1"))?;
        self.add(&openai, openai.to_string(), Some(chatgpt))
    }

    fn add(
        &mut self,
        provider: &BaseUrl,
        url: String,
        with_chatgpt_login: Option<String>,
    ) -> anyhow::Result<String> {
        self.providers.push(provider.clone());
        let upstream = LaunchedUpstream {
            url,
            with_chatgpt_login,
            hidden_headers: self.hidden_headers.iter().map(ToString::to_string).collect(),
            is_team: self.team().is_some(),
            sessions: self.session_name()?,
            project: project::of(Path::new(".")),
        };
        let path = Launched::in_data_dir(&self.place.data_dir.0).add(provider.host(), &upstream);
        Ok(self.gateway_url()? + &path.context("cannot write in data_dir")?)
    }

    /// The same for every launch with this network and key, neither of which it gives away.
    pub fn session_name(&self) -> anyhow::Result<String> {
        let hasher =
            Hasher::new("carryover/launch/1").part(self.place.data_dir.kept_secret()?.reveal());
        let name: Hex<8> = hasher.part(serde_json::to_vec(&self.session)?).finish();
        Ok(name.to_string())
    }

    fn gateway_url(&mut self) -> anyhow::Result<String> {
        let address = self.gateway()?.address;
        self.place.data_dir.gateway_url(address)
    }

    pub fn gateway(&mut self) -> anyhow::Result<&Listening> {
        let joined = match self.gateway.take() {
            Some(joined) => joined,
            None => {
                join(self.place, std::process::id(), (&self.session_name()?, &self.session), None)
                    .map_err(|it| self.outage(terminal::causes(&it)))?
            }
        };
        Ok(&self.gateway.insert(joined).0)
    }

    /// An agent may get through where the gateway cannot, as with a proxy that asks for NTLM. So on
    /// any but a plain network, a connection is tried first. Nothing is sent on it.
    async fn check_network(&self) -> anyhow::Result<()> {
        let is_plain = self.session.network == Network::default()
            && self.team().is_none()
            && !self.trusts_anyone;
        let (connector, mut first_fault) = (Connector::new(self.session.network.clone()), None);
        let providers = self.chosen.as_ref().map_or(&self.providers[..], std::slice::from_ref);
        for url in providers.iter().filter(|_| !is_plain) {
            let connect = connector.connect(url.join("/").context("its base URL is too long")?);
            let cause = match tokio::time::timeout(MAX_WAIT_FOR_PROVIDER, connect).await {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(error)) => client::cause(&*error),
                Err(_) => "there was no answer in time".into(),
            };
            first_fault.get_or_insert(format!("the gateway cannot reach {}: {cause}", url.host()));
        }
        first_fault.map_or(Ok(()), |fault| Err(self.outage(fault)))
    }
}

pub(super) fn session(config: &Config, network: Network) -> Session {
    let team_key = config.gateway.api_key.as_ref().map(|key| key.reveal().to_owned());
    Session { network: network.with(&config.network), team_key, heirs: None }
}

/// Whether it names a team's gateway, or another URL for a provider.
pub(super) fn has_chosen_way(config: &Config) -> bool {
    let is_moved = |name: &str, url: String| usual_upstream(name).is_some_and(|usual| usual != url);
    config.gateway.url.is_some()
        || config.upstreams.iter().any(|(name, it)| is_moved(name, it.url.to_string()))
}

fn usual_upstream(name: &str) -> Option<String> {
    Some(Config::from_toml("").ok()?.upstreams.get(name)?.url.to_string())
}

/// The message leaves the URL out, since it may hold a password.
pub(super) fn parse(url: &str) -> anyhow::Result<BaseUrl> {
    url.trim().parse().map_err(|expected| anyhow!("its base URL is not {expected}"))
}
