//! Managed compaction at the gateway. Each send of a chat is admitted by the store, which is the one
//! wait that an ordinary turn has here, and `turn` then follows it to its end.

mod command;
mod kept;
mod tap;
mod turn;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use capsule::BranchBinding;
use chrono::Utc;
use contracts::SummaryJob;
use managed::{About, Admitted, Chat};
use runtime::config::{Policy, Terms};
use store::ChatAt;
use tokio::time::{sleep, timeout};
use wire::{Declared, Kind, OwnReply};

pub(crate) use self::turn::Turn;
use super::{Continuity, Preview, Stage, Watched};

/// A send that the store has not decided on by then goes through.
const WAIT_FOR_STORE: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// A chat's request that the provider is not sent.
pub(crate) enum Answered {
    Compacting(BranchBinding),
    Reply(Box<OwnReply>),
}

/// A request that was read, without its encoding.
#[derive(Clone)]
pub(super) struct Sent {
    pub preview: Arc<Preview>,
    pub body: Bytes,
    pub is_whole: bool,
}

/// A chat, and whose request is for it.
#[derive(Clone)]
struct Managed {
    watched: Arc<Watched>,
    at: ChatAt,
    /// Unless the request could not be read.
    about: Option<About>,
    /// An erasure with a higher number came after the request.
    erasure: u32,
}

/// What follows the send, if it is a chat's. `sent` is `None` for a request that was not read.
pub(super) async fn admit(
    watched: &Arc<Watched>,
    sent: Option<&Sent>,
) -> Result<Option<Box<Turn>>, Answered> {
    let Some(managed) = Managed::of(watched, sent) else { return Ok(None) };
    // Boxed, so that no other request takes its room.
    let decide = Box::pin(async {
        if let Some(sent) = sent.filter(|sent| sent.preview.reading.says_compact) {
            return command::obey(&managed, sent).await.map_or(Ok(None), Err);
        }
        let mut turn = Box::new(Turn::new(managed.clone(), sent.cloned()));
        let step = |chat: &mut Chat| chat.admit(turn.id, managed.about.as_ref(), Utc::now());
        let asked = async { tokio::try_join!(managed.at.change(step), managed.context_window()) };
        let admitted = match in_time(asked).await {
            Ok((changed, window)) => {
                (turn.window, turn.is_left_behind) = (window, changed.chat.continued.is_some());
                changed.answer
            }
            Err(_) if managed.about.as_ref().is_some_and(|it| !it.is_subagent) => Admitted::AsTurn,
            Err(_) => Admitted::AsAside,
        };
        turn.is_open = admitted == Admitted::AsTurn;
        match admitted {
            Admitted::No => Err(Answered::Compacting(managed.at.binding)),
            Admitted::AsTurn => Ok(Some(turn)),
            Admitted::AsAside => Ok(None),
        }
    });
    decide.await
}

async fn in_time<T>(asked: impl Future<Output = Result<T, store::Error>>) -> Result<T, ()> {
    let answer = timeout(WAIT_FOR_STORE, asked).await.unwrap_or(Err(store::Error::TimedOut));
    answer.map_err(|error| Stage::Preview.failed(&error))
}

impl Managed {
    fn of(watched: &Arc<Watched>, sent: Option<&Sent>) -> Option<Self> {
        let (caller, preview) = (&watched.caller, sent.map(|sent| &*sent.preview));
        let session = caller.declared.session.as_ref().filter(|_| caller.declared.chat)?;
        let compacts_itself = |preview: &Preview| preview.reading.is_known_agent;
        if preview.is_some_and(compacts_itself) {
            return None;
        }
        let about = preview.map(|preview| About {
            session: session.parse().ok(),
            profile: caller.profile.clone(),
            model: preview.model().and_then(|model| model.parse().ok()),
            is_subagent: preview.reading.is_subagent,
        });
        let binding = caller.owner.bind(&Declared::ids(session));
        let at = watched.continuity.store.chat(&caller.owner, binding);
        Some(Self { watched: watched.clone(), at, about, erasure: store::erasure_by_clock() })
    }

    fn continuity(&self) -> &Arc<Continuity> {
        &self.watched.continuity
    }

    fn policy(&self) -> &Policy {
        &self.watched.caller.tenant.policy
    }

    /// Unless the chat may not be compacted.
    fn terms(&self) -> Option<&Terms> {
        managed::may_run(self.policy(), self.about.as_ref()).ok()
    }

    fn configured_window(&self) -> Option<u32> {
        self.continuity()
            .settings
            .get()
            .config
            .context_window(self.about.as_ref()?.model.as_ref()?.as_str())
    }

    async fn context_window(&self) -> Result<Option<u32>, store::Error> {
        let Some(model) = self.about.as_ref().and_then(|about| about.model.as_ref()) else {
            return Ok(None);
        };
        let Continuity { store, settings, .. } = &**self.continuity();
        store.context_window(&settings.get().config, model.as_str()).await
    }

    async fn publish(&self, job: &SummaryJob) -> Result<(), store::Error> {
        let Some(queue) = &self.continuity().queue else { return Ok(()) };
        self.at.publish(job, async { super::counted(queue.publish_summary_job(job).await) }).await
    }
}

impl Sent {
    /// A request for a summary of the backend's own is no turn of its chat.
    fn is_turn(&self) -> bool {
        matches!(self.preview.reading.kind, Kind::Turn | Kind::MayCompact)
    }
}

impl Continuity {
    /// Ends the tasks whose worker is gone. A send that finds one does so too.
    pub(crate) async fn keep_sweeping(&self) {
        let mut is_failing = false;
        loop {
            sleep(SWEEP_EVERY).await;
            if !self.settings.get().has_managed {
                continue;
            }
            let swept = self.store.sweep_tasks().await;
            if let (Err(error), false) = (&swept, is_failing) {
                tracing::warn!(%error, "cannot sweep managed compactions; still trying");
            }
            is_failing = swept.is_err();
        }
    }
}
