//! The embedded deployment's folder, through which its processes find each other.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::Context;
use capsule::{Hasher, Hex};
use runtime::config::{Config, Invalid, Secret, Upstream};

use crate::key;

#[derive(Clone)]
pub struct DataDir(pub PathBuf);

impl DataDir {
    /// It may not exist.
    pub fn locate(config: &Config) -> Result<Self, Invalid> {
        let folder = match &config.data_dir {
            Some(folder) => match folder.strip_prefix("~") {
                Ok(rest) => dirs::home_dir().map(|home| home.join(rest)),
                Err(_) => std::path::absolute(folder).ok(),
            },
            None => dirs::data_dir().map(|data| data.join("carryover")),
        };
        folder.map(Self).ok_or_else(|| Invalid::new("data_dir", "set it to a folder's full path"))
    }

    /// A new folder is for its owner alone, because capsules quote the conversation.
    pub fn open(config: &Config) -> Result<Self, Invalid> {
        let Self(folder) = Self::locate(config)?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        created.map_err(|error| {
            Invalid::new(
                "data_dir",
                format!("cannot create {}: {error}; choose another folder", folder.display()),
            )
        })?;
        Ok(Self(folder))
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("carryover.db")
    }

    /// Whoever holds it runs the services. `None` if another process does.
    pub fn try_lock(&self) -> anyhow::Result<Option<File>> {
        let cannot = || format!("cannot write in data_dir, {}", self.0.display());
        let file = File::create(self.0.join("lock")).with_context(cannot)?;
        match file.try_lock() {
            Ok(()) => {
                // It is left from a process that has ended.
                let _ = fs::remove_file(self.0.join("address"));
                Ok(Some(file))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// Where the lock's holder listens for agents, once it is ready.
    pub fn address(&self) -> Option<SocketAddr> {
        fs::read_to_string(self.0.join("address")).ok()?.parse().ok()
    }

    /// The URL of that process's upstream `name`, unless it holds a credential for it.
    pub fn upstream(&self, name: &str) -> anyhow::Result<Option<String>> {
        let mut upstreams: BTreeMap<String, Option<String>> =
            serde_json::from_slice(&fs::read(self.0.join("upstreams.json"))?)?;
        Ok(upstreams.remove(name).flatten())
    }

    pub fn announce(&self, address: SocketAddr, config: &Config) -> io::Result<()> {
        let shown =
            |upstream: &Upstream| upstream.api_key_env.is_none().then(|| upstream.url.to_string());
        let upstreams: BTreeMap<_, _> =
            config.upstreams.iter().map(|(name, upstream)| (name, shown(upstream))).collect();
        self.write("upstreams.json", &serde_json::to_string(&upstreams)?)?;
        self.write("address", &address.to_string()).map(drop)
    }

    pub fn secret(&self) -> io::Result<Option<Secret>> {
        match fs::read_to_string(self.0.join("secret")) {
            Ok(secret) if !secret.trim().is_empty() => Ok(Some(Secret::new(secret.trim().into()))),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    /// The same, which is made if there is none.
    pub fn kept_secret(&self) -> anyhow::Result<Secret> {
        if let Some(secret) = self.secret()? {
            return Ok(secret);
        }
        // A hook and `up` may both be the first, and must then sign alike.
        let turn = File::create(self.0.join("secret.lock"))?;
        turn.lock()?;
        if let Some(secret) = self.secret()? {
            return Ok(secret);
        }
        let secret = key::random()?;
        self.write("secret", &format!("{secret}\n"))?;
        Ok(Secret::new(secret))
    }

    /// A file for an agent, named by what it holds, so that launches never disturb each other.
    pub fn write_once(&self, agent: &str, extension: &str, text: &str) -> io::Result<PathBuf> {
        let hash: Hex<8> = Hasher::new("carryover/file/1").part(text).finish();
        self.write(&format!("{agent}-{hash}.{extension}"), text)
    }

    /// The file appears whole or not at all, and only its owner can read it.
    fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(self.0.join(name))?;
        Ok(self.0.join(name))
    }
}
