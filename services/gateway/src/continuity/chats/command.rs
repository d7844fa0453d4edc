//! A user's `/compact`, which the gateway answers itself.

use std::time::Duration;

use chrono::Utc;
use managed::{Chat, NotAsked, State, Unkept};
use tokio::time::timeout;
use window::Stage;
use wire::{OwnReply, Recorded};

use super::{Answered, ChatRequest, Managed, kept};

/// Once the store has shown that it answers. Each step has a shorter limit of its own.
const WAIT_FOR_TASK: Duration = Duration::from_secs(30);

/// `None` if the store is down, so that it goes to the provider as any other send would.
pub(super) async fn obey(managed: &Managed, sent: &ChatRequest) -> Option<Answered> {
    super::in_time(managed.at.load()).await?;

    let (own, request) = (managed.clone(), sent.clone());
    // It goes on if the user hangs up, since a task whose job is not published would hold its lock.
    let outcome = managed.chats.background.spawn(async move { ask(&own, request).await });
    let outcome = timeout(WAIT_FOR_TASK, outcome).await.ok().and_then(Result::ok);
    let outcome = outcome.unwrap_or(Err(store::Error::TimedOut));
    let (chat, asked) = Stage::Read.ok(outcome)?;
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
        model: sent.request.reading.model.clone().unwrap_or_default(),
        text,
        created: now.timestamp(),
        streamed: sent.request.reading.streamed,
    })))
}

type Asked = Option<Result<(), NotAsked>>;

async fn ask(managed: &Managed, sent: ChatRequest) -> Result<(Chat, Asked), store::Error> {
    let pin = managed.chats.pins.find(&sent.request).await.chosen().map(|it| it.pin.clone());
    let kept = kept::conversation(managed, sent, pin, Recorded::default()).await?;
    let kept = kept.and_then(|kept| kept.0.has_human().then_some(kept).ok_or(Unkept::Nothing));
    let (keep, mut asked) = (kept::for_chat(&kept), None);
    let step = |chat: &mut Chat| {
        asked = chat.command(managed.about.as_ref(), keep, &managed.policy, Utc::now());
        asked == Some(Ok(()))
    };
    let changed = managed.at.change_keeping(kept::for_store(&kept), managed.erasure, step).await?;
    let Some(task) = changed.queued else { return Ok((changed.chat, asked)) };
    managed.publish(task).await?;
    Ok((managed.at.load().await?, asked))
}
