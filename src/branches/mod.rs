//! The commands that show and steer branches. Each calls the branch API: a gateway's, or its own
//! on the store.

mod arguments;
mod client;
mod compact;
mod erase;
mod names;
mod text;

use std::path::Path;

use anyhow::ensure;
use axum::http::Method;
use config::Config;
use console::views::{BranchFacts, Bundle, Forget, Remember, Replay, Restore, RevisionInFull};
use runtime::admin::with_query;
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    arguments::{Edit, Output, Show},
    client::{Client, Needs},
};
use crate::{
    data_dir::DataDir,
    failure::{Finding, refused},
    finance, terminal,
};

pub use arguments::{Action, Pick, Whose};

pub async fn run(action: Action, config: &Config) -> anyhow::Result<()> {
    let needs = match action {
        Action::Branches { totals: true, .. } | Action::Show(_) | Action::Explain { .. } => {
            Needs::Money
        }
        Action::Import { .. } => Needs::Room,
        Action::Compact(_) => Needs::Tasks,
        _ => Needs::Branches,
    };
    let client = &Client::open(config, needs).await?;
    match action {
        Action::Branches { whose, totals: true, output, .. } => output
            .print(&client.get(&with_query("/v1/lifetime", &whose.query())).await?, text::lifetime),
        Action::Branches { whose, limit, cursor, output, .. } => {
            let paging = [("limit", Some(limit.to_string())), ("cursor", cursor)];
            let query = [whose.query(), paging].concat();
            let page = client.get(&with_query("/v1/branches", &query)).await?;
            output.print(&page, |page| text::branches(page, whose.is_anyone()))
        }
        Action::Show(options) => show(client, options).await,
        Action::Compact(options) => compact::run(client, options).await,
        Action::Replay { pick, output } => {
            let replay: Replay =
                client.get(&format!("{}/replay", names::branch(client, &pick).await?)).await?;
            output.print(&replay, text::replay)?;
            ensure!(replay.confirmed, Finding("the log does not give every revision its digest"));
            Ok(())
        }
        Action::Explain { fact, on, output } => {
            let branch = names::branch(client, &on.into()).await?;
            let id = names::fact(client, &branch, &fact.join(" ")).await?;
            output.print(&client.get(&format!("{branch}/facts/{id}")).await?, text::explanation)
        }
        Action::Remember { text, kind, edit } => {
            let branch = names::branch(client, &edit.pick()).await?;
            let body = Remember { text: text.join(" "), kind: kind.map(Into::into) };
            edit.make(client, &format!("{branch}/remember"), json!(body)).await
        }
        Action::Forget { fact, edit } => {
            let branch = names::branch(client, &edit.pick()).await?;
            let id = names::fact(client, &branch, &fact.join(" ")).await?;
            edit.make(client, &format!("{branch}/forget"), json!(Forget { fact: id })).await
        }
        Action::Restore { revision, edit } => {
            let branch = names::branch(client, &edit.pick()).await?;
            edit.make(client, &format!("{branch}/restore"), json!(Restore { revision })).await
        }
        Action::Import { file, edit } => import(client, &file, edit).await,
        Action::Erase { pick, yes, output } => {
            let (what, erased) = erase::run(client, config, pick, yes).await?;
            output.print(&erased, |erased| text::erased(&what, erased))
        }
    }
}

pub async fn export(pick: &Pick, revision: Option<u32>, config: &Config) -> anyhow::Result<()> {
    let client = &Client::open(config, Needs::Branches).await?;
    let path = format!("{}/export", names::branch(client, pick).await?);
    let bundle: Bundle = client.get(&with_query(&path, &[("revision", number(revision))])).await?;
    terminal::print(&terminal::json(&bundle))
}

/// A few lines on `session`, which is this project's latest, or else on the latest of any project.
pub async fn glance(config: &Config, session: Option<String>) -> anyhow::Result<String> {
    const NONE: &str = "No session has been seen yet. Start an agent, and type something.\n";
    let is_local = config.admin.url.is_none() && config.redis.url.is_none();
    if is_local && !DataDir::locate(config)?.database().exists() {
        return Ok(NONE.into());
    }
    let client = &Client::open(config, Needs::Branches).await?;
    let find = async |branch| {
        let pick = Pick { branch, whose: Whose { tenant: None, principal: None } };
        match names::branch(client, &pick).await {
            Err(error) if client::is_missing(&error) => Ok(None),
            found => found.map(Some),
        }
    };
    let here = if session.is_some() { find(session).await? } else { None };
    let Some(path) = here.clone().or(find(None).await?) else { return Ok(NONE.into()) };
    let branch: BranchFacts = client.get(&path).await?;
    Ok(match here {
        Some(_) => text::glance(&branch.summary, &client.get(&format!("{path}/capsule")).await?),
        None => text::elsewhere(&branch.summary),
    })
}

fn number(value: Option<u32>) -> Option<String> {
    value.map(|value| value.to_string())
}

async fn show(
    client: &Client,
    Show { pick, revision, diff, timeline, output }: Show,
) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Shown {
        branch: BranchFacts,
        revision: RevisionInFull,
    }

    let path = names::branch(client, &pick).await?;
    if let Some((from, to)) = diff {
        let query = [("from", number(Some(from))), ("to", number(to))];
        let diff = client.get(&with_query(&format!("{path}/diff"), &query)).await?;
        return output.print(&diff, text::diff);
    }
    if timeline {
        return output.print(&client.get(&format!("{path}/revisions")).await?, text::timeline);
    }
    let revision = client
        .get(&with_query(&format!("{path}/capsule"), &[("revision", number(revision))]))
        .await?;
    let shown = Shown { branch: client.get(&path).await?, revision };
    output.print(&shown, |shown| {
        text::figures(&shown.branch) + "\n" + &text::revision(&shown.revision)
    })
}

/// Where the user has no branch at all, the file's own is made again.
async fn import(client: &Client, file: &Path, edit: Edit) -> anyhow::Result<()> {
    let bundle: Bundle = serde_json::from_str(&finance::read_file(file)?).map_err(|error| {
        refused(format!("{}: it is not a file of `carryover export`: {error}", file.display()))
    })?;
    let (own, pick) = (bundle.capsule.boundary().branch_binding.to_string(), edit.pick());
    let may_be_own = pick.whose.has(&bundle.owner.tenant, &bundle.owner.principal)
        && pick.branch.as_ref().is_none_or(|name| own.starts_with(name));
    let branch = match names::branch(client, &pick).await {
        Err(error) if may_be_own && client::is_missing(&error) => format!("/v1/branches/{own}"),
        branch => branch?,
    };
    edit.make(client, &format!("{branch}/import"), json!(bundle)).await.map_err(|error| {
        let fix = "there is no session to import into; start one, or use a key with no tenant to make the file's own again";
        if client::is_missing(&error) { refused(fix.into()).into() } else { error }
    })
}

impl Edit {
    async fn make(&self, client: &Client, path: &str, body: Value) -> anyhow::Result<()> {
        let path = with_query(path, &[("if_revision", number(self.if_revision))]);
        self.output.print(&client.ask(Method::POST, &path, Some(body)).await?, text::edited)
    }
}

impl Output {
    fn print<T: Serialize>(
        &self,
        answer: &T,
        as_text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        terminal::print(&if self.json { terminal::json(answer) } else { as_text(answer) })
    }
}
