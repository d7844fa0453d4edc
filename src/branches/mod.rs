//! The commands that show and steer branches. Each calls the branch API: a gateway's, or its own
//! on the store.

mod arguments;
mod client;
mod compact;
mod erase;
mod glance;
mod here;
mod keep;
mod mcp;
mod names;
mod recall;
mod text;

use std::path::Path;

use anyhow::ensure;
use axum::http::Method;
use config::Config;
use console::views::{
    BranchFacts, BranchSummary, Bundle, Forget, HandOff, Preview, Remember, Replay, Restore,
    Revision, RevisionInFull, Unforget,
};
use contracts::Page;
use runtime::admin::with_query;
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    arguments::{Edit, Output, Recall, Show},
    client::{Client, Needs},
    here::Here,
    recall::Search,
};
use crate::{
    data_dir::DataDir,
    failure::{Finding, refused},
    finance,
    hook::{StoppedCall, Waiting},
    terminal,
};

pub use self::{
    arguments::{Action, Pick, Whose},
    glance::{glance, latest_guards, recent_stops, status_line},
    mcp::serve as serve_mcp,
};

pub async fn run(action: Action, config: &Config) -> anyhow::Result<()> {
    let needs = match action {
        Action::Keep(options) => return keep::run(config, options).await,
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
        Action::Branches { words, project, whose, limit, cursor, output, .. } => {
            let is_all = whose.is_anyone() && words.is_empty() && !project;
            let words = Some(words.join(" ")).filter(|words| !words.is_empty());
            let mut query =
                if project { Here::find()?.query(&whose) } else { whose.query().into() };
            query.extend([
                ("limit", Some(limit.to_string())),
                ("cursor", cursor),
                ("words", words),
            ]);
            let page = client.get(&with_query("/v1/branches", &query)).await?;
            output.print(&page, |page| text::branches(page, is_all))
        }
        Action::Show(options) => show(client, config, options).await,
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
            edit.make((client, config), &branch, "remember", json!(body)).await
        }
        Action::Forget { fact, undo, edit } => {
            let (branch, name) = (names::branch(client, &edit.pick()).await?, fact.join(" "));
            let (step, body) = match undo {
                true => (
                    "unforget",
                    json!(Unforget { fact: names::forgotten(client, &branch, &name).await? }),
                ),
                false => {
                    ("forget", json!(Forget { fact: names::fact(client, &branch, &name).await? }))
                }
            };
            edit.make((client, config), &branch, step, body).await
        }
        Action::Restore { revision, edit } => {
            let branch = names::branch(client, &edit.pick()).await?;
            edit.make((client, config), &branch, "restore", json!(Restore { revision })).await
        }
        Action::Import { file, edit } => import((client, config), &file, edit).await,
        Action::Keep(_) => unreachable!("it opens its own client, if it needs one"),
        Action::Handoff { pick, cancel, output } => hand_off(client, &pick, cancel, output).await,
        Action::Recall(Recall { words, project, limit, on, output }) => {
            let search =
                Search { words: &words.join(" "), pick: &on.into(), is_of_project: project, limit };
            let (recalled, text) = search.run(client).await?;
            output.print(&recalled, |_| text)
        }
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

async fn hand_off(
    client: &Client,
    pick: &Pick,
    cancel: bool,
    output: Output,
) -> anyhow::Result<()> {
    let here = Here::find()?;
    if cancel {
        let path = with_query("/v1/handoff", &here.query(&pick.whose));
        return output.print(&client.ask(Method::DELETE, &path, None).await?, text::called_off);
    }
    let branch = names::branch(client, pick).await?;
    // A session that a team's gateway knows by its folder is followed by another that it knows so.
    let own = client.get::<BranchFacts>(&branch).await?.summary.project.filter(|it| here.is(it));
    let body = json!(HandOff { project: Some(own.unwrap_or(here.project)) });
    let handoff = client.ask(Method::POST, &format!("{branch}/handoff"), Some(body)).await?;
    let preview = client.get(&format!("{branch}/preview")).await?;
    output.print(&handoff, |handoff| text::handed_off(handoff, &preview))
}

fn number(value: Option<u32>) -> Option<String> {
    value.map(|value| value.to_string())
}

async fn show(
    client: &Client,
    config: &Config,
    Show { pick, revision, diff, timeline, output }: Show,
) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Shown {
        branch: BranchFacts,
        revision: RevisionInFull,
        #[serde(skip_serializing_if = "Option::is_none")]
        preview: Option<Preview>,
    }

    #[derive(Serialize)]
    struct Timeline {
        #[serde(flatten)]
        revisions: Page<Revision>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        stops: Vec<StoppedCall>,
    }

    let path = names::branch(client, &pick).await?;
    if let Some((from, to)) = diff {
        let query = [("from", number(Some(from))), ("to", number(to))];
        let diff = client.get(&with_query(&format!("{path}/diff"), &query)).await?;
        return output.print(&diff, text::diff);
    }
    let branch: BranchFacts = client.get(&path).await?;
    if timeline {
        let revisions = client.get(&format!("{path}/revisions")).await?;
        let log = Timeline { revisions, stops: records_of(&branch.summary, config).stops() };
        return output.print(&log, |log| text::timeline(&log.revisions.data, &log.stops));
    }
    let preview = match revision {
        Some(_) => None,
        None => Some(preview(client, config, &branch.summary).await?),
    };
    let revision = client
        .get(&with_query(&format!("{path}/capsule"), &[("revision", number(revision))]))
        .await?;
    let shown = Shown { branch, revision, preview };
    output.print(&shown, |Shown { branch, revision, preview }| {
        let lines = preview
            .as_ref()
            .map_or_else(|| text::revision(revision), |it| text::preview(it, revision));
        text::figures(branch) + "\n" + &lines
    })
}

