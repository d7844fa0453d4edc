//! Figures of the open window, of a branch and of a lifetime.

use axum::http::StatusCode;
use capsule::{BranchBinding, Label, Project, Query};
use contracts::Page;
use futures_util::future::try_join_all;
use itertools::Itertools;
use store::{Card, LogSummary, Scope, WindowStats};
use window::Previewer;

use super::{Reasons, recall::query};
use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{
        BranchFacts, BranchSummary, ExtractionFacts, Latest, Lifetime, Listing, MAX_LIMIT, Whose,
        WindowFacts,
    },
};

const NO_SESSION: &str = "there is no session yet. With hooks, one appears once you type. Through a gateway, \
    any agent but Claude Code, Codex and OpenCode appears only at its first compaction";
const DEFAULT_LIMIT: u32 = 50;
const MAX_SEARCHED: usize = 1000;
const SEARCHED_AT_ONCE: usize = 16;
const MAX_TITLE_CHARS: usize = 120;
const BYTES_PER_TOKEN: u32 = 4;

impl Desk {
    /// The last used first. A branch that is used during a walk moves to the front, and is missed.
    pub async fn branches(&self, asked: Listing) -> Result<Page<BranchSummary>, Fault> {
        let limit = asked.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        if !(1..=MAX_LIMIT as usize).contains(&limit) {
            return Err(Fault::refused(format!("limit: must be from 1 to {MAX_LIMIT}")));
        }
        let place = |cursor: String| {
            let read =
                |(at, id): (&str, &str)| Some((at.parse().ok()?, BranchBinding(id.parse().ok()?)));
            let why = "cursor: must be the next_cursor of an earlier page";
            cursor.split_once('.').and_then(read).ok_or(Fault::refused(why))
        };
        let scope = match asked.project {
            Some(project) => Scope::Project(self.owner(asked.tenant, asked.principal)?, project),
            None => self.scope(asked.tenant, asked.principal)?,
        };
        let words = asked.words.filter(|words| !words.trim().is_empty());
        let query = words.as_deref().map(query).transpose()?;
        let (before, most) =
            (asked.cursor.map(place).transpose()?, query.as_ref().map_or(limit, |_| MAX_SEARCHED));
        let mut ids = self.store.recent(&scope, before, most + 1).await?;
        let mut has_more = ids.split_off(most.min(ids.len())).len() == 1;
        let cards = try_join_all(ids.iter().map(|(_, id)| self.store.card(*id))).await?;
        let cards = cards.into_iter().flatten().filter(|card| is_in(&scope, card)).collect_vec();
        let mut data = match &query {
            Some(query) => self.matching(&cards, query, limit + 1).await?,
            None => self.summaries(cards).await?,
        };
        if !data.split_off(limit.min(data.len())).is_empty() {
            ids.truncate(ids.iter().take_while(|(_, id)| *id != data[limit - 1].id).count() + 1);
            has_more = true;
        }
        Ok(Page {
            data,
            next_cursor: ids.last().filter(|_| has_more).map(|(at, id)| format!("{at}.{id}")),
        })
    }

    /// The branches that match, in the order of `cards`. It stops looking once it has `enough`.
    async fn matching(
        &self,
        cards: &[Card],
        query: &Query,
        enough: usize,
    ) -> Result<Vec<BranchSummary>, Fault> {
        let mut found = Vec::new();
        for some in cards.chunks(SEARCHED_AT_ONCE) {
            let branches = self.summaries(some.iter().cloned()).await?;
            let asked = some.iter().zip(&branches).map(|(card, it)| self.matches(card, it, query));
            let verdicts = try_join_all(asked).await?;
            found.extend(branches.into_iter().zip(verdicts).filter(|it| it.1).map(|it| it.0));
            if found.len() >= enough {
                break;
            }
        }
        Ok(found)
    }

    /// Each word must be in the branch's names, or else in one and the same line of its preview.
    async fn matches(
        &self,
        card: &Card,
        branch: &BranchSummary,
        query: &Query,
    ) -> Result<bool, Fault> {
        let names = searched(branch);
        if query.is_in(&names) {
            return Ok(true);
        }
        let policy = self.console.config.policy(&card.owner.tenant);
        let preview = async { Previewer::of(&self.store, card, &policy).await?.capsule().await };
        let lines = match preview.await {
            // One damaged branch must not keep the others from being found.
            Err(store::Error::Corrupt(_) | store::Error::Unreadable) => return Ok(false),
            preview => lineage::lines(preview?.contents()),
        };
        Ok(lines.iter().any(|line| {
            let why = line.rationale.as_deref().unwrap_or_default();
            query.is_in(&format!("{names} {} {why}", line.text))
        }))
    }

    /// One principal's, and never a subagent's.
    pub async fn latest(
        &self,
        Latest { tenant, principal, project }: Latest,
    ) -> Result<BranchSummary, Fault> {
        let owner = self.owner(tenant, principal)?;
        let scope = project.map_or(Scope::Owner(owner.clone()), |it| Scope::Project(owner, it));
        for (_, id) in self.store.recent(&scope, None, MAX_SEARCHED).await? {
            let is_meant = |card: &Card| is_in(&scope, card) && !summary(card).is_subagent;
            if let Some(card) = self.store.card(id).await?.filter(is_meant) {
                return self.summary(card).await;
            }
        }
        Err(Fault::new(StatusCode::NOT_FOUND, NO_SESSION))
    }

    pub async fn summary(&self, card: Card) -> Result<BranchSummary, Fault> {
        self.summaries([card]).await?.pop().ok_or(Fault::missing("branch"))
    }

