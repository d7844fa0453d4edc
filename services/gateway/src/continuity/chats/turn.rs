//! Follows a chat's send to its end. That is written beside the reply, except at a boundary and
//! past one. There the reply's end waits for it, so that a backend that has the reply can see the
//! task, or the turn that it must take along.

use std::sync::Arc;

use chrono::Utc;
use managed::{Chat, Completed, Fill, SendId, Unkept};
use runtime::metrics::Metric;
use tokio::{sync::oneshot, time::timeout};
use tracing::Instrument;
use wire::{Recorded, Recorder};

use super::{Managed, Sent, kept};
use crate::{
    continuity::{
        Stage,
        opened::{self, Of},
        pins::Chosen,
    },
    room::Share,
};

static INELIGIBLE: Metric = Metric::counter(
    "carryover_compactions_refused_total",
    "reason",
    "Turns that reached their threshold, in a chat that may not be compacted.",
);

pub(crate) struct Turn {
    pub(super) id: SendId,
    pub(super) managed: Managed,
    sent: Option<Sent>,
    chosen: Option<Arc<Chosen>>,
    pub(super) window: Option<u32>,
    /// The chat has gone on in another branch, which will lack this turn.
    pub(super) is_left_behind: bool,
    /// `None` once the reply cannot be followed.
    pub(super) recorder: Option<Recorder>,
    pub(super) share: Share,
    /// The store may know of the send, and has yet to be told of its end.
    pub(super) is_open: bool,
    /// The provider is answering, so if it is dropped now, the user has stopped the reply.
    pub(super) is_answered: bool,
}

impl Turn {
    pub(super) fn new(managed: Managed, sent: Option<Sent>) -> Self {
        Self {
            id: getrandom::u32().unwrap_or_default(),
            recorder: Some(Recorder::new(managed.watched.endpoint.protocol)),
            share: managed.watched.quota.share(),
            window: managed.configured_window(),
            managed,
            sent,
            chosen: None,
            is_left_behind: false,
            is_open: true,
            is_answered: false,
        }
    }

    pub(in crate::continuity) fn pinned(
        mut self: Box<Self>,
        chosen: Option<Arc<Chosen>>,
    ) -> Box<Self> {
        self.chosen = chosen;
        self
    }

    /// Call it before the reply's last bytes go on.
    pub async fn finish(mut self: Box<Self>) {
        self.is_answered = false;
        let (managed, recorder) = (self.managed.clone(), self.recorder.take());
        let continuity = managed.continuity();
        let recorded = match recorder {
            Some(recorder) => continuity.guard(Stage::Release, || recorder.finish()).flatten(),
            // It may well have completed, and the kept conversation then lacks it.
            None => {
                self.sent = None;
                Some(Recorded { turns: Vec::new(), prompt_tokens: None, awaits_tool: false })
            }
        };
        let Some(recorded) = recorded.filter(|_| self.sent.as_ref().is_none_or(Sent::is_turn))
        else {
            return;
        };
        let profile = managed.about.as_ref().and_then(|about| about.profile.as_deref());
        let terms =
            managed.policy().compaction.terms(profile).or(managed.policy().compaction.terms(None));
        let threshold = terms.map(|terms| terms.threshold);
        let fill = Fill { tokens: recorded.prompt_tokens, window: self.window, threshold };
        let is_boundary = fill.is_reached() && !recorded.awaits_tool && managed.terms().is_some();
        let span = self
            .sent
            .as_ref()
            .filter(|_| is_boundary)
            .map(|it| opened::span(&it.preview, Of::Compaction));
        let holds_reply = is_boundary || self.is_left_behind;
        let (sender, ended) = oneshot::channel::<()>();
        let work = async move {
            let continuity = self.managed.continuity().clone();
            if let Some(Err(error)) =
                continuity.guard_async(Stage::Opened, self.complete(recorded, fill)).await
            {
                Stage::Opened.failed(&error);
            }
            drop(sender);
        };
        continuity.tasks.spawn_on(
            &continuity.background,
            work.instrument(span.unwrap_or_else(tracing::Span::none)),
        );
        if holds_reply {
            let _ = timeout(managed.policy().barrier, ended).await;
        }
    }

    async fn complete(&mut self, recorded: Recorded, fill: Fill) -> Result<(), store::Error> {
        let (managed, Recorded { turns, awaits_tool, .. }) = (&self.managed, recorded);
        let kept = match self.sent.take() {
            Some(sent) => kept::conversation(managed, sent, self.chosen.take(), turns).await?,
            None => Err(Unkept::Unread),
        };
        let keep = kept::for_chat(&kept);
        let new_tokens = kept.as_ref().map_or(usize::MAX, |(it, _)| it.new_tokens());
        let (completed, mut against) = (Completed { fill, awaits_tool, new_tokens, keep }, None);
        let step = |chat: &mut Chat| {
            // It went through while the store was down, or the store has lost it.
            chat.about = chat.about.take().or(managed.about.clone());
            let is_kept;
            (is_kept, against) = chat.complete(self.id, completed, managed.policy(), Utc::now());
            is_kept
        };
        let changed = managed.at.change_keeping(kept::for_store(&kept), managed.erasure, step);
        let job = match changed.await {
            Err(store::Error::Erased) => return Ok(()),
            changed => changed?.job,
        };
        self.is_open = false;
        if let Some(against) = against {
            INELIGIBLE.count(against.reason.name());
            tracing::info!(branch = %managed.at.binding, %against, "a full chat was not compacted");
        }
        match job {
            Some(job) => managed.publish(&job).await,
            None => Ok(()),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !self.is_open {
            return;
        }
        let (managed, id, chosen) = (self.managed.clone(), self.id, self.chosen.take());
        let stopped = self.sent.take().filter(|sent| self.is_answered && sent.is_turn());
        // If this fails, a task waits for the send a while in vain.
        self.managed.continuity().writes.start(async move {
            if let Some(sent) = stopped
                && let Ok(Ok((said, keep))) =
                    kept::conversation(&managed, sent, chosen, Vec::new()).await
            {
                let step = |chat: &mut Chat| chat.interrupt(id, keep, Utc::now());
                drop(managed.at.change_keeping(Some((&said, keep)), managed.erasure, step).await);
            }
            drop(managed.at.change(|chat| chat.withdraw(id)).await);
        });
    }
}
