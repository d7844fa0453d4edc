//! A topic's messages wait in lanes, which consumers serve in turn. Each tenant's jobs have one.

use capsule::{Hasher, Label, Owner};

use crate::Topic;

const MAX_NAME_BYTES: usize = 40;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lane(String);

impl Lane {
    /// For leg records, and for jobs where there are no tenants.
    pub const MAIN: Self = Self(String::new());

    /// Named by the tenant's id or, where that could not be a part of a subject, by its hash.
    pub fn of(tenant: &Label) -> Self {
        match tenant.as_str() {
            _ if *tenant == Owner::local().tenant => Self::MAIN,
            id if is_plain(id) => Self(id.into()),
            id => Self(Hasher::new("carryover/lane/1").part(id).finish::<12>().to_string()),
        }
    }

    pub(crate) fn in_topic(&self, topic: Topic) -> String {
        let dot = if self.0.is_empty() { "" } else { "." };
        format!("{}{dot}{}", topic.name(), self.0)
    }

    /// The reverse of [`Self::in_topic`].
    pub(crate) fn named_in(topic: Topic, name: &str) -> Option<Self> {
        match name.strip_prefix(topic.name())? {
            "" => Some(Self::MAIN),
            rest => rest.strip_prefix('.').filter(|id| is_plain(id)).map(|id| Self(id.into())),
        }
    }
}

fn is_plain(name: &str) -> bool {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed)
}