    async fn summaries(
        &self,
        cards: impl IntoIterator<Item = Card>,
    ) -> Result<Vec<BranchSummary>, Fault> {
        let cards: Vec<_> = cards.into_iter().collect();
        let branches: Vec<_> = cards.iter().map(|card| (&card.owner, card.binding)).collect();
        let titled = |(card, opening): (&Card, Vec<String>)| {
            let summary = summary(card);
            BranchSummary { title: title(&opening).or(summary.title), ..summary }
        };
        Ok(cards.iter().zip(self.store.openings(&branches).await?).map(titled).collect())
    }

    pub async fn branch_facts(&self, Opened { card, branch, is_lost, .. }: Opened) -> BranchFacts {
        let mut reasons = Reasons::default();
        let current = Card { summary: LogSummary::of(&branch.log), ..card.clone() };
        let mut summary = self.summary(current.clone()).await.unwrap_or_else(|_| summary(&current));
        if is_lost {
            summary.facts =
                reasons.take("facts", Err("the agent holds a block that the store has lost"));
        }
        let window = self.window(card.seen.as_ref(), &mut reasons).await;
        let is_timed = card.extractions > 0 || branch.log.jobs == 0;
        let time = is_timed.then_some(card.extraction_ms).ok_or("no job has finished yet");
        let extraction = ExtractionFacts {
            jobs: card.extractions,
            time_ms: reasons.take("time_ms", time),
            cost: reasons.take("cost", self.branch_cost(&branch).await),
        };
        BranchFacts { summary, window, extraction, unavailable: reasons.0 }
    }

    async fn window(&self, seen: Option<&WindowStats>, reasons: &mut Reasons) -> WindowFacts {
        let model = seen.and_then(|seen| seen.model.clone());
        let counted = seen.and_then(|seen| seen.prompt_tokens);
        let tokens = reasons
            .take("tokens", counted.ok_or("the provider has reported no count in this window"));
        let context = match &model {
            Some(model) => {
                self.store.context_window(&self.console.config, model.as_str()).await.ok().flatten()
            }
            None => None,
        };
        let context_tokens = reasons
            .take("context_tokens", context.ok_or("add this model's size to context_windows"));
        let share = tokens.zip(context_tokens).map(|(used, all)| f64::from(used) / f64::from(all));
        let lacking = reasons.0.get("tokens").or(reasons.0.get("context_tokens")).cloned();
        let block =
            seen.and_then(|seen| seen.block_bytes).map(|bytes| bytes.div_ceil(BYTES_PER_TOKEN));
        WindowFacts {
            seen_at: seen.map(|seen| seen.at),
            model,
            tokens,
            context_tokens,
            share: reasons.take("share", share.ok_or(lacking.unwrap_or_default())),
            block_tokens: reasons
                .take("block_tokens", block.ok_or("no turn of this window has been seen")),
        }
    }

    pub async fn lifetime(&self, Whose { tenant, principal }: Whose) -> Result<Lifetime, Fault> {
        let (scope, mut reasons) = (self.scope(tenant, principal)?, Reasons::default());
        let (counts, cost) = tokio::join!(self.store.counts(&scope), self.lifetime_cost(&scope));
        let counts = counts?;
        let extraction = ExtractionFacts {
            jobs: counts.extractions,
            time_ms: Some(counts.extraction_ms),
            cost: reasons.take("cost", cost),
        };
        Ok(Lifetime {
            branches: counts.branches,
            compactions: counts.compactions,
            extraction,
            unavailable: reasons.0,
        })
    }
}

/// A branch that has moved to another project stays in the old one's list.
pub(super) fn is_in(scope: &Scope, card: &Card) -> bool {
    scope.has(&card.owner)
        && !matches!(scope, Scope::Project(_, it) if card.project.as_ref() != Some(it))
}

fn searched(
    BranchSummary { id, agent, session, title, project, principal, .. }: &BranchSummary,
) -> String {
    let labels = agent.iter().chain(session).chain([principal]).map(Label::as_str);
    let mut texts = labels.chain(title.as_deref()).chain(project.as_ref().map(Project::as_str));
    format!("{id} {:.8} {}", id.to_string(), texts.join(" "))
}

fn title(opening: &[String]) -> Option<String> {
    let text = opening.join(" ");
    let cut = text.chars().nth(MAX_TITLE_CHARS).map(|_| '…');
    (!text.is_empty()).then(|| text.chars().take(MAX_TITLE_CHARS).chain(cut).collect())
}

fn summary(
    Card { binding, owner, summary, seen, chat, project, tally, .. }: &Card,
) -> BranchSummary {
    let (summary, seen) = (summary.as_ref(), seen.as_ref());
    let about = chat.as_ref().and_then(|chat| chat.about.as_ref());
    let task_state = chat.as_ref().and_then(|chat| Some(chat.task()?.state));
    let holds_nothing = seen.is_some_and(|seen| seen.holds.is_none());
    BranchSummary {
        id: *binding,
        tenant: owner.tenant.clone(),
        principal: owner.principal.clone(),
        agent: about.and_then(|_| "chat".parse().ok()).or(seen.map(|seen| seen.agent.clone())),
        session: seen
            .and_then(|seen| seen.session.clone())
            .or(about.and_then(|it| it.session.clone())),
        is_subagent: seen.is_some_and(|seen| seen.is_subagent),
        last_used_at: seen.map(|seen| seen.at).or(summary.map(|summary| summary.at)),
        revision: summary.map_or(0, |summary| summary.revision),
        compactions: summary.map_or(0, |summary| summary.compactions),
        facts: summary.map(|summary| summary.facts).or(holds_nothing.then_some(0)),
        title: summary.and_then(|summary| summary.title.clone()),
        project: project.clone(),
        tally: *tally,
        compacting: task_state.is_some_and(managed::State::locks),
        task_state,
        continued_in: chat.as_ref().and_then(super::chats::continued_in),
    }
}
