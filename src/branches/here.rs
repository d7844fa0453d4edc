//! The project that a command is run in, and the session there that it means if none is named.

use std::path::Path;

use anyhow::Context;
use capsule::Project;
use console::views::BranchSummary;
use contracts::Page;
use itertools::Itertools;
use runtime::admin::{Refusal, with_query};

use super::{Whose, client::Client, text};
use crate::{agent_settings, failure::refused, project, terminal};

/// By these, agents name their session to the commands that run inside it.
const SESSION_VARIABLES: [&str; 5] = [
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_SESSION_ID",
    "COPILOT_AGENT_SESSION_ID",
    "PI_SESSION_ID",
    "QWEN_CODE_SESSION_ID",
];
/// A session is looked for by its agent's own id among this many of the project's latest.
const MAX_SESSIONS: usize = 50;

pub struct Here {
    pub project: Project,
    /// The folder itself, if that is not the root. A team's gateway that an agent was pointed at by hand
    /// knows only the folder that the agent started in.
    folder: Option<Project>,
}

impl Here {
    pub fn find() -> anyhow::Result<Self> {
        Self::at(Path::new("."))
    }

    pub fn at(folder: &Path) -> anyhow::Result<Self> {
        let project =
            project::of(folder).context("this folder is gone, or its path is too long")?;
        let folder = folder.canonicalize().ok().and_then(|folder| project::named(&folder));
        Ok(Self { folder: folder.filter(|folder| *folder != project), project })
    }

    pub fn is(&self, project: &Project) -> bool {
        self.project == *project || self.folder.as_ref() == Some(project)
    }

    pub fn root(&self) -> &Path {
        Path::new(self.project.as_str())
    }

    pub fn query(&self, whose: &Whose) -> Vec<(&'static str, Option<String>)> {
        [&whose.query()[..], &[("project", Some(self.project.to_string()))]].concat()
    }

    /// The latest here or, if the agent's `own_ids` are given, the latest with one of those.
    pub async fn session(
        &self,
        client: &Client,
        whose: &Whose,
        own_ids: &[String],
    ) -> anyhow::Result<Option<BranchSummary>> {
        let is_meant = |it: &BranchSummary| {
            it.session.as_ref().is_some_and(|id| own_ids.iter().any(|own| own == id.as_str()))
        };
        let mut found = Vec::new();
        for project in [&self.project].into_iter().chain(&self.folder) {
            let query = [&whose.query()[..], &[("project", Some(project.to_string()))]].concat();
            if own_ids.is_empty() {
                found.extend(
                    client.find::<BranchSummary>(&with_query("/v1/latest-branch", &query)).await?,
                );
                continue;
            }
            let query = [query, vec![("limit", Some(MAX_SESSIONS.to_string()))]].concat();
            let page: Page<BranchSummary> = client.get(&with_query("/v1/branches", &query)).await?;
            found.extend(page.data.into_iter().find(is_meant));
        }
        Ok(found.into_iter().max_by_key(|branch| branch.last_used_at))
    }

    /// The session that the command runs inside, or else this project's latest. If this project has none,
    /// the user's latest counts only if nothing says that it is another project's.
    pub async fn usual(&self, client: &Client, whose: &Whose) -> anyhow::Result<BranchSummary> {
        let own_ids = SESSION_VARIABLES.into_iter().filter_map(agent_settings::var).collect_vec();
        for own_ids in [&own_ids[..], &[]].into_iter().dedup() {
            if let Some(session) = self.session(client, whose, own_ids).await? {
                return Ok(session);
            }
        }
        let latest: BranchSummary =
            client.get(&with_query("/v1/latest-branch", &whose.query())).await?;
        match latest.project {
            None => Ok(latest),
            Some(_) => Err(self.has_none(&latest).into()),
        }
    }

    fn has_none(&self, latest: &BranchSummary) -> Refusal {
        refused(format!(
            "there is no session in {} yet. Your latest is in another project:\n  {}\nRun this there, or name a session by its id. `carryover sessions` lists them.",
            terminal::path(self.root()),
            text::named(latest)
        ))
    }
}
