//! From a chat's request and its reply to the conversation that the store keeps.

use std::{sync::Arc, time::Duration};

use capsule::{Block, Capsule};
use managed::{Conversation, Unkept};
use wire::{Speaker, Turn, Turns};

use super::{Managed, Sent};
use crate::continuity::{SECOND_LOOK, compute, opening, pins::Chosen};

/// A conversation, and how long it is to be kept.
pub(super) type Kept = Result<(Conversation, Duration), Unkept>;

pub(super) fn for_store(kept: &Kept) -> Option<(&Conversation, Duration)> {
    kept.as_ref().ok().map(|(conversation, keep)| (conversation, *keep))
}

pub(super) fn for_chat(kept: &Kept) -> Result<Duration, Unkept> {
    kept.as_ref().map(|(_, keep)| *keep).map_err(|why| *why)
}

/// Nothing is kept of a chat that may not be compacted.
pub(super) async fn conversation(
    managed: &Managed,
    sent: Sent,
    chosen: Option<Arc<Chosen>>,
    reply: Vec<Turn>,
) -> Result<Kept, store::Error> {
    let Some(keep) = managed.terms().map(|terms| terms.keep) else {
        return Ok(Err(Unkept::Nothing));
    };
    let (mut base, mut not_humans) = opening::of_chat(&sent.preview, chosen).await;
    let read = compute(move || {
        let request = sent.preview.watched.as_request(&sent.body, sent.is_whole);
        request.turns(&sent.preview.reading)
    });
    let Some(Turns { mut turns, after, stray }) = read.await else {
        return Ok(Err(Unkept::Unread));
    };
    let is_human = |turn: &&mut Turn| turn.speaker == Speaker::Human;
    if let Some((at, text)) = stray.filter(|_| base.is_empty())
        && let Some(inherited) = inherited(managed, &text).await?
    {
        (base, turns[at].speaker) = (vec![inherited], Speaker::Summary);
        not_humans = turns[..at].iter_mut().filter(is_human).count();
    }
    let erased = match managed.erasure > 0 && after.is_none() {
        true => managed.continuity().store.erased_text(managed.at.binding, &base).await?,
        false => None,
    };
    let earlier = match after {
        Some(reply_id) => up_to(managed, &reply_id).await?,
        None => {
            let others = turns.iter_mut().filter(is_human).take(not_humans);
            others.for_each(|turn| turn.speaker = Speaker::Context);
            Some(Conversation::new(base, managed.erasure))
        }
    };
    turns.extend(reply);
    let managed = managed.clone();
    let whole = move || earlier.ok_or(Unkept::Partial)?.with(turns, &managed.policy().redactor);
    Ok(compute(whole).await.map(|conversation| (conversation.without(erased.as_ref()), keep)))
}

/// The capsule of the block in `text`, if that is of the chat's declared parent, and so no paste.
async fn inherited(managed: &Managed, text: &str) -> Result<Option<Capsule>, store::Error> {
    let (parent, settings) =
        (managed.at.load().await?.continues, managed.continuity().settings.get());
    let block = Block::find(text, &managed.at.owner, &settings.keys);
    Ok(block
        .filter(|it| Some(it.name().boundary.branch_binding) == parent)
        .map(|it| it.read_back()))
}

/// The part that the provider keeps for the backend. Its last turn is written beside its reply.
async fn up_to(managed: &Managed, reply_id: &str) -> Result<Option<Conversation>, store::Error> {
    for pause in [Duration::ZERO, SECOND_LOOK, SECOND_LOOK * 5] {
        tokio::time::sleep(pause).await;
        let found = managed.at.conversation().await?.and_then(|kept| kept.up_to(reply_id));
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
