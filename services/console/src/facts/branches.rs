//! Figures of the open window, of a branch and of a lifetime.

use axum::http::StatusCode;
use capsule::{BranchBinding, Owner};
use contracts::Page;
use futures_util::future::try_join_all;
use store::{Card, LogSummary, WindowStats};

use super::Reasons;
use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{
        BranchFacts, BranchSummary, ExtractionFacts, Lifetime, Listing, MAX_LIMIT, Whose,
        WindowFacts,
    },
};

const DEFAULT_LIMIT: u32 = 50;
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
        let (scope, before) =
            (self.scope(asked.tenant, asked.principal)?, asked.cursor.map(place).transpose()?);
        let mut ids = self.store.recent(&scope, before, limit + 1).await?;
        let has_more = ids.split_off(limit.min(ids.len())).len() == 1;
        let cards = try_join_all(ids.iter().map(|(_, id)| self.store.card(*id))).await?;
        Ok(Page {
            data: cards
                .iter()
                .flatten()
                .filter(|card| scope.has(&card.owner))
                .map(summary)
                .collect(),
            next_cursor: ids.last().filter(|_| has_more).map(|(at, id)| format!("{at}.{id}")),
        })
    }

    /// One principal's, and never a subagent's.
    pub async fn latest(&self, Whose { tenant, principal }: Whose) -> Result<BranchSummary, Fault> {
        let Owner { tenant, principal } = self.owner(tenant, principal)?;
        let asked = Listing {
            tenant: Some(tenant),
            principal: Some(principal),
            limit: Some(MAX_LIMIT),
            cursor: None,
        };
        let latest =
            self.branches(asked).await?.data.into_iter().find(|branch| !branch.is_subagent);
        let none = "there is no session yet; one appears once you type to an agent that has hooks or a gateway";
        latest.ok_or(Fault::new(StatusCode::NOT_FOUND, none))
    }

    pub async fn branch_facts(&self, Opened { card, branch, is_lost, .. }: Opened) -> BranchFacts {
        let mut reasons = Reasons::default();
        let mut summary = summary(&Card { summary: LogSummary::of(&branch.log), ..card.clone() });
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

fn summary(Card { binding, owner, summary, seen, chat, .. }: &Card) -> BranchSummary {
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
        compacting: task_state.is_some_and(managed::State::locks),
        task_state,
        continued_in: chat.as_ref().and_then(super::chats::continued_in),
    }
}
