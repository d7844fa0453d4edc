//! From a chat's request and its reply to the conversation that the store keeps.

use std::{sync::Arc, time::Duration};

use capsule::{Block, Capsule, ErasedText};
use contracts::{ChatMessage, Speaker};
use managed::{Conversation, Unkept};
use runtime::server::compute;
use store::{Note, Pin, Record};
use window::{Inspected, SECOND_LOOK};
use wire::{ChatMessages, Recorded};

use super::{ChatRequest, Managed};

/// A conversation, and how long it is to be kept.
pub(super) type KeptConversation = Result<(Conversation, Duration), Unkept>;

pub(super) fn for_store(kept: &KeptConversation) -> Option<(&Conversation, Duration)> {
    kept.as_ref().ok().map(|(conversation, keep)| (conversation, *keep))
}

pub(super) fn for_chat(kept: &KeptConversation) -> Result<Duration, Unkept> {
    kept.as_ref().map(|(_, keep)| *keep).map_err(|why| *why)
}

/// Nothing is kept of a chat that may not be compacted.
pub(super) async fn conversation(
    managed: &Managed,
    sent: ChatRequest,
    pin: Option<Arc<Pin>>,
    mut reply: Recorded,
) -> Result<KeptConversation, store::Error> {
    let Some(keep) = managed.terms().map(|terms| terms.keep) else {
        return Ok(Err(Unkept::Nothing));
    };
    let ChatRequest { request, messages: read } = sent;
    let (mut base, mut not_humans) =
        managed.chats.requests.base_of_chat(&request, pin.as_deref()).await;
    let Some(ChatMessages { mut messages, stray }) = compute(move || read()).await else {
        return Ok(Err(Unkept::Unread));
    };
    let is_human = |message: &&mut ChatMessage| message.speaker == Speaker::Human;
    if let Some((at, text)) = stray.filter(|_| base.is_empty())
        && let Some(inherited) = inherited(managed, &request, &text).await?
    {
        (base, messages[at].speaker) = (vec![inherited], Speaker::Summary);
        not_humans = messages[..at].iter_mut().filter(is_human).count();
    }
    let (thread, mut erased) = (&request.reading.outline.thread, None);
    let mut earlier = match &thread.after {
        Some(id) => up_to(managed, id).await?,
        None => None,
    };
    // A conversation of the provider's has its id from its first turn on.
    let may_open = earlier.is_none() && thread.conversation().is_some();
    if thread.after.is_none() || may_open && managed.at.load().await?.fill.tokens.is_none() {
        let key = ErasedText::shared_key(Note::id(managed.at.binding));
        erased = managed.chats.backends.store.get(&key).await?.filter(|it| it.bears_on(&base));
        messages
            .iter_mut()
            .filter(is_human)
            .take(not_humans)
            .for_each(|it| it.speaker = Speaker::Context);
        earlier = Some(Conversation::new(base, managed.erasure));
    }
    if let Some(last) = reply.messages.last_mut() {
        last.reply_id = thread.conversation().cloned().or(reply.id);
    }
    messages.extend(reply.messages);
    let policy = managed.policy.clone();
    let whole = move || earlier.ok_or(Unkept::Partial)?.with(messages, &policy.redactor);
    Ok(compute(whole).await.map(|conversation| (conversation.without(erased.as_ref()), keep)))
}

/// The capsule of the block in `text`, if that is of the chat's declared parent, and so no paste.
async fn inherited(
    managed: &Managed,
    request: &Inspected,
    text: &str,
) -> Result<Option<Capsule>, store::Error> {
    let parent = managed.at.load().await?.continues;
    let block = Block::find(text, &request.owner, &request.settings.keys);
    let block = block.filter(|it| Some(it.name().boundary.branch_binding) == parent);
    Ok(block.map(|it| it.read_back()))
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
