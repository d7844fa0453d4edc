//! The agents that `carryover run` has launched. One gateway serves them all, and each keeps the
//! provider and the network that it had.
//!
//! Both are in files in the data folder, so only that folder's owner can add one. An upstream's file
//! holds no secret, and stays. A session's file may hold a password or a key, and goes when it ends.

use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use capsule::{Hasher, Hex, Project};
use config::{BaseUrl, Secret};
use http::{HeaderMap, HeaderName};
use parking_lot::Mutex;
use runtime::client::{Connector, Network};
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::upstreams::Upstream;

const PREFIX: &str = "run-";
const UPSTREAMS: &str = "upstreams";
const SESSIONS: &str = "agents";
const MAX_NETWORKS: usize = 64;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Launched {
    data_dir: PathBuf,
    /// Sessions on the same network share their connections.
    connectors: Arc<Mutex<HashMap<Network, Connector>>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct LaunchedUpstream {
    pub url: String,
    /// Where a request goes if it has a ChatGPT login, which can begin or end in mid-session.
    pub with_chatgpt_login: Option<String>,
    /// Headers that the agent sends only because `run` asked for them, and the provider never sees.
    pub hidden_headers: Vec<String>,
    /// It is a team's gateway, which carries the session itself.
    pub is_team: bool,
    /// Names the [`Session`]s whose network and key it uses.
    pub sessions: String,
    #[serde(default)]
    pub project: Option<Project>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub network: Network,
    pub team_key: Option<String>,
    /// A folder in which the agent names a file after each of its processes. While one of those
    /// runs, the session may have moved there.
    pub heirs: Option<PathBuf>,
}

impl Launched {
    pub fn in_data_dir(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.into(), connectors: Arc::default() }
    }

    /// Returns the gateway's path that stands for `upstream`. It shows the host, because agents look
    /// for that in a base URL.
    pub fn add(&self, host: &str, upstream: &LaunchedUpstream) -> io::Result<String> {
        let json = serde_json::to_vec(upstream)?;
        let hash: Hex<8> = Hasher::new("carryover/launched/1").part(&json).finish();
        let host: String =
            host.chars().map(|c| if is_plain(c) { c } else { '-' }).take(100).collect();
        let name = format!("{PREFIX}{host}-{hash}");
        self.write(UPSTREAMS, &name, &json).map(|_| format!("/u/{name}"))
    }

    /// Counts `process` among the gateway's sessions, and returns the file that says so.
    pub fn join(&self, process: u32, name: &str, session: &Session) -> io::Result<PathBuf> {
        self.write(SESSIONS, &format!("{process}.{name}"), &serde_json::to_vec(session)?)
    }

    fn write(&self, folder: &str, name: &str, json: &[u8]) -> io::Result<PathBuf> {
        let folder = self.data_dir.join(folder);
        runtime::private::folder(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.data_dir)?;
        file.write_all(json)?;
        file.persist(folder.join(name))?;
        Ok(folder.join(name))
    }

    /// Forgets the sessions that have ended, and counts the others.
    pub fn sweep(&self) -> usize {
        let has_heir = |file: &Path| {
            let heirs = read::<Session>(file).and_then(|session| session.heirs);
            heirs.is_some_and(|folder| files_in(&folder).any(|heir| is_alive(&heir)))
        };
        let sessions = files_in(&self.data_dir.join(SESSIONS));
        let (alive, ended): (Vec<_>, _) = sessions.partition(|it| is_alive(it) || has_heir(it));
        ended.into_iter().for_each(|file| drop(fs::remove_file(file)));
        alive.len()
    }

    pub async fn keep_sweeping(self) {
        loop {
            self.sweep();
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    pub(crate) fn get(&self, name: &str, headers: &HeaderMap) -> Option<Upstream> {
        let is_ours = name.starts_with(PREFIX) && name.chars().all(is_plain);
        let found: LaunchedUpstream =
            is_ours.then(|| read(&self.data_dir.join(UPSTREAMS).join(name)))??;
        let has_login = headers.contains_key(wire::CHATGPT_ACCOUNT);
        let url = found.with_chatgpt_login.filter(|_| has_login).unwrap_or(found.url);
        let mut upstream = Upstream::plain(&url, url.parse::<BaseUrl>().ok()?);
        upstream.hidden_headers =
            found.hidden_headers.iter().flat_map(HeaderName::try_from).collect();
        (upstream.is_team, upstream.project) = (found.is_team, found.project);
        if let Some(session) = self.session(&found.sessions) {
            upstream.team_key = session.team_key.filter(|_| found.is_team).map(Secret::new);
            upstream.connector = self.connector(session.network);
        }
        Some(upstream)
    }

    /// Any that is under way with this name.
    pub fn session(&self, name: &str) -> Option<Session> {
        let files = files_in(&self.data_dir.join(SESSIONS));
        files.filter(|file| file.extension() == Some(name.as_ref())).find_map(|file| read(&file))
    }

    fn connector(&self, network: Network) -> Connector {
        let mut connectors = self.connectors.lock();
        if connectors.len() >= MAX_NETWORKS {
            connectors.clear();
        }
        connectors.entry(network).or_insert_with_key(|it| Connector::new(it.clone())).clone()
    }
}

fn read<T: serde::de::DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether the process that `file` is named after still runs.
fn is_alive(file: &Path) -> bool {
    let id = file.file_stem().and_then(|id| id.to_str()?.parse::<u32>().ok()?.try_into().ok());
    id.and_then(Pid::from_raw).is_some_and(|id| test_kill_process(id).is_ok())
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.' || c == '-'
}
