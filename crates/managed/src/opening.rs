//! The message that a chat's new branch starts with, and that branch's name.

use capsule::{Capsule, Keyring, Label, Owner, Version};
use serde::{Deserialize, Serialize};
use wire::Declared;

use crate::{About, Continued, Task};

/// Of the old session's id, which the new one starts with so that a person can tell it.
const MAX_STEM_CHARS: usize = 160;
const SUFFIX_DIGITS: usize = 12;

/// Its block is signed when it is read, so that a worker needs no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opening {
    schema_version: Version<1>,
    reason: String,
    summary: String,
    pub capsule: Capsule,
}

impl Opening {
    pub fn new(task: &Task, summary: String, capsule: Capsule) -> Self {
        Self { schema_version: Version, reason: task.reason_line(), summary, capsule }
    }

    /// Even an empty capsule has a block here. Without one, the summary would be read as the human's words.
    pub fn message(&self, owner: &Owner, keys: &Keyring) -> String {
        let block = self.capsule.block_even_if_empty(owner, keys);
        format!("{}\n\n{}\n\n{block}", self.reason, self.summary)
    }
}

impl Continued {
    /// The same for each delivery of `task`.
    pub fn after(task: &Task, owner: &Owner, about: &About) -> Self {
        let old = about.session.as_ref().map_or("chat", Label::as_str);
        let is_ours = |(_, suffix): &(&str, &str)| {
            suffix.len() == SUFFIX_DIGITS && suffix.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let stem = old.rsplit_once('~').filter(is_ours).map_or(old, |(stem, _)| stem);
        let session = format!("{stem:.MAX_STEM_CHARS$}~{:.SUFFIX_DIGITS$}", task.id.to_string());
        Self {
            branch: owner.bind(&Declared::ids(&session)),
            session: session.parse().expect("the start of a label, and digits"),
            covers: task.covers,
        }
    }
}
