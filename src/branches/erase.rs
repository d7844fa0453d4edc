//! `carryover erase`: what the store holds, and what this machine's hooks have not yet brought there.

use std::io::{IsTerminal, stdin};

use anyhow::ensure;
use axum::http::Method;
use capsule::Owner;
use config::Config;
use console::views::{BranchFacts, Erase, Erased};
use serde_json::json;

use super::{
    Pick,
    arguments::Whose,
    client::{self, Client},
    names, text,
};
use crate::{data_dir::DataDir, failure::refused, hook::Waiting, terminal};

/// Also says what was erased.
pub async fn run(
    client: &Client,
    config: &Config,
    pick: Pick,
    is_confirmed: bool,
) -> anyhow::Result<(String, Erased)> {
    let data_dir = DataDir::locate(config).ok();
    let waiting =
        |session| data_dir.as_ref().map(|it| Waiting::of(it, session)).unwrap_or_default();
    let (what, waiting, call) = match (&pick.branch, pick.whose.clone()) {
        (Some(_), _) | (None, Whose { tenant: None, principal: None }) => {
            match (names::branch(client, &pick).await, pick.branch.as_deref().map(str::trim)) {
                (Ok(path), _) => {
                    let found = client.get::<BranchFacts>(&path).await.ok().map(|it| it.summary);
                    let session = found.as_ref().and_then(|found| found.session.as_ref());
                    let waiting = session.map(|id| waiting(Some(id.as_str()))).unwrap_or_default();
                    let what = found.as_ref().map_or("that session".into(), text::named);
                    (what, waiting, Some((Method::DELETE, path, None)))
                }
                // The store has been away since the session began.
                (Err(error), Some(session))
                    if client::is_missing(&error) && !waiting(Some(session)).is_empty() =>
                {
                    (format!("session {session}"), waiting(Some(session)), None)
                }
                (Err(error), _) => return Err(error),
            }
        }
        (None, Whose { tenant, principal }) => {
            let tenant = client.tenant(tenant).await?;
            let local = Owner::local();
            let is_local = tenant == local.tenant
                && principal.as_ref().is_none_or(|it| *it == local.principal);
            let whose = principal
                .as_ref()
                .map(|principal| format!("principal {principal} of "))
                .unwrap_or_default();
            (
                format!("every session of {whose}tenant {tenant}"),
                if is_local { waiting(None) } else { Waiting::default() },
                Some((
                    Method::POST,
                    "/v1/erasures".into(),
                    Some(json!(Erase { tenant, principal })),
                )),
            )
        }
    };
    let what = terminal::inert(&what);
    if !is_confirmed {
        ensure!(stdin().is_terminal(), refused(format!("this erases {what} for good; add --yes")));
        let question = format!("Erase {what} for good? The ledger stays.");
        ensure!(terminal::confirms(&question, false)?, "nothing was erased");
    }
    waiting.erase()?;
    let Some((method, path, body)) = call else {
        return Ok((what, Erased { branches: 0, records: 1 }));
    };
    Ok((what, client.ask(method, &path, body).await?))
}
