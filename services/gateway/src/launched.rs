//! The upstreams of agents that `carryover run` has launched. One gateway serves them all, and
//! each keeps the provider that it had.
//!
//! Each is a file in the data folder, so only that folder's owner can add one.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use capsule::{Hasher, Hex};
use config::BaseUrl;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::upstreams::Upstream;

const PREFIX: &str = "run-";

#[derive(Clone)]
pub struct Launched(PathBuf);

#[derive(Serialize, Deserialize)]
struct Entry {
    url: String,
    /// Where a request goes if it has a ChatGPT login, which can begin or end in mid-session.
    with_chatgpt_login: Option<String>,
}

impl Launched {
    pub fn in_data_dir(data_dir: &Path) -> Self {
        Self(data_dir.join("upstreams"))
    }

    /// Returns the gateway's path that stands for `url`. It shows the host and the path, because
    /// agents look for those in a base URL.
    pub fn add(&self, url: &BaseUrl, with_chatgpt_login: Option<&BaseUrl>) -> io::Result<String> {
        let (kept, path) = match with_chatgpt_login {
            Some(_) => (url.to_string(), ""),
            None => (url.origin(), url.path()),
        };
        let entry = serde_json::to_vec(&Entry {
            url: kept,
            with_chatgpt_login: with_chatgpt_login.map(ToString::to_string),
        })?;
        let hash: Hex<8> = Hasher::new("carryover/launched/1").part(&entry).finish();
        let host: String =
            url.host().chars().map(|c| if is_plain(c) { c } else { '-' }).take(100).collect();
        let name = format!("{PREFIX}{host}-{hash}");
        runtime::private::folder(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&entry)?;
        file.persist(self.0.join(&name))?;
        Ok(format!("/u/{name}{path}"))
    }

    pub(crate) fn get(&self, name: &str, headers: &HeaderMap) -> Option<Upstream> {
        let is_ours = name.starts_with(PREFIX) && name.chars().all(is_plain);
        let file = is_ours.then(|| fs::read(self.0.join(name)).ok())??;
        let Entry { url, with_chatgpt_login } = serde_json::from_slice(&file).ok()?;
        let url = with_chatgpt_login
            .filter(|_| headers.contains_key(wire::CHATGPT_ACCOUNT))
            .unwrap_or(url);
        Some(Upstream::plain(&url, url.parse().ok()?))
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.' || c == '-'
}
