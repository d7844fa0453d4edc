//! Reaches the branch API: at `admin.url` or, without that, in this process.

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use axum::http::{Method, StatusCode};
use capsule::{Label, Owner};
use config::{Config, Secret};
use console::{Console, views::Me};
use queue::Queue;
use runtime::{
    admin::{self, Call, Credential, Peer, Refusal},
    server::Tasks,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use store::{Scope, Store};

use crate::{connections, data_dir::DataDir, failure::refused, finance};

/// Erasing a tenant reads every record.
const PATIENCE: Duration = Duration::from_mins(15);
pub const AT_TEAM: &str = "Your sessions are kept at your team's gateway. Set admin.url and admin.api_key to see them here";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Branches,
    /// The ledger too.
    Money,
    /// A store, even where there is none yet.
    Room,
    /// The queue and the secret too.
    Tasks,
}

pub struct Client {
    api: Peer,
    credential: Credential,
    has_tenants: bool,
}

impl Client {
    pub async fn open(config: &Config, needs: Needs) -> anyhow::Result<Self> {
        let has_tenants = !config.tenants.is_empty();
        if let Some(url) = &config.admin.url {
            let credential = Credential::bearer("admin.api_key", config.admin.api_key.as_ref())?;
            return Ok(Self { api: Peer::at("admin.url", url), credential, has_tenants });
        }
        let is_fleet = config.redis.url.is_some();
        let (store, queue, kept_secret) = match is_fleet {
            true => {
                let queue =
                    (needs == Needs::Tasks).then(|| connections::queue(config).ok()).flatten();
                (connections::store(config)?, queue, None)
            }
            false => embedded(config, needs).await?,
        };
        if let Err(error) = store.clean(config).await {
            tracing::debug!(%error, "could not redact what is stored by a new pattern");
        }
        let mut ledger =
            config.ledger.url.as_ref().filter(|_| is_fleet).map(|url| Peer::at("ledger.url", url));
        if needs == Needs::Money && is_fleet == config.ledger.database_url.is_some() {
            match finance::open_database(config, false).await {
                Ok(books) => ledger = Some(Peer::Here(ledger::router(&books))),
                Err(error) => eprintln!("carryover: {error}"),
            }
        }
        let console = Console {
            config: Arc::new(config.clone()),
            store: Some(store),
            queue,
            ledger,
            keys: config.keyring(kept_secret.as_ref()).map(Arc::new),
            tasks: Tasks::default(),
            machine: None,
        };
        Ok(Self {
            api: Peer::Here(console.router()),
            credential: Credential::SameProcess,
            has_tenants,
        })
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> anyhow::Result<T> {
        let call = Call { method, path, body, credential: &self.credential, patience: PATIENCE };
        Ok(self.api.ask(call).await.map_err(|Refusal(status, why)| match status {
            StatusCode::UNAUTHORIZED => {
                Refusal(status, "admin.api_key is not set, or admin.url does not know it".into())
            }
            StatusCode::NOT_FOUND if why == admin::NO_ROUTE => {
                refused("admin.url: write a gateway's admin listener with no path, as http://127.0.0.1:8788".into())
            }
            _ => Refusal(status, why),
        })?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.ask(Method::GET, path, None).await
    }

    /// `None` if there is no such thing.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        match self.get(path).await {
            Err(error) if is_missing(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The one that is named, or else the key's, or else the only one.
    pub async fn tenant(&self, named: Option<Label>) -> anyhow::Result<Label> {
        let me: Me = self.get("/v1/me").await?;
        let is_local = !self.has_tenants
            && matches!(self.credential, Credential::SameProcess | Credential::Sent(None));
        let tenant = named.or(me.tenant).or(is_local.then(|| Owner::local().tenant));
        Ok(tenant.ok_or_else(|| refused("--principal: name its --tenant too".into()))?)
    }
}

async fn embedded(
    config: &Config,
    needs: Needs,
) -> anyhow::Result<(Store, Option<Queue>, Option<Secret>)> {
    let data_dir =
        if needs == Needs::Room { DataDir::open(config)? } else { DataDir::locate(config)? };
    let file = data_dir.database();
    let has_team = config.hooks.url.is_some() || config.gateway.url.is_some();
    if needs != Needs::Room && !file.exists() {
        ensure!(!has_team, refused(AT_TEAM.into()));
        let fix = "run `carryover setup` and start an agent, or give the --config that has its data_dir, a fleet's redis.url or an admin.url";
        return Err(refused(format!("there is no session at {} yet; {fix}", file.display())).into());
    }
    let (store, pool) = data_dir.open_store(config).await?;
    // `carryover run` leaves an empty file even where it only relays to a team's gateway.
    if needs == Needs::Branches && has_team {
        ensure!(!store.recent(&Scope::All, None, 1).await?.is_empty(), refused(AT_TEAM.into()));
    }
    Ok(match needs {
        Needs::Tasks => {
            (store, Some(Queue::new(queue::Sqlite::open(pool).await?)), data_dir.secret()?)
        }
        _ => (store, None, None),
    })
}

pub fn is_missing(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Refusal(StatusCode::NOT_FOUND, _)))
}
