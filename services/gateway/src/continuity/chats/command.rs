//! A user's `/compact`, which the gateway answers itself.

use std::time::Duration;

use chrono::Utc;
use managed::{Chat, NotAsked, State, Unkept};
use tokio::{sync::oneshot, time::timeout};
use wire::OwnReply;

use super::{Answered, Managed, Sent, kept};
use crate::continuity::{Stage, pins};

/// Once the store has shown that it answers. Each step has a shorter limit of its own.
const WAIT_FOR_TASK: Duration = Duration::from_secs(30);

/// `None` if the store is down, so that it goes to the provider as any other send would.
pub(super) async fn obey(managed: &Managed, sent: &Sent) -> Option<Answered> {
    super::in_time(managed.at.load()).await.ok()?;
    let (sender, outcome) = oneshot::channel();
    let (own, request, continuity) = (managed.clone(), sent.clone(), managed.continuity());
    // It goes on if the user hangs up, since a task whose job is not published would hold its lock.
    continuity.tasks.spawn_on(&continuity.background, async move {
        drop(sender.send(ask(&own, request).await));
    });
    let outcome = timeout(WAIT_FOR_TASK, outcome).await.ok().and_then(Result::ok);
    let outcome = outcome.unwrap_or(Err(store::Error::TimedOut));
    let (chat, asked) = outcome.map_err(|error| Stage::Preview.failed(&error)).ok()?;
    let text = match (asked, chat.task()) {
        (None, _) => return Some(Answered::Compacting(managed.at.binding)),
        (Some(Err(why)), _) => format!("This conversation was not compacted ({why})."),
        (_, Some(task)) if task.state == State::AwaitingApproval => {
            "The compaction is waiting for approval.".into()
        }
        (_, Some(task)) if let Some(failure) = &task.failure => {
            format!("This conversation was not compacted ({failure}).")
        }
        _ => "Compacting. The conversation continues in a new branch.".into(),
    };
    let now = Utc::now();
    Some(Answered::Reply(Box::new(OwnReply {
        id: format!("carryover{}", now.timestamp_micros()),
        model: sent.preview.model().unwrap_or_default().into(),
        text,
        created: now.timestamp(),
        streamed: sent.preview.reading.streamed,
    })))
}

type Asked = Option<Result<(), NotAsked>>;

async fn ask(managed: &Managed, sent: Sent) -> Result<(Chat, Asked), store::Error> {
    let chosen = pins::find(&sent.preview).await.chosen();
    let kept = kept::conversation(managed, sent, chosen, Vec::new()).await?;
    let kept = kept.and_then(|kept| kept.0.has_human().then_some(kept).ok_or(Unkept::Nothing));
    let (keep, mut asked) = (kept::for_chat(&kept), None);
    let step = |chat: &mut Chat| {
        asked = chat.command(managed.about.as_ref(), keep, managed.policy(), Utc::now());
        asked == Some(Ok(()))
    };
    let changed = managed.at.change_keeping(kept::for_store(&kept), managed.erasure, step).await?;
    let Some(job) = &changed.job else { return Ok((changed.chat, asked)) };
    managed.publish(job).await?;
    Ok((managed.at.load().await?, asked))
}
