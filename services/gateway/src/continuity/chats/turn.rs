//! Follows a chat's send to its end. That is written beside the reply, except at a boundary and
//! past one. There the reply's end waits for it, so that a backend that has the reply can see the
//! task, or the turn that it must take along.

use std::sync::Arc;

use async_stream::stream;
use axum::{body::Body, response::Response};
use bytes::Bytes;
use chrono::Utc;
use futures_util::StreamExt;
use http::header::CONTENT_LENGTH;
use managed::{Chat, Completed, Fill, SendId, Unkept};
use runtime::metrics::Metric;
use tokio::{sync::oneshot, time::timeout};
use tracing::Instrument;
use wire::{Decoder, Recorded, Recorder};

use super::{Managed, Sent, kept};
use crate::{
    body::MAX_INSPECTED_BYTES,
    continuity::{
        Stage,
        opened::{self, Of},
        pins::Chosen,
    },
    metrics::UNINSPECTED,
    room::Share,
};

static INELIGIBLE: Metric = Metric::counter(
    "carryover_compactions_refused_total",
    "reason",
    "Turns that reached their threshold, in a chat that may not be compacted.",
);

pub(crate) struct Turn {
    pub(super) id: SendId,
    managed: Managed,
    sent: Option<Sent>,
    chosen: Option<Arc<Chosen>>,
    pub(super) window: Option<u32>,
    /// The chat has gone on in another branch, which will lack this turn.
    pub(super) is_left_behind: bool,
    /// `None` once the reply cannot be followed.
    recorder: Option<Recorder>,
    share: Share,
    /// The store may know of the send, and has yet to be told of its end.
    pub(super) is_open: bool,
    /// The provider is answering, so if it is dropped now, the user has stopped the reply.
    is_answered: bool,
}

impl Turn {
    pub(super) fn new(managed: Managed, sent: Option<Sent>) -> Self {
        Self {
            id: getrandom::u32().unwrap_or_default(),
            recorder: Some(Recorder::new(managed.watched.endpoint.protocol)),
            share: managed.continuity().room.share(),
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

    /// The same reply, chunk for chunk.
    pub(in crate::continuity) fn tap(self: Box<Self>, reply: Response) -> Response {
        let mut decoder = Decoder::for_body(reply.headers(), MAX_INSPECTED_BYTES);
        let length = reply.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok());
        let mut left = length.and_then(|length| length.parse::<usize>().ok());
        reply.map(|body| {
            let (mut chunks, mut turn) = (body.into_data_stream(), Some(self));
            Body::from_stream(stream! {
                while let Some(next) = chunks.next().await {
                    turn.iter_mut().for_each(|open| open.is_answered = next.is_ok());
                    if let (Ok(chunk), Some(mut open)) = (&next, turn.take()) {
                        open.record(|recorder| {
                            match decoder.as_mut().ok()? {
                                Some(decoder) => recorder.see(&decoder.decode(chunk).ok()?),
                                None => recorder.see(chunk),
                            }
                            Some(())
                        });
                        left = left.map(|left| left.saturating_sub(chunk.len()));
                        match left == Some(0) || open.recorder.as_ref().is_some_and(Recorder::is_over) {
                            true => open.finish().await,
                            false => turn = Some(open),
                        }
                    }
                    yield next;
                }
                if let Some(open) = turn {
                    open.finish().await;
                }
            })
        })
    }

    pub fn see_message(&mut self, message: &Bytes) {
        self.is_answered = true;
        self.record(|recorder| {
            recorder.see_message(message);
            Some(())
        });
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

    fn record(&mut self, see: impl FnOnce(&mut Recorder) -> Option<()>) {
        let Self { managed, recorder, share, .. } = self;
        recorder.take_if(|recorder| {
            let is_seen = managed.continuity().guard(Stage::Release, || see(recorder)).flatten();
            if recorder.bytes() > MAX_INSPECTED_BYTES {
                UNINSPECTED.count("too_large");
                return true;
            }
            is_seen.is_none() || !share.resize(recorder.bytes())
        });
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
