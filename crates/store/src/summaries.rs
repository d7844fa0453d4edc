//! What a chat's summary is made from and with: its conversation, and a worker's attempts. Both are
//! kept only briefly.

use std::time::Duration;

use capsule::Version;
use contracts::{LegRecord, TaskId};
use managed::Conversation;
use serde::{Deserialize, Serialize};

use crate::{ChatAt, Error, OWNER, Write, json, keys, parse_any};

pub(crate) const CONVERSATION: &str = "conversation";
const DRAFTS: &str = "drafts";
/// As long as a task can last, and its job then be delivered once more.
const DRAFTS_LAST: Duration = Duration::from_hours(2);

/// A leg's record and its summary, which are stored together or not at all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    pub schema_version: Version<1>,
    pub record: LegRecord,
    /// The redacted answer of a winner.
    pub summary: Option<String>,
}

/// With none, the record expires at once.
pub(crate) fn keeping(chat: &ChatAt, kept: Option<(&Conversation, Duration)>) -> Write<'static> {
    let (conversation, keep) = kept.unzip();
    let fields = [(OWNER, json(&chat.owner)), (CONVERSATION, json(&conversation))];
    Write::new(keys::conversation(chat.binding), fields).brief(keep.unwrap_or_default())
}

impl ChatAt {
    /// Reading it does not put off its expiry.
    pub async fn conversation(&self) -> Result<Option<Conversation>, Error> {
        let [json] = self.store.peek(&keys::conversation(self.binding), [CONVERSATION]).await?;
        let conversation = parse_any::<Option<Conversation>>(json.as_ref())?.flatten();
        for capsule in conversation.iter().flat_map(|conversation| &conversation.base) {
            capsule.clone().verify(capsule.boundary())?;
        }
        Ok(conversation)
    }

    pub async fn drafts(&self, task: TaskId) -> Result<Vec<Draft>, Error> {
        let [json] = self.store.peek(&keys::drafts(self.binding, task), [DRAFTS]).await?;
        Ok(parse_any(json.as_ref())?.unwrap_or_default())
    }

    pub async fn add_draft(&self, task: TaskId, draft: &Draft) -> Result<(), Error> {
        let record = Write::new(keys::drafts(self.binding, task), [(OWNER, json(&self.owner))]);
        self.store.append(record.brief(DRAFTS_LAST), DRAFTS, draft, Some("[]")).await
    }
}