/// Those that the session's hooks keep on this machine.
fn records_of(session: &BranchSummary, config: &Config) -> Waiting {
    let known = DataDir::locate(config).ok().zip(session.session.as_ref());
    known.map(|(data_dir, id)| Waiting::of(&data_dir, Some(id.as_str()))).unwrap_or_default()
}

/// It has guards only if this machine's hooks enforce them.
async fn preview(
    client: &Client,
    config: &Config,
    session: &BranchSummary,
) -> anyhow::Result<Preview> {
    let mut preview: Preview = client.get(&format!("/v1/branches/{}/preview", session.id)).await?;
    let is_on = DataDir::locate(config).is_ok_and(|it| it.guards_typed_rules() == Some(true));
    let is_guarded = is_on && !records_of(session, config).is_empty();
    preview.guards.retain(|_| is_guarded);
    Ok(preview)
}

/// Where the user has no branch at all, the file's own is made again.
async fn import(
    (client, config): (&Client, &Config),
    file: &Path,
    edit: Edit,
) -> anyhow::Result<()> {
    let bundle: Bundle =
        serde_json::from_str(&finance::read_file(file)?.text).map_err(|error| {
            refused(format!("{}: it is not a file of `carryover export`: {error}", file.display()))
        })?;
    let (own, pick) = (bundle.capsule.boundary().branch_binding.to_string(), edit.pick());
    let may_be_own = pick.whose.has(&bundle.owner.tenant, &bundle.owner.principal)
        && pick.branch.as_ref().is_none_or(|name| own.starts_with(name));
    let branch = match names::branch(client, &pick).await {
        Err(error) if may_be_own && client::is_missing(&error) => format!("/v1/branches/{own}"),
        branch => branch?,
    };
    edit.make((client, config), &branch, "import", json!(bundle)).await.map_err(|error| {
        let fix = "there is no session to import into; start one, or use a key with no tenant to make the file's own again";
        if client::is_missing(&error) { refused(fix.into()).into() } else { error }
    })
}

impl Edit {
    /// `step` ends the route, and `branch` is the path before it.
    async fn make(
        &self,
        (client, config): (&Client, &Config),
        branch: &str,
        step: &str,
        body: Value,
    ) -> anyhow::Result<()> {
        let path =
            with_query(&format!("{branch}/{step}"), &[("if_revision", number(self.if_revision))]);
        let edited = client.ask(Method::POST, &path, Some(body)).await?;
        let session = client.get::<BranchFacts>(branch).await?.summary;
        records_of(&session, config).nudge();
        self.output.print(&edited, |edited| match step {
            "forget" => text::edited(&session, edited, true) + &keep::still_kept(&edited.changes),
            _ => text::edited(&session, edited, false),
        })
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
