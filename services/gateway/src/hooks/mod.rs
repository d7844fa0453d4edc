//! Capsules for sessions that hooks report on. A gateway does this for a fleet's hooks, and with no
//! server a hook does it for itself.

mod route;
mod window;

use std::time::Duration;

use capsule::{Allowance, BranchBinding, Keyring, Label, Owner, Part, Version};
use contracts::{Happening, Receipt, Report, Serial};
use queue::Queue;
pub(crate) use route::answer;
use runtime::config::{Config, Policy};
use store::{Error, Hooked, Sighting, Store};
use tokio::time::timeout;

use self::window::Window;
use crate::continuity::counted;

/// One session's hooks take turns, so only a report that was given up on can get in between.
const MAX_TRIES: usize = 4;

/// Takes one owner's reports.
pub struct Reports<'a> {
    pub store: &'a Store,
    /// `None` where no worker would take a job.
    pub queue: Option<&'a Queue>,
    pub keys: &'a Keyring,
    pub owner: &'a Owner,
    pub config: &'a Config,
    pub policy: &'a Policy,
}

impl Reports<'_> {
    /// An agent waits for its hook, so this caps `barrier`.
    pub const MAX_WAIT_FOR_JOB: Duration = Duration::from_secs(4);

    pub async fn take(&self, report: &Report) -> Result<Receipt, Error> {
        if !self.policy.carries {
            return Ok(Receipt::default());
        }
        let ids: Vec<_> = report.branch.iter().map(ToString::to_string).collect();
        let binding = self.owner.bind(&ids);
        let (hooked, is_news) = self.record(binding, report).await?;
        let (receipt, block_bytes) = match report.block_within {
            Some(room) if hooked.delivers => self.block(report, &hooked, room).await?,
            _ => Default::default(),
        };
        if is_news {
            // Nothing that is carried depends on it.
            let _ = self.sight(binding, report, &hooked, block_bytes).await;
        }
        Ok(receipt)
    }

    /// Also says whether the branch should now be listed as the latest.
    async fn record(
        &self,
        binding: BranchBinding,
        report: &Report,
    ) -> Result<(Hooked, bool), Error> {
        // What waited in a hook's record may be from before an erasure.
        let erasure = match report.waited_seconds.is_empty() {
            true => 0,
            false => self.store.erasure(self.owner, binding).await?,
        };
        for _ in 0..MAX_TRIES {
            let hooked = self.store.hooked(binding).await?;
            let Serial { series, number: first } = report.from;
            let next = hooked.next.filter(|next| next.series == series).map_or(0, |it| it.number);
            let numbered = (first..u64::MAX).zip(&report.happenings);
            let untaken: Vec<_> = numbered.filter(|(number, _)| *number >= next).collect();
            let mut window = Window { reports: self, report, binding, hooked, job: None };
            for (number, happening) in &untaken {
                let waited =
                    report.waited_seconds.get((number - first) as usize).copied().unwrap_or(0);
                let is_erased =
                    waited > 0 && store::erasure_by_clock().saturating_sub(waited) < erasure;
                window.take(Serial { series, number: *number }, happening, is_erased).await?;
            }
            let Window { hooked, job, .. } = window;
            if untaken.is_empty() || self.store.keep_hooked(self.owner, binding, &hooked).await? {
                if let Some((queue, job)) = self.queue.zip(job)
                    && let Err(error) = counted(queue.publish_job(&job).await)
                {
                    tracing::warn!(%error, "a hook's window is left to the local tier");
                    self.store.finish_job(self.owner, job.boundary, None).await?;
                }
                return Ok((hooked, untaken.iter().any(|(_, happening)| is_news(happening))));
            }
        }
        Err(Error::Lost)
    }

    /// The next part of the window's block, and the length of the whole.
    async fn block(
        &self,
        report: &Report,
        hooked: &Hooked,
        room: Allowance,
    ) -> Result<(Receipt, Option<usize>), Error> {
        let Some(base) = &hooked.base else { return Ok(Default::default()) };
        if self.queue.is_some() && report.told.is_empty() {
            let patience = self.policy.barrier.min(Self::MAX_WAIT_FOR_JOB);
            timeout(patience, self.store.job_ends(base.boundary())).await.unwrap_or(Ok(()))?;
        }
        let newest = self.store.steered_since(self.owner, base.boundary(), self.policy.budget);
        let Some(capsule) = newest.await? else { return Ok(Default::default()) };
        let model = report.model.as_ref().map(Label::as_str);
        let view = capsule
            .view(self.store.budget(self.config, self.policy, model).await, &report.verbatim);
        let part = view.part(room, &report.told, self.owner, self.keys);
        let receipt = part.map(|Part { text, told }| Receipt { block: Some(text), told });
        Ok((
            receipt.unwrap_or_default(),
            view.block(self.owner, self.keys).map(|block| block.len()),
        ))
    }

    /// A gateway's own sighting says more, and is left as it is.
    async fn sight(
        &self,
        binding: BranchBinding,
        report: &Report,
        hooked: &Hooked,
        block_bytes: Option<usize>,
    ) -> Result<(), Error> {
        let trace = self.store.trace(&self.store.branch(self.owner, binding).await?).await?;
        let is_unseen = !hooked.has_gateway && !trace.shows_gateway_since(hooked.trace);
        let Some((agent, ids)) = report.branch.split_first().filter(|_| is_unseen) else {
            return Ok(());
        };
        let earlier = self.store.card(binding).await?.and_then(|card| card.seen?.block_bytes);
        let delivered = block_bytes.and_then(|bytes| bytes.try_into().ok());
        let sighting = Sighting {
            schema_version: Version,
            at: chrono::Utc::now(),
            agent: agent.clone(),
            session: ids.iter().map(|id| id.as_str()).collect::<Vec<_>>().join("/").parse().ok(),
            is_subagent: report.is_subagent,
            model: report.model.clone(),
            prompt_tokens: None,
            holds: hooked.base.as_ref().map(capsule::Capsule::name),
            block_bytes: if hooked.base.is_some() { delivered.or(earlier) } else { Some(0) },
        };
        self.store.sight(self.owner, binding, &sighting, None).await
    }
}

fn is_news(happening: &Happening) -> bool {
    matches!(happening, Happening::Said(capsule::Event::Human(_)) | Happening::Compacted { .. })
}
